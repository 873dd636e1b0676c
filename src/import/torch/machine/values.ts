// What a PyTorch program computes with, as the importer sees it. All but tensors is known ahead of time, if it can be.
import type { DType } from '../../../base/dtype.ts';
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import { ComplexNumber, Device } from '../../../codec/torch/objects.ts';
import { Tuple } from '../../../codec/torch/pickle.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { int64, type Size, scalarOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Blocked } from '../../common/values.ts';
import { type Cell, type Heap, usable } from './heap.ts';
import { TorchTensor } from './tensor.ts';

export { ComplexNumber, Device, Tuple };

/** A Python number or boolean that only a run can tell. Its value is an int64, float64 or bool scalar. */
export class Sym {
  readonly value: Value;

  constructor(value: Value) {
    this.value = value;
  }
}

/** An int is a `bigint`, and a float a `number`. */
export type Scalar = boolean | bigint | number | Sym;

/** The items of a list whose length only a run can tell. */
export class Sequence {
  /** Its storage holds the graph's list, and so is lost when an item may have been written to. */
  readonly holder: TorchTensor;
  readonly ofScalars: boolean;

  constructor(holder: TorchTensor, ofScalars: boolean) {
    this.holder = holder;
    this.ofScalars = ofScalars;
  }

  read(b: Builder): Value {
    return this.holder.read(b) as Value;
  }
}

export class List {
  readonly cell: Cell<readonly IValue[] | Sequence>;

  constructor(heap: Heap, items: readonly IValue[] | Sequence, name = 'a list') {
    this.cell = heap.cell(name, items);
  }

  get content(): readonly IValue[] | Sequence {
    return usable(this.cell.content);
  }
}

export class Dict {
  readonly cell: Cell<ReadonlyMap<IValue, IValue>>;

  constructor(heap: Heap, entries: ReadonlyMap<IValue, IValue>, name = 'a dictionary') {
    this.cell = heap.cell(name, entries);
  }

  get entries(): ReadonlyMap<IValue, IValue> {
    return usable(this.cell.content);
  }
}

/** Cells by name: the variables of a call, or the attributes of an object. One that is not assigned is `undefined`. */
export class Namespace {
  /** Where it lies in the tree of modules. */
  readonly path: string;
  readonly #heap: Heap;
  readonly #born: number;
  readonly #cells = new Map<string, Cell<IValue | undefined>>();

  constructor(heap: Heap, path: string) {
    this.path = path;
    this.#heap = heap;
    this.#born = heap.now;
  }

  pathOf(name: string): string {
    return this.path ? `${this.path}.${name}` : name;
  }

  cell(name: string): Cell<IValue | undefined> {
    const cell = this.#cells.get(name) ?? this.#heap.cell<IValue | undefined>(this.pathOf(name), undefined, this.#born);
    this.#cells.set(name, cell);
    return cell;
  }

  assign(name: string, value: IValue): void {
    this.#heap.set(this.cell(name), value);
  }
}

/** A module, or an object of another class that the archive defines. */
export class Instance extends Namespace {
  readonly className: string;

  constructor(heap: Heap, path: string, className: string) {
    super(heap, path);
    this.className = className;
  }
}

/** A dotted name that is no variable: that of a function, a class or a module. */
export class Global {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }
}

/** What TorchScript assigns where it knows that nothing will read it. */
export const UNINITIALIZED = new Global('uninitialized');

/** PyTorch's own word for any value of a program. `Blocked` stands for the result of what could not be imported. */
export type IValue =
  | null
  | string
  | Scalar
  | ComplexNumber
  | Device
  | TorchTensor
  | Tuple<IValue>
  | List
  | Dict
  | Instance
  | Global
  | Blocked;

export const isScalar = (x: unknown): x is Scalar =>
  typeof x === 'boolean' || typeof x === 'bigint' || typeof x === 'number' || x instanceof Sym;

export function typeOfScalar(x: Scalar): DType {
  if (x instanceof Sym) return x.value.dtype;
  return typeof x === 'boolean' ? 'bool' : typeof x === 'bigint' ? 'int64' : 'float64';
}

export const valueOfScalar = (b: Builder, x: Scalar, dtype = typeOfScalar(x)): Value =>
  x instanceof Sym ? ops.castTo(b, x.value, dtype) : b.constant(Tensor.scalar(dtype, x));

export function scalarIn(tensor: Tensor): Scalar {
  const item = tensor.item();
  return tensor.dtype === 'bool' ? Boolean(item) : isFloat(tensor.dtype) ? Number(item) : BigInt(item);
}

/** The Python number of a tensor of one element. */
export function scalarFrom(b: Builder, x: Value): Scalar {
  const wide = isFloat(x.dtype) ? ops.castTo(b, x, 'float64') : x.dtype === 'bool' ? x : int64(b, x);
  const value = scalarOf(b, wide);
  return value.constant ? scalarIn(value.constant) : new Sym(value);
}

export const intFrom = (b: Builder, size: Size): Scalar =>
  typeof size === 'number' ? BigInt(size) : scalarFrom(b, size);

/** The items of a tuple, or of a list whose length is known. */
export function knownItems(x: IValue): readonly IValue[] | undefined {
  if (x instanceof Tuple) return x.items;
  return x instanceof List && !(x.content instanceof Sequence) ? x.content : undefined;
}

export const itemsOf = (x: IValue): readonly IValue[] =>
  knownItems(x) ??
  (x instanceof List
    ? fail('needs-constant', "the length of a list must be known, and depends on the model's inputs")
    : fail('ill-typed', `expected a list or a tuple, and got ${describe(usable(x))}`));

/** Its Python type, for messages. */
export function describe(x: IValue): string {
  if (x === null) return 'None';
  if (isScalar(x)) return typeOfScalar(x).replace(/\d+/, '');
  if (x instanceof TorchTensor) return x.isComplex ? 'complex Tensor' : 'Tensor';
  if (x instanceof Instance) return x.className;
  if (x instanceof Global) return x.name;
  const kinds = { tuple: Tuple, list: List, dict: Dict, complex: ComplexNumber, device: Device };
  return Object.entries(kinds).find(([, kind]) => x instanceof kind)?.[0] ?? 'str';
}
