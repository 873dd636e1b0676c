import { DTYPES, isFloat, isInteger } from '../../../base/dtype.ts';
import { realNumbers } from '../../../base/quantization.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as options from '../../../codec/tflite/options.ts';
import type { Node } from '../../../ir/graph.ts';
import { type AnyOp, refuse } from '../../../ir/op.ts';
import { staticShape } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { type Quantization, quantizationIn } from '../../../ops/quantized/index.ts';
import { scalarValue, soleProducer } from '../../../passes/match.ts';
import { apply, type Operand, Quantized, type Settings, settings } from '../calls.ts';
import { heldAs, type Runtime, takesQuantized } from '../kernels.ts';
import { as, int32, plain, type Row, row, shapeCall } from './table.ts';

const PLAIN: readonly (readonly [AnyOp, string])[] = [
  [ops.Abs, 'ABS'],
  [ops.And, 'LOGICAL_AND'],
  [ops.BitwiseXor, 'BITWISE_XOR'],
  [ops.Ceil, 'CEIL'],
  [ops.Cos, 'COS'],
  [ops.Equal, 'EQUAL'],
  [ops.Exp, 'EXP'],
  [ops.Floor, 'FLOOR'],
  [ops.Greater, 'GREATER'],
  [ops.GreaterOrEqual, 'GREATER_EQUAL'],
  [ops.HardSwish, 'HARD_SWISH'],
  [ops.Less, 'LESS'],
  [ops.LessOrEqual, 'LESS_EQUAL'],
  [ops.Log, 'LOG'],
  [ops.Neg, 'NEG'],
  [ops.Or, 'LOGICAL_OR'],
  [ops.Relu, 'RELU'],
  [ops.Round, 'ROUND'],
  [ops.Sigmoid, 'LOGISTIC'],
  [ops.Sign, 'SIGN'],
  [ops.Sin, 'SIN'],
  [ops.Sqrt, 'SQRT'],
  [ops.Tanh, 'TANH'],
  [ops.Where, 'SELECT_V2'],
  [ops.Xor, 'NOT_EQUAL'],
];

const binary = (op: AnyOp, builtin: string, given?: Settings): Row =>
  row(op, (node) =>
    node.operands.length === 2 ? as(node, builtin, node.operands, given) : refuse(`${builtin} takes two operands`),
  );

const CLIPS: Readonly<Record<string, string | undefined>> = {
  '0,Infinity': 'RELU',
  '0,6': 'RELU6',
  '0,1': 'RELU_0_TO_1',
  '-1,1': 'RELU_N1_TO_1',
};

function clip(node: Node<unknown>) {
  const bounds = [-Infinity, Infinity].map((none, i) => (node.inputs[1 + i] ? scalarValue(node.inputs[1 + i]) : none));
  const builtin = CLIPS[bounds.join()];
  return builtin ? as(node, builtin, [node.input(0)]) : refuse('no builtin has these bounds');
}

function power(node: Node<unknown>) {
  const [x, exponent] = node.operands;
  if (x.dtype !== exponent.dtype) return refuse('POW takes operands of one type');
  return as(node, 'POW');
}

function product(node: Node<unknown>) {
  const [x, y] = node.operands;
  const difference = x === y && x.dtype === 'float32' && x.rank <= 4 ? soleProducer(x, ops.Sub) : undefined;
  return difference
    ? as(node, 'SQUARED_DIFFERENCE', difference.operands)
    : as(node, 'MUL', [x, y], settings(options.Mul, {}));
}

function reciprocal(node: Node<unknown>) {
  const x = node.input(0);
  const root = soleProducer(x, ops.Sqrt);
  return root
    ? as(node, 'RSQRT', root.operands)
    : as(node, 'DIV', [Tensor.scalar(x.dtype, 1), x], settings(options.Div, {}));
}

/** ATAN2 does not broadcast. */
function arctangent(node: Node<unknown>) {
  const x = node.input(0);
  const dims = staticShape(x.shape);
  const shape = dims ? int32(Tensor.vector('int64', dims)) : shapeCall(x);
  const one = Tensor.scalar(x.dtype, 1);
  return as(node, 'ATAN2', [x, x.rank === 0 ? one : apply('FILL', [shape, one], x.tensor)]);
}

function convert(node: Node<unknown>, runtime: Runtime) {
  const x = node.input(0);
  const to = node.output.dtype;
  if (heldAs(x.dtype, runtime) === heldAs(to, runtime)) return x;
  if (x.constant && DTYPES[x.dtype].bits < 8)
    return as(node, 'CAST', [ops.castTensor(x.constant, isInteger(x.dtype) ? 'int8' : 'float32')]);
  if (!x.constant || x.dtype !== 'float16' || to !== 'float32') return as(node, 'CAST');
  // Delegates know half-precision weights by their DEQUANTIZE.
  return runtime.isMicro ? ops.castTensor(x.constant, to) : as(node, 'DEQUANTIZE');
}

/** Whether a tensor that is computed may be quantised so. */
const suitsActivations = ({ dtype, scales, zeros }: Quantization, runtime: Runtime): boolean =>
  takesQuantized('QUANTIZE', dtype, runtime) &&
  scales.length === 1 &&
  scales[0] > 0 &&
  (dtype !== 'int16' || !zeros[0]);

const IN_FLOATS = refuse('TFLite has no such quantisation');

function quantize(node: Node<unknown>, runtime: Runtime) {
  const how = quantizationIn(node);
  return how && suitsActivations(how, runtime) ? new Quantized(as(node, 'QUANTIZE', [node.input(0)]), how) : IN_FLOATS;
}

function dequantize(node: Node<unknown>, runtime: Runtime): Operand | typeof IN_FLOATS {
  const x = node.input(0);
  const how = quantizationIn(node);
  const { constant } = x;
  if (!how) return IN_FLOATS;
  const call = as(node, 'DEQUANTIZE', [new Quantized(x, how)]);
  if (!constant) return suitsActivations(how, runtime) ? call : IN_FLOATS;
  const isSymmetric = how.zeros.every((zero) => zero === 0);
  const isKept = suitsActivations(how, runtime) || (isSymmetric && ['int8', 'int4'].includes(how.dtype));
  return isKept && !runtime.isMicro ? call : new Tensor('float32', constant.dims, () => realNumbers(constant, how));
}

export const ELEMENTWISE: readonly Row[] = [
  ...PLAIN.map(([op, builtin]) => plain(op, builtin)),
  binary(ops.Add, 'ADD', settings(options.Add, { pot_scale_int16: false })),
  binary(ops.Sub, 'SUB', settings(options.Sub, { pot_scale_int16: false })),
  binary(ops.Div, 'DIV', settings(options.Div, {})),
  binary(ops.Max, 'MAXIMUM'),
  binary(ops.Min, 'MINIMUM'),
  row(ops.Mul, product),
  row(ops.Pow, power),
  row(ops.Clip, clip),
  row(ops.Reciprocal, reciprocal),
  row(ops.Atan, arctangent),
  row(ops.Mod, (node) => (node.attrs.fmod ? refuse("FLOOR_MOD takes the divisor's sign") : as(node, 'FLOOR_MOD'))),
  row(ops.Not, (node) => {
    const equal = soleProducer(node.input(0), ops.Equal);
    return equal ? as(node, 'NOT_EQUAL', equal.operands) : as(node, 'LOGICAL_NOT');
  }),
  row(ops.IsNaN, (node) => as(node, 'NOT_EQUAL', [node.input(0), node.input(0)])),
  row(ops.PRelu, (node) =>
    isFloat(node.output.dtype) && node.input(1).constant ? as(node, 'PRELU') : refuse('its slopes are computed'),
  ),
  row(ops.LeakyRelu, (node) => as(node, 'LEAKY_RELU', node.operands, settings(options.LeakyRelu, node.attrs))),
  row(ops.Elu, (node) => (node.attrs.alpha === 1 ? as(node, 'ELU') : refuse('ELU has no alpha'))),
  row(ops.Gelu, (node) =>
    as(node, 'GELU', node.operands, settings(options.Gelu, { approximate: node.attrs.approximate === 'tanh' })),
  ),
  row(ops.Identity, (node) => node.input(0)),
  row(ops.Cast, convert),
  row(ops.QuantizeLinear, quantize),
  row(ops.DequantizeLinear, dequantize),
];
