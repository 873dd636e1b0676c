// The steps that random graphs are made of. Each extends a float32 value `x`, often by one of the patterns that
// exporters write, or a near miss of it. None jumps at a computed number, so rounding stays small.
import { invertPermutation, range } from '../../src/base/arrays.ts';
import { Tensor } from '../../src/base/tensor.ts';
import * as ops from '../../src/ops/index.ts';
import { arithmetic } from '../../src/ops/shorthands.ts';

const isFixed = (extent) => typeof extent === 'number';
const NUMBERS = [0, 1, -1, 0.5, 2, 3, -0.25];

/** A constant that broadcasts against `x`. */
function constantFor({ b, draw }, x) {
  if (draw.chance(0.3)) return b.scalar('float32', draw.pick(NUMBERS));
  const dims = x.shape.slice(draw.below(x.rank + 1)).map((n) => (isFixed(n) && draw.chance(0.5) ? n : 1));
  return b.constant(draw.tensor(draw.chance(0.05) ? [1, ...dims] : dims));
}

/** An earlier value that broadcasts against `x` at every size. */
function partnerFor({ values, draw }, x) {
  const fits = (other) =>
    other.shape.every((n, i) => n === 1 || [n, 1, undefined].includes(x.shape[i + x.rank - other.rank]));
  return draw.pick([x, ...values.filter(fits)]);
}

const positive = (draw, dims) => Tensor.generate('float32', dims, () => 0.5 + draw.below(8) / 4);
const axisOf = ({ draw }, x) => draw.below(x.rank) - (draw.chance(0.3) ? x.rank : 0);
const someAxes = ({ draw }, x) => draw.shuffled(range(x.rank)).slice(0, 1 + draw.below(2));
const sizeAt = (b, x, axis) => b.op(ops.Unsqueeze, [b.op(ops.Gather, [b.op(ops.Shape, [x]), axis]), [0]]);

const ELEMENTWISE = {
  unary: ({ b, draw }, x) =>
    b.op(draw.pick([ops.Relu, ops.Neg, ops.Abs, ops.Tanh, ops.Sigmoid, ops.Identity, ops.Erf]), [x]),
  binary: (c, x) =>
    c.b.op(c.draw.pick([ops.Add, ops.Sub, ops.Mul, ops.Max, ops.Min]), c.draw.shuffled([x, partnerFor(c, x)])),
  withConstant: (c, x) =>
    c.b.op(c.draw.pick([ops.Add, ops.Sub, ops.Mul, ops.Max, ops.Min]), c.draw.shuffled([x, constantFor(c, x)])),
  divide: (c, x) => c.b.op(ops.Div, [x, positive(c.draw, constantFor(c, x).shape)]),
  clip: ({ b, draw }, x) => b.op(ops.Clip, [x, draw.pick([0, -0.5]), draw.pick([0.5, 1, 6])]),
  // onnxruntime loses a pair of Casts whose result a subgraph reads, hence the Neg.
  cast: ({ b }, x) => b.op(ops.Neg, [ops.castTo(b, ops.castTo(b, x, 'float64'), 'float32')]),
  where(c, x) {
    const mask = c.b.op(ops.Greater, [constantFor(c, x), 0]);
    return c.b.op(ops.Where, [c.draw.chance(0.5) ? c.b.op(ops.Not, [mask]) : mask, x, partnerFor(c, x)]);
  },
  gelu({ b, draw }, x) {
    const { add, mul, div } = arithmetic(b);
    const step = add(
      b.op(ops.Erf, [div(x, draw.pick([Math.SQRT2, Math.SQRT2, -Math.SQRT2, 1.5]))]),
      draw.pick([1, 1, -1]),
    );
    return draw.chance(0.5) ? mul(mul(x, step), 0.5) : mul(step, mul(x, draw.pick(NUMBERS)));
  },
  hardSwish({ b, draw }, x) {
    const { add, mul, div } = arithmetic(b);
    const gate = b.op(ops.Clip, [add(x, draw.pick([3, 3, 0.5])), 0, 6]);
    return draw.chance(0.5) ? div(mul(x, gate), 6) : mul(div(gate, 6), x);
  },
};

const MOVES = {
  transpose: ({ b, draw }, x) => b.op(ops.Transpose, [x], { perm: draw.shuffled(range(x.rank)) }),
  /** Steps between a Transpose and its inverse. */
  sandwich(c, x) {
    const perm = c.draw.shuffled(range(x.rank));
    const y = c.extend(c.b.op(ops.Transpose, [x], { perm }), 1 + c.draw.below(3));
    return y.rank === x.rank ? c.b.op(ops.Transpose, [y], { perm: invertPermutation(perm) }) : y;
  },
  unsqueeze: ({ b, draw }, x) => x.rank < 5 && b.op(ops.Unsqueeze, [x, [draw.below(x.rank + 1)]]),
  squeeze: ({ b }, x) => x.shape.includes(1) && b.op(ops.Squeeze, [x, [x.shape.lastIndexOf(1)]]),
  flatten: ({ b, draw }, x) => b.op(ops.Flatten, [x], { axis: draw.below(x.rank + 1) }),
  reshape({ b, draw }, x) {
    const sizes = range(x.rank).map((axis) => sizeAt(b, x, axis));
    const kept = draw.below(x.rank + 1);
    const allowzero = kept === x.rank;
    const target = allowzero ? draw.shuffled(sizes) : [...sizes.slice(0, kept), b.ints([-1])];
    return b.op(ops.Reshape, [x, b.op(ops.Concat, target, { axis: 0 })], { allowzero });
  },
  slice(c, x) {
    const [start, end, step] = c.draw.pick([
      [0, 1, 1],
      [0, 2, 1],
      [0, 999, 1],
      [-1, 999, 1],
      [1, 999, 1],
      [0, 999, 2],
      [-1, -999, -1],
      [-2, 999, 1],
    ]);
    const axis = axisOf(c, x);
    return (start < 1 || x.shape.at(axis) > 1) && c.b.op(ops.Slice, [x, [start], [end], [axis], [step]]);
  },
  split(c, x) {
    const axis = axisOf(c, x);
    const length = x.shape.at(axis);
    if (!(length > 1)) return undefined;
    const cut = 1 + c.draw.below(length - 1);
    const parts = c.draw.chance(0.5)
      ? c.b.ops(ops.Split, [x, [cut, length - cut]], { axis, num_outputs: 2 })
      : [c.b.op(ops.Slice, [x, [0], [cut], [axis]]), c.b.op(ops.Slice, [x, [cut], [length], [axis]])];
    c.values.push(...parts);
    return c.draw.chance(0.5) ? c.b.op(ops.Concat, c.draw.shuffled(parts), { axis }) : parts[0];
  },
  concat(c, x) {
    const axis = c.draw.below(x.rank);
    const fits = (other) => other.rank === x.rank && other.shape.every((n, i) => i === axis || n === x.shape[i]);
    return c.b.op(ops.Concat, c.draw.shuffled([x, c.draw.pick([x, ...c.values.filter(fits)])]), { axis });
  },
  gather: (c, x) => c.b.op(ops.Gather, [x, c.draw.pick([0, -1, [0], [-1, 0]])], { axis: axisOf(c, x) }),
  pad({ b, draw }, x) {
    const pads = range(2 * x.rank).map(() => draw.pick([0, 0, 0, 1]));
    return b.op(ops.Pad, [x, pads, draw.pick([undefined, 0.5])], { mode: draw.pick(['constant', 'edge']) });
  },
  tile: ({ b, draw }, x) => b.op(ops.Tile, [x, x.shape.map(() => draw.pick([1, 1, 1, 2]))]),
  expand: (c, x) => c.b.op(ops.Expand, [x, c.b.op(ops.Shape, [partnerFor(c, x)])]),
  size: (c, x) => c.b.op(ops.Div, [x, ops.castTo(c.b, sizeAt(c.b, x, axisOf(c, x)), 'float32')]),
};

const SIZES = {
  half(c, x) {
    const [{ add, div, sub }, axis] = [arithmetic(c.b), axisOf(c, x)];
    const size = sizeAt(c.b, x, axis);
    const half = div(add(size, 1), 2);
    const [start, end] = c.draw.pick([
      [[0], half],
      [sub(size, half), size],
      [c.b.op(ops.Neg, [half]), [999]],
    ]);
    return c.b.op(ops.Slice, [x, start, end, [axis]]);
  },
  positions({ b, draw }, x) {
    const steps = b.op(ops.Range, [0, b.op(ops.Gather, [b.op(ops.Shape, [x]), -1]), 1]);
    const mixed = range(3).reduce(
      (n) => b.op(draw.pick([ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Max]), [n, draw.pick([1, 2, -1, -3])]),
      ops.castTo(b, steps, draw.pick(['int32', 'int64'])),
    );
    return b.op(ops.Add, [x, ops.castTo(b, mixed, 'float32')]);
  },
  fill: ({ b, draw }, x) =>
    b.op(ops.ConstantOfShape, [b.op(ops.Shape, [x])], { value: Tensor.vector('float32', [draw.pick(NUMBERS)]) }),
  stack(c, x) {
    const axis = c.draw.below(x.rank + 1);
    const parts = [x, c.b.op(ops.Tanh, [x])].map((part) => c.b.op(ops.Unsqueeze, [part, [axis]]));
    return c.b.op(ops.Concat, parts, { axis });
  },
};

function padded({ b, draw }, x) {
  const pads = range(2 * x.rank).map((i) => (i % x.rank < 2 ? 0 : draw.below(2)));
  return draw.chance(0.5) ? b.op(ops.Pad, [x, pads, draw.pick([undefined, 0, -2])]) : x;
}

/** Windows that fit an input of any size. */
function windowFor({ draw }, x) {
  const kernel = x.shape.slice(2).map(() => 1 + draw.below(3));
  const after = kernel.map((size, i) => (x.shape[i + 2] >= size ? 0 : size >> 1));
  const before = kernel.map((size, i) => (x.shape[i + 2] >= size ? 0 : (size - 1) >> 1));
  return { kernel, attrs: { pads: [...before, ...after], strides: kernel.map(() => 1 + draw.below(2)) } };
}

const isImage = (x) => (x.rank === 3 || x.rank === 4) && isFixed(x.shape[1]);

const LAYERS = {
  reduce(c, x) {
    const op = c.draw.pick([ops.ReduceSum, ops.ReduceMean, ops.ReduceMax, ops.ReduceMin, ops.ReduceL1]);
    return c.b.op(op, [x, someAxes(c, x)], { keepdims: c.draw.chance(0.5) });
  },
  softmax: (c, x) => c.b.op(ops.Softmax, [x], { axis: axisOf(c, x) }),
  dense({ b, draw }, x) {
    const [inputs, outputs] = [x.shape.at(-1), 1 + draw.below(4)];
    if (!isFixed(inputs)) return undefined;
    const bias = draw.pick([undefined, draw.tensor([outputs])]);
    if (x.rank === 2 && draw.chance(0.3))
      return b.op(ops.Gemm, [x, draw.tensor([outputs, inputs]), bias], {
        transB: true,
        alpha: 0.5,
        beta: draw.pick([1, 2]),
      });
    const y = b.op(ops.MatMul, [x, draw.tensor([inputs, outputs])]);
    return bias ? b.op(ops.Add, [y, bias]) : y;
  },
  gram: ({ b }, x) => x.rank === 2 && b.op(ops.MatMul, [x, b.op(ops.Transpose, [x], { perm: [1, 0] })]),
  conv(c, x) {
    if (!isImage(x)) return undefined;
    const { b, draw } = c;
    const [input, group, filters] = [padded(c, x), draw.pick([1, x.shape[1]]), 1 + draw.below(2)];
    const { kernel, attrs } = windowFor(c, input);
    const bias = draw.pick([undefined, draw.tensor([group * filters])]);
    return draw.chance(0.2)
      ? b.op(ops.ConvTranspose, [x, draw.tensor([x.shape[1], filters, ...kernel]), bias], { group })
      : b.op(ops.Conv, [input, draw.tensor([group * filters, x.shape[1] / group, ...kernel]), bias], {
          ...attrs,
          group,
        });
  },
  channelsLast(c, x) {
    const axes = range(x.rank);
    const y = x.rank > 2 && LAYERS.conv(c, c.b.op(ops.Transpose, [x], { perm: [0, x.rank - 1, ...axes.slice(1, -1)] }));
    return y && c.b.op(ops.Transpose, [y], { perm: [0, ...axes.slice(2), 1] });
  },
  pool(c, x) {
    if (!isImage(x)) return undefined;
    const input = padded(c, x);
    const { kernel, attrs } = windowFor(c, input);
    return c.draw.chance(0.5)
      ? c.b.op(ops.MaxPool, [input], { ...attrs, kernel_shape: kernel })
      : c.b.op(ops.AveragePool, [input], { ...attrs, kernel_shape: kernel, count_include_pad: c.draw.chance(0.5) });
  },
  resize: ({ b, draw }, x) =>
    x.rank === 4 &&
    b.op(
      ops.Resize,
      [
        x,
        undefined,
        Tensor.vector(
          'float32',
          draw.pick([
            [1, 1, 2, 2],
            [1, 2, 2, 1],
          ]),
        ),
      ],
      { mode: draw.pick(['nearest', 'linear']) },
    ),
  batchNorm({ b, draw }, x) {
    const dims = [x.shape[1]];
    return (
      isFixed(dims[0]) &&
      b.op(ops.BatchNormalization, [x, ...range(3).map(() => draw.tensor(dims)), positive(draw, dims)])
    );
  },
  layerNorm(c, x) {
    const { add, sub, mul, div } = arithmetic(c.b);
    const axes = c.draw.chance(0.7) ? [-1] : someAxes(c, x);
    const mean = c.b.op(ops.ReduceMean, [x, axes]);
    const centred = sub(x, mean);
    const deviation = c.b.op(ops.Sqrt, [add(c.b.op(ops.ReduceMean, [mul(centred, centred), axes]), 0.5)]);
    const [gain, bias] = [constantFor(c, x), constantFor(c, x)];
    if (c.draw.chance(0.5)) return add(mul(div(centred, deviation), gain), bias);
    const inverse = mul(c.b.op(ops.Reciprocal, [deviation]), gain);
    return add(mul(x, inverse), sub(bias, mul(mean, inverse)));
  },
};

/** A value of the shape of `x` that depends on random steps from `from`. */
function mixedInto(c, x, from) {
  const y = c.extend(from, 1 + c.draw.below(3));
  const fits = y.rank === x.rank && y.shape.every((n, i) => n === x.shape[i]);
  return c.b.op(ops.Tanh, [c.b.op(ops.Add, [x, fits ? y : c.b.op(ops.ReduceMean, [y], { keepdims: false })])]);
}

const REGIONS = {
  branch(c, x) {
    const bySize = () => c.b.op(ops.Greater, [c.b.op(ops.Gather, [c.b.op(ops.Shape, [x]), 0]), 1]);
    const condition = c.draw.chance(0.5) ? c.flag : bySize();
    const branch = (inner) => [mixedInto(c.within(inner), x, inner.local(x))];
    return ops.buildIf(c.b, condition, branch, branch)[0];
  },
  scan(c, x) {
    const first = c.b.op(ops.Gather, [x, 0]);
    const { state, collected } = ops.buildScan(c.b, { state: [first], sliced: [x] }, (inner, [h], [slice]) => {
      const next = mixedInto(c.within(inner), h, c.draw.pick([slice, inner.op(ops.Sub, [slice, h])]));
      return { state: [next], collected: [next] };
    });
    return c.draw.pick([...state, ...collected]);
  },
  loop(c, x) {
    const operands = { limit: c.draw.below(4), condition: true, state: [x], stateTypes: [x.type] };
    return ops.buildWhile(c.b, operands, (inner, [h]) => ({
      condition: inner.scalar('bool', true),
      state: [mixedInto(c.within(inner), h, c.draw.pick([h, inner.local(x)]))],
    })).state[0];
  },
};

export const PLAIN_STEPS = Object.values({ ...ELEMENTWISE, ...MOVES, ...SIZES, ...LAYERS });
export const REGION_STEPS = Object.values(REGIONS);
