// PyTorch's element types, and its tensors as they are saved: a window with strides on a file of elements.
import { product } from '../../base/arrays.ts';
import { type ByteSource, sliceSource } from '../../base/bytes.ts';
import { bytesPerElement, type DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { stridedOffsets, stridesOf } from '../../base/indexing.ts';
import { checkExpansion } from '../../base/limits.ts';
import { Tensor } from '../../base/tensor.ts';

export interface ScalarType {
  /** As in `torch.FloatStorage`. */
  readonly name: string;
  /** Its number in TorchScript. */
  readonly code: number;
  /** Its number in a `.pt2`. */
  readonly exported: number;
  /** That of its parts, where it is complex. */
  readonly dtype: DType;
  readonly isComplex: boolean;
}

const ROWS: readonly (readonly [name: string, code: number, exported: number, dtype: DType])[] = [
  ['Byte', 0, 1, 'uint8'],
  ['Char', 1, 2, 'int8'],
  ['Short', 2, 3, 'int16'],
  ['Int', 3, 4, 'int32'],
  ['Long', 4, 5, 'int64'],
  ['Half', 5, 6, 'float16'],
  ['Float', 6, 7, 'float32'],
  ['Double', 7, 8, 'float64'],
  ['ComplexFloat', 9, 10, 'float32'],
  ['ComplexDouble', 10, 11, 'float64'],
  ['Bool', 11, 12, 'bool'],
  ['BFloat16', 15, 13, 'bfloat16'],
  ['Float8_e5m2', 23, 30, 'float8e5m2'],
  ['Float8_e4m3fn', 24, 29, 'float8e4m3fn'],
  ['UInt16', 27, 28, 'uint16'],
  ['UInt32', 28, 34, 'uint32'],
  ['UInt64', 29, 35, 'uint64'],
];

export const SCALAR_TYPES: readonly ScalarType[] = ROWS.map(([name, code, exported, dtype]) => ({
  name,
  code,
  exported,
  dtype,
  isComplex: name.startsWith('Complex'),
}));

export const scalarTypeBy = (field: 'code' | 'exported', number: number): ScalarType =>
  SCALAR_TYPES.find((type) => type[field] === number) ??
  fail('unsupported', `PyTorch's element type number ${number} is not supported`);

export const scalarTypeOf = (dtype: DType, isComplex: boolean): ScalarType =>
  SCALAR_TYPES.find((type) => type.dtype === dtype && type.isComplex === isComplex) ??
  fail('unsupported', `${isComplex ? 'complex ' : ''}${dtype} is not supported`);

/** All in elements. */
export interface Layout {
  readonly sizes: readonly number[];
  readonly strides: readonly number[];
  readonly offset: number;
}

export const isRowMajor = ({ sizes, strides }: Omit<Layout, 'offset'>): boolean =>
  stridesOf(sizes).every((stride, axis) => sizes[axis] === 1 || stride === strides[axis]);

export class SavedTensor {
  /** The path of the file that holds its elements, which other tensors may share. */
  readonly path: string;
  readonly type: ScalarType;
  readonly layout: Layout;

  constructor(path: string, type: ScalarType, layout: Layout) {
    const { sizes, strides, offset } = layout;
    if (
      sizes.length !== strides.length ||
      ![...sizes, ...strides, offset].every((n) => Number.isSafeInteger(n) && n >= 0)
    )
      fail('invalid-model', `a tensor in '${path}' has the sizes [${sizes}] and the strides [${strides}]`);
    this.path = path;
    this.type = type;
    this.layout = layout;
  }

  get isContiguous(): boolean {
    return isRowMajor(this.layout);
  }

  /** Its elements stay in the file until they are needed. A complex tensor has its parts on a last axis. */
  read(file: ByteSource): Tensor {
    const { dtype, isComplex } = this.type;
    const layout = isComplex ? withParts(this.layout) : this.layout;
    const { sizes, strides, offset } = layout;
    if (sizes.includes(0)) return Tensor.zeros(dtype, sizes);
    const width = bytesPerElement(dtype);
    const span = sizes.reduce((total, size, axis) => total + (size - 1) * strides[axis], 1);
    const source = sliceSource(file, offset * width, span * width);
    if (isRowMajor(layout)) return Tensor.fromSource(dtype, sizes, source);
    checkExpansion(source.size, product(sizes) * width, `a tensor in '${this.path}'`);
    const gathered = () => Tensor.fromSource(dtype, [span], source).take(sizes, stridedOffsets(sizes, strides)).data;
    return new Tensor(dtype, sizes, gathered);
  }
}

const withParts = ({ sizes, strides, offset }: Layout): Layout => ({
  sizes: [...sizes, 2],
  strides: [...strides.map((stride) => 2 * stride), 1],
  offset: 2 * offset,
});
