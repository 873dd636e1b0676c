// Matrix products, and the fused pieces of attention.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { over, reshape, sizeOf, sizesOf, swapLast, times, transpose } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { cholesky, invert, logDeterminant } from '../../common/linear-systems.ts';
import { type Call, type Converter, type Converters, countIn } from '../call.ts';

/** The two factors, each passed through `turn` if its attribute asks for that. */
const factors = (call: Call, turn: (x: Value, position: number) => Value): Value[] =>
  ['transpose_a', 'transpose_b'].map((name, i) =>
    call.attrs.bool(name, false) ? turn(call.input(i), i) : call.input(i),
  );

/** Sums the last axis of one against the first of the other. To transpose is to use the axis at the other end. */
const dot: Converter = (call) => {
  const { b, attrs } = call;
  attrs.ignore('forward_stype');
  const [x, y] = factors(call, (factor, position) => {
    const rest = range(factor.rank - 1, 1 - position);
    return transpose(b, factor, position === 0 ? [...rest, 0] : [factor.rank - 1, ...rest]);
  });
  if (y.rank <= 2) return b.op(ops.MatMul, [x, y]);
  const product = b.op(ops.MatMul, [x, b.op(ops.Flatten, [y], { axis: 1 })]);
  return reshape(b, product, [...sizesOf(b, x).slice(0, -1), ...sizesOf(b, y).slice(1)]);
};

const batched = (call: Call): Value =>
  call.b.op(
    ops.MatMul,
    factors(call, (x) => swapLast(call.b, x)),
  );

function gemm(call: Call): Value {
  if (call.axis('axis', -2) !== call.x.rank - 2)
    fail('unsupported', 'rows on any axis but the last but one are not supported');
  return call.b.op(ops.Mul, [batched(call), call.attrs.float('alpha', 1)]);
}

const overRootOfWidth = (b: Builder, x: Value): Value =>
  b.op(ops.Div, [x, b.op(ops.Sqrt, [ops.castTo(b, sizeOf(b, x, -1), x.dtype)])]);

/** Takes one of `count` projections out of [time, batch, heads * count * width], as [batch * heads, time, width]. */
function projection(call: Call, position: number, index: number, count: number): Value {
  const { b, attrs } = call;
  const x = call.input(position, 3);
  const [steps, rows, size] = sizesOf(b, x);
  const heads = countIn(attrs, 'heads');
  const apart = reshape(b, x, [steps, times(b, rows, heads), count, over(b, size, heads * count)]);
  return transpose(b, b.op(ops.Gather, [apart, index], { axis: 2 }), [1, 0, 2]);
}

const scores = (b: Builder, queries: Value, keys: Value): Value =>
  b.op(ops.MatMul, [overRootOfWidth(b, queries), swapLast(b, keys)]);

function attend(call: Call, values: Value): Value {
  const { b, attrs, x } = call;
  const mixed = transpose(b, b.op(ops.MatMul, [call.input(1, 3), values]), [1, 0, 2]);
  return reshape(b, mixed, [sizeOf(b, mixed, 0), sizeOf(b, x, 1), times(b, sizeOf(b, mixed, 2), attrs.int('heads'))]);
}

export const PRODUCTS: Converters = {
  _contrib_div_sqrt_dim: ({ b, x }) => overRootOfWidth(b, x),
  _contrib_interleaved_matmul_encdec_qk: (call) => scores(call.b, projection(call, 0, 0, 1), projection(call, 1, 0, 2)),
  _contrib_interleaved_matmul_encdec_valatt: (call) => attend(call, projection(call, 0, 1, 2)),
  _contrib_interleaved_matmul_selfatt_qk: (call) =>
    scores(call.b, projection(call, 0, 0, 3), projection(call, 0, 1, 3)),
  _contrib_interleaved_matmul_selfatt_valatt: (call) => attend(call, projection(call, 0, 2, 3)),
  // As in BLAS, a factor of 0 leaves its term unread.
  _linalg_gemm(call) {
    const { b, attrs } = call;
    const beta = attrs.float('beta', 1);
    return beta === 0 ? gemm(call) : b.op(ops.Add, [gemm(call), b.op(ops.Mul, [call.input(2), beta])]);
  },
  _linalg_gemm2: gemm,
  _linalg_det: ({ b, x }) => b.op(ops.Det, [x]),
  _linalg_inverse: ({ b, x }) => invert(b, x),
  _linalg_potrf(call) {
    call.attrs.apply({ lower: { refuse: true, unless: true } });
    return cholesky(call.b, call.x);
  },
  _linalg_slogdet: ({ b, x }) => logDeterminant(b, x),
  batch_dot(call) {
    call.attrs.ignore('forward_stype');
    return batched(call);
  },
  dot,
};
