// Shape arithmetic. Inference knows what each small integer tensor holds, so a chain of nodes that computes one
// is not matched, but replaced by the cheapest way to those contents.
import { complete, getOrInsert, sameItems } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Region, Value } from '../../ir/graph.ts';
import { dimsIn, staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { inOrder } from '../../rewrite/canonicalize.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { defineRule, forwarding } from '../../rewrite/rule.ts';

/** Bounds on the searches, which keep the pass linear. */
const MAX_HOLDERS = 8;
const MAX_FREED = 64;

const isLive = (value: Value): boolean => !value.producer?.erased;
const keyOf = (dtype: DType, shape: readonly Dim[], contents: readonly Dim[]): string =>
  `${dtype}[${shape}]${contents.map(dim.keyOf).join(';')}`;

/** The sizes in an integer scalar or vector that is not a constant. */
function sizesIn({ type }: Value): readonly Dim[] | undefined {
  if (type.kind !== 'tensor' || type.constant || (type.dtype !== 'int64' && type.dtype !== 'int32')) return undefined;
  return dimsIn(type);
}

/** Where the sizes can be had, among the values of a region so far. */
class Stock {
  readonly #byContents = new Map<string, Value>();
  /** For a size, the earliest tensors of different shapes that have an axis of it. */
  readonly #tensors = new Map<Dim, Value[]>();
  /** For a size, the earliest int64 vector that lists it. */
  readonly #vectors = new Map<Dim, Value>();

  add(value: Value): void {
    if (value.type.kind !== 'tensor' || !value.type.shape) return;
    const { shape } = value.type;
    for (const extent of shape) {
      if (typeof extent === 'number') continue;
      const holders = getOrInsert(this.#tensors, extent, () => []);
      const isNew = () => !holders.some((holder) => isLive(holder) && sameItems(holder.shape, shape));
      if (holders.length < MAX_HOLDERS && isNew()) holders.push(value);
    }
    const sizes = sizesIn(value);
    if (!sizes) return;
    if (!this.equalTo(value.dtype, shape, sizes)) this.#byContents.set(keyOf(value.dtype, shape, sizes), value);
    if (value.dtype !== 'int64' || shape.length !== 1) return;
    for (const size of sizes) if (!this.vectorWith(size)) this.#vectors.set(size, value);
  }

  equalTo(dtype: DType, shape: readonly Dim[], sizes: readonly Dim[]): Value | undefined {
    const value = this.#byContents.get(keyOf(dtype, shape, sizes));
    return value && isLive(value) ? value : undefined;
  }

  vectorWith(size: Dim): Value | undefined {
    const value = this.#vectors.get(size);
    return value && isLive(value) ? value : undefined;
  }

  /** The tensors that have an axis of the first of these sizes that is not a number. */
  holders(sizes: readonly Dim[]): Value[] {
    const symbolic = sizes.find((size) => typeof size !== 'number');
    return (symbolic && this.#tensors.get(symbolic)?.filter(isLive)) || [];
  }
}

/** Builds int64 values from the stock. A method gives nothing where some size is not to be had. */
class Synthesis {
  readonly #b: Builder;
  readonly #stock: Stock;

  constructor(b: Builder, stock: Stock) {
    this.#b = b;
    this.#stock = stock;
  }

  /** By at most one node: sizes that are constant, at hand, or neighbouring axes of a tensor. */
  run(sizes: readonly Dim[]): Value | undefined {
    const numbers = staticShape(sizes);
    return numbers ? this.#b.ints(numbers) : (this.#stock.equalTo('int64', [sizes.length], sizes) ?? this.axes(sizes));
  }

  axes(sizes: readonly Dim[]): Value | undefined {
    for (const x of this.#stock.holders(sizes)) {
      const start = x.shape.findIndex((_, axis) => sizes.every((size, i) => size === x.shape[axis + i]));
      const end = start + sizes.length;
      if (start >= 0) return this.#b.op(ops.Shape, [x], { start, end: end < x.rank ? end : undefined });
    }
    return undefined;
  }

  /** Any selection of the entries of one vector, or of the axes of one tensor. */
  picked(sizes: readonly Dim[], rank: number): Value | undefined {
    const lists = (entries: readonly Dim[] | undefined) => sizes.every((size) => entries?.includes(size));
    const listed = sizes.map((size) => this.#stock.vectorWith(size)).find((vector) => vector && lists(sizesIn(vector)));
    const holder = listed ? undefined : this.#stock.holders(sizes).find((x) => lists(x.shape));
    const vector = listed ?? (holder && this.#b.op(ops.Shape, [holder]));
    const indices = sizes.map((size) => vector?.tensor.contents?.indexOf(size) ?? 0);
    return vector && this.#b.op(ops.Gather, [vector, rank === 0 ? indices[0] : indices]);
  }

  /** The longest runs, joined. */
  joined(sizes: readonly Dim[]): Value | undefined {
    const parts: Value[] = [];
    for (let start = 0; start < sizes.length; ) {
      let end = sizes.length + 1;
      let part: Value | undefined;
      while (!part && --end > start + 1) part = this.run(sizes.slice(start, end));
      part ??= this.single(sizes[start], 1);
      if (!part) return undefined;
      parts.push(part);
      start = end;
    }
    return parts.length === 1 ? parts[0] : this.#b.op(ops.Concat, parts, { axis: 0 });
  }

  /** One size, as a scalar or a vector. */
  single(size: Dim, rank: number): Value | undefined {
    if (typeof size === 'number') return rank === 0 ? this.#b.scalar('int64', size) : this.#b.ints([size]);
    const scalar = this.#stock.equalTo('int64', [], [size]);
    const direct = rank === 0 ? scalar : (this.run([size]) ?? (scalar && this.#b.op(ops.Unsqueeze, [scalar, [0]])));
    return direct ?? this.picked([size], rank) ?? this.#computed(size, rank);
  }

  #computed(size: dim.Polynomial, rank: number): Value | undefined {
    const combine = (op: typeof ops.Add, parts: readonly Dim[]) =>
      complete(parts.map((part) => this.single(part, rank)))?.reduce((x, y) => this.#b.op(op, [x, y]));
    const [{ coefficient, factors }, ...others] = size.terms;
    if (others.length > 0)
      return combine(
        ops.Add,
        size.terms.map((term) => dim.fromTerms([term])),
      );
    if (coefficient !== 1) return combine(ops.Mul, [dim.floorDiv(size, coefficient), coefficient]);
    if (factors.length > 1) return combine(ops.Mul, factors.map(dim.fromAtom));
    const [atom] = factors;
    const divides =
      atom.kind === 'floorDiv' && dim.provedAtMost(0, atom.operands[0]) && dim.provedAtMost(1, atom.operands[1]);
    return divides ? combine(ops.Div, atom.operands) : undefined;
  }
}

/** Those of the fresh nodes that `value` needs. */
function builtFor(value: Value, fresh: ReadonlySet<Node>): Set<Node> {
  const nodes = new Set<Node>(value.producer && fresh.has(value.producer) ? [value.producer] : []);
  for (const node of nodes) {
    for (const { producer } of node.operands) if (producer && fresh.has(producer)) nodes.add(producer);
  }
  return nodes;
}

/** How many nodes fewer there are once `candidate` stands for `root`. The nodes after `previous` are on trial. */
function savingOf(candidate: Value, root: Node, previous: Node | undefined): number {
  const onTrial = new Set<Node>();
  for (let node = root.previous; node && node !== previous; node = node.previous) onTrial.add(node);
  const built = builtFor(candidate, onTrial);
  const freed = new Set([root]);
  const isGone = (user: Node) => freed.has(user) || (onTrial.has(user) && !built.has(user));
  const isFreed = ({ users }: Value) => users.size <= MAX_FREED && [...users].every(isGone);
  for (const node of freed) {
    for (const { producer } of node.operands) {
      if (producer && freed.size < MAX_FREED && producer.outputs.every(isFreed)) freed.add(producer);
    }
  }
  const count = (nodes: Set<Node>) => [...nodes].filter((node) => node.op !== ops.Constant).length;
  return count(freed) - count(built);
}

function rebuild(node: Node, b: Builder, stock: Stock): Value | undefined {
  const { output, previous } = node;
  const sizes = node.outputs.length === 1 ? sizesIn(output) : undefined;
  if (!sizes) return undefined;
  const equal = stock.equalTo(output.dtype, output.shape, sizes);
  if (equal || output.rank > 1) return equal;
  const synthesis = new Synthesis(b, stock);
  if (node.is(ops.Shape)) {
    const earliest = synthesis.axes(sizes);
    if (earliest && earliest.producer?.input(0) !== node.input(0)) return earliest;
  }
  const candidates =
    output.rank === 0 ? [synthesis.single(sizes[0], 0)] : [synthesis.joined(sizes), synthesis.picked(sizes, 1)];
  let best: Value | undefined;
  let most = 0;
  for (const wide of candidates) {
    const candidate = wide && ops.castTo(b, wide, output.dtype);
    const saving = candidate ? savingOf(candidate, node, previous) : 0;
    if (saving > most) [best, most] = [candidate, saving];
  }
  return best;
}

export const rebuildSizes: Pass = inOrder((region: Region) => {
  const stock = new Stock();
  // A loop's invariants come last, and a size that is read from one of them can leave the loop.
  for (const param of region.owner ? region.params.toReversed() : region.params) stock.add(param);
  return forwarding(
    defineRule('rebuild-sizes', 'any', (node, b) => {
      const replacement = rebuild(node, b, stock);
      if (!replacement) for (const output of node.outputs) stock.add(output);
      return replacement;
    }),
  );
});
