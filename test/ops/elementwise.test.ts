import { expect, test } from 'vitest';
import { compile, runReference } from '../../src/node/index.ts';
import { modelFrom } from '../compile/support.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { describeOwnRows, describeRows, expectValues, graphOf, resultsOf } from './table.ts';

const X = '%x: float32[N, T]';
const PAIR = `${X}, %y: float32[T]`;
const SPECIAL = 'float32[9]{-Infinity, -2.5, -0.5, 0, 0.5, 1.5, 3e38, Infinity, NaN}';
const INTS = 'int32[2, 1]{-7, 9}, int32[3]{2, -4, 5}';
const each = (names, row) => names.split(' ').map(row);

describeOwnRows(
  'operators that ONNX lacks',
  each('Log1p Expm1', (op) => [X, `${op}(%x)`]),
);

describeRows('one operand', [
  ...each('Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Atanh Exp Log Sqrt Erf Tanh Sigmoid', (op) => [X, `${op}(%x)`]),
  ...each('Relu Elu Selu Celu HardSigmoid HardSwish Softsign Softplus Mish Gelu', (op) => [X, `${op}(%x)`]),
  ...each('Round Floor Ceil Abs Neg Reciprocal IsNaN IsInf', (op) => ['', `${op}(${SPECIAL})`]),
  ...each('Sinh Cosh Asinh Acosh Atanh', (op) => [
    '',
    `${op}(float32[9]{-1e30, -89, -1, 0, 1e-9, 1, 1.001, 1e9, NaN})`,
    { atol: 0 },
  ]),
  [X, '%y = Add(%x, 2) Acosh(%y)'],
  [X, 'Gelu(%x, approximate="tanh")'],
  [X, 'Clip(%x, 0.5, -0.25)'],
  ['', `IsInf(${SPECIAL}, detect_negative=false)`],
  ['', `IsInf(${SPECIAL}, detect_positive=false)`],
  ['', `IsInf(${SPECIAL}, detect_positive=false, detect_negative=false)`],
  ['', 'BitwiseNot(int64[2]{-1, 9007199254740993})'],
]);

describeRows('several operands', [
  ...each('Add Sub Mul Div Pow Less GreaterOrEqual PRelu', (op) => [PAIR, `${op}(%x, %y)`]),
  ...each('Sum Mean Max Min', (op) => [`${PAIR}, %z: float32[2, 1, 1]`, `${op}(%x, %y, %z)`]),
  ...each('Div Mod BitwiseAnd BitwiseOr BitwiseXor', (op) => ['', `${op}(${INTS})`]),
  ['', `Mod(${INTS}, fmod=true)`],
  ['', 'BitShift(uint8[3]{200, 1, 77}, uint8[3]{1, 7, 0}, direction="LEFT")'],
  ['', 'BitShift(uint64[2]{18446744073709551615, 8}, uint64[]{3}, direction="RIGHT")'],
]);

const throughFloat8 = (to, attrs = '') =>
  `%narrow = Cast(float32[5]{0.3, -2.5, 17, 460, -1e6}, to="${to}"${attrs}) Cast(%narrow, to="float32")`;

describeRows('casts', [
  ...each('float64 int8 bool', (to) => [X, `%y = Mul(%x, 9) Cast(%y, to="${to}")`]),
  ...each('float16 float8e4m3fn float8e5m2fnuz', (to) => ['', throughFloat8(to)]),
  ['', throughFloat8('float8e5m2', ', saturate=false')],
  [`${X}, %like: float64[1]`, 'CastLike(%x, %like)'],
  ['', `Cast(${SPECIAL}, to="string")`],
  ['', 'Cast(float32[5]{0.1, 1e-5, 0.0001, 12345678, 123456792}, to="string")'],
  ['', 'Cast(int64[2]{-3, 9007199254740993}, to="string")'],
  ['', 'Cast(string[6]{"1e-3", "-0.5", "+INF", "-inf", "NaN", "12"}, to="float32")'],
  ['', 'Cast(string[2]{"9007199254740993", "-100.5"}, to="int64")'],
]);

const valuesOf = (nodes) => [...resultsOf(nodes)[0].values()];

test.each([
  ['BitCast(float32[2]{1, -2}, to="uint32")', [0x3f800000, 0xc0000000]],
  ['BitCast(int4[2]{-1, 3}, to="uint4")', [15, 3]],
  ['BitShift(int8[4]{-7, -8, 8, -128}, int8[4]{1, 9, -1, 7}, direction="RIGHT")', [-4, -1, 0, -1]],
  ['BitShift(int8[3]{-7, 3, 1}, int8[3]{1, 7, 8}, direction="LEFT")', [-14, -128, 0]],
  ['Cast(float32[3]{2, 2.5, 3}, to="float8e8m0")', [2, 4, 4]],
  ['Cast(float32[3]{2, 2.5, 3}, to="float8e8m0", round_mode="down")', [2, 2, 2]],
  ['Cast(float32[3]{0, 2.5, 3}, to="float8e8m0", round_mode="nearest", saturate=false)', [Number.NaN, 2, 4]],
])('%s is as the standard says', (nodes, expected) => {
  expectValues(nodes, expected);
});

test.each([
  ['Expm1', Math.expm1],
  ['Log1p', Math.log1p],
])('%s keeps its precision near zero', (op, exact) => {
  const points = [1e-12, -3e-7, 1e-4, 0.4, -0.9, 30].map(Math.fround);
  for (const [i, value] of valuesOf(`${op}(float32[6]{${points}})`).entries())
    expect(value / exact(points[i])).toBeCloseTo(1, 6);
  expect(valuesOf(`${op}(float32[3]{-0, Infinity, NaN})`)).toEqual([-0, Infinity, Number.NaN]);
});

test.each([
  ['Expm1', 'float32', Math.expm1],
  ['Expm1', 'float64', Math.expm1],
  ['Log1p', 'float32', Math.log1p],
  ['Log1p', 'float64', Math.log1p],
])('%s of %s keeps its precision once it is simplified', async (op, type, exact) => {
  const [Elements, epsilon] = type === 'float32' ? [Float32Array, 2 ** -23] : [Float64Array, 2 ** -52];
  const points = Array.from({ length: 120 }, (_, i) => (-0.7) ** (i + 1));
  const data = Elements.from([...points, 1e-30, -1, -100, 88, Infinity, -Infinity, Number.NaN]);
  const feeds = { x: { type, data, dims: [data.length] } };
  const model = modelFrom(`%x: ${type}[N]`, `${op}(%x)`);
  const compiled = await compile(model, { target: process.env.TEST_TARGET });
  const written = await onnxruntimeRunner(model, {}, 'all');
  for (const { y0 } of [runReference(model, feeds), compiled.run(feeds), await written(feeds)])
    for (const [i, x] of data.entries())
      if (Number.isFinite(exact(x))) expect(Math.abs(y0.data[i] / exact(x) - 1)).toBeLessThan(4 * epsilon);
      else expect(y0.data[i]).toBe(exact(x));
  compiled.dispose();
});

test.each([
  ['Cast(string[]{"ten"}, to="float32")', /'ten' is not a number/],
  ['BitCast(float32[]{1}, to="int64")', /cannot be read as int64/],
  ['BitShift(uint8[]{1}, uint8[]{1})', /needs the attribute 'direction'/],
  ['SwiGLU(float32[1]{1}, float32[2]{1, 2})', /differ: 1 and 2/],
])('%s is refused', (nodes, message) => {
  expect(() => graphOf('', nodes)).toThrow(message);
});
