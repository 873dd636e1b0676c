// The operators of `mx.np`. They broadcast, promote types, give booleans for tests, and may give scalars.
import { range } from '../../../base/arrays.ts';
import { DTYPES, type DType, isFloat, isInteger } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxes } from '../../../base/indexing.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  argExtreme,
  atan2,
  concat,
  filled,
  notEqual,
  productOf,
  reshape,
  sizesOf,
  sizeValue,
  square,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { reverse } from '../../tf-ops/strided-slice.ts';
import type { Call, Converter, Converters } from '../call.ts';
import { CREATION } from './creation.ts';
import { BINARY, ELEMENTWISE, type Formula, plain } from './elementwise.ts';
import { lineOf } from './reductions.ts';
import { reshapeByCodes, SHAPES, type ShapeCodes } from './shapes.ts';

const SAME_FUNCTIONS = `arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil cos cosh degrees exp expm1 fix floor log
  log10 log1p log2 negative radians reciprocal rint sign sin sinh sqrt square tan tanh trunc`.split(/\s+/);

/** A float outranks any integer, and otherwise the wider type wins. */
function promoted(b: Builder, operands: readonly Value[]): Value[] {
  const standing = (dtype: DType) => (isFloat(dtype) ? 64 : 0) + (dtype === 'bool' ? 0 : DTYPES[dtype].bits);
  const [to] = operands.map(({ dtype }) => dtype).sort((p, q) => standing(q) - standing(p));
  return operands.map((operand) => ops.castTo(b, operand, to));
}

const counted = (dtype: DType): DType => (dtype === 'bool' ? 'int64' : dtype);

const asFloat = (b: Builder, x: Value): Value => (isFloat(x.dtype) ? x : ops.castTo(b, x, 'float32'));

/** The operand and the scalar, which makes float64 of integers unless it is one too. Their quotient is float32. */
function withScalar({ b, node, attrs, x }: Call): Value[] {
  const dtype = attrs.bool('is_int', true) || isFloat(x.dtype) ? counted(x.dtype) : 'float64';
  const operand = node.op.includes('divide') ? asFloat(b, x) : ops.castTo(b, x, dtype);
  return [operand, b.scalar(operand.dtype, attrs.float('scalar', 1))];
}

const ORDERED: Readonly<Record<string, Formula>> = {
  arctan2: atan2,
  mod: BINARY.mod,
  power: BINARY.power,
  subtract: BINARY.sub,
  true_divide: (b, x, y) => b.op(ops.Div, [asFloat(b, x), asFloat(b, y)]),
};

/** With a scalar on the left, Python turns these round. */
const OTHERS: Readonly<Record<string, Formula>> = {
  add: (b, x, y) => b.node(x.dtype === 'bool' ? ops.Or : ops.Add, [x, y]).output,
  multiply: (b, x, y) => b.node(x.dtype === 'bool' ? ops.And : ops.Mul, [x, y]).output,
  equal: plain(ops.Equal),
  not_equal: notEqual,
  greater: plain(ops.Greater),
  greater_equal: plain(ops.GreaterOrEqual),
  less: plain(ops.Less),
  less_equal: plain(ops.LessOrEqual),
};

const BINARY_FORMS: [string, Converter][] = [
  ...Object.entries({ ...ORDERED, ...OTHERS }).flatMap(([name, formula]): [string, Converter][] => [
    [`_npi_${name}`, (call) => formula(call.b, ...promoted(call.b, [call.x, call.input(1)]))],
    [`_npi_${name}_scalar`, (call) => formula(call.b, ...withScalar(call))],
  ]),
  ...Object.entries(ORDERED).map(([name, formula]): [string, Converter] => [
    `_npi_r${name}_scalar`,
    (call) => formula(call.b, ...withScalar(call).reverse()),
  ]),
];

const axesOf = ({ attrs, x }: Call): number[] => normalizeAxes(attrs.ints('axis', range(x.rank)), x.rank);

const reduce = (call: Call, op: typeof ops.ReduceSum, x: Value, keepdims = call.attrs.bool('keepdims', false)): Value =>
  call.b.op(op, [x, axesOf(call)], { keepdims, noop_with_empty_axes: true });

/** `usual` gives the type of the result, unless the node names one. Floats become integers only once they are reduced. */
const reducer =
  (op: typeof ops.ReduceSum, usual = (dtype: DType) => dtype): Converter =>
  (call) => {
    const { b, x } = call;
    const dtype = call.dtype(usual(x.dtype));
    const terms = isFloat(x.dtype) && isInteger(dtype) ? x : ops.castTo(b, x, dtype);
    return ops.castTo(b, reduce(call, op, terms), dtype);
  };

const averaged = (dtype: DType): DType => (isFloat(dtype) ? dtype : 'float32');

function variance(call: Call): Value {
  const { b, attrs } = call;
  const x = ops.castTo(b, call.x, call.dtype(call.x.dtype));
  if (!isFloat(x.dtype)) fail('unsupported', `a variance of type ${x.dtype} is not supported`);
  const squares = square(b, b.op(ops.Sub, [x, reduce(call, ops.ReduceMean, x, true)]));
  const count = ops.castTo(b, sizeValue(b, productOf(b, sizesOf(b, x, axesOf(call)))), x.dtype);
  return b.op(ops.Div, [reduce(call, ops.ReduceSum, squares), b.op(ops.Sub, [count, attrs.int('ddof', 0)])]);
}

const position =
  (op: typeof ops.ArgMax): Converter =>
  (call) =>
    argExtreme(call.b, op, ...lineOf(call), call.attrs.bool('keepdims', false));

/** `npx.reshape` has other codes than the classic operator, and 0 is a size. */
const CODES: ShapeCodes = { copy: -2, skip: -3, copyRest: -4, merge: -5, split: -6 };

function rowMajor({ attrs }: Call): readonly number[] {
  attrs.choice('order', { C: true }, 'C');
  return attrs.ints('newshape');
}

const chosen = (call: Call, ...sides: Value[]): Value =>
  call.b.op(ops.Where, [ops.castTo(call.b, call.x, 'bool'), ...sides]);

const scalarLike = ({ b, attrs }: Call, { dtype }: Value): Value => b.scalar(dtype, attrs.float('scalar', 0));

export const NUMPY: Converters = {
  ...Object.fromEntries(SAME_FUNCTIONS.map((name) => [`_npi_${name}`, ELEMENTWISE[name]])),
  ...Object.fromEntries(BINARY_FORMS),
  _npi_absolute: ELEMENTWISE.abs,
  _npx_relu: ELEMENTWISE.relu,
  _npx_sigmoid: ELEMENTWISE.sigmoid,
  _np_copy: ELEMENTWISE._copy,
  _npi_logical_not: ({ b, x }) => b.op(ops.Not, [ops.castTo(b, x, 'bool')]),
  _npi_isnan: ({ b, x }) => b.op(ops.IsNaN, [x]),
  _npi_isinf: ({ b, x }) => b.op(ops.IsInf, [x]),
  _npi_where: (call) => chosen(call, call.input(1), call.input(2)),
  _npi_where_rscalar: (call) => chosen(call, call.input(1), scalarLike(call, call.input(1))),
  _npi_where_lscalar: (call) => chosen(call, scalarLike(call, call.input(1)), call.input(1)),

  _np_sum: reducer(ops.ReduceSum, counted),
  _np_prod: reducer(ops.ReduceProd, counted),
  _np_max: reducer(ops.ReduceMax),
  _np_min: reducer(ops.ReduceMin),
  _np_any: reducer(ops.ReduceMax, () => 'bool'),
  _np_all: reducer(ops.ReduceMin, () => 'bool'),
  _npi_mean: reducer(ops.ReduceMean, averaged),
  _npi_var: variance,
  _npi_std: (call) => call.b.op(ops.Sqrt, [variance(call)]),
  _npi_argmax: position(ops.ArgMax),
  _npi_argmin: position(ops.ArgMin),

  _npi_matmul: (call) => call.b.op(ops.MatMul, [call.x, call.input(1)]),
  _np_dot(call) {
    const y = call.input(1);
    if (y.rank > 2) fail('unsupported', 'a second factor of more than two axes is not supported');
    return call.b.node(call.x.rank === 0 || y.rank === 0 ? ops.Mul : ops.MatMul, [call.x, y]).output;
  },
  _npi_einsum({ b, attrs, inputs }) {
    attrs.ignore('optimize');
    return b.op(ops.Einsum, inputs, { equation: attrs.string('subscripts') });
  },

  _np_reshape: (call) => reshape(call.b, call.x, rowMajor(call)),
  _npx_reshape: (call) => reshapeByCodes(call, rowMajor(call), CODES),
  _np_transpose: SHAPES.transpose,
  _np_squeeze: SHAPES.squeeze,
  _npi_stack: SHAPES.stack,
  _npi_concatenate: (call) =>
    call.isNone('axis')
      ? concat(
          call.b,
          call.inputs.map((part) => reshape(call.b, part, [-1])),
          0,
        )
      : concat(call.b, call.inputs, call.axis(call.attrs.has('dim') ? 'dim' : 'axis', 0)),
  _npi_broadcast_to: ({ b, attrs, x }) =>
    b.op(ops.Expand, [
      x,
      vectorOf(
        b,
        attrs.ints('shape').map((size) => (size < 0 ? 1 : size)),
      ),
    ]),
  _npi_flip: (call) => reverse(call.b, call.x, axesOf(call)),
  _npi_tril: ({ b, attrs, x }) => b.op(ops.Trilu, [x, attrs.int('k', 0)], { upper: false }),

  _npi_arange: CREATION._arange,
  _npi_eye: CREATION._eye,
  _npi_ones: CREATION._ones,
  _npi_zeros: CREATION._zeros,
  _npi_full_like: (call) =>
    filled(call.b, call.dtype(call.x.dtype), call.b.op(ops.Shape, [call.x]), call.attrs.float('fill_value')),
};
