// Nodes that the writer puts around a value, so that onnxruntime does not misread it or slow it down. No rule sees them, or undoes them.

import { repeat } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import type { ValueInfoProto } from '../../codec/onnx/schema.ts';
import * as dim from '../../dim/index.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { sameShape } from '../../passes/match.ts';
import { encodeTensorType } from './protos.ts';
import type { GraphWriter } from './writer.ts';

const flattened = (writer: GraphWriter, name: string): string =>
  writer.helper('Reshape', [name, writer.nameOf(Tensor.vector('int64', [-1]))]);

/** Whether a Reshape may be given a 0 that stands for itself, and not for the size that the operand has there. */
function needsAllowZero(node: Node): boolean {
  if (!node.is(ops.Reshape) || !node.attrs.allowzero) return false;
  const [x, { tensor: target }] = node.operands;
  const isSafe = (size: dim.Dim | undefined, axis: number) =>
    size !== undefined && (dim.equal(size, 0) === false || size === x.tensor.shape?.[axis]);
  return !target.contents?.includes(-1) && !target.contents?.every(isSafe);
}

/** The optimiser makes a Slice of a Gather of a Range, in which a negative bound counts from the end. */
function isTakenForSlice(node: Node): boolean {
  const range = node.op === ops.Gather ? producerOf(node.input(1), ops.Range) : undefined;
  const isNatural = ({ tensor }: Value) => dim.provedAtMost(0, tensor.contents?.[0] ?? -1);
  return range !== undefined && !range.operands.every(isNatural);
}

/** The optimiser moves a Pad into the pool after it. A MaxPool then skips the zeros, and wide padding is refused. */
function takesInPad({ op, inputs: [x] }: Node): boolean {
  const source = producerOf(x, ops.Cast)?.input(0) ?? x;
  return (op === ops.MaxPool || op === ops.AveragePool) && producerOf(source, ops.Pad)?.attrs.mode === 'constant';
}

/** The optimiser merges a Relu into the Clip after it, and throws unless the bounds are float32 or 16-bit floats. */
function takesInRelu({ op, inputs: [x] }: Node): boolean {
  const relu = op === ops.Clip ? producerOf(x, ops.Relu) : undefined;
  return relu !== undefined && (relu.output.dtype === 'float64' || !isFloat(relu.output.dtype));
}

/**
 * The optimiser crashes on a Transpose that moves the batch, a Cast, and a product with an operand of another rank.
 * It adds that Cast itself to float16.
 */
function crashesProduct({ operands }: Node, position: number): boolean {
  const x = operands[position];
  if (!isFloat(x.dtype)) return false;
  const source = producerOf(x, ops.Cast)?.input(0) ?? (x.dtype === 'float16' ? x : undefined);
  const perm = producerOf(source, ops.Transpose)?.attrs.perm ?? [];
  return perm.length > 2 && perm[0] !== 0 && perm.length !== operands[1 - position].tensor.shape?.length;
}

/**
 * Where it knows that the terms have one shape, the optimiser fuses a sum into the layer normalisation that alone reads
 * it. On a processor that kernel is several times slower than the two, and the shapes that we declare would call it up.
 */
export function isSumBeforeLayerNorm(node: Node): boolean {
  if (node.op !== ops.Add || node.output.dtype !== 'float32' || node.output.tensor.shape?.length !== 3) return false;
  const readers = [...node.output.users].map(({ op }) => op);
  const isSpeltOut = readers.length === 2 && readers.includes(ops.ReduceMean) && readers.includes(ops.Sub);
  const isNormalized = isSpeltOut || (readers.length === 1 && readers[0] === ops.LayerNormalization);
  return isNormalized && node.operands.every((term) => !term.constant && sameShape(term, node.output));
}

/** The operands of a Reshape that changes and copies nothing. */
export const inPlace = (writer: GraphWriter, name: string, { rank }: Value): string[] => [
  name,
  writer.nameOf(Tensor.zeros('int64', [rank])),
];

/** The names of the operands that a node is to be written with. */
export function withWorkarounds(writer: GraphWriter, node: Node, names: readonly string[]): string[] {
  const [first, second] = names;
  if (isTakenForSlice(node)) return [first, flattened(writer, second)];
  if (node.op === ops.MatMul)
    return names.map((name, i) => (crashesProduct(node, i) ? writer.helper('Sum', [name]) : name));
  if (takesInPad(node)) return [writer.helper('Reshape', inPlace(writer, first, node.input(0)))];
  if (takesInRelu(node)) return [writer.helper('Reshape', [first, writer.helper('Shape', [first])]), ...names.slice(1)];
  if (writer.scope.opset >= 14 || !needsAllowZero(node)) return [...names];
  // Without `allowzero` a 0 copies a size, so the operand is first given a 0 wherever the shape has one.
  const signs = writer.cast(writer.cast(second, 'bool'), 'int64');
  return [writer.helper('Expand', [flattened(writer, first), signs]), second];
}

/**
 * Before opset 11, inference takes a size that either branch of an If fixes for that of the result. This declares a
 * branch's result in a way that fixes none: reshaped to a 0 for each axis, which depends on the condition.
 */
export function withSizesHidden(writer: GraphWriter, result: Value, condition: string): ValueInfoProto {
  const zeros = writer.nameOf(Tensor.zeros('int64', [result.rank]));
  const target = writer.helper('Mul', [writer.cast(condition, 'int64'), zeros]);
  return {
    name: writer.helper('Reshape', [writer.nameOf(result), target]),
    type: encodeTensorType(result.dtype, repeat(undefined, result.rank)),
  };
}
