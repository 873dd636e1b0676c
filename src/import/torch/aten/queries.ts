// What a program asks of a tensor or of PyTorch itself, and the checks that it makes.
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { scalarTypeOf } from '../../../codec/torch/tensors.ts';
import { evaluateConstant } from '../../../interp/constants.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { productOf, sizeOf, sizesOf, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Raised } from '../machine/control.ts';
import { partsOf, type TorchTensor } from '../machine/tensor.ts';
import { Device, type IValue, intFrom, type Scalar, scalarFrom, scalarIn } from '../machine/values.ts';
import { typeOfTensor } from './creation.ts';
import { asType, axisOf, type Operand, promoteTypes, resultType } from './operands.ts';
import { type Result, type Row, row } from './row.ts';

/** It looks only at the shape and the type, which a complex tensor's parts share. */
const query = (names: string, answer: (b: Builder, x: Value, tensor: TorchTensor) => Result): Row =>
  row(names, 'Alias self', ({ b, self }) => answer(b, partsOf(self.read(b))[0], self));

/** It takes any few arguments, and always gives the same. */
const fixed = (names: string, answer: IValue): Row =>
  row(names, 'Any first=None, Any second=None, Any third=None, Any fourth=None', () => answer);

function item(b: Builder, x: Value): Scalar {
  const known = x.constant ?? (x.tensor.contents ? undefined : evaluateConstant(x));
  return known ? scalarIn(known) : scalarFrom(b, x);
}

const conversion = (names: string, dtype: Value['dtype']): Row =>
  row(names, 'Operand a', ({ b, a }) => item(b, asType(b, a, dtype)));

function check(b: Builder, condition: Operand, message: string): null {
  const holds = scalarFrom(b, asType(b, condition, 'bool'));
  if (holds === false) throw new Raised(message);
  if (holds !== true) b.node(ops.Assert, [asType(b, holds, 'bool')], { message, optional: true });
  return null;
}

const codeOf = (dtype: Value['dtype']): bigint => BigInt(scalarTypeOf(dtype, false).code);

export const QUERIES: readonly Row[] = [
  row('size sym_size', 'Alias self, int dim', ({ b, self, dim }) =>
    intFrom(b, sizeOf(b, partsOf(self.read(b))[0], dim)),
  ),
  query('size', (b, x) => sizesOf(b, x).map((size) => intFrom(b, size))),
  query('_shape_as_tensor', (b, x) => vectorOf(b, sizesOf(b, x))),
  query('dim', (_, x) => BigInt(x.rank)),
  query('len', (b, x) => intFrom(b, sizeOf(b, x, 0))),
  query('numel sym_numel', (b, x) => intFrom(b, productOf(b, sizesOf(b, x)))),
  query('prim::dtype', (b, _, tensor) => BigInt(typeOfTensor(b, tensor).code)),
  query('is_floating_point', (_, x, { isComplex }) => isFloat(x.dtype) && !isComplex),
  query('is_complex', (_b, _x, { isComplex }) => isComplex),
  query(
    'is_contiguous sym_is_contiguous',
    (_b, _x, { contiguity }) => contiguity ?? fail('unsupported', 'whether a tensor is contiguous cannot be told here'),
  ),
  row('stride sym_stride', 'Alias self, int dim', ({ b, self, dim }) => {
    const [x] = partsOf(self.read(b));
    if (!self.contiguity)
      fail('unsupported', 'only the strides of a tensor that is known to be contiguous can be told');
    return intFrom(b, productOf(b, sizesOf(b, x).slice(axisOf(x, dim) + 1)));
  }),
  query('storage_offset sym_storage_offset', (_b, _x, { isWhole }) =>
    isWhole ? 0n : fail('unsupported', 'the offset of a view cannot be told'),
  ),
  row('result_type', 'Operand tensor, Operand other', ({ tensor, other }) => codeOf(resultType([tensor, other]))),
  row('promote_types', 'ScalarType type1, ScalarType type2', ({ type1, type2 }) => codeOf(promoteTypes(type1, type2))),

  row('item _local_scalar_dense ScalarImplicit', 'Tensor self', ({ b, self }) => item(b, self)),
  conversion('Int', 'int64'),
  conversion('Float', 'float64'),
  conversion('Bool is_nonzero', 'bool'),

  // The model is taken to run on a CPU, with gradients on. So PyTorch's modules take their plain paths.
  query('prim::requires_grad', (_, x) => x.constant !== undefined),
  fixed('prim::device', new Device()),
  row('device', 'str a, int? index=None', ({ a }) => new Device(a.split(':')[0])),
  row('prim::type', 'Device self', ({ self }) => self.type),
  fixed('prim::layout', 0n),
  fixed('prim::is_cpu is_grad_enabled', true),
  fixed('prim::is_cuda prim::is_nested prim::is_sparse prim::is_quantized prim::is_mkldnn prim::is_meta', false),
  fixed('is_autocast_enabled is_autocast_cpu_enabled', false),
  fixed('set_grad_enabled warn', null),
  row('_assert_tensor_metadata', 'Any a, Any size=None, Any stride=None, Any dtype=None', () => null),
  row('sym_constrain_range_for_size', 'Any size, *, Any min=None, Any max=None', () => null),
  row(
    '_assert_scalar _assert_async',
    'Operand self, str assert_msg="a check of the model fails"',
    ({ b, self, assert_msg }) => check(b, self, assert_msg),
  ),
  row('prim::RaiseException', 'str msg, str? cls=None', ({ msg, cls = 'Exception' }) => {
    throw new Raised(`the model raises ${cls.replace('builtins.', '')}: ${msg}`);
  }),
];
