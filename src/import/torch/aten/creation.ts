// New tensors, changes of element type, and random numbers.
import { DTYPES, type DType, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import { type ScalarType, scalarTypeBy, scalarTypeOf } from '../../../codec/torch/tensors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  countTo,
  larger,
  minus,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  stack,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Complex, fromReal } from '../../common/complex.ts';
import { type Data, mapParts, partsOf, TorchTensor } from '../machine/tensor.ts';
import { type IValue, isScalar, itemsOf, List, type Scalar, Sequence, Sym, valueOfScalar } from '../machine/values.ts';
import { asType, full, fullLike, type Operand, promoted, resultType } from './operands.ts';
import { type Context, type Row, row, warnOfTraining } from './row.ts';

export const typeOfTensor = (b: Builder, x: TorchTensor): ScalarType =>
  scalarTypeOf(partsOf(x.read(b))[0].dtype, x.isComplex);

const typeBy = (code: number | undefined, fallback: ScalarType): ScalarType =>
  code === undefined ? fallback : scalarTypeBy('code', code);

const realType = (dtype: DType): ScalarType => scalarTypeOf(dtype, false);

function converted(b: Builder, data: Data, { dtype, isComplex }: ScalarType): Data {
  const cast = mapParts(data, (part) => ops.castTo(b, part, dtype));
  if (cast instanceof Complex) return isComplex ? cast : cast.re;
  return isComplex ? fromReal(b, cast) : cast;
}

/** The tensor itself, if it has the type already. */
function to(call: Context, self: TorchTensor, type: ScalarType, copy = false, format?: number): Data | TorchTensor {
  const { b, heap } = call;
  if (copy || type !== typeOfTensor(b, self)) return converted(b, self.read(b), type);
  return format === undefined ? self : TorchTensor.perhapsIn(b, heap, self.read(b), [self]);
}

const filledWith = (b: Builder, sizes: readonly Size[], value: Operand, type: ScalarType): Data =>
  converted(b, full(b, sizes, value, type.dtype), type);

const sizesOfTensor = (b: Builder, x: TorchTensor): Size[] => sizesOf(b, partsOf(x.read(b))[0]);

/** `zeros`, `zeros_like` and `new_zeros`. What PyTorch leaves empty holds zeros here. */
const constants = (name: string, value: number): Row[] => [
  row(name, 'SymInt[] size, *, int? dtype=None', ({ b, size, dtype }) =>
    filledWith(b, size, value, typeBy(dtype, realType('float32'))),
  ),
  row(`${name}_like`, 'Alias self, *, int? dtype=None', ({ b, self, dtype }) =>
    filledWith(b, sizesOfTensor(b, self), value, typeBy(dtype, typeOfTensor(b, self))),
  ),
  row(`new_${name}`, 'Alias self, SymInt[] size, *, int? dtype=None', ({ b, self, size, dtype }) =>
    filledWith(b, size, value, typeBy(dtype, typeOfTensor(b, self))),
  ),
];

/** PyTorch counts the steps of floats in float64. */
function arange(b: Builder, bounds: readonly Scalar[], given: DType | undefined): Value {
  const natural = resultType([...bounds, 0n], 'float64');
  const counted = given && !isFloat(given) ? 'int64' : natural;
  return ops.castTo(
    b,
    b.op(ops.Range, promoted(b, bounds, counted)),
    given ?? (isFloat(natural) ? 'float32' : 'int64'),
  );
}

function linspace(b: Builder, start: Operand, end: Operand, steps: Size, dtype: DType = 'float32'): Value {
  const { add, sub, mul, div } = arithmetic(b);
  const [from, until] = promoted(b, [start, end], 'float64');
  const gaps = ops.castTo(b, larger(b, minus(b, steps, 1), 1), 'float64');
  return ops.castTo(b, add(from, div(mul(ops.castTo(b, countTo(b, steps), 'float64'), sub(until, from)), gaps)), dtype);
}

const eye = (b: Builder, rows: Size, columns: Size, dtype: DType = 'float32'): Value =>
  ops.castTo(b, b.op(ops.Equal, [countTo(b, rows, 1), countTo(b, columns)]), dtype);

/** Python's numbers, or nested lists of them, in their widest type. */
function fromPython(b: Builder, data: IValue): Value {
  if (isScalar(data)) return valueOfScalar(b, data);
  if (data instanceof List && data.content instanceof Sequence) return b.op(ops.ListStack, [data.content.read(b), []]);
  const items = itemsOf(data);
  if (items.length === 0) return b.constant(Tensor.zeros('float64', [0]));
  if (!items.every((item) => isScalar(item) && !(item instanceof Sym)))
    return stack(
      b,
      items.map((item) => fromPython(b, item)),
      0,
    );
  return b.constant(Tensor.vector(resultType(items as Scalar[], 'float64'), items as (number | bigint | boolean)[]));
}

const uniform = (b: Builder, like: Value, low = 0, high = 1) => b.op(ops.RandomUniformLike, [like], { low, high });
const normal = (b: Builder, like: Value, mean = 0, scale = 1) => b.op(ops.RandomNormalLike, [like], { mean, scale });

const randoms = (name: string, draw: typeof uniform): Row[] => [
  row(name, 'SymInt[] size, *, ScalarType? dtype=None', ({ b, size, dtype }) =>
    draw(b, full(b, size, 0, dtype ?? 'float32')),
  ),
  row(`${name}_like`, 'Tensor self, *, ScalarType? dtype=None', ({ b, self, dtype }) =>
    draw(b, fullLike(b, self, 0, dtype)),
  ),
];

function randint(b: Builder, low: Size, high: Size, size: readonly Size[], dtype: DType = 'int64'): Value {
  const span = minus(b, high, low);
  const drawn = b.op(ops.Mul, [
    ops.castTo(b, uniform(b, full(b, size, 0, 'float32')), 'float64'),
    ops.castTo(b, span, 'float64'),
  ]);
  return ops.castTo(b, b.op(ops.Add, [b.op(ops.Min, [ops.castTo(b, drawn, 'int64'), minus(b, span, 1)]), low]), dtype);
}

const bernoulli = (b: Builder, like: Value, p: Operand): Value =>
  ops.castTo(b, b.op(ops.Less, [uniform(b, fullLike(b, like, 0, 'float32')), asType(b, p, 'float32')]), like.dtype);

function refill(
  { b, heap, self }: Context & { readonly self: TorchTensor },
  draw: (like: Value) => Value,
): TorchTensor {
  if (self.isComplex) fail('unsupported', 'complex random numbers are not supported');
  self.write(b, heap, draw(self.read(b) as Value));
  return self;
}

/** Which elements are kept, and the result. One draw serves all the axes from `shared` on. */
function dropout(context: Context, x: Value, p: number, shared = Infinity): [result: Value, kept: Value] {
  const { b } = context;
  if (p > 0) warnOfTraining(context, 'its dropout draws at random');
  const sizes = sizesOf(b, x).map((size, axis) => (axis < shared ? size : 1));
  const kept = b.op(ops.GreaterOrEqual, [uniform(b, full(b, sizes, 0, 'float32')), p]);
  return [b.op(ops.Mul, [x, b.op(ops.Where, [kept, b.scalar(x.dtype, p < 1 ? 1 / (1 - p) : 0), 0])]), kept];
}

const dropoutRow = (names: string, train: (context: Context, x: Value, p: number) => Value): Row =>
  row(names, 'Alias input, float p, bool train', (call) => {
    const { b, input, p } = call;
    if (!call.train || p === 0) return input;
    return input.isComplex
      ? fail('unsupported', 'complex dropout is not supported')
      : train(call, input.read(b) as Value, p);
  });

const TO_OPTIONS = 'bool non_blocking=False, bool copy=False, int? memory_format=None';

export const CREATION: readonly Row[] = [
  ...constants('zeros', 0),
  ...constants('ones', 1),
  ...constants('empty', 0),
  ...['empty_strided', 'empty_permuted'].map((name) =>
    row(name, 'SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None', ({ b, heap, size, dtype }) =>
      TorchTensor.of(b, heap, full(b, size, 0, dtype ?? 'float32')),
    ),
  ),
  row('full', 'SymInt[] size, Scalar fill_value, *, int? dtype=None', ({ b, size, fill_value, dtype }) =>
    filledWith(b, size, fill_value, typeBy(dtype, realType(resultType([fill_value])))),
  ),
  row('full_like', 'Alias self, Scalar fill_value, *, int? dtype=None', ({ b, self, fill_value, dtype }) =>
    filledWith(b, sizesOfTensor(b, self), fill_value, typeBy(dtype, typeOfTensor(b, self))),
  ),
  row(
    'new_full',
    'Alias self, SymInt[] size, Scalar fill_value, *, int? dtype=None',
    ({ b, self, size, fill_value, dtype }) => filledWith(b, size, fill_value, typeBy(dtype, typeOfTensor(b, self))),
  ),
  row('scalar_tensor', 'Scalar s, *, int? dtype=None', ({ b, s, dtype }) =>
    filledWith(b, [], s, typeBy(dtype, realType('float32'))),
  ),
  row('prim::NumToTensor', 'Scalar a', ({ b, a }) => valueOfScalar(b, a)),
  row('as_tensor', 'Alias data, *, int? dtype=None', (call) =>
    to(call, call.data, typeBy(call.dtype, typeOfTensor(call.b, call.data))),
  ),
  row('tensor as_tensor', 'Any data, *, ScalarType? dtype=None', ({ b, data, dtype }) => {
    const x = fromPython(b, data);
    return ops.castTo(b, x, dtype ?? (isFloat(x.dtype) ? 'float32' : x.dtype));
  }),
  row('arange', 'Scalar end, *, ScalarType? dtype=None', ({ b, end, dtype }) => arange(b, [0n, end, 1n], dtype)),
  row(
    'arange',
    'Scalar start, Scalar end, Scalar step=1, *, ScalarType? dtype=None',
    ({ b, start, end, step, dtype }) => arange(b, [start, end, step], dtype),
  ),
  row(
    'linspace',
    'Operand start, Operand end, SymInt steps, *, ScalarType? dtype=None',
    ({ b, start, end, steps, dtype }) => linspace(b, start, end, steps, dtype),
  ),
  row('eye', 'SymInt n, *, ScalarType? dtype=None', ({ b, n, dtype }) => eye(b, n, n, dtype)),
  row('eye', 'SymInt n, SymInt m, *, ScalarType? dtype=None', ({ b, n, m, dtype }) => eye(b, n, m, dtype)),
  row('one_hot', 'Index self, SymInt num_classes=-1', ({ b, self, num_classes }) => {
    const count =
      num_classes === -1 ? b.op(ops.Add, [b.op(ops.ReduceMax, [self], { keepdims: false }), 1]) : num_classes;
    return ops.castTo(b, b.op(ops.Equal, [unsqueeze(b, self, [-1]), countTo(b, count)]), 'int64');
  }),

  row('to', `Alias self, int dtype, ${TO_OPTIONS}`, (call) =>
    to(call, call.self, scalarTypeBy('code', call.dtype), call.copy, call.memory_format),
  ),
  row('to', `Alias self, Alias other, ${TO_OPTIONS}`, (call) =>
    to(call, call.self, typeOfTensor(call.b, call.other), call.copy, call.memory_format),
  ),
  row('to', `Alias self, Device? device=None, int? dtype=None, ${TO_OPTIONS}`, (call) =>
    to(call, call.self, typeBy(call.dtype, typeOfTensor(call.b, call.self)), call.copy, call.memory_format),
  ),
  row('_to_copy', 'Alias self, *, int? dtype=None', (call) =>
    to(call, call.self, typeBy(call.dtype, typeOfTensor(call.b, call.self)), true),
  ),
  row('type_as', 'Alias self, Alias other', (call) => to(call, call.self, typeOfTensor(call.b, call.other))),
  row('cpu resolve_conj resolve_neg detach_', 'Alias self', ({ self }) => self),
  row('view', 'Alias self, ScalarType dtype', ({ b, heap, self, dtype }) => {
    const x = self.read(b);
    if (x instanceof Complex || DTYPES[x.dtype].bits !== DTYPES[dtype].bits)
      fail('unsupported', 'a view as a type of another width is not supported');
    return TorchTensor.perhapsIn(b, heap, x.dtype === dtype ? x : b.op(ops.BitCast, [x], { to: dtype }), [self]);
  }),

  ...randoms('rand', uniform),
  ...randoms('randn', normal),
  row('uniform', 'Tensor self, float from=0, float to=1', (call) => uniform(call.b, call.self, call.from, call.to)),
  row('normal_functional', 'Tensor self, float mean=0, float std=1', ({ b, self, mean, std }) =>
    normal(b, self, mean, std),
  ),
  row('normal', 'Operand mean, Operand std=1', ({ b, mean, std }) => {
    const [centre, spread] = promoted(b, [mean, std]);
    return b.op(ops.Add, [centre, b.op(ops.Mul, [spread, normal(b, b.op(ops.Add, [centre, spread]))])]);
  }),
  row('normal', 'float mean, float std, SymInt[] size, *, ScalarType? dtype=None', ({ b, mean, std, size, dtype }) =>
    normal(b, full(b, size, 0, dtype ?? 'float32'), mean, std),
  ),
  // These two are unlike the operators of their names without the `_`.
  row('normal_', 'Alias self, float mean=0, float std=1', (call) =>
    refill(call, (like) => normal(call.b, like, call.mean, call.std)),
  ),
  row('bernoulli_', 'Alias self, Operand p=0.5', (call) => refill(call, (like) => bernoulli(call.b, like, call.p))),
  row('randint', 'SymInt high, SymInt[] size, *, ScalarType? dtype=None', ({ b, high, size, dtype }) =>
    randint(b, 0, high, size, dtype),
  ),
  row('randint', 'SymInt low, SymInt high, SymInt[] size, *, ScalarType? dtype=None', ({ b, low, high, size, dtype }) =>
    randint(b, low, high, size, dtype),
  ),
  row('randperm', 'SymInt n, *, ScalarType? dtype=None', ({ b, n, dtype }) =>
    ops.castTo(b, b.ops(ops.TopK, [uniform(b, full(b, [n], 0, 'float32')), vectorOf(b, [n])])[1], dtype ?? 'int64'),
  ),
  row('bernoulli', 'Tensor self', ({ b, self }) => bernoulli(b, self, self)),
  row('bernoulli', 'Tensor self, Operand p', ({ b, self, p }) => bernoulli(b, self, p)),
  row(
    'multinomial',
    'Tensor self, int num_samples, bool replacement=False',
    ({ b, self, num_samples, replacement }) => {
      // The largest of p / Exp(1) is a draw, and the next largest are draws without replacement.
      const noise = () => b.op(ops.Neg, [b.op(ops.Log, [uniform(b, self)])]);
      if (!replacement) return b.ops(ops.TopK, [b.op(ops.Div, [self, noise()]), [num_samples]])[1];
      const logits = b.op(ops.Log, [reshape(b, self, [-1, sizeOf(b, self, -1)])]);
      const drawn = b.op(ops.Multinomial, [logits], { sample_size: num_samples, dtype: 'int64' });
      return reshape(b, drawn, sizesOf(b, self).with(-1, num_samples));
    },
  ),
  dropoutRow('dropout', (context, x, p) => dropout(context, x, p)[0]),
  dropoutRow('feature_dropout', (context, x, p) => dropout(context, x, p, 2)[0]),
  dropoutRow('alpha_dropout feature_alpha_dropout', () =>
    fail('unsupported', 'alpha dropout is not supported in training mode', {
      hint: 'Call eval() on the model before you save it.',
    }),
  ),
  row('native_dropout', 'Tensor input, float p, bool? train', (call) =>
    call.train === false ? [call.input, fullLike(call.b, call.input, 1, 'bool')] : dropout(call, call.input, call.p),
  ),
];
