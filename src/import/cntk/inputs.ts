import { isDefined } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import type { Variable } from '../../codec/cntk/composite.ts';
import * as dim from '../../dim/index.ts';
import { type TensorType, tensorType } from '../../ir/types.ts';
import { checkedLengths, sizeOf } from '../../ops/build/index.ts';
import { dimFrom } from '../common/inputs.ts';
import type { NamedEdge } from '../common/ports.ts';
import type { Graph } from './graph.ts';
import type { Layout } from './operand.ts';
import type { Scope } from './scope.ts';

export interface InputSpec extends NamedEdge<string> {
  readonly type: TensorType;
  readonly dynamic: Layout['dynamic'];
}

const BATCH = 'batch';

const sequenceSymbol = (axis: string) => (axis === 'defaultDynamicAxis' ? 'sequence' : axis);

/** A free placeholder may have no type, and then takes that of the weights. */
const weightsType = ({ composite }: Graph): DType =>
  [...composite.variables.values()].find(({ kind }) => kind === 'parameter')?.dtype ?? 'float32';

export function specOf(graph: Graph, port: NamedEdge<string>): InputSpec {
  const { dtype = weightsType(graph), shape, dynamicAxes } = graph.composite.variables.get(port.edge) as Variable;
  const sequences = dynamicAxes.filter(({ isOrdered }) => isOrdered).map(({ name }) => sequenceSymbol(name));
  if (sequences.length > 1) fail('unsupported', `the input '${port.name}' has more than one sequence axis`);
  const symbols = dynamicAxes.length > 0 ? [...sequences, BATCH] : [];
  const type = tensorType(dtype, shape && [...symbols, ...shape].map(dimFrom));
  return { ...port, type, dynamic: symbols.length as Layout['dynamic'] };
}

/** Adds the model's inputs, and the one that `lengths` asks for. */
export function declareInputs({ b, session, values }: Scope, specs: readonly InputSpec[]): void {
  const inputs = specs.map(({ name, type, dynamic }) => {
    const value = session.input({ name }, type);
    if ((value.tensor.shape?.length ?? -1) >= dynamic) return value;
    return fail('unknown-rank', `the file does not give the shape of the input '${name}'`, {
      hint: `Give it with ${option('shapes', { [name]: ['sequence', BATCH, '…'].slice(2 - dynamic) })}.`,
    });
  });
  const name = session.options.lengths;
  const sequences = specs.map(({ dynamic }, i) => (dynamic === 2 ? inputs[i] : undefined)).filter(isDefined);
  const axes = new Set(specs.flatMap(({ dynamic, type }) => (dynamic === 2 ? [type.shape?.[0]] : [])));
  if (name !== undefined && axes.size !== 1)
    fail(
      'unsupported',
      `${option('lengths')} needs inputs with one sequence axis between them, and these have ${axes.size}`,
    );
  const rows = sequences[0]?.shape[1] ?? dim.named(BATCH);
  const fed = (given: string) => session.input({ name: given }, tensorType('int32', [rows]));
  const lengths = name === undefined ? undefined : checkedLengths(b, fed(name), sizeOf(b, sequences[0], 0), name);
  for (const [i, { edge, dynamic }] of specs.entries())
    values.set(edge, { value: inputs[i], dynamic, lengths: dynamic === 2 ? lengths : undefined });
}
