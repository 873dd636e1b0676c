// The builtins whose integer kernels only rescale or blend, so that their way of rounding shows in many results.
import * as options from '../../../codec/tflite/options.ts';
import * as dim from '../../../dim/index.ts';
import { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { type Edge, realTensor } from '../../tf-ops/converter.ts';
import type { Call, Converter, Converters } from '../call.ts';
import { dequantize, quantizationOf, quantize } from '../quantization.ts';
import { activate, fused, RELU, RELU_N1_TO_1, RELU6 } from './activation.ts';
import { blended, moved, movesFor, rescaled, scaleAt, stagesFor } from './rounding.ts';
import { like } from './tensorflow.ts';

const resultOf = (convert: Converter, call: Call): Value => realTensor([convert(call)].flat()[0]);

const operandOf = (call: Call): Value => rescaled(call, call.input(0), scaleAt(call, 0));

/** For a result that is never negative. */
const raised = (call: Call, y = call.input(0)): Value => moved(call.b, y, movesFor(call, scaleAt(call, 0)).positive);

/** Each stage is a LeakyRelu between two conversions, which onnxruntime runs as a table of 256 entries. */
function leakyRelu(call: Call): Value {
  const { b, scope } = call;
  const { alpha } = call.options(options.LeakyRelu);
  const leaky = (x: Value, slope: number) => b.op(ops.LeakyRelu, [x], { alpha: slope });
  const given = quantizationOf(call.inputInfo(0));
  if (!given || scope.isDequantized) return leaky(call.input(0), alpha);
  const [scale] = given.scales;
  const scaledBy = (factor: number) => ({ ...given, scales: [scale * factor] });
  const above = stagesFor(call, scale, 1);
  const below = stagesFor(call, scale * alpha, -Math.sign(alpha));
  const stored =
    above.first === 1 && below.first === 1
      ? realTensor(scope.read(call.operator.inputs[0], 'stored'))
      : quantize(b, leaky(call.input(0), below.first / above.first), scaledBy(1 / above.first), false);
  return leaky(dequantize(b, stored, scaledBy(above.second), false), (alpha * below.second) / above.second);
}

function prelu(call: Call): Value {
  const { b } = call;
  const [x, slopes] = [0, 1].map((position) => call.input(position));
  const { positive, negative } = movesFor(call, scaleAt(call, 0) * scaleAt(call, 1));
  const above = movesFor(call, scaleAt(call, 0)).positive;
  const y = b.op(ops.PRelu, [x, slopes]);
  if (positive === above && negative === above) return moved(b, y, above);
  const below = b.op(ops.Where, [b.op(ops.Less, [slopes, 0]), b.scalar(x.dtype, positive), negative]);
  return b.op(ops.Add, [y, b.op(ops.Where, [b.op(ops.Less, [x, 0]), below, above])]);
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
