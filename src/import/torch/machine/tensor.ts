// A PyTorch tensor is a way of looking at a storage, which other tensors may share and write to. The graph's values
// never change, so a storage is a cell that holds its latest value, and a view says how to read it and how to write it.
//
//   y = x[:, 0]     y looks at the storage of x through a view
//   y.add_(1)       the storage becomes the old one with that column replaced, and x sees it
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { countTo, productOf, reshape, type Size, sizesOf, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Complex } from '../../common/complex.ts';
import { type Cell, type Heap, usable } from './heap.ts';

export type Data = Value | Complex;

export const partsOf = (data: Data): Value[] => (data instanceof Complex ? [data.re, data.im] : [data]);

export const fromParts = ([re, im]: readonly Value[]): Data => (im ? new Complex(re, im) : re);

export const mapParts = (data: Data, map: (part: Value, i: number) => Value): Data => fromParts(partsOf(data).map(map));

/** Whether the elements lie in row-major order with no gaps. `undefined` where that cannot be told. */
export type Contiguity = boolean | undefined;

interface ViewSpec {
  read(b: Builder, base: Value): Value;
  /** `base`, with `part` in the place of what `read` gives. */
  write?(b: Builder, base: Value, part: Value): Value;
  /** That of the view of a contiguous tensor. */
  readonly contiguity?: Contiguity;
  /** PyTorch makes a copy instead where the strides allow no view. */
  readonly mayCopy?: boolean;
}

export class View {
  readonly read: ViewSpec['read'];
  readonly write: NonNullable<ViewSpec['write']>;
  readonly contiguity: Contiguity;
  readonly mayCopy: boolean;

  constructor({ read, write, contiguity, mayCopy = false }: ViewSpec) {
    this.read = read;
    this.write = write ?? ((b, base, part) => scatterBack(b, read, base, part));
    this.contiguity = contiguity;
    this.mayCopy = mayCopy;
  }
}

function serialNumbers(b: Builder, x: Value): Value {
  const sizes = sizesOf(b, x);
  return reshape(b, countTo(b, productOf(b, sizes)), sizes);
}

/** Any view only moves elements, so its view of their serial numbers says where each of its own belongs. */
function scatterBack(b: Builder, read: ViewSpec['read'], base: Value, part: Value): Value {
  const sizes = sizesOf(b, base);
  const count = productOf(b, sizes);
  const places = read(b, serialNumbers(b, base));
  const written = b.op(ops.ScatterND, [reshape(b, base, [count]), unsqueeze(b, places, [places.rank]), part]);
  return reshape(b, written, sizes);
}

/** The views that lead from a storage to a tensor, last first. */
interface Path {
  readonly view: View;
  readonly rest?: Path;
}

export class TorchTensor {
  readonly storage: Cell<Data>;
  readonly isComplex: boolean;
  contiguity: Contiguity;
  /** It stands for a Python number, as the constants of a trace do, and so gives way in type promotion. */
  isWrappedNumber = false;
  /** The tensor that began its storage. It is absent where that may be a part of another's. */
  origin?: TorchTensor;
  #path?: Path;
  /** What it held when the storage held this, so that views are applied again only after a write. */
  #seen?: { readonly content: Data; readonly data: Data };
  readonly #region: object;

  private constructor(b: Builder, storage: Cell<Data>, contiguity: Contiguity) {
    this.#region = b.region;
    this.storage = storage;
    this.isComplex = storage.content instanceof Complex;
    this.contiguity = contiguity;
  }

  /** A tensor with a storage of its own. */
  static of(b: Builder, heap: Heap, data: Data, contiguity?: Contiguity): TorchTensor {
    const tensor = new TorchTensor(b, heap.cell(partsOf(data)[0].name ?? 'a tensor', data), contiguity);
    tensor.origin = tensor;
    return tensor;
  }

  /** The same, where it may really be in the storage of one of some others. */
  static perhapsIn(b: Builder, heap: Heap, data: Data, others: readonly TorchTensor[]): TorchTensor {
    const tensor = TorchTensor.of(b, heap, data);
    tensor.origin = undefined;
    for (const { storage } of others) heap.mayBeSame(tensor.storage, storage);
    return tensor;
  }

  get isWhole(): boolean {
    return this.#path === undefined;
  }

  read(b: Builder, content = usable(this.storage.content)): Data {
    if (this.#seen?.content === content) return this.#seen.data;
    return this.#views().reduce((data, { read }) => mapParts(data, (part) => read(b, part)), content);
  }

  /** Where its first element lies in the storage, if that is in row-major order. */
  offset(b: Builder): Size {
    if (this.isWhole) return 0;
    const [base] = partsOf(usable(this.storage.content));
    return b.op(ops.Gather, [reshape(b, this.read(b, serialNumbers(b, base)) as Value, [-1]), 0]);
  }

  /** `data` has the type and the shape of the tensor. */
  write(b: Builder, heap: Heap, data: Data): void {
    const views = this.#views();
    const bases = views.length > 0 ? [usable(this.storage.content)] : [];
    for (const [i, { read }] of views.slice(0, -1).entries()) bases.push(mapParts(bases[i], (part) => read(b, part)));
    const content = views.reduceRight(
      (inner, { write }, i) => mapParts(bases[i], (base, part) => write(b, base, partsOf(inner)[part])),
      data,
    );
    heap.mutate(this.storage, content);
    this.#seen = { content, data };
  }

  viewed(b: Builder, heap: Heap, view: View): TorchTensor {
    const data = mapParts(this.read(b), (part) => view.read(b, part));
    if (view.mayCopy && !this.contiguity) return TorchTensor.perhapsIn(b, heap, data, [this]);
    const tensor = new TorchTensor(b, this.storage, this.contiguity ? view.contiguity : undefined);
    tensor.origin = this.origin;
    tensor.#path = { view, rest: this.#path };
    tensor.#seen = { content: usable(this.storage.content), data };
    return tensor;
  }

  /** For `squeeze_` and its like, which change how a tensor looks at its storage. */
  become(b: Builder, other: TorchTensor): void {
    if (b.region !== this.#region || this.storage.born === 0 || other.storage !== this.storage)
      fail('unsupported', 'changing the shape of a tensor in place is supported only where that tensor was made');
    this.contiguity = other.contiguity;
    this.#path = other.#path;
    this.#seen = other.#seen;
  }

  #views(): View[] {
    const views: View[] = [];
    for (let path = this.#path; path; path = path.rest) views.push(path.view);
    return views.reverse();
  }
}
