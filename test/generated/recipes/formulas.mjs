// Arithmetic as exporters write it, which the simplifier looks for, and near misses that it must leave.
import { range } from '../../../src/base/arrays.ts';
import { ensure } from '../builder.mjs';
import { scalar } from '../graph/graph.mjs';
import { isFixed } from '../sizes.mjs';
import { batchNormalization } from './reductions.mjs';
import { arithmetic, constantFor, FLOATS, notable, partnerFor, someAxes } from './steps.mjs';
import { convolution, pool, transposedConvolution, windowFor } from './windows.mjs';

/** Mostly the right one. */
const nearly = (g, right, ...wrong) => (g.chance(0.85) ? right : g.pick(wrong));
const off = (g, n) => nearly(g, n, -n, n * 1.001, n + 1);

const withConstants = (g, x, types, count) =>
  range(count).reduce(
    (y) =>
      g.op(
        g.pick(types),
        nearly(
          g,
          (pair) => pair,
          (pair) => pair.reverse(),
        )([y, constantFor(g, y)]),
      ),
    x,
  );

/** Something that turns a last bit into a whole number. */
function decided(g, x) {
  const type = g.pick([
    'Floor',
    'Ceil',
    'Round',
    'Cast',
    'Equal',
    'Greater',
    'Less',
    'Sign',
    ...(x.rank > 0 ? ['ArgMax'] : []),
  ]);
  if (type === 'Cast') return g.op(type, [x], { to: g.pick(['int32', 'int64', 'bool']) });
  return g.op(type, /Equal|Greater|Less/.test(type) ? [x, notable(g, x.dtype)] : [x]);
}

const maybeDecided = (g, x) => (g.chance(0.3) ? decided(g, x) : x);

export function dense(g, x) {
  const columns = g.pick([1, 2, 3, 5, 8]);
  const depth = x.dims.at(-1);
  if (x.rank === 2 && g.chance(0.3))
    return g.op('Gemm', [x, g.weights(x.dtype, [columns, depth]), g.weights(x.dtype, [columns])], {
      transB: 1,
      alpha: g.maybe(0.5),
      beta: nearly(g, 1, 2),
    });
  const y = g.op('MatMul', [x, g.weights(x.dtype, [depth, columns])]);
  return g.chance(0.5) ? g.op('Add', [y, g.weights(x.dtype, [columns])]) : y;
}

const layer = (g, x) =>
  g.pick(x.rank > 2 ? [dense, convolution, convolution, transposedConvolution, batchNormalization] : [dense])(g, x);

function clipped(g, x, low, high) {
  if (g.chance(0.6)) return g.op('Clip', [x, low, high]);
  return g.op('Min', [low === 0 && g.chance(0.5) ? g.op('Relu', [x]) : g.op('Max', [x, low]), high]);
}

function gelu(g) {
  const { add, mul, div } = arithmetic(g);
  const x = g.operand(FLOATS);
  const cube = () => (g.chance(0.5) ? g.op('Pow', [x, nearly(g, 3, 2)]) : mul(mul(x, x), x));
  const step = g.chance(0.5)
    ? g.op('Erf', [g.chance(0.5) ? div(x, off(g, Math.SQRT2)) : mul(x, off(g, Math.SQRT1_2))])
    : g.op('Tanh', [mul(add(x, mul(cube(), off(g, 0.044715))), off(g, Math.sqrt(2 / Math.PI)))]);
  const gate = add(step, off(g, 1));
  return g.pick([
    () => mul(mul(x, gate), off(g, 0.5)),
    () => mul(mul(x, off(g, 0.5)), gate),
    () => mul(x, div(gate, 2)),
  ])();
}

function normalization(g) {
  const { add, sub, mul, div } = arithmetic(g);
  const x = g.operand(FLOATS, 1);
  const axes = nearly(g, [x.rank - 1], someAxes(g, x.rank));
  const mean = g.op('ReduceMean', [x, axes]);
  const centred = g.chance(0.7) ? sub(x, mean) : x;
  const square = g.chance(0.5) ? mul(centred, centred) : g.op('Pow', [centred, nearly(g, 2, 4)]);
  const variance = g.op('ReduceMean', [square, nearly(g, axes, someAxes(g, x.rank))]);
  const deviation = g.op('Sqrt', [add(variance, g.pick([1e-5, 1e-3, 0.5]))]);
  const parameter = () => (g.chance(0.7) ? g.weights(x.dtype, x.dims.slice(-1)) : constantFor(g, x));
  if (g.chance(0.6)) return add(mul(div(centred, deviation), parameter()), parameter());
  const inverse = mul(g.op('Reciprocal', [deviation]), parameter());
  return add(mul(x, inverse), sub(parameter(), mul(mean, inverse)));
}

export const FORMULAS = {
  sums: (g) => maybeDecided(g, withConstants(g, g.operand('Add'), ['Add', 'Sub'], g.between(1, 3))),
  factors: (g) => maybeDecided(g, withConstants(g, g.operand('Mul'), ['Mul', 'Div'], g.between(1, 3))),
  bounds: (g) =>
    withConstants(g, g.op(g.pick(['Relu', 'Identity']), [g.operand('Relu')]), ['Max', 'Min'], g.between(1, 3)),
  twice(g) {
    const type = g.pick(['Neg', 'Not', 'Relu', 'Abs', 'Sign', 'Floor', 'Ceil', 'Round', 'Reciprocal']);
    return g.op(nearly(g, type, 'Abs', 'Floor'), [g.op(type, [g.operand(type)])]);
  },
  inverse(g) {
    const [type, inverse] = g.pick([
      ['Add', 'Neg'],
      ['Sub', 'Neg'],
      ['Mul', 'Reciprocal'],
    ]);
    const x = g.operand(inverse);
    return maybeDecided(g, g.op(type, g.shuffled([g.op(inverse, [x]), partnerFor(g, x)])));
  },
  masked(g) {
    const x = g.operand(g.typesOf('Where', 1).filter((dtype) => dtype !== 'string'));
    const mask = g.op(g.pick(['Greater', 'Less', 'Equal']), [x, partnerFor(g, x)]);
    return g.op('Where', [g.chance(0.5) ? g.op('Not', [mask]) : mask, ...g.shuffled([x, partnerFor(g, x)])]);
  },
  casts(g) {
    const x = g.operand('Cast');
    const middle = g.op('Cast', [x], { to: g.pick(g.typesOf('Cast')) });
    return g.op('Cast', [middle], { to: g.chance(0.5) ? x.dtype : g.pick(g.typesOf('Cast')) });
  },
  /** The latest node again, or one that differs from it in one place. */
  duplicate(g) {
    const { type, inputs, outputs, attrs } = g.nodes.at(-1) ?? {};
    ensure(type && !Object.values(attrs).some((value) => value.nodes));
    const operands = inputs.map((input) => (typeof input === 'string' ? g.valueNamed(input) : input));
    const others = nearly(g, operands, operands.toReversed());
    return g.ops(type, /^(Add|Sub|Mul|Max|Less|Concat)$/.test(type) ? others : operands, attrs, outputs.length);
  },
  gelu,
  hardSwish(g) {
    const { add, mul, div } = arithmetic(g);
    const x = g.operand(FLOATS);
    const gate = g.pick([
      () => div(clipped(g, add(x, off(g, 3)), 0, off(g, 6)), off(g, 6)),
      () => clipped(g, add(mul(x, g.pick([0.2, 1 / 6, -1])), off(g, 0.5)), 0, off(g, 1)),
      () => g.op('HardSigmoid', [x], { alpha: off(g, 1 / 6) }),
    ])();
    return maybeDecided(g, g.chance(0.6) ? mul(x, gate) : gate);
  },
  mish(g) {
    const x = g.operand(FLOATS);
    return arithmetic(g).mul(
      x,
      g.op(nearly(g, 'Tanh', 'Sigmoid'), [g.op('Softplus', [nearly(g, x, partnerFor(g, x))])]),
    );
  },
  softmax(g) {
    const x = g.operand(FLOATS, 1);
    const axes = nearly(g, [g.axis(x.rank)], someAxes(g, x.rank));
    const powers = g.op('Exp', [g.op('Sub', [x, g.op(nearly(g, 'ReduceMax', 'ReduceMin'), [x, axes])])]);
    return g.op('Div', [powers, g.op('ReduceSum', [powers, nearly(g, axes, [0])], { keepdims: nearly(g, 1, 0) })]);
  },
  normalization,
  scaledLayer(g) {
    const x = g.operand(FLOATS, 1, 4);
    const y = layer(g, g.chance(0.3) ? g.op(g.pick(['Mul', 'Div']), [x, notable(g, x.dtype)]) : x);
    const perChannel = () =>
      g.weights(
        y.dtype,
        g.pick([y.dims.slice(-1), y.dims.slice(1).fill(1, 1)]).map((size) => (isFixed(size) ? size : 1)),
      );
    const step = (z) =>
      z.rank > 1 && g.chance(0.25)
        ? batchNormalization(g, z)
        : g.op(g.pick(['Add', 'Sub', 'Mul', 'Div']), [z, g.chance(0.5) ? perChannel() : constantFor(g, z)]);
    return maybeDecided(g, range(g.between(1, 3)).reduce(step, y));
  },
  tiedWeights(g) {
    const x = g.operand(FLOATS, 1, 3);
    const weights = g.constant(g.weights(x.dtype, [x.dims.at(-1), 3]));
    const hidden = g.op('Mul', [g.op('MatMul', [x, weights]), notable(g, x.dtype)]);
    return g.op('MatMul', [hidden, g.op('Transpose', [weights])]);
  },
  paddedWindow(g) {
    const given = g.operand(FLOATS, 3, 4);
    const x = g.chance(0.4) ? g.op(g.pick(['Relu', 'Abs']), [given]) : given;
    const pads = range(2 * x.rank).map((i) => (i % x.rank < 2 ? nearly(g, 0, 0, 0, 0, 1) : g.pick([0, 1, 1, 2, -1])));
    const fill = g.maybe(scalar(x.dtype, g.pick([0, 0, -Infinity, 1])));
    const padded = g.op('Pad', [x, pads, fill], { mode: nearly(g, 'constant', 'edge') });
    return g.chance(0.4) ? convolution(g, padded) : pool(g, g.pick(['MaxPool', 'AveragePool']), padded);
  },
  unitWindow(g) {
    const axis = g.between(2, 3);
    const x = g.op('Unsqueeze', [g.operand(FLOATS, 3, 3), [axis]]);
    const window = windowFor(g, x.dims.slice(2), { mayDilate: false });
    const type = g.pick(['Conv', 'MaxPool', 'AveragePool']);
    const weights = type === 'Conv' ? g.weights(x.dtype, [2, x.dims[1], ...window.kernel_shape]) : undefined;
    return g.op('Squeeze', [g.op(type, [x, weights], window), [axis]]);
  },
};
