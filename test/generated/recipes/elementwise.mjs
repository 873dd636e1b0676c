import { range } from '../../../src/base/arrays.ts';
import { DTYPES, isFloat } from '../../../src/base/dtype.ts';
import { ensure } from '../builder.mjs';
import { scalar } from '../graph/graph.mjs';
import { isPortable } from '../oracle/onnxruntime.mjs';
import { flag, forEach, narrowed, notable, partnerFor } from './steps.mjs';

const factor = (g) => g.maybe(0.5, 1, 2, 0.1, 1.5, -0.5);

const withFactors = (type, ...names) => ({
  [type]: (g) => g.op(type, [g.operand(type)], Object.fromEntries(names.map((name) => [name, factor(g)]))),
});

function binary(g, type, attrs = {}) {
  const x = g.operand(type);
  return g.op(type, g.shuffled([x, partnerFor(g, x)]), attrs);
}

/** Divisors that are not zero. */
function divisorFor(g, x) {
  const sign = () => (x.dtype.startsWith('int') && g.chance(0.3) ? -1 : 1);
  return isFloat(x.dtype) || g.chance(0.2)
    ? partnerFor(g, x)
    : g.weights(x.dtype, narrowed(g, x), () => sign() * g.pick([1, 2, 3, 4, 7, 100]));
}

const roundings = (g) => ({ saturate: flag(g), round_mode: g.maybe('up', 'down', 'nearest') });

export const ELEMENTWISE = {
  ...forEach(
    `Abs Neg Sign Floor Ceil Round Reciprocal Sqrt Exp Log Erf Sigmoid Tanh Relu Softplus Softsign Mish HardSwish
    Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh IsNaN Not BitwiseNot Identity`,
    (g, type) => g.op(type, [g.operand(type)]),
  ),
  ...forEach(
    'Add Sub Mul Equal Less LessOrEqual Greater GreaterOrEqual And Or Xor BitwiseAnd BitwiseOr BitwiseXor',
    binary,
  ),
  ...forEach('Max Min Sum Mean', (g, type) => {
    const x = g.operand(type);
    return g.op(type, g.shuffled([x, ...range(g.pick([0, 1, 1, 1, 2])).map(() => partnerFor(g, x))]));
  }),
  ...withFactors('Elu', 'alpha'),
  ...withFactors('Celu', 'alpha'),
  ...withFactors('Selu', 'alpha', 'gamma'),
  ...withFactors('LeakyRelu', 'alpha'),
  ...withFactors('ThresholdedRelu', 'alpha'),
  ...withFactors('HardSigmoid', 'alpha', 'beta'),
  ...withFactors('Swish', 'alpha'),
  Shrink: (g) => g.op('Shrink', [g.operand('Shrink')], { bias: g.maybe(0.5, 1, 2), lambd: g.maybe(0, 1, 1.5, 2) }),
  Gelu: (g) => g.op('Gelu', [g.operand('Gelu')], { approximate: g.maybe('none', 'tanh', 'tanh') }),
  IsInf: (g) => g.op('IsInf', [g.operand('IsInf')], { detect_negative: g.maybe(0, 1), detect_positive: g.maybe(0, 1) }),
  Div(g) {
    const x = g.operand('Div');
    return g.op('Div', isFloat(x.dtype) && g.chance(0.3) ? [partnerFor(g, x), x] : [x, divisorFor(g, x)]);
  },
  Mod(g) {
    const x = g.operand('Mod');
    return g.op('Mod', [x, divisorFor(g, x)], { fmod: isFloat(x.dtype) ? 1 : flag(g) });
  },
  Pow(g) {
    const x = g.operand('Pow');
    const dtype = g.opset >= 12 && g.chance(0.3) ? g.pick(g.typesOf('Pow', 1)) : x.dtype;
    const usual = isFloat(dtype) && isFloat(x.dtype) ? [2, 2, 3, 0.5, -1, -0.5, 1, 0, 1.5, -2, 4] : [0, 1, 2, 2, 3, 5];
    return g.op('Pow', [x, g.chance(0.6) ? scalar(dtype, g.pick(usual)) : partnerFor(g, x, dtype)]);
  },
  PRelu(g) {
    const x = g.operand('PRelu');
    ensure(g.opset >= 7);
    return g.op('PRelu', [x, g.weights(x.dtype, narrowed(g, x))]);
  },
  Clip(g) {
    const x = g.operand('Clip');
    const bound = () => (g.chance(0.75) ? g.numbers([notable(g, x.dtype)], x.dtype, []) : undefined);
    return g.op('Clip', [x, bound(), bound()]);
  },
  Where(g) {
    const x = g.operand(g.typesOf('Where', 1));
    return g.op('Where', [partnerFor(g, x, 'bool'), ...g.shuffled([x, partnerFor(g, x)])]);
  },
  BitShift(g) {
    const x = g.operand('BitShift');
    const amounts = g.weights(x.dtype, narrowed(g, x), () => g.between(0, DTYPES[x.dtype].bits - 1));
    return g.op('BitShift', [x, amounts], { direction: g.pick(['LEFT', 'RIGHT']) });
  },
  Cast: (g) => g.op('Cast', [g.operand('Cast')], { to: g.pick(g.typesOf('Cast')), ...roundings(g) }),
  CastLike: (g) =>
    g.op('CastLike', [g.operand('CastLike'), g.weights(g.pick(g.typesOf('CastLike')), [1])], roundings(g)),
  narrowTypes(g) {
    const types = g.typesOf('Cast').filter((dtype) => !isPortable(dtype));
    ensure(types.includes('int2'));
    const signed = g.operand(['float32']);
    const fraction = g.input('float32', g.shape(1), () => g.uniform(0, 1));
    const cast = (to) => g.op('Cast', [/^float8e[45]|^bf/.test(to) ? signed : fraction], { to, ...roundings(g) });
    return types.flatMap((to) => (g.chance(0.6) && g.attempt(() => cast(to))) || []);
  },
  BitCast(g) {
    const x = g.operand('BitCast');
    const alike = g.typesOf('BitCast').filter((dtype) => DTYPES[dtype].bits === DTYPES[x.dtype].bits);
    return g.op('BitCast', [x], { to: g.pick(alike) });
  },
};
