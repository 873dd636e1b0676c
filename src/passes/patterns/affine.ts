// Batch norms, scales and biases go into the weights of the layer before them.

import { product, range, repeat } from '../../base/arrays.ts';
import { bytesOf } from '../../base/bytes.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { Op } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { ownConstant, scalarValue, soleProducer, withConstant } from '../match.ts';
import { cancels, isLearnt, isRoundingTerm, isSwallowed, lastBitMatters } from '../rounding.ts';
import { endsGelu } from './activations.ts';

/** A node that is linear in its weights and bias, channel by channel. */
interface Layer {
  /** The axis of the result that has the channels. */
  readonly axis: number;
  readonly weights: Value;
  readonly bias?: Value;
  /** The weights come in runs of this length, each of which serves one channel. */
  readonly run: number;
  channelOf(run: number): number;
  build(b: Builder, weights: Value | Tensor, bias: Value | Tensor | undefined): Value;
}

function layerOf(node: Node | undefined): Layer | undefined {
  const weights = node?.inputs[1];
  if (!node || !weights || node.outputs.length > 1 || weights.type.kind !== 'tensor') return undefined;
  if (node.op === ops.Add) return biasedProduct(node);
  const dims = weights.tensor.shape?.map(Number);
  if (!dims?.every(Number.isInteger)) return undefined;
  const build: Layer['build'] = (b, ...parameters) =>
    b.copy(node, [node.input(0), ...parameters, ...node.inputs.slice(3)])[0];
  const byRows = { axis: 1, weights, bias: node.inputs[2], run: product(dims.slice(1)), channelOf: Number, build };
  const byColumns = { ...byRows, run: 1, channelOf: (run: number) => run % dims[1] };
  if (node.op === ops.Conv || node.op === ops.BatchNormalization || node.op === ops.InstanceNormalization)
    return node.output.rank > 1 ? byRows : undefined;
  if (node.op === ops.Gemm) return node.attrs.beta !== 1 ? undefined : node.attrs.transB ? byRows : byColumns;
  if (node.op === ops.ConvTranspose) {
    const runsPerGroup = (dims[0] / Number(node.attrs.group)) * dims[1];
    const channelOf = (run: number) => Math.floor(run / runsPerGroup) * dims[1] + (run % dims[1]);
    return { ...byRows, run: product(dims.slice(2)), channelOf };
  }
  if (node.op !== ops.MatMul || dims.length !== 2) return undefined;
  return {
    ...byColumns,
    axis: node.output.rank - 1,
    build(b, matrix, bias) {
      const [result] = b.copy(node, [node.input(0), matrix]);
      return bias ? b.op(ops.Add, [result, bias]) : result;
    },
  };
}

function biasedProduct(add: Node<unknown>): Layer | undefined {
  const { x, constant } = withConstant(add) ?? {};
  const layer = layerOf(soleProducer(x, ops.MatMul));
  const fits = layer && x && constant && perChannel(constant, x, layer.axis);
  return fits ? { ...layer, bias: add.operands.find((operand) => operand !== x) } : undefined;
}

/** A constant's number for each channel of `x`, if it varies along no other axis and does not enlarge `x`. */
function perChannel(constant: Tensor, x: Value, axis: number): number[] | undefined {
  const channels = x.shape[axis];
  const offset = x.rank - constant.rank;
  if (typeof channels !== 'number' || offset < 0) return undefined;
  if (!constant.dims.every((extent, i) => extent === 1 || (i + offset === axis && extent === channels)))
    return undefined;
  const numbers = constant.numbers();
  return range(channels).map((channel) => numbers[channel % numbers.length]);
}

/** `x * scale + shift`, for each channel. */
interface Affine {
  readonly scale?: readonly number[];
  readonly shift?: readonly number[];
}

function affineOf(node: Node, x: Value, axis: number): Affine | undefined {
  if (node.op === ops.BatchNormalization) {
    const [gain, bias, mean, variance] = node.operands.slice(1).map((operand) => operand.constant?.numbers());
    if (!gain || !bias || !mean || !variance || axis !== 1 || node.attrs.training_mode) return undefined;
    const scale = Array.from(gain, (factor, i) => factor / Math.sqrt(variance[i] + Number(node.attrs.epsilon)));
    return { scale, shift: scale.map((factor, i) => bias[i] - mean[i] * factor) };
  }
  const constant = withConstant(node)?.constant;
  const numbers = constant && perChannel(constant, x, axis);
  if (!numbers) return undefined;
  if (node.op === ops.Mul) return { scale: numbers };
  if (node.op === ops.Div) return { scale: numbers.map((n) => 1 / n) };
  return { shift: node.op === ops.Add ? numbers : numbers.map((n) => -n) };
}

/** A larger factor is there to saturate. */
const isTame = (n: number): boolean => Math.abs(n) < 2 ** 20;

/** Narrower types would lose more than rounding, where a product is subnormal. */
const isPrecise = ({ dtype }: Value): boolean => dtype === 'float32' || dtype === 'float64';

function scaledWeights({ weights, run, channelOf }: Layer, factorOf: (channel: number) => number): Tensor | undefined {
  const tensor = ownConstant(weights);
  if (!tensor || !isPrecise(weights)) return undefined;
  // Through its bytes, so that weights which lie in a file are not kept beside their copy.
  const data = new (tensor.dtype === 'float32' ? Float32Array : Float64Array)(tensor.size);
  tensor.writeTo(bytesOf(data));
  for (let index = 0, at = 0; at < data.length; index++) {
    const factor = factorOf(channelOf(index));
    for (const end = at + run; at < end; at++) {
      data[at] *= factor;
      if (!Number.isFinite(data[at])) return undefined;
    }
  }
  return new Tensor(tensor.dtype, tensor.dims, data);
}

/** Whether the model may rely on the very roundings of a layer and its neighbour, which end in `result`. */
const isExacting = ({ weights }: Layer, result: Value): boolean =>
  !isLearnt(weights.constant) && lastBitMatters(result);

/** Whether a bias, once it is scaled and shifted, still stands for the steps that made it. */
function isFaithful(old: number, scale: number, shift: number, total: number): boolean {
  return !cancels(old * scale, total) && !isRoundingTerm(old) && !isRoundingTerm(shift);
}

const AFFINE = [ops.Add, ops.Sub, ops.Mul, ops.Div, ops.BatchNormalization] as Op[];

const foldIntoLayer = defineRule('fold-into-layer', AFFINE, (node, b) => {
  const x = node.op === ops.BatchNormalization ? node.input(0) : withConstant(node)?.x;
  const layer = x?.users.size === 1 && isPrecise(x) ? layerOf(x.producer) : undefined;
  const affine = x && layer && affineOf(node, x, layer.axis);
  if (!x || !layer || !affine) return undefined;
  const { scale, shift } = affine;
  // That is the very form of a product with a bias.
  if (!scale && x.producer?.op === ops.MatMul) return undefined;
  if (scale?.every(isTame) === false || isExacting(layer, node.output)) return undefined;
  const own = layer.bias ? layer.bias.constant : Tensor.scalar(x.dtype, 0);
  const asAdded = own?.rank === 1 ? own.reshape([own.size, ...repeat(1, x.rank - 1 - layer.axis)]) : own;
  const old = asAdded && perChannel(asAdded, x, layer.axis);
  if (!old) return undefined;
  const bias = old.map((term, channel) => term * (scale?.[channel] ?? 1) + (shift?.[channel] ?? 0));
  if (!bias.every((total, i) => isFaithful(old[i], scale?.[i] ?? 1, shift?.[i] ?? 0, total))) return undefined;
  // One small number for all channels is an epsilon.
  const isEpsilon = shift && !scale && withConstant(node)?.constant.size === 1;
  if (isEpsilon && bias.some((total, i) => isSwallowed(shift[i], old[i], Math.fround(total)))) return undefined;
  const weights = scale ? scaledWeights(layer, (channel) => scale[channel]) : layer.weights;
  if (!weights) return undefined;
  return layer.build(b, weights, layer.bias || shift ? Tensor.vector((layer.bias ?? x).dtype, bias) : undefined);
});

const foldInputScale = defineRule('fold-input-scale', [ops.Conv, ops.MatMul, ops.Gemm] as Op[], (node, b) => {
  const scaling = soleProducer(node.input(0), ops.Mul) ?? soleProducer(node.input(0), ops.Div);
  const x = withConstant(scaling)?.x;
  const number = x && scalarValue(scaling?.operands.find((operand) => operand !== x));
  if (!number || x.rank !== node.input(0).rank || node.inputs.includes(node.input(0), 1)) return undefined;
  const layer = layerOf(node);
  const factor = scaling?.op === ops.Div ? 1 / number : number;
  if (!layer || isExacting(layer, node.output) || endsGelu(scaling)) return undefined;
  const weights = isTame(factor) && isTame(1 / factor) && scaledWeights(layer, () => factor);
  return weights ? b.copy(node, [x, weights, ...node.inputs.slice(2)]) : undefined;
});

export const affineRules: readonly Rule[] = [foldIntoLayer, foldInputScale];
