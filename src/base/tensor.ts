import { ITEM_BYTES, permute, product, range, sameItems } from './arrays.ts';
import { type ByteSource, bytesOf, readAll, sameBytes, sliceSource } from './bytes.ts';
import { bytesPerElement, DTYPES, type DType, isWide, type NumberArray, type TypedArray } from './dtype.ts';
import { assert, fail } from './errors.ts';
import { offsetOf, stridedOffsets, stridesOf } from './indexing.ts';
import { checkLimit, withLimits } from './limits.ts';

export type TensorData = TypedArray | string[];
/** One element: a `bigint` for 64-bit integers, 0 or 1 for bool, and a byte string (see byte-strings.ts) for a string. */
export type Scalar = number | bigint | string;
type Elements = { [index: number]: Scalar; readonly length: number };

const MAX_ELEMENTS = 2 ** 31 - 1;

export function checkSize(dtype: DType, size: number): void {
  if (size > MAX_ELEMENTS) fail('limit', `a tensor has ${size} elements, and none can have more than ${MAX_ELEMENTS}`);
  checkLimit('tensor', size * (bytesPerElement(dtype) || ITEM_BYTES), 'a tensor takes');
}

export function allocate(dtype: DType, size: number): TensorData {
  if (size < 0) fail('ill-typed', `a tensor cannot have ${size} elements`);
  checkSize(dtype, size);
  const { storage } = DTYPES[dtype];
  return storage ? new storage(size) : new Array<string>(size).fill('');
}

/** Turns a value into what the storage of `dtype` holds. Integers truncate and wrap. */
function encoderOf(dtype: DType): (value: Scalar | boolean) => Scalar {
  const { kind, bits, format } = DTYPES[dtype];
  if (kind === 'string') return String;
  if (kind === 'bool') return (value) => (Number(value) === 0 ? 0 : 1);
  if (format) return (value) => format.encode(Number(value));
  if (kind === 'float') return Number;
  if (bits === 64) return (value) => (typeof value === 'bigint' ? value : truncateToBigInt(Number(value)));
  const spare = 32 - bits;
  const narrow = (value: Scalar | boolean) =>
    Number(typeof value === 'bigint' ? BigInt.asIntN(32, value) : value) << spare;
  return kind === 'int' ? (value) => narrow(value) >> spare : (value) => narrow(value) >>> spare;
}

const truncateToBigInt = (value: number): bigint => (Number.isFinite(value) ? BigInt(Math.trunc(value)) : 0n);

export function safeNumber(value: number | bigint): number {
  const number = Number(value);
  if (typeof value === 'bigint' && !Number.isSafeInteger(number))
    fail('limit', `the integer ${value} is too large here`);
  return number;
}

/** How many 32-bit elements fill a cache line. */
const LINE = 16;

/** Gathers elements of 2 or 4 bytes, several of a cache line at a time. `unit` is the axis whose stride is 1. */
function transposeBits(bytes: Uint8Array, width: number, dims: number[], strides: number[], unit: number) {
  const Bits = width === 4 ? Int32Array : Uint16Array;
  const aligned = bytes.byteOffset % width === 0 ? bytes : new Uint8Array(bytes);
  const from = new Bits(aligned.buffer as ArrayBuffer, aligned.byteOffset, aligned.length / width);
  const to = new Bits(from.length);
  const outer = stridedOffsets(dims.slice(0, unit), strides.slice(0, unit));
  const inner = stridedOffsets(dims.slice(unit + 1), strides.slice(unit + 1));
  const length = dims[unit];
  for (let i = 0; i < outer.length; i++) {
    for (let start = 0; start < length; start += LINE) {
      const count = Math.min(LINE, length - start);
      for (let j = 0; j < inner.length; j++) {
        const read = outer[i] + inner[j] + start;
        const write = (i * length + start) * inner.length + j;
        for (let k = 0; k < count; k++) to[write + k * inner.length] = from[read + k];
      }
    }
  }
  return to;
}

/** Makes a tensor's elements. It may do so in `room`, which is zeroed, aligned and of the right length. */
type Maker = (room?: Uint8Array) => TensorData;

/** Elements that are not in memory yet. A tensor shares this with those that it is reshaped to. */
class Deferred {
  kept?: TensorData;
  /** Gives a few of the elements, for much less than all would cost. */
  readonly excerpt?: (start: number, length: number) => Tensor;
  readonly #make: Maker;
  #wasMade = false;

  constructor(make: Maker, excerpt?: Deferred['excerpt']) {
    this.#make = make;
    this.excerpt = excerpt;
  }

  /** Most weights are read once, so they are kept only if they are wanted again. */
  get(keeps: boolean, room?: Uint8Array): TensorData {
    if (this.kept) return this.kept;
    const isKept = keeps || this.#wasMade;
    // Its size was checked when the tensor was made, perhaps in a call whose limit was higher.
    const data = withLimits({ tensor: Infinity }, () => this.#make(isKept ? undefined : room));
    this.#wasMade = true;
    if (isKept) this.kept = data;
    return data;
  }
}

/** From this size on, elements are worth keeping out of memory. */
const LARGE_ELEMENTS = 2 ** 14;
const FEW_ELEMENTS = 64;

/** An immutable, row-major array. Its elements may still lie in a file. */
export class Tensor {
  readonly kind = 'tensor';
  readonly dtype: DType;
  readonly dims: readonly number[];
  readonly size: number;
  /** Where the elements lie, little-endian, if they can be copied without being loaded. */
  readonly source?: ByteSource;
  readonly #data: TensorData | Deferred;
  /** What a transpose that has been put off is of. */
  #transposed?: { readonly base: Tensor; readonly order: readonly number[] };

  /** `data` is in the storage form of `dtype`. A function is not called until the elements are needed. */
  constructor(dtype: DType, dims: readonly number[], data: TensorData | Maker | Deferred, source?: ByteSource) {
    if (!dims.every((n) => Number.isSafeInteger(n) && n >= 0)) fail('ill-typed', `[${dims}] is not a tensor's shape`);
    this.dtype = dtype;
    this.dims = dims;
    this.size = product(dims);
    this.source = source;
    this.#data = typeof data === 'function' ? new Deferred(data) : data;
    if (!(this.#data instanceof Deferred))
      assert(this.#data.length === this.size, `${this.#data.length} elements for shape [${dims}]`);
    else if (!source) checkSize(dtype, this.size);
  }

  static fromSource(dtype: DType, dims: readonly number[], source: ByteSource): Tensor {
    const { storage } = DTYPES[dtype];
    assert(storage, `${dtype} has no byte form`);
    const size = product(dims);
    const needed = size * storage.BYTES_PER_ELEMENT;
    if (source.size !== needed)
      fail('invalid-model', `a ${dtype}[${dims}] needs ${needed} bytes and has ${source.size}`);
    const load = () => {
      const bytes = readAll(source);
      const aligned = bytes.byteOffset % storage.BYTES_PER_ELEMENT === 0 ? bytes : new Uint8Array(bytes);
      return new storage(aligned.buffer, aligned.byteOffset, size);
    };
    return new Tensor(dtype, dims, load, source);
  }

  /** Converts each value to `dtype`, as a C cast would. */
  static generate(dtype: DType, dims: readonly number[], valueAt: (position: number) => Scalar | boolean): Tensor {
    const data = allocate(dtype, product(dims));
    const elements: Elements = data;
    const encode = encoderOf(dtype);
    for (let i = 0; i < data.length; i++) elements[i] = encode(valueAt(i));
    return new Tensor(dtype, dims, data);
  }

  static of(dtype: DType, dims: readonly number[], values: ArrayLike<Scalar | boolean>): Tensor {
    assert(values.length === product(dims), `${values.length} values for shape [${dims}]`);
    return Tensor.generate(dtype, dims, (i) => values[i]);
  }

  static scalar(dtype: DType, value: Scalar | boolean): Tensor {
    return Tensor.of(dtype, [], [value]);
  }

  static vector(dtype: DType, values: ArrayLike<Scalar | boolean>): Tensor {
    return Tensor.of(dtype, [values.length], values);
  }

  static zeros(dtype: DType, dims: readonly number[]): Tensor {
    return new Tensor(dtype, dims, () => allocate(dtype, product(dims)));
  }

  /** Joins tensors of one type along an axis. The caller has checked their shapes. */
  static concat(parts: readonly Tensor[], axis: number): Tensor {
    const length = parts.reduce((total, part) => total + part.dims[axis], 0);
    const dims = parts[0].dims.with(axis, length);
    const data = allocate(parts[0].dtype, product(dims));
    const target: Elements = data;
    const rows = product(dims.slice(0, axis));
    for (let row = 0, position = 0; row < rows; row++) {
      for (const { data: from, size } of parts) {
        const run = size / rows;
        for (let i = row * run, end = i + run; i < end; i++) target[position++] = from[i];
      }
    }
    return new Tensor(parts[0].dtype, dims, data);
  }

  /** Joins tensors of one shape along a new first axis. */
  static stack(parts: readonly Tensor[]): Tensor {
    const { dims } = parts[0];
    const odd = parts.find((part) => !sameItems(part.dims, dims));
    if (odd) fail('runtime', `tensors of shapes [${dims}] and [${odd.dims}] cannot be stacked`);
    return Tensor.concat(
      parts.map((part) => part.reshape([1, ...dims])),
      0,
    );
  }

  get rank(): number {
    return this.dims.length;
  }

  get byteLength(): number {
    return this.size * bytesPerElement(this.dtype);
  }

  /** The elements in their storage form: float16, for one, as bit patterns. */
  get data(): TensorData {
    return this.#data instanceof Deferred ? this.#data.get(true) : this.#data;
  }

  /** Where its elements lie, unless they are in memory. */
  get #unread(): ByteSource | undefined {
    return this.#data instanceof Deferred && !this.#data.kept ? this.source : undefined;
  }

  /** The storage as bytes. Elements that are not in memory are read without being kept. */
  bytes(room?: Uint8Array): Uint8Array {
    if (this.#unread) return readAll(this.#unread);
    const data = this.#data instanceof Deferred ? this.#data.get(false, room) : this.#data;
    assert(!Array.isArray(data), 'strings have no byte form');
    return bytesOf(data);
  }

  /** Writes the storage to aligned memory of its length, with as little as may be held on the way. */
  writeTo(target: Uint8Array): void {
    const bytes = this.#unread?.read(0, target.length, target) ?? this.bytes(target.fill(0));
    if (bytes.buffer !== target.buffer) target.set(bytes);
  }

  /** Whether it is large, and all its elements would have to be made for an excerpt. */
  get isDearToSample(): boolean {
    const data = this.#data;
    return data instanceof Deferred && !data.kept && !data.excerpt && !this.source && this.size >= LARGE_ELEMENTS;
  }

  /** Some consecutive elements, as a vector. The rest stay where they are, if they can. */
  excerpt(start: number, length: number): Tensor {
    const { dtype } = this;
    const width = bytesPerElement(dtype);
    if (this.#unread)
      return Tensor.fromSource(dtype, [length], sliceSource(this.#unread, start * width, length * width));
    const cheaply = this.#data instanceof Deferred && !this.#data.kept && length <= FEW_ELEMENTS && this.#data.excerpt;
    return cheaply ? cheaply(start, length) : new Tensor(dtype, [length], this.data.slice(start, start + length));
  }

  /** The elements as values. */
  values(): ArrayLike<Scalar> & Iterable<Scalar> {
    return DTYPES[this.dtype].format ? this.numbers() : this.data;
  }

  /** The elements as numbers. Fails on a 64-bit integer that a number cannot hold. */
  numbers(): NumberArray {
    const { data } = this;
    if (Array.isArray(data)) fail('ill-typed', 'expected numbers, and got strings');
    if (isWide(this.dtype)) return Float64Array.from(data as Iterable<bigint>, safeNumber);
    const { format } = DTYPES[this.dtype];
    return format ? Float32Array.from(data as NumberArray, format.decode) : (data as NumberArray);
  }

  /** The value of a tensor of one element. */
  item(): Scalar {
    if (this.size !== 1) fail('ill-typed', `expected one element, and got shape [${this.dims}]`);
    return this.values()[0];
  }

  reshape(dims: readonly number[]): Tensor {
    if (product(dims) !== this.size) fail('ill-typed', `shape [${this.dims}] cannot be reshaped to [${dims}]`);
    return new Tensor(this.dtype, dims, this.#data, this.source);
  }

  /** The elements at the given offsets. A negative offset takes `fill`, or else zero. */
  take(dims: readonly number[], offsets: ArrayLike<number>, fill?: Tensor): Tensor {
    const data = allocate(this.dtype, offsets.length);
    const target: Elements = data;
    const from = this.data;
    const blank = (fill ?? Tensor.zeros(this.dtype, [])).data[0];
    for (let i = 0; i < offsets.length; i++) target[i] = offsets[i] < 0 ? blank : from[offsets[i]];
    return new Tensor(this.dtype, dims, data);
  }

  transpose(order: readonly number[]): Tensor {
    const earlier = this.#transposed;
    if (earlier) return earlier.base.transpose(permute(earlier.order, order));
    if (!this.#unread || this.size < LARGE_ELEMENTS) return this.#transposeNow(order);
    const dims = permute(this.dims, order);
    const moved = order.filter((axis) => this.dims[axis] > 1);
    if (moved.every((axis, i) => i === 0 || moved[i - 1] < axis)) return this.reshape(dims);

    const steps = stridesOf(dims);
    const strides = permute(stridesOf(this.dims), order);
    const offsetAt = (position: number) =>
      offsetOf(
        dims.map((extent, axis) => Math.floor(position / steps[axis]) % extent),
        strides,
      );
    const excerpt = (start: number, length: number) => {
      const offsets = range(length, start).map(offsetAt);
      const first = Math.min(...offsets, this.size - 1);
      const span = this.excerpt(first, Math.max(...offsets, first) - first + 1);
      return span.take(
        [length],
        offsets.map((offset) => offset - first),
      );
    };
    const transposed = new Tensor(this.dtype, dims, new Deferred(() => this.#transposeNow(order).data, excerpt));
    transposed.#transposed = { base: this, order };
    return transposed;
  }

  #transposeNow(order: readonly number[]): Tensor {
    const dims = permute(this.dims, order);
    const strides = permute(stridesOf(this.dims), order);
    const { storage } = DTYPES[this.dtype];
    const width = storage?.BYTES_PER_ELEMENT ?? 0;
    if (!storage || ![2, 4].includes(width) || this.rank === 0) return this.take(dims, stridedOffsets(dims, strides));
    // Most weights go this way, which is faster, and keeps no copy of those that lie in a file.
    const bits = transposeBits(this.bytes(), width, dims, strides, order.indexOf(this.rank - 1));
    return new Tensor(this.dtype, dims, new storage(bits.buffer, 0, this.size));
  }

  /** One step of the first axis. */
  row(index: number): Tensor {
    const dims = this.dims.slice(1);
    const size = product(dims);
    return new Tensor(this.dtype, dims, this.data.slice(index * size, (index + 1) * size));
  }

  /** Bit for bit, so NaN equals itself and 0 differs from -0. */
  equals(other: Tensor): boolean {
    if (this === other) return true;
    if (this.dtype !== other.dtype || !sameItems(this.dims, other.dims)) return false;
    if (this.dtype === 'string') return sameItems([...this.values()], [...other.values()]);
    return sameBytes(this.bytes(), other.bytes());
  }
}
