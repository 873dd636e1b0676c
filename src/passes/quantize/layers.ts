// The nodes that have weights to quantise.
import { isFloat } from '../../base/dtype.ts';
import type { Tensor } from '../../base/tensor.ts';
import { type Node, producerOf, type Region, soleUser, type Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { scalarValue } from '../match.ts';
import { isIrregular } from '../rounding.ts';

/** An operand of a node. */
export interface Use {
  readonly node: Node;
  readonly position: number;
}

/** The use is that of its weights. */
export interface Layer extends Use {
  /**
   * A `product` multiplies its first operand by the weights, and has integer kernels. A `table` is looked up by row.
   * A `recurrence` has a matrix for each direction. Of any `other`, only the weights are rounded.
   */
  readonly kind: 'product' | 'table' | 'recurrence' | 'other';
  /** The constant behind the operand, which the node may read transposed by `perm`. */
  readonly weights: Tensor;
  readonly perm?: readonly number[];
  /** The axes of that constant: the one with a position for each result, and one that is summed over. */
  readonly channels: number;
  readonly depth: number;
}

export const isProduct = ({ op }: Node): boolean => op === ops.MatMul || op === ops.Conv || op === ops.ConvTranspose;

/** Fewer weights save less than their scales and conversions cost. */
const MIN_WEIGHTS = 256;

type Role = Pick<Layer, 'kind' | 'channels' | 'depth'>;

function roleOf(node: Node<unknown>, position: number, rank: number): Role | undefined {
  const last = rank - 1;
  if (rank < 2) return undefined;
  if (node.op === ops.MatMul && position === 0) return { kind: 'other', channels: last - 1, depth: last };
  if (node.op === ops.MatMul) return { kind: rank === 2 ? 'product' : 'other', channels: last, depth: last - 1 };
  if (node.op === ops.Conv && position === 1) return { kind: 'product', channels: 0, depth: 1 };
  if (node.op === ops.ConvTranspose && position === 1) return { kind: 'product', channels: 1, depth: 0 };
  if (node.is(ops.Gather) && position === 0 && node.attrs.axis === 0) return { kind: 'table', channels: 0, depth: 1 };
  const isMatrix = ops.isRecurrent(node) && (position === 1 || position === 2);
  return isMatrix ? { kind: 'recurrence', channels: 1, depth: 2 } : undefined;
}

/** Folding leaves a Transpose of weights that another node reads too, and a Cast that would make them larger. */
function constantBehind(operand: Value): Pick<Layer, 'weights' | 'perm'> | undefined {
  const transpose = operand.constant ? undefined : producerOf(operand, ops.Transpose);
  const source = transpose?.input(0) ?? operand;
  const weights = source.constant ?? producerOf(source, ops.Cast)?.input(0).constant;
  return weights && isFloat(weights.dtype) ? { weights, perm: transpose?.attrs.perm } : undefined;
}

/** Products with whole numbers count or pick, and must stay exact. */
function areLearnt(weights: Tensor): boolean {
  const numbers = weights.numbers();
  for (let i = 0; i < numbers.length; i++) if (!Number.isFinite(numbers[i])) return false;
  return numbers.some(isIrregular);
}

export function layerAt(node: Node, position: number, takesSmall?: (node: Node) => boolean): Layer | undefined {
  const operand = node.inputs[position];
  const constant = operand?.type.kind === 'tensor' && isFloat(operand.dtype) && constantBehind(operand);
  const role = constant && roleOf(node, position, constant.weights.rank);
  if (!constant || !role) return undefined;
  const { weights, perm } = constant;
  if ((weights.size < MIN_WEIGHTS && !takesSmall?.(node)) || !areLearnt(weights)) return undefined;
  // There are integer kernels only in place of float32's.
  const kind = role.kind === 'product' && operand.dtype !== 'float32' ? 'other' : role.kind;
  const [channels, depth] = [role.channels, role.depth].map((axis) => perm?.[axis] ?? axis);
  return { node, position, kind, weights, perm, channels, depth };
}

/** In the order of their nodes. `takesSmall` says where a few weights count too, as they do between integer layers. */
export const layersIn = (graph: Region, takesSmall: (node: Node) => boolean): Layer[] =>
  graph.allNodes().flatMap((node) => [0, 1, 2].flatMap((position) => layerAt(node, position, takesSmall) ?? []));

/** A product's constant bias, with a number for each channel: a convolution's own, or what is added to a MatMul. */
export function biasOf({ node, kind, weights, channels }: Layer): Use | undefined {
  if (kind !== 'product') return undefined;
  const user = node.op === ops.MatMul ? soleUser(node.output) : node;
  if (!user || (user !== node && user.op !== ops.Add)) return undefined;
  const position = user === node ? 2 : 1 - user.inputs.indexOf(node.output);
  const bias = user.inputs[position]?.constant;
  const fits = bias?.rank === 1 && bias.size === weights.dims[channels] && bias.numbers().every(Number.isFinite);
  return fits ? { node: user, position } : undefined;
}

/** Whether a node is a Relu, or a Clip with known bounds. */
export const isClamp = ({ op, inputs }: Node): boolean =>
  op === ops.Relu || (op === ops.Clip && inputs.slice(1).every((bound) => !bound || scalarValue(bound) !== undefined));

/** A node's result, after any clamp that an integer kernel would apply as it rounds. */
export function clampedResult({ output }: Node): Value {
  const user = soleUser(output);
  return user && isClamp(user) ? user.output : output;
}

/** What an integer kernel for the layer would give. */
export const resultOf = (layer: Layer): Value => clampedResult(biasOf(layer)?.node ?? layer.node);
