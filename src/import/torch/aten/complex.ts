// Complex numbers. These rows come after the real ones of their names, which take no complex operand.
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { atan2, hypot } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Complex, conjugate, divide, exponential, interleaved, multiply, separated } from '../../common/complex.ts';
import { type Data, mapParts, partsOf, TorchTensor } from '../machine/tensor.ts';
import { expandedLike, resultType, widest } from './operands.ts';
import { type Row, row } from './row.ts';

/** In one type. A Python number is float64 here, and as it has no axes it gives way to a tensor that has some. */
function alike(b: Builder, operands: readonly Complex[]): Complex[] {
  const floats = operands.map(({ re }) => re).filter(({ dtype }) => isFloat(dtype));
  const tensors = floats.filter((x) => !(x.constant && x.rank === 0 && x.dtype === 'float64'));
  const dtype = tensors.length > 0 && resultType(tensors) === 'float64' ? 'float64' : 'float32';
  return operands.map((z) => mapParts(z, (part) => ops.castTo(b, part, dtype)) as Complex);
}

/** With both parts in one shape. */
function paired(b: Builder, re: Value, im: Value): Complex {
  const wide = widest(b, [re, im]);
  return new Complex(expandedLike(b, re, wide), expandedLike(b, im, wide));
}

const unary = (names: string, formula: (b: Builder, z: Complex) => Data): Row =>
  row(names, 'Complex self', ({ b, self }) => formula(b, alike(b, [self])[0]));

const binary = (names: string, formula: (b: Builder, x: Complex, y: Complex) => Complex): Row =>
  row(names, 'Complex self, Complex other', ({ b, self, other }) => {
    const [x, y] = alike(b, [self, other]);
    return formula(b, x, y);
  });

const sum = (name: string, op: typeof ops.Add, isReversed = false): Row =>
  row(name, 'Complex self, Complex other, float alpha=1', ({ b, self, other, alpha }) => {
    const [x, y] = alike(b, isReversed ? [other, self] : [self, other]);
    return mapParts(x, (part, i) =>
      b.op(op, [part, alpha === 1 ? partsOf(y)[i] : b.op(ops.Mul, [partsOf(y)[i], alpha])]),
    );
  });

/** PyTorch's result lies in the operand's storage. */
const reinterpreting = (names: string, read: (b: Builder, data: Data) => Data): Row =>
  row(names, 'Alias self', ({ b, heap, self }) => TorchTensor.perhapsIn(b, heap, read(b, self.read(b)), [self]));

const polar = (b: Builder, size: Value, angle: Value): Complex =>
  new Complex(b.op(ops.Mul, [size, b.op(ops.Cos, [angle])]), b.op(ops.Mul, [size, b.op(ops.Sin, [angle])]));

export const COMPLEX: readonly Row[] = [
  row('complex', 'Tensor real, Tensor imag', ({ b, real, imag }) => paired(b, real, imag)),
  row('polar', 'Tensor abs, Tensor angle', ({ b, abs, angle }) => polar(b, abs, angle)),
  reinterpreting('view_as_real', interleaved),
  reinterpreting('view_as_complex', (b, data) => separated(b, partsOf(data)[0])),
  reinterpreting('real', (_, data) => partsOf(data)[0]),
  reinterpreting('imag', (_, data) => partsOf(data)[1] ?? fail('ill-typed', 'a real tensor has no imaginary part')),
  reinterpreting('conj _conj', (b, data) => (data instanceof Complex ? conjugate(b, data) : data)),
  unary('abs', (b, { re, im }) => hypot(b, re, im)),
  unary('angle', (b, { re, im }) => atan2(b, im, re)),
  unary('neg', (b, z) => mapParts(z, (part) => b.op(ops.Neg, [part]))),
  unary('exp', exponential),
  unary('log', (b, { re, im }) => new Complex(b.op(ops.Log, [hypot(b, re, im)]), atan2(b, im, re))),
  sum('add', ops.Add),
  sum('sub', ops.Sub),
  sum('rsub', ops.Sub, true),
  binary('mul', multiply),
  binary('div', divide),
  binary('matmul mm bmm', (b, x, y) => multiply(b, x, y, (p, q) => b.op(ops.MatMul, [p, q]))),
  row('pow', 'Complex self, float exponent', ({ b, self, exponent }) => {
    if (exponent === 2) return multiply(b, self, self);
    const size = b.op(ops.Pow, [hypot(b, self.re, self.im), b.scalar(self.re.dtype, exponent)]);
    return polar(b, size, b.op(ops.Mul, [atan2(b, self.im, self.re), exponent]));
  }),
];
