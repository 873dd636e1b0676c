// The first half of a layered layout: which row each box is in, and the order within the rows.
// Nothing here recurses, and the work is close to linear, so that a chain of thousands is as easy as a few.
import { groupBy, range } from '../../base/arrays.ts';

/** From a result of one box to a later box. */
export interface Link {
  readonly from: number;
  readonly port: number;
  readonly to: number;
}

/** A place in a row: a box's, or a lane by which one result passes the row on the way to all its readers. */
export interface Slot {
  readonly id: number;
  readonly row: number;
  readonly isLane: boolean;
  readonly above: Slot[];
  readonly below: Slot[];
  /** Its position in the row. */
  order: number;
}

export interface Layers {
  /** The boxes' slots come first, in the boxes' order. */
  readonly slots: readonly Slot[];
  readonly rows: readonly (readonly Slot[])[];
  /** For each link that has room, the lanes of its result, from the top. */
  readonly lanes: ReadonlyMap<Link, readonly Slot[]>;
}

/** An unrolled loop would have thousands of lanes side by side. Past this many, a long link gets none. */
const MAX_LANES = 12;
const SHORT_SPAN = 8;
const SWEEPS = 6;

/** As high as possible, and then down towards its readers where that makes the links no longer. */
function assignRows(count: number, links: readonly Link[]): number[] {
  const into = groupBy(links, ({ to }) => to);
  const outOf = groupBy(links, ({ from }) => from);
  const rows = new Array<number>(count).fill(0);
  for (let box = 0; box < count; box++)
    for (const { from } of into.get(box) ?? []) rows[box] = Math.max(rows[box], rows[from] + 1);
  // A result that others read too needs its lane anyway.
  const isShared = ({ from, port }: Link) => {
    const siblings = outOf.get(from) ?? [];
    return siblings.length > SHORT_SPAN || siblings.filter((link) => link.port === port).length > 1;
  };
  for (let box = count - 1; box >= 0; box--) {
    const readers = outOf.get(box);
    const own = into.get(box)?.filter((link) => !isShared(link)).length ?? 0;
    if (readers && own <= readers.length)
      rows[box] = readers.reduce((top, { to }) => Math.min(top, rows[to]), count) - 1;
  }
  return rows;
}

function join(upper: Slot, lower: Slot): void {
  if (lower.above.at(-1) === upper) return;
  upper.below.push(lower);
  lower.above.push(upper);
}

function addLanes(slots: Slot[], links: readonly Link[]): Map<Link, Slot[]> {
  const spanOf = ({ from, to }: Link) => slots[to].row - slots[from].row;
  const lanes = new Map<Link, Slot[]>();
  const crowding = new Int32Array(slots.length);
  const trunks = new Map<string, Slot[]>();
  for (const link of links.toSorted((a, b) => spanOf(a) - spanOf(b) || a.port - b.port)) {
    const source = slots[link.from];
    const target = slots[link.to];
    const key = `${link.from}:${link.port}`;
    const trunk = trunks.get(key) ?? [];
    const wanted = crowding.subarray(source.row + 1 + trunk.length, target.row);
    if (spanOf(link) > SHORT_SPAN && wanted.some((lanes) => lanes >= MAX_LANES)) continue;
    for (let row = source.row + 1 + trunk.length; row < target.row; row++) {
      const lane: Slot = { id: slots.length, row, isLane: true, above: [], below: [], order: 0 };
      join(trunk.at(-1) ?? source, lane);
      slots.push(lane);
      trunk.push(lane);
      crowding[row]++;
    }
    join(trunk.at(-1) ?? source, target);
    trunks.set(key, trunk);
    lanes.set(link, trunk);
  }
  return lanes;
}

/** Depth first, so that what belongs together starts out together. */
function fillRows(slots: readonly Slot[]): Slot[][] {
  const rows = range(slots.reduce((last, { row }) => Math.max(last, row + 1), 0)).map((): Slot[] => []);
  const seen = new Set<Slot>();
  const stack = slots.filter(({ above }) => above.length === 0).sort((a, b) => b.row - a.row || b.id - a.id);
  for (let slot = stack.pop(); slot; slot = stack.pop()) {
    if (seen.has(slot)) continue;
    seen.add(slot);
    slot.order = rows[slot.row].push(slot) - 1;
    for (const next of slot.below.toReversed()) stack.push(next);
  }
  return rows;
}

function crossingsBelow(row: readonly Slot[], widthBelow: number): number {
  // A Fenwick tree of the ends so far.
  const ends = new Int32Array(widthBelow + 1);
  let crossings = 0;
  let added = 0;
  for (const { below } of row) {
    for (const { order } of below) {
      crossings += added;
      for (let i = order + 1; i > 0; i -= i & -i) crossings -= ends[i];
    }
    for (const { order } of below) for (let i = order + 1; i <= widthBelow; i += i & -i) ends[i]++;
    added += below.length;
  }
  return crossings;
}

/** Sorts by the mean position of the neighbours on one side. A slot with none stays where it is. */
function sortRow(row: Slot[], side: 'above' | 'below'): void {
  if (row.length < 2) return;
  const movable = row
    .filter((slot) => slot[side].length > 0)
    .map((slot) => ({ slot, mean: slot[side].reduce((total, { order }) => total + order, 0) / slot[side].length }))
    .sort((a, b) => a.mean - b.mean);
  let next = 0;
  for (const [order, slot] of row.entries()) {
    if (slot[side].length > 0) row[order] = movable[next++].slot;
    row[order].order = order;
  }
}

function untangle(rows: Slot[][]): Slot[][] {
  const count = () => rows.reduce((total, row, i) => total + crossingsBelow(row, rows[i + 1]?.length ?? 0), 0);
  const snapshot = (crossings: number) => ({ crossings, rows: rows.map((row) => [...row]) });
  let best = snapshot(count());
  for (let sweep = 0; sweep < SWEEPS && best.crossings > 0; sweep++) {
    if (sweep % 2 === 0) for (const row of rows.toReversed()) sortRow(row, 'below');
    else for (const row of rows) sortRow(row, 'above');
    const crossings = count();
    if (crossings < best.crossings) best = snapshot(crossings);
  }
  for (const row of best.rows) for (const [order, slot] of row.entries()) slot.order = order;
  return best.rows;
}

export function layer(count: number, links: readonly Link[]): Layers {
  const slots = assignRows(count, links).map(
    (row, id): Slot => ({ id, row, isLane: false, above: [], below: [], order: 0 }),
  );
  const lanes = addLanes(slots, links);
  return { slots, lanes, rows: untangle(fillRows(slots)) };
}
