// TensorFlow's operators on complex tensors.
import { sameItems } from '../../../base/arrays.ts';
import { DTYPES, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { atan2, hypot, transpose } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Complex, conjugate, divide, exponential, fromReal, multiply, norm } from '../../common/complex.ts';
import { requireNumbers } from '../../common/values.ts';
import { type Call, type Converter, type Converters, type Edge, invoke, realTensor } from '../converter.ts';

function complexOf(b: Builder, edge: Edge | undefined): Complex {
  return edge instanceof Complex ? edge : fromReal(b, realTensor(edge));
}

const formula =
  (build: (b: Builder, ...operands: Complex[]) => Edge): Converter =>
  ({ b, edges, attrs }) => {
    attrs.ignore('Tout');
    return build(b, ...edges.map((edge) => complexOf(b, edge)));
  };

const runOn = ({ op, b, attrs, notify }: Call, real: Converter, edges: readonly Edge[]): Value[] =>
  invoke(real, { op, b, attrs, notify, edges }).map(realTensor);

const partOf = (edges: readonly Edge[], part: 're' | 'im') =>
  edges.map((edge) => (edge instanceof Complex ? edge[part] : edge));

/** How an operator extends to complex operands, given its converter for real ones. */
type Extension = (call: Call, real: Converter) => ReturnType<Converter>;

const linear: Extension = (call, real) => {
  const [re, im] = (['re', 'im'] as const).map((part) => runOn(call, real, partOf(call.edges, part)));
  return re.map((value, i) => new Complex(value, im[i]));
};

const measuring: Extension = (call, real) => runOn(call, real, partOf(call.edges, 're'));

const bilinear: Extension = (call, real) => {
  const { b, edges, attrs } = call;
  const [x, y] = ['adj_x', 'adj_y'].map((adjoint, i) =>
    attrs.bool(adjoint, false) ? conjugate(b, complexOf(b, edges[i])) : complexOf(b, edges[i]),
  );
  return multiply(b, x, y, (p, q) => runOn(call, real, [p, q])[0]);
};

const all = (names: string, extension: Extension) => names.split(' ').map((name) => [name, extension] as const);

const EXTENSIONS = new Map<string, Extension>([
  ...all('Reshape ExpandDims Squeeze Transpose StridedSlice Slice Concat ConcatV2 Pack Unpack Split SplitV', linear),
  ...all('Pad PadV2 MirrorPad Gather GatherV2 GatherNd Tile ReverseV2 Roll BroadcastTo Select SelectV2 Fill', linear),
  ...all('Add AddV2 AddN Sub Neg Sum Mean Cumsum ZerosLike', linear),
  ...all('Shape ShapeN Size Rank', measuring),
  ...all('Mul MatMul BatchMatMul BatchMatMulV2', bilinear),
  ...all('Div RealDiv', formula(divide)),
  // With one operand it is linear, and with two a product.
  ['Einsum', (call, real) => (call.edges.length === 1 ? linear : bilinear)(call, real)],
  ['Square', formula((b, x) => multiply(b, x, x))],
  ['Exp', formula(exponential)],
  ['Log', formula((b, z) => new Complex(b.op(ops.Mul, [b.op(ops.Log, [norm(b, z)]), 0.5]), atan2(b, z.im, z.re)))],
]);

/** The same converter, taking complex operands too where the operator has a rule for them. */
export function withComplex(name: string, real: Converter): Converter {
  const extension = EXTENSIONS.get(name);
  if (!extension) return real;
  return (call) => (call.edges.some((edge) => edge instanceof Complex) ? extension(call, real) : real(call));
}

const PART_TYPES = new Map<unknown, Value['dtype']>([
  ['complex64', 'float32'],
  ['complex128', 'float64'],
]);

export const COMPLEX: Converters = {
  Complex({ b, inputs: [re, im], attrs }) {
    attrs.ignore('Tout');
    const x = re.tensor.shape;
    const y = im.tensor.shape;
    if (x && y && sameItems(x, y)) return new Complex(re, im);
    const widened = (part: Value, other: Value) => b.op(ops.Expand, [part, b.op(ops.Shape, [other])]);
    return new Complex(widened(re, im), widened(im, re));
  },
  Real: formula((_, z) => z.re),
  Imag: formula((_, z) => z.im),
  Conj: formula(conjugate),
  ConjugateTranspose({ b, edges: [x, perm] }) {
    const moved = (part: Value) => transpose(b, part, requireNumbers(realTensor(perm), 'the permutation'));
    return x instanceof Complex ? conjugate(b, new Complex(moved(x.re), moved(x.im))) : moved(realTensor(x));
  },
  ComplexAbs: formula((b, z) => hypot(b, z.re, z.im)),
  Angle: formula((b, z) => atan2(b, z.im, z.re)),
  Cast({ b, edges: [x], attrs }) {
    const partType = PART_TYPES.get(attrs.raw('DstT'));
    const to = partType ?? attrs.dtype('DstT');
    const re = x instanceof Complex ? x.re : realTensor(x);
    const narrows = isFloat(re.dtype) && isFloat(to) && DTYPES[to].bits < DTYPES[re.dtype].bits;
    if (attrs.bool('Truncate', false) && narrows) fail('unsupported', 'a Cast that truncates floats is not supported');
    const cast = ops.castTo(b, re, to);
    if (!partType) return cast;
    return x instanceof Complex ? new Complex(cast, ops.castTo(b, x.im, to)) : complexOf(b, cast);
  },
};
