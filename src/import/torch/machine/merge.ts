// Where paths through a program meet, the cells that differ between them become operands and results of a region.
//
//   then:  y = (a, 1)      The merge has one leaf, which is a or b. From the If's result r it makes y = (r, 1).
//   else:  y = (b, 1)
import { isDefined, sameItems } from '../../../base/arrays.ts';
import { checkCount } from '../../../base/limits.ts';
import { option } from '../../../base/option-names.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import { Value } from '../../../ir/graph.ts';
import { erased, filterDims, formatType, joinTypes, type Type } from '../../../ir/types.ts';
import { filled } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Complex } from '../../common/complex.ts';
import { Blocked } from '../../common/values.ts';
import { type Cell, type Heap, Lost, type Writes } from './heap.ts';
import { type Data, fromParts, partsOf, TorchTensor } from './tensor.ts';
import {
  Device,
  Dict,
  Global,
  type IValue,
  isScalar,
  List,
  type Scalar,
  Sequence,
  Sym,
  Tuple,
  UNINITIALIZED,
  valueOfScalar,
} from './values.ts';

/** The heap as one path leaves it, and the builder of that path's region. */
export interface Path {
  readonly b: Builder;
  readonly writes: Writes;
}

/** What something is on each path that gives it a value. */
type Samples<T = unknown> = ReadonlyMap<Path, T>;

export interface Leaf {
  readonly name: string;
  readonly role: 'tensor' | 'scalar' | 'tensors' | 'scalars';
  /** With `VARYING` for each size that differs between the paths. */
  readonly type: Type;
  readonly values: Samples<Value>;
}

/** How to make a cell's content from the next few leaves. Two forms with one key do that alike. */
interface Form {
  readonly key: string;
  make(b: Builder, next: () => Value): unknown;
}

const VARYING = dim.named('?');

const contentOn = ({ writes }: Path, cell: Cell): unknown => (writes.has(cell) ? writes.get(cell) : cell.content);

const mapped = <T, U>(samples: Samples<T>, map: (sample: T, path: Path) => U): Samples<U> =>
  new Map([...samples].map(([path, sample]) => [path, map(sample, path)]));

const all = <T>(samples: Samples, test: (sample: unknown) => sample is T): samples is Samples<T> =>
  [...samples.values()].every(test);

const isA =
  <T>(kind: { prototype: T }) =>
  (sample: unknown): sample is T =>
    sample instanceof (kind as unknown as new () => T);

const isData = (sample: unknown): sample is Data => sample instanceof Value || sample instanceof Complex;
const isItems = (sample: unknown): sample is readonly IValue[] => Array.isArray(sample);
const isListContent = (sample: unknown) => isItems(sample) || sample instanceof Sequence;
const isPlain = (sample: unknown) => typeof sample !== 'object' || sample === null;
const agree = <T>(samples: Samples<T>, of: (sample: T) => unknown) => new Set([...samples.values()].map(of)).size === 1;
const first = <T>(samples: Samples<T>): T => [...samples.values()][0];
const constant = (key: string, content: unknown): Form => ({ key, make: () => content });

/** For a path that never gives the leaf a value. */
const placeholder = (b: Builder, type: Type): Value =>
  type.kind === 'tensor'
    ? filled(b, type.dtype, b.ints(type.shape?.map((size) => (typeof size === 'number' ? size : 0)) ?? []))
    : b.op(ops.SequenceEmpty, [], { dtype: type.dtype });

/** The heap must be as it was before the paths. */
export class Merge {
  readonly leaves: Leaf[] = [];
  /** Whether some contents have no common form. */
  hasConflict = false;
  readonly #heap: Heap;
  readonly #forms = new Map<Cell, Form>();
  #visited = 0;

  /** A cell is lost if it has a leaf to which `objection` objects. */
  constructor(heap: Heap, paths: readonly Path[], objection: (leaf: Leaf) => Lost | undefined = () => undefined) {
    this.#heap = heap;
    for (const cell of new Set(paths.flatMap(({ writes }) => [...writes.keys()]))) {
      const samples = new Map(paths.map((path) => [path, contentOn(path, cell)]));
      // A variable that some path does not assign is out of scope from here on.
      if ([...samples.values()].includes(undefined)) continue;
      const start = this.leaves.length;
      const form = this.#form(cell.name, samples, 0);
      const lost = this.leaves.slice(start).map(objection).find(isDefined);
      if (lost) this.leaves.length = start;
      this.#forms.set(cell, lost ? constant('none', lost) : form);
    }
  }

  /** Equal for two merges that have the same leaves, of the same types. */
  get key(): string {
    return [...this.#forms.values()].map(({ key }) => key).join();
  }

  /** Whether a leaf's shape is the same on all the paths. */
  static isSteady({ type }: Leaf): boolean {
    if (type.kind === 'list') return Array.isArray(type.element) && !type.element.includes(undefined);
    return type.kind === 'tensor' && type.shape !== undefined && !type.shape.includes(VARYING);
  }

  get types(): Type[] {
    return this.leaves.map(({ type }) => filterDims(type, (size) => size !== VARYING, dim.fresh));
  }

  valuesOn(path: Path): Value[] {
    return this.leaves.map(({ type, values }) => values.get(path) ?? placeholder(path.b, type));
  }

  /** Sets the cells to what they are where the leaves have these values. */
  apply(b: Builder, values: readonly Value[]): void {
    let position = 0;
    for (const [cell, { make }] of this.#forms)
      this.#heap.set(
        cell,
        make(b, () => values[position++]),
      );
  }

  #form(name: string, given: Samples, depth: number): Form {
    checkCount('nesting', depth, `'${name}' is nested`);
    checkCount('nodes', ++this.#visited, 'what a loop or a branch changes has');
    const samples = new Map([...given].filter(([, sample]) => sample !== UNINITIALIZED));
    const contents = [...samples.values()];
    const mark = contents.find((content) => content instanceof Blocked) ?? contents.find(isA(Lost));
    if (mark || contents.length === 0) return constant('none', mark ?? UNINITIALIZED);
    // An object that two paths both hold is older than either, so it means the same after them.
    const isShared = contents.length > 1 || isPlain(contents[0]) || contents[0] instanceof Global;
    const isSame = isShared && contents.every((content) => Object.is(content, contents[0]));
    if (isSame || (all(samples, isA(Device)) && agree(samples, ({ type }) => type)))
      return constant('same', contents[0]);
    const form = this.#differing(name, samples, depth + 1);
    if (form) return form;
    const reason = `the type of '${name}' depends on the path that a run takes, which is not supported`;
    this.hasConflict = true;
    return constant(
      'none',
      new Lost(reason, { hint: `If sizes choose the path, give them with ${option('shapes')}.` }),
    );
  }

  #differing(name: string, samples: Samples, depth: number): Form | undefined {
    if (all(samples, isData)) return this.#data(name, samples);
    if (all(samples, isA(TorchTensor))) return this.#tensor(name, samples);
    if (all(samples, isScalar)) {
      const key = this.#leaf(
        name,
        'scalar',
        mapped(samples, (scalar, { b }) => valueOfScalar(b, scalar)),
      );
      return key === undefined ? undefined : { key, make: (_, next) => new Sym(next()) };
    }
    if (all(samples, isA(Tuple))) {
      const items = this.#items(
        name,
        mapped(samples, (tuple) => tuple.items),
        depth,
      );
      return items && { key: `tuple${items.key}`, make: (b, next) => new Tuple(items.make(b, next) as IValue[]) };
    }
    if (all(samples, isListContent))
      return (all(samples, isItems) && this.#items(name, samples, depth)) || this.#sequence(name, samples);
    if (all(samples, isA<Map<IValue, IValue>>(Map))) {
      const keys = [...first(samples).keys()];
      if (![...samples.values()].every((entries) => sameItems([...entries.keys()], keys))) return undefined;
      const values = this.#items(
        name,
        mapped(samples, (entries) => [...entries.values()]),
        depth,
      );
      const withKeys = (items: unknown) => new Map((items as IValue[]).map((item, i) => [keys[i], item]));
      return values && { key: `dict${values.key}`, make: (b, next) => withKeys(values.make(b, next)) };
    }
    if (all(samples, isA(List))) return this.#container(name, samples, depth, () => new List(this.#heap, [], name));
    if (all(samples, isA(Dict)))
      return this.#container(name, samples, depth, () => new Dict(this.#heap, new Map(), name));
    return undefined;
  }

  /** Adds a leaf and gives its key, unless the values differ in their element type. */
  #leaf(name: string, role: Leaf['role'], values: Samples<Value>): string | undefined {
    if (!agree(values, ({ dtype }) => dtype)) return undefined;
    const types = [...values.values()].map(({ type }) => erased(type));
    const type = types.reduce((x, y) => joinTypes(x, y, (p, q) => (p === q ? p : VARYING)));
    this.leaves.push({ name, role, type, values });
    return role + formatType(type, ({ key }) => key);
  }

  #data(name: string, samples: Samples<Data>): Form | undefined {
    if (
      !agree(samples, (data) =>
        partsOf(data)
          .map(({ dtype }) => dtype)
          .join(),
      )
    )
      return undefined;
    const keys = partsOf(first(samples)).map((_, i) =>
      this.#leaf(
        name,
        'tensor',
        mapped(samples, (data) => partsOf(data)[i]),
      ),
    );
    return { key: keys.join('+'), make: (_, next) => fromParts(keys.map(next)) };
  }

  /** What a tensor holds at the end of a path, or why that cannot be told. */
  #read(tensor: TorchTensor, path: Path): unknown {
    const content = contentOn(path, tensor.storage);
    return isData(content) ? tensor.read(path.b, content) : content;
  }

  #tensor(name: string, samples: Samples<TorchTensor>): Form | undefined {
    const contents = mapped(samples, (tensor, path) => this.#read(tensor, path));
    if (!all(contents, isData))
      return constant(
        'none',
        [...contents.values()].find((content) => !isData(content)),
      );
    const data = this.#data(name, contents);
    const others = [...samples.values()];
    return (
      data && {
        key: data.key,
        make: (b, next) => TorchTensor.perhapsIn(b, this.#heap, data.make(b, next) as Data, others),
      }
    );
  }

  #items(name: string, samples: Samples<readonly unknown[]>, depth: number): Form | undefined {
    if (!agree(samples, ({ length }) => length)) return undefined;
    const forms = first(samples).map((_, i) =>
      this.#form(
        name,
        mapped(samples, (items) => items[i]),
        depth,
      ),
    );
    return { key: `[${forms.map(({ key }) => key)}]`, make: (b, next) => forms.map(({ make }) => make(b, next)) };
  }

  /** Different lists or dictionaries become a new one, which may be any of them. */
  #container(name: string, samples: Samples<{ cell: Cell }>, depth: number, create: () => { cell: Cell }): Form {
    const content = this.#form(
      name,
      mapped(samples, ({ cell }, path) => contentOn(path, cell)),
      depth,
    );
    const make: Form['make'] = (b, next) => {
      const container = create();
      this.#heap.set(container.cell, content.make(b, next));
      for (const { cell } of samples.values()) this.#heap.mayBeSame(container.cell, cell);
      return container;
    };
    return { key: `new${content.key}`, make };
  }

  #sequence(name: string, samples: Samples<readonly IValue[] | Sequence>): Form | undefined {
    const members = mapped(samples, (content) => (content instanceof Sequence ? [content.holder] : content));
    const everything = [...samples.values()].flat();
    const ofScalars = everything.every((item) => isScalar(item) || (item instanceof Sequence && item.ofScalars));
    const read = (item: IValue, path: Path) => {
      if (item instanceof TorchTensor) return this.#read(item, path);
      return ofScalars ? valueOfScalar(path.b, item as Scalar) : undefined;
    };
    const items = mapped(members, (list, path) => list.map((item) => read(item, path)));
    const values = [...items.values()].flat();
    if (!values.every(isA(Value)) || new Set(values.map(({ dtype }) => dtype)).size !== 1) return undefined;
    const lists = mapped(items as Samples<Value[]>, (list, { b }) => {
      if (list.length === 0) return b.op(ops.SequenceEmpty, [], { dtype: values[0].dtype });
      return list[0].type.kind === 'list' ? list[0] : b.op(ops.SequenceConstruct, list);
    });
    const others = [...members.values()].flat().filter(isA(TorchTensor));
    const key = `${this.#leaf(name, ofScalars ? 'scalars' : 'tensors', lists)}`;
    return { key, make: (b, next) => new Sequence(TorchTensor.perhapsIn(b, this.#heap, next(), others), ofScalars) };
  }
}
