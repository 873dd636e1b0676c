// The builtins whose integer kernels only rescale or blend, so that their way of rounding shows in many results.
import * as options from '../../../codec/tflite/options.ts';
import * as dim from '../../../dim/index.ts';
import { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { type Edge, realTensor } from '../../tensorflow/converter.ts';
import type { Call, Converter, Converters } from '../call.ts';
import { activate, fused, RELU, RELU_N1_TO_1, RELU6 } from './activation.ts';
import { blended, moved, movedEitherWay, movesFor, rescaled, scaleAt } from './rounding.ts';
import { like } from './tensorflow.ts';

const resultOf = (convert: Converter, call: Call): Value => realTensor([convert(call)].flat()[0]);

const operandOf = (call: Call): Value => rescaled(call, call.input(0), scaleAt(call, 0));

/** For a result that is never negative. */
const raised = (call: Call, y = call.input(0)): Value => moved(call.b, y, movesFor(call, scaleAt(call, 0)).positive);

function leakyRelu(call: Call): Value {
  const { b } = call;
  const x = call.input(0);
  const { alpha } = call.options(options.LeakyRelu);
  const scale = scaleAt(call, 0);
  const above = movesFor(call, scale).positive;
  const below = movesFor(call, scale * alpha)[alpha > 0 ? 'negative' : 'positive'];
  // Moving the operand moves the two sides by different amounts, with no test, as long as no value changes sides.
  const before = above === below ? 0 : (above - below) / (1 - alpha);
  if (before === 0 || (before > 0 && before < scale))
    return moved(b, b.op(ops.LeakyRelu, [moved(b, x, before)], { alpha }), above - before);
  return movedEitherWay(b, b.op(ops.LeakyRelu, [x], { alpha }), below, above, x);
}

function prelu(call: Call): Value {
  const { b } = call;
  const [x, slopes] = [0, 1].map((position) => call.input(position));
  const { positive, negative } = movesFor(call, scaleAt(call, 0) * scaleAt(call, 1));
  const below =
    positive === negative
      ? positive
      : b.op(ops.Where, [b.op(ops.Less, [slopes, 0]), b.scalar(x.dtype, positive), negative]);
  return movedEitherWay(b, b.op(ops.PRelu, [x, slopes]), below, movesFor(call, scaleAt(call, 0)).positive, x);
}

function mean(call: Call): Value {
  const y = resultOf(like('Mean', options.Reducer), call);
  const [given, left] = [call.input(0), y].map(({ tensor }) => tensor.shape && dim.product(tensor.shape));
  const count = given !== undefined && left ? dim.floorDiv(given, left) : undefined;
  return typeof count === 'number' && count > 0 ? rescaled(call, y, scaleAt(call, 0), count) : y;
}

function product(call: Call): Edge {
  const [y] = [like('Mul')(call)].flat();
  if (!(y instanceof Value)) return y;
  const rounded = rescaled(call, y, scaleAt(call, 0) * scaleAt(call, 1));
  return fused(call, rounded, call.options(options.Mul).activation);
}

export const RESCALING: Converters = {
  // Reading the operand as real numbers, and storing the result, is all that this does.
  QUANTIZE: operandOf,
  ABS: (call) => raised(call, call.b.op(ops.Abs, [call.input(0)])),
  RELU: (call) => activate(call.b, raised(call), RELU),
  RELU6: (call) => activate(call.b, raised(call), RELU6),
  RELU_N1_TO_1: (call) => activate(call.b, operandOf(call), RELU_N1_TO_1),
  RELU_0_TO_1: (call) => call.b.op(ops.Clip, [raised(call), 0, 1]),
  LEAKY_RELU: leakyRelu,
  PRELU: prelu,
  MEAN: mean,
  MUL: product,
  RESIZE_BILINEAR: (call) => blended(call, resultOf(like('ResizeBilinear', options.ResizeBilinear), call)),
};
