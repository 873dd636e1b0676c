import { complete, range, repeat } from '../base/arrays.ts';
import { fail } from '../base/errors.ts';
import type { Bounds, Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { Node, Region } from './graph.ts';
import type { Guard, InferContext } from './schema.ts';
import { filterDims, formatShape, type Shape, symbolsIn, type Type } from './types.ts';

type RegionInferrer = (region: Region, params: readonly Type[]) => readonly Type[] | undefined;

/** A number says more than a name, a name more than a fresh symbol, and a short expression more than a long one. */
function vagueness(extent: Dim): number {
  if (typeof extent === 'number') return 0;
  const anonymous = dim.symbolsOf(extent).some((symbol) => dim.asSymbol(symbol)?.name === undefined);
  return (anonymous ? 1e6 : 1) + extent.key.length;
}

/** What one run of a shape rule is given, and what it finds out. */
export class Inference implements InferContext {
  readonly guards: Guard[] = [];
  readonly symbols: Node['symbols'][number][] = [];
  readonly #node: Pick<Node, 'regions' | 'symbols'>;
  readonly #inputs: readonly (Type | undefined)[];
  readonly #inferRegion: RegionInferrer;
  #visible?: Set<Dim>;

  constructor(
    node: Pick<Node, 'regions' | 'symbols'>,
    inputs: readonly (Type | undefined)[],
    inferRegion: RegionInferrer,
  ) {
    this.#node = node;
    this.#inputs = inputs;
    this.#inferRegion = inferRegion;
  }

  fresh(given: Bounds = {}): Dim {
    const bounds = `${given.min},${dim.keyOf(given.max ?? Infinity)}`;
    const earlier = this.#node.symbols[this.symbols.length];
    const entry = earlier?.bounds === bounds ? earlier : { bounds, symbol: dim.fresh(given) };
    this.symbols.push(entry);
    return entry.symbol;
  }

  freshShape(rank: number | undefined): Shape | undefined {
    return rank === undefined ? undefined : range(rank).map(() => this.fresh());
  }

  agree(left: Dim, right: Dim, what: string): Dim {
    const verdict = dim.equal(left, right);
    if (verdict === false) fail('ill-typed', `${what} differ: ${dim.format(left)} and ${dim.format(right)}`);
    if (verdict === undefined) this.guards.push({ relation: 'equal', left, right, complaint: `${what} differ` });
    return vagueness(right) < vagueness(left) ? right : left;
  }

  requireAtMost(left: Dim, right: Dim, complaint: string): void {
    const verdict = dim.atMost(left, right);
    if (verdict === false) fail('ill-typed', `${complaint} (${dim.format(left)} is more than ${dim.format(right)})`);
    if (verdict === undefined) this.guards.push({ relation: 'atMost', left, right, complaint });
  }

  requireBroadcastable(shape: Shape | undefined, target: Shape | undefined): void {
    if (!shape || !target) return;
    const complain = () =>
      fail('ill-typed', `shape ${formatShape(shape)} does not broadcast to ${formatShape(target)}`);
    if (shape.length > target.length) complain();
    for (const [axis, left] of shape.entries()) {
      const right = target[axis + target.length - shape.length];
      if (left === 1 || left === right) continue;
      if (dim.equal(left, 1) === false && dim.equal(left, right) === false) complain();
      this.guards.push({ relation: 'oneOrEqual', left, right, complaint: 'the shapes do not broadcast' });
    }
  }

  broadcast(...given: (Shape | undefined)[]): Shape | undefined {
    const shapes = complete(given);
    if (!shapes) return undefined;
    const rank = shapes.reduce((most, shape) => Math.max(most, shape.length), 0);
    const aligned = shapes.map((shape) => [...repeat<Dim>(1, rank - shape.length), ...shape]);
    const result = aligned.reduce((a, b) => a.map((extent, axis) => dim.broadcast(extent, b[axis])));
    for (const shape of shapes) this.requireBroadcastable(shape, result);
    return result;
  }

  region(index: number, params: readonly Type[]): readonly Type[] | undefined {
    return this.#inferRegion(this.#node.regions[index], params);
  }

  trapMessage(index: number): string {
    return String(this.#node.regions[index].first.attrs.message);
  }

  equalitiesIn(index: number): (readonly [Dim, Dim])[] {
    const guards = this.#node.regions[index].nodes().flatMap((node) => node.guards);
    return guards.filter(({ relation }) => relation === 'equal').map(({ left, right }) => [left, right] as const);
  }

  escape<T extends Type>(type: T): T {
    this.#visible ??= new Set(this.#inputs.flatMap((input) => (input ? symbolsIn(input) : [])));
    const visible = this.#visible;
    return filterDims(
      type,
      (extent) => dim.symbolsOf(extent).every((symbol) => visible.has(symbol)),
      () => this.fresh(),
    );
  }
}
