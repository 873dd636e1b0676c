// Encoded weights that a model joins or picks from, such as a recurrent cell's gates and directions, stay encoded. Each
// keeps its own scale.
import { range } from '../../base/arrays.ts';
import { type Encoded, inNumbers } from '../../base/encoded.ts';
import { aroundAxis, stridedOffsets, stridesOf } from '../../base/indexing.ts';
import { forEachPair, type Quantization } from '../../base/quantization.ts';
import { Tensor } from '../../base/tensor.ts';
import { evaluateNode } from '../../interp/interpret.ts';
import type { Node, Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { encodedWeights, VIEWS } from './encoded-weights.ts';
import { EncodedWeights } from './operators.ts';

const onlyMoves = ({ op, operands }: Node): boolean =>
  (VIEWS.includes(op) || op === ops.Gather) && operands.slice(1).every(({ constant }) => constant);

/** The weights that a value only rearranges. */
function sourceOf(value: Value): Encoded | undefined {
  let node = value.producer;
  while (node && onlyMoves(node)) node = node.input(0).producer;
  return node?.is(EncodedWeights) ? node.attrs.encoded : undefined;
}

/** What the value would be, with other tensors of float32 in place of those weights. */
function moved(value: Value, standIn: (weights: Encoded) => Tensor): Tensor {
  const node = value.producer as Node;
  if (node.is(EncodedWeights)) return standIn(node.attrs.encoded);
  const inputs = node.inputs.map((input) => input && (input.constant ?? moved(input, standIn)));
  return evaluateNode(node, inputs)[node.outputs.indexOf(value)] as Tensor;
}

/** The scale or the zero point of each weight. */
function spread({ levels, quantization }: Encoded, part: 'scales' | 'zeros'): Tensor {
  const numbers = new Float32Array(levels.size);
  forEachPair(levels.dims, inNumbers(quantization as Quantization<Tensor>), levels.size, (at, scale, zero) => {
    numbers[at] = part === 'scales' ? scale : zero;
  });
  return new Tensor('float32', levels.dims, numbers);
}

/** With `block`, only within each run of so many positions. */
function changesAlong(tensor: Tensor, axis: number, block = Infinity): boolean {
  const [, length, inner] = aroundAxis(tensor.dims, axis);
  const startsRun = (at: number) => (Math.floor(at / inner) % length) % block === 0;
  return tensor.numbers().some((number, at, all) => !startsRun(at) && number !== all[at - inner]);
}

/**
 * From a pair for each weight. Where they change along several axes, whole lines along another are its blocks,
 * or else runs as long as the `given` blocks of its source.
 */
function condensed(levels: Tensor, scales: Tensor, zeros: Tensor, given?: number): Quantization<Tensor> | undefined {
  const { dtype, dims, rank } = levels;
  const changes = (axis: number, block?: number) => [scales, zeros].some((all) => changesAlong(all, axis, block));
  const changing = range(rank).filter((axis) => changes(axis));
  const [whole] = range(rank)
    .filter((axis) => !changing.includes(axis) && dims[axis] > 1)
    .sort((a, b) => dims[b] - dims[a]);
  const line = whole ?? (given ? changing.find((axis) => !changes(axis, given)) : undefined);
  if (line === undefined) return undefined;
  const block = whole === undefined ? (given as number) : dims[line];
  const inBlocks = changing.length > 1;
  const kept = inBlocks
    ? dims.with(line, Math.ceil(dims[line] / block))
    : dims.map((extent, axis) => (changing.includes(axis) ? extent : 1));
  const strides = stridesOf(dims).map((stride, axis) => (inBlocks && axis === line ? stride * block : stride));
  const pairs = (all: Tensor) => all.take(kept, stridedOffsets(kept, strides));
  const isUniform = zeros.numbers().every((zero, _, all) => zero === all[0]);
  return {
    dtype,
    scales: pairs(scales),
    zeros: ops.castTensor(isUniform ? zeros.excerpt(0, 1) : pairs(zeros), dtype),
    ...(inBlocks ? { axis: line, block } : { axis: changing[0] ?? 0 }),
  };
}

export const joinEncoded = defineRule('join-encoded', [ops.Concat, ops.Gather], ({ op, operands, output }, b) => {
  const sources = (op === ops.Concat ? operands : [output]).map(sourceOf);
  const dtype = sources[0]?.levels.dtype;
  if (!dtype || !sources.every((source) => source?.levels.dtype === dtype) || output.shape.includes(0))
    return undefined;
  const levels = ops.castTensor(
    moved(output, (source) => ops.castTensor(source.levels, 'float32')),
    dtype,
  );
  if (!sources[0]?.quantization) return encodedWeights(b, { levels });
  const [scales, zeros] = (['scales', 'zeros'] as const).map((part) => moved(output, (source) => spread(source, part)));
  const quantization = condensed(levels, scales, zeros, sources[0].quantization.block);
  return quantization && encodedWeights(b, { levels, quantization });
});
