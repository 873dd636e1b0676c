// What both formats do at a model's edges: its saved tensors, the choice of a way in, and its outputs.
import { getOrInsert } from '../../base/arrays.ts';
import { fail, isError } from '../../base/errors.ts';
import { checkCount } from '../../base/limits.ts';
import { option } from '../../base/option-names.ts';
import type { Tensor } from '../../base/tensor.ts';
import { quoteAll } from '../../base/text.ts';
import type { SavedTensor } from '../../codec/torch/tensors.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { Complex, interleaved, separated } from '../common/complex.ts';
import { unknownName, withUniqueNames } from '../common/ports.ts';
import type { ImportSession, Output } from '../common/session.ts';
import { Blocked } from '../common/values.ts';
import { WrongElementType } from './aten/schema.ts';
import { type Machine, Raised } from './machine/control.ts';
import { buildCall, type Call } from './machine/state.ts';
import { TorchTensor } from './machine/tensor.ts';
import {
  Dict,
  describe,
  type IValue,
  isScalar,
  itemsOf,
  List,
  Sequence,
  Tuple,
  valueOfScalar,
} from './machine/values.ts';

/** Makes tensors of the saved ones. Those that lie in one file share their memory in PyTorch. */
export class SavedTensors {
  readonly #machine: Machine;
  readonly #same = new Map<string, TorchTensor>();
  readonly #byFile = new Map<string, TorchTensor>();

  constructor(machine: Machine) {
    this.#machine = machine;
  }

  get(name: string, saved: SavedTensor, elements: Tensor): TorchTensor {
    const { session, heap } = this.#machine;
    return getOrInsert(this.#same, JSON.stringify(saved), () => {
      const constant = session.b.constant(elements, name);
      const data = saved.type.isComplex ? separated(session.b, constant) : constant;
      const tensor = TorchTensor.of(session.b, heap, data, saved.isContiguous);
      if (saved.layout.offset > 0) tensor.origin = undefined;
      const other = getOrInsert(this.#byFile, saved.path, () => tensor);
      if (other !== tensor) heap.mayBeSame(tensor.storage, other.storage);
      return tensor;
    });
  }
}

/** A complex input has its parts on a last axis. */
export const inputTensor = ({ heap }: Machine, b: Builder, value: Value, isComplex: boolean): TorchTensor =>
  TorchTensor.of(b, heap, isComplex ? separated(b, value) : value, true);

/** The one that the user names, or else the usual one, or else the only one. */
export function chooseSignature(session: ImportSession, names: readonly string[], usual: string): string {
  const { signature = names.includes(usual) || names.length !== 1 ? usual : names[0] } = session.options;
  if (session.options.signature === undefined && !names.includes(signature))
    fail('invalid-model', `the model has no '${usual}'`, {
      hint: names.length > 0 ? `Choose one of ${quoteAll(names)} with ${option('signature')}.` : [],
    });
  if (!names.includes(signature)) unknownName('signature', signature, names);
  if (names.length > 1) session.signatures = { names, chosen: signature };
  return signature;
}

/** A leaf of what a model returns. `key` is the keys of the dictionaries that hold it. */
export interface Returned {
  readonly key?: string;
  readonly value: IValue;
}

export const keyWithin = (outer: string | undefined, own: string | undefined): string | undefined =>
  outer === undefined || own === undefined ? (outer ?? own) : `${outer}.${own}`;

export function leavesOf(whole: IValue): Returned[] {
  const leaves: Returned[] = [];
  let visited = 0;
  const visit = (value: IValue, key: string | undefined, depth: number) => {
    checkCount('nesting', depth, 'what the model returns is nested');
    checkCount('nodes', ++visited, 'what the model returns has');
    if (value instanceof Dict)
      for (const [own, item] of value.entries) visit(item, keyWithin(key, String(own)), depth + 1);
    else if (value instanceof Tuple || (value instanceof List && !(value.content instanceof Sequence)))
      for (const [i, item] of itemsOf(value).entries()) visit(item, key && `${key}.${i}`, depth + 1);
    else leaves.push({ key, value });
  };
  visit(whole, undefined, 0);
  return leaves;
}

function outputValue(b: Builder, x: IValue): Value | Blocked {
  if (x instanceof Blocked) return x;
  if (isScalar(x)) return valueOfScalar(b, x);
  if (x instanceof List && x.content instanceof Sequence)
    return x.content.ofScalars ? b.op(ops.ListStack, [x.content.read(b), []]) : x.content.read(b);
  if (!(x instanceof TorchTensor)) return fail('unsupported', `an output that is a ${describe(x)} is not supported`);
  const data = x.read(b);
  return data instanceof Complex ? interleaved(b, data) : data;
}

/** A `None` is left out. */
export function outputsOf(b: Builder, returned: readonly Returned[]): Output[] {
  const leaves = returned.filter(({ value }) => value !== null);
  return withUniqueNames(
    leaves.map(({ key, value }, i) => ({ name: key ?? `output_${i}`, value: outputValue(b, value) })),
  );
}

/** Builds the model's call. Its outputs are blocked if it meets an obstacle. */
export function buildModel(machine: Machine, name: string, call: Call): readonly Output[] {
  const { session } = machine;
  const build = () => {
    try {
      return buildCall(machine, call);
    } catch (error) {
      // What follows from an operator that was passed over is no fault of the model's.
      if (session.obstacles.length > 0 && (error instanceof Raised || isError(error, 'ill-typed', 'runtime')))
        throw session.blocked;
      if (error instanceof Raised) fail('invalid-input', error.message);
      if (error instanceof WrongElementType) fail('ill-typed', error.message, { cause: error });
      throw error;
    }
  };
  return session.node({ name, op: 'call' }, session.b, build) ?? [{ name: 'output_0', value: session.blocked }];
}
