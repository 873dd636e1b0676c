// Random tensors. TFLite draws from the standard distributions, which are then stretched and moved.
import { Tensor } from '../../../base/tensor.ts';
import * as options from '../../../codec/tflite/options.ts';
import type { Node } from '../../../ir/graph.ts';
import { refuse } from '../../../ir/op.ts';
import { staticShape } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { type Operand, settings } from '../calls.ts';
import { as, ints, type Row, row, shapeCall } from './table.ts';

function draw(node: Node<{ readonly seed?: number }>, builtin: string, spread: number, offset: number) {
  const { dtype, shape } = node.output;
  if (dtype !== 'float32') return refuse(`${builtin} gives only float32`);
  const { seed } = node.attrs;
  const dims = staticShape(shape);
  // Two seeds of 0 ask for other numbers on each run.
  const seeds = settings(options.Random, seed === undefined ? {} : { seed: Math.trunc(seed), seed2: 1 });
  const drawn: Operand = as(node, builtin, [dims ? ints(dims) : shapeCall(node.input(0))], seeds);
  const stretched =
    spread === 1 ? drawn : as(node, 'MUL', [drawn, Tensor.scalar(dtype, spread)], settings(options.Mul, {}));
  return offset === 0
    ? stretched
    : as(node, 'ADD', [stretched, Tensor.scalar(dtype, offset)], settings(options.Add, {}));
}

const uniform = (node: Node<{ readonly seed?: number; readonly low: number; readonly high: number }>) =>
  draw(node, 'RANDOM_UNIFORM', node.attrs.high - node.attrs.low, node.attrs.low);

const normal = (node: Node<{ readonly seed?: number; readonly mean: number; readonly scale: number }>) =>
  draw(node, 'RANDOM_STANDARD_NORMAL', node.attrs.scale, node.attrs.mean);

export const RANDOM: readonly Row[] = [
  row(ops.RandomUniform, uniform),
  row(ops.RandomUniformLike, uniform),
  row(ops.RandomNormal, normal),
  row(ops.RandomNormalLike, normal),
];
