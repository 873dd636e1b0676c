// The second half of a layered layout: where each slot lies across. The method is Brandes and Köpf's: line each
// slot up with a median neighbour, pack those columns, do so from all four corners, and take the middle answer.
import type { Layers, Slot } from './layers.ts';

const SLIDING_ROUNDS = 8;

type Rows = Layers['rows'];

/** The least distance between the centres of two neighbours. */
type Spacing = (a: Slot, b: Slot) => number;

/** For each slot, the first of its column. */
function align(rows: Rows, count: number, side: 'above' | 'below', mirrored: boolean): Int32Array {
  const heads = new Int32Array(count).map((_, id) => id);
  const rank = ({ order }: Slot) => (mirrored ? -order : order);
  for (const row of rows) {
    const laneBefore = (slot: Slot) => (slot.isLane ? slot[side].find(({ isLane }) => isLane) : undefined);
    // Lanes run straight, so nothing may line up across one.
    const limits = row.map(() => Infinity);
    for (let i = row.length - 1; i > 0; i--) {
      const lane = laneBefore(row[i]);
      limits[i - 1] = Math.min(limits[i], lane ? rank(lane) : Infinity);
    }
    let reached = -Infinity;
    for (const [i, slot] of row.entries()) {
      const lane = laneBefore(slot);
      const boxes = slot[side].filter(({ isLane }) => !isLane);
      const neighbours = (boxes.length > 0 ? boxes : slot[side]).toSorted((a, b) => rank(a) - rank(b));
      const medians = neighbours.slice((neighbours.length - 1) >> 1, (neighbours.length >> 1) + 1);
      const chosen = (lane ? [lane] : medians).find((other) => rank(other) > reached && rank(other) < limits[i]);
      if (!chosen) continue;
      heads[slot.id] = heads[chosen.id];
      reached = rank(chosen);
    }
  }
  return heads;
}

/** Each column as far left as it can go, and then back up to its right-hand neighbours. */
function pack(rows: Rows, heads: Int32Array, spacing: Spacing): Float64Array {
  const rightOf: { head: number; distance: number }[][] = Array.from(heads, () => []);
  const waiting = new Int32Array(heads.length);
  for (const row of rows) {
    for (let i = 1; i < row.length; i++) {
      const head = heads[row[i].id];
      rightOf[heads[row[i - 1].id]].push({ head, distance: spacing(row[i - 1], row[i]) });
      waiting[head]++;
    }
  }
  const xs = new Float64Array(heads.length);
  const settled = [...heads.filter((head, id) => head === id && waiting[id] === 0)];
  for (const left of settled) {
    for (const { head, distance } of rightOf[left]) {
      xs[head] = Math.max(xs[head], xs[left] + distance);
      if (--waiting[head] === 0) settled.push(head);
    }
  }
  for (const left of settled.reverse()) {
    if (rightOf[left].length > 0)
      xs[left] = rightOf[left].reduce((x, { head, distance }) => Math.min(x, xs[head] - distance), Infinity);
  }
  return xs.map((_, id) => xs[heads[id]]);
}

/** Packing leaves some columns far from all that they are wired to. Each slides that way, as far as there is room. */
function drawIn({ rows }: Layers, xs: Float64Array, spacing: Spacing): void {
  const columns: Slot[][] = [];
  const columnOf = new Map<Slot, Slot[]>();
  for (const slot of rows.flat()) {
    const upper = slot.above.find(({ id, isLane }) => isLane === slot.isLane && Math.abs(xs[id] - xs[slot.id]) < 0.5);
    const column = (upper && columnOf.get(upper)) ?? columns[columns.push([]) - 1];
    column.push(slot);
    columnOf.set(slot, column);
  }
  for (let round = 0; round < SLIDING_ROUNDS; round++) {
    for (const column of columns.reverse()) {
      let least = -Infinity;
      let most = Infinity;
      const pulls: number[] = [];
      for (const slot of column) {
        const left = rows[slot.row][slot.order - 1];
        const right = rows[slot.row][slot.order + 1];
        const x = xs[slot.id];
        if (left) least = Math.max(least, xs[left.id] + spacing(left, slot) - x);
        if (right) most = Math.min(most, xs[right.id] - spacing(slot, right) - x);
        // Boxes pull lanes, and lanes do not pull boxes, so that the drawing closes up around its spine.
        for (const other of [...slot.above, ...slot.below])
          if (columnOf.get(other) !== column && (slot.isLane || !other.isLane)) pulls.push(xs[other.id] - x);
      }
      if (pulls.length === 0) continue;
      pulls.sort((a, b) => a - b);
      const wanted = Math.min(Math.max(0, pulls[(pulls.length - 1) >> 1]), pulls[pulls.length >> 1]);
      for (const { id } of column) xs[id] += Math.min(Math.max(wanted, least), most);
    }
  }
}

/** The centre of each slot, by its id. */
export function placeAcross(layers: Layers, spacing: Spacing): Float64Array {
  const { rows, slots } = layers;
  const answers = [false, true].flatMap((mirrored) => {
    const across = mirrored ? rows.map((row) => row.toReversed()) : rows;
    return (['above', 'below'] as const).map((side) => {
      const heads = align(side === 'above' ? across : across.toReversed(), slots.length, side, mirrored);
      const xs = pack(across, heads, spacing);
      const mean = xs.reduce((total, x) => total + x, 0) / xs.length;
      return xs.map((x) => (mirrored ? mean - x : x - mean));
    });
  });
  const centres = answers[0].map((_, id) => {
    const [a, b, c, d] = answers.map((xs) => xs[id]);
    return (a + b + c + d - Math.min(a, b, c, d) - Math.max(a, b, c, d)) / 2;
  });
  drawIn(layers, centres, spacing);
  return centres;
}
