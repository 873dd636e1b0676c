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

function changesAlong(tensor: Tensor, axis: number): boolean {
  const [, length, inner] = aroundAxis(tensor.dims, axis);
  return tensor.numbers().some((number, at, all) => at % (length * inner) >= inner && number !== all[at - inner]);
}

/** From a pair for each weight. Where they change along several axes, whole lines along another are its blocks. */
function condensed(levels: Tensor, scales: Tensor, zeros: Tensor): Quantization<Tensor> | undefined {
  const { dtype, dims, rank } = levels;
  const changing = range(rank).filter((axis) => changesAlong(scales, axis) || changesAlong(zeros, axis));
  const [line] = range(rank)
    .filter((axis) => !changing.includes(axis))
    .sort((a, b) => dims[b] - dims[a]);
  if ((dims[line] ?? 1) === 1) return undefined;
  const inBlocks = changing.length > 1;
  const kept = inBlocks ? dims.with(line, 1) : dims.map((extent, axis) => (changing.includes(axis) ? extent : 1));
  const pairs = (all: Tensor) => all.take(kept, stridedOffsets(kept, stridesOf(dims)));
  const isUniform = zeros.numbers().every((zero, _, all) => zero === all[0]);
  return {
    dtype,
    scales: pairs(scales),
    zeros: ops.castTensor(isUniform ? zeros.excerpt(0, 1) : pairs(zeros), dtype),
    ...(inBlocks ? { axis: line, block: dims[line] } : { axis: changing[0] ?? 0 }),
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
  const quantization = condensed(levels, scales, zeros);
  return quantization && encodedWeights(b, { levels, quantization });
});
