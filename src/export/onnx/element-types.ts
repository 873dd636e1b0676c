// The element types that ONNX allows an operator and that onnxruntime can run, and casting around the others.
import { groupBy } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import type { Tensor } from '../../base/tensor.ts';
import { type FormalPort, portAt } from '../../codec/onnx/signatures.ts';
import type { Builder } from '../../ir/builder.ts';
import { isUsed, type Node, Value } from '../../ir/graph.ts';
import { castTo } from '../../ops/index.ts';
import { computedFrom, widerThan } from '../common/element-types.ts';
import type { Spelling } from './adjustments.ts';

export interface TypeProblem {
  readonly reason: string;
  /** The standard allows it, and only onnxruntime lacks it. */
  readonly isLegal: boolean;
}

/** onnxruntime lists a float64 kernel for these, which fails when it runs. */
const FLOAT32_ONLY = new Set(['RNN', 'GRU', 'LSTM']);

/** In float16 it writes these out as their formulas, whose Exp overflows. */
const OVERFLOWING = new Set(['Softplus', 'ReduceLogSumExp']);

const fails = (type: string, dtype: DType): boolean =>
  (dtype === 'float64' && FLOAT32_ONLY.has(type)) || (dtype === 'float16' && OVERFLOWING.has(type));

const runs = (type: string, port: FormalPort, dtype: DType): boolean =>
  port.allowed.has(dtype) && !port.lacking.has(dtype) && !fails(type, dtype);

export function portProblem(type: string, port: FormalPort, value: Value | Tensor): TypeProblem | undefined {
  const { kind, dtype } = value instanceof Value ? value.type : value;
  if (kind !== 'tensor')
    return port.allowed.has(kind) ? undefined : { reason: `${type} cannot take a ${kind}`, isLegal: false };
  if (dtype === 'unknown' || runs(type, port, dtype)) return undefined;
  const isLegal = port.allowed.has(dtype);
  return { reason: isLegal ? `onnxruntime cannot run ${type} on ${dtype}` : `${type} cannot take ${dtype}`, isLegal };
}

interface Binding {
  readonly port: FormalPort;
  readonly value: Value | Tensor;
}

const bind = (ports: readonly FormalPort[], values: readonly (Value | Tensor | undefined)[]): Binding[] =>
  values.flatMap((value, position) => {
    const port = value && portAt(ports, position);
    return port ? [{ port, value }] : [];
  });

/** The worst problem with a node's element types. */
export function typeProblem(node: Node, { type, signature, inputs }: Spelling): TypeProblem | undefined {
  const operands = bind(signature.inputs, inputs);
  const results = bind(
    signature.outputs,
    node.outputs.map((output) => (isUsed(output) ? output : undefined)),
  );
  const bound = new Map<string, DType>();
  for (const { port, value } of operands) {
    const first = bound.get(port.variable) ?? value.dtype;
    if (value.dtype === 'unknown') continue;
    if (first !== value.dtype) return { reason: `${type} cannot mix ${first} and ${value.dtype}`, isLegal: false };
    bound.set(port.variable, first);
  }
  const problems = [...operands, ...results].flatMap(({ port, value }) => portProblem(type, port, value) ?? []);
  return problems.find((problem) => !problem.isLegal) ?? problems[0];
}

/** The types that hold all but the rarest values of a type. */
const NEARLY: Partial<Record<DType, DType[]>> = {
  float64: ['float32'],
  int64: ['float64', 'int32', 'float32'],
  uint64: ['float64', 'int64', 'float32'],
  int32: ['float32'],
  uint32: ['float32'],
};

/** For these the operands' types are part of the meaning. */
const TYPE_BOUND = /Cast|Quantize|^QLinear|Integer$|^Sequence|^Optional|Like$/;
/** These give the same bits for uint64 as for int64. */
const SIGN_BLIND = /^(Where|Equal|Add|Sub|Mul|MatMul|Reduce(Sum|Prod)|CumSum|Einsum|SplitToSequence|Bitwise.*)$/;

/** The node computed in other element types, with its results cast back. Nothing where no other types would do. */
export function castAround(b: Builder, node: Node, spelling: Spelling, exactly: boolean): Value[] | undefined {
  const { type, signature } = spelling;
  if (TYPE_BOUND.test(type)) return undefined;
  const operands = bind(signature.inputs, spelling.inputs);
  const chosen = new Map<Binding, DType>();
  for (const group of groupBy(operands, ({ port }) => port.variable).values()) {
    const dtypes = [...new Set(group.map(({ value }) => value.dtype))];
    const candidates = (dtype: DType): DType[] => [
      dtype,
      ...widerThan(dtype),
      ...(dtype === 'uint64' && (node.op.moves || SIGN_BLIND.test(type)) ? ['int64' as const] : []),
      // An index that int32 cannot hold is out of range anyway.
      ...(dtype === 'int64' && group[0].port.allowed.size === 1 ? ['int32' as const] : []),
      // Draws differ anyway.
      ...(exactly && !node.op.impure ? [] : (NEARLY[dtype] ?? [])),
    ];
    const to = candidates(dtypes[0]).find(
      (each) => runs(type, group[0].port, each) && dtypes.every((dtype) => candidates(dtype).includes(each)),
    );
    if (!to) return undefined;
    for (const binding of group) if (binding.value.dtype !== to) chosen.set(binding, to);
  }
  if (chosen.size === 0) return undefined;
  // One value may be several operands, which need not all change.
  const unclaimed = [...operands];
  const types = node.inputs.map((input) => {
    const at = unclaimed.findIndex(({ value }) => value === input);
    return at < 0 ? undefined : chosen.get(unclaimed.splice(at, 1)[0]);
  });
  const inputs = node.inputs.map((input, position) => {
    // An operand that is written as an attribute follows the data.
    const follows = node.op.inputs[position]?.kind === 'same' && node.op.inputs[0].kind === 'same';
    const to = types[position] ?? (follows ? types[0] : undefined);
    return input && to ? castTo(b, input, to) : input;
  });
  return computedFrom(b, node, inputs);
}
