// onnxruntime's Tensor. It throws the kinds of error that onnxruntime's does.
import '../runtime/webgpu/globals.ts';
import { DTYPES, type DType, isWide, type TypedArrayConstructor } from '../base/dtype.ts';

interface DataTypeMap {
  float32: Float32Array;
  float64: Float64Array;
  /** A `Float16Array` where the engine has one, and otherwise the bits. */
  float16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  string: string[];
}

type Type = keyof DataTypeMap;
type Data = DataTypeMap[Type];
type PlainData = readonly (number | bigint | boolean | string)[];
type ArrayClass = TypedArrayConstructor & { from(items: unknown, convert?: unknown): Data };

const { Float16Array } = globalThis as { Float16Array?: TypedArrayConstructor };

/** The type that each kind of array implies. */
const IMPLIED: Readonly<Record<string, Type>> = {
  Float16Array: 'float16',
  Float32Array: 'float32',
  Float64Array: 'float64',
  Int8Array: 'int8',
  Int16Array: 'int16',
  Int32Array: 'int32',
  BigInt64Array: 'int64',
  Uint8Array: 'uint8',
  Uint8ClampedArray: 'uint8',
  Uint16Array: 'uint16',
  Uint32Array: 'uint32',
  BigUint64Array: 'uint64',
  string: 'string',
  boolean: 'bool',
};
const TYPES = new Set<string>(Object.values(IMPLIED));

/** By name, since an array may come from another realm. */
const kindOf = (data: unknown): string =>
  Array.isArray(data) ? typeof data[0] : String((data as Float32Array | undefined)?.[Symbol.toStringTag]);

function storageFor(type: Type, data: unknown): Data {
  if (!TYPES.has(type)) throw new TypeError(`there are no tensors of type '${type}'`);
  const storage = ((type === 'float16' && Float16Array) || DTYPES[type].storage) as ArrayClass | undefined;
  const kind = kindOf(data);
  if (!storage ? Array.isArray(data) : kind === storage.name) return data as Data;
  if (storage && type === 'float16' && kind === 'Uint16Array') {
    const { buffer, byteOffset, length } = data as Uint16Array;
    return new storage(buffer, byteOffset, length);
  }
  const isPlain = Array.isArray(data) && (type !== 'float16' || Float16Array !== undefined);
  if (storage && (isPlain || (type === 'uint8' && kind === 'Uint8ClampedArray')))
    return storage.from(data, isWide(type) ? BigInt : undefined);
  throw new TypeError(`the data of a ${type} tensor must be in ${storage ? `a ${storage.name}` : 'an array'}`);
}

function sizeOf(dims: readonly number[]): number {
  if (!Array.isArray(dims)) throw new TypeError("a tensor's dims must be an array of numbers");
  let size = 1;
  for (const extent of dims) {
    if (!Number.isSafeInteger(extent)) throw new TypeError(`the dims [${dims}] must be whole numbers`);
    if (extent < 0) throw new RangeError(`the dims [${dims}] must not be negative`);
    size *= extent;
  }
  return size;
}

const DISPOSED: PropertyDescriptor = {
  enumerable: false,
  get() {
    throw new Error('the tensor has been disposed');
  },
};

export interface GpuBufferOptions<T extends Type = Type> {
  /** By default float32. */
  readonly dataType?: T;
  readonly dims: readonly number[];
  download?(): Promise<Data>;
  dispose?(): void;
}

const ON_GPU: PropertyDescriptor = {
  enumerable: false,
  get() {
    throw new Error("the tensor's data is on the GPU: await its getData(), or take its gpuBuffer");
  },
};

/** What the tensors on a GPU hold. The others have no property for it, since programs copy and compare theirs. */
const gpuParts = new WeakMap<Tensor, GpuBufferOptions & { readonly buffer: GPUBuffer }>();

export class Tensor<T extends Type = Type> {
  readonly type: T;
  readonly dims: readonly number[];
  readonly size: number;
  // These three are plain properties, because programs read them from copies. Which they read depends on their age.
  readonly data: DataTypeMap[T];
  private cpuData: DataTypeMap[T] | undefined;
  private dataLocation: Tensor.DataLocation = 'cpu';

  constructor(type: T, data: DataTypeMap[T] | Uint8ClampedArray | PlainData, dims?: readonly number[]);
  constructor(data: Data | Uint8ClampedArray | readonly boolean[], dims?: readonly number[]);
  constructor(first: unknown, second?: unknown, third?: unknown) {
    const isNamed = typeof first === 'string';
    const type = (isNamed ? first : IMPLIED[kindOf(first)]) as T | undefined;
    if (type === undefined) throw new TypeError("the tensor's type does not follow from its data");
    const data = storageFor(type, isNamed ? second : first);
    this.type = type;
    this.data = this.cpuData = data as DataTypeMap[T];
    this.dims = ((isNamed ? third : second) as readonly number[] | undefined) ?? [data.length];
    this.size = sizeOf(this.dims);
    if (this.size !== data.length) throw new Error(`the dims [${this.dims}] do not fit ${data.length} elements`);
  }

  static fromGpuBuffer<T extends Type = 'float32'>(buffer: GPUBuffer, options: GpuBufferOptions<T>): Tensor<T> {
    const { dataType = 'float32' as T, dims } = options;
    const tensor = new Tensor(dataType, dataType === 'float16' ? (new Uint16Array() as DataTypeMap[T]) : []);
    gpuParts.set(tensor, { ...options, buffer });
    Object.assign(tensor, { dims, size: sizeOf(dims), cpuData: undefined, dataLocation: 'gpu-buffer' });
    return Object.defineProperty(tensor, 'data', ON_GPU);
  }

  get gpuBuffer(): GPUBuffer {
    const buffer = gpuParts.get(this)?.buffer;
    if (!buffer) throw new Error("the tensor's data is not on the GPU");
    return buffer;
  }

  get location(): Tensor.DataLocation {
    return this.dataLocation;
  }

  /** A tensor on a GPU is on the processor from then on. `releaseData` also frees its buffer. */
  async getData(releaseData?: boolean): Promise<DataTypeMap[T]> {
    if (this.dataLocation !== 'gpu-buffer') return this.data;
    const download = gpuParts.get(this)?.download;
    if (!download) throw new Error('the tensor was made with no way to download it');
    const value = storageFor(this.type, await download());
    Object.defineProperty(this, 'data', { value, enumerable: true, writable: true });
    Object.assign(this, { cpuData: value, dataLocation: 'cpu' });
    if (releaseData) this.leaveGpu();
    return this.data;
  }

  reshape(dims: readonly number[]): Tensor<T> {
    const parts = this.dataLocation === 'gpu-buffer' && gpuParts.get(this);
    if (!parts) return new Tensor(this.type, this.data, dims);
    return Tensor.fromGpuBuffer(parts.buffer, { dataType: this.type, dims, download: parts.download });
  }

  private leaveGpu(): void {
    gpuParts.get(this)?.dispose?.();
    gpuParts.delete(this);
  }

  dispose(): void {
    this.leaveGpu();
    Object.defineProperty(this, 'data', DISPOSED);
    this.cpuData = undefined;
    this.dataLocation = 'none';
  }
}

export declare namespace Tensor {
  export type { Data as DataType, DataTypeMap, Type };
  export type DataLocation = 'cpu' | 'gpu-buffer' | 'none';
}

export type TypedTensor<T extends Type> = Tensor<T>;
export type OnnxValue = Tensor;

export const isTensorType = (dtype: DType): dtype is Type => TYPES.has(dtype);
