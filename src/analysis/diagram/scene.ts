// Lays a graph out, a region at a time and from the inside out: an open loop is one large box to the region around it.
import { groupBy, sum } from '../../base/arrays.ts';
import { placeAcross } from './columns.ts';
import type { Block, Item } from './diagram.ts';
import { clipLabel, type Face, FONT, faceOf, widthOf } from './face.ts';
import { type Link, layer, type Slot } from './layers.ts';

export interface Rect {
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
}

export type Point = readonly [x: number, y: number];

export interface Box extends Rect {
  readonly item: Item;
  readonly face: Face;
  /** Where its regions lie, if it is open, from its own corner. */
  readonly areas: readonly (Rect & { readonly title: string })[];
  /** The shapes of its results, each centred on its wire, from its own left edge. */
  readonly labels: readonly { readonly x: number; readonly text: string }[];
}

/** Where a box has its title: an open one may be far larger than the screen. */
export const headOf = (box: Box): Rect => (box.areas.length > 0 ? { ...box, ...box.face } : box);

export interface Wire {
  /** The ids of the items at its ends. */
  readonly from: number;
  readonly to: number;
  /** From top to bottom. */
  readonly points: readonly Point[];
  /** It has no lane, so only its ends are drawn. */
  readonly far: boolean;
}

export interface Scene {
  readonly width: number;
  readonly height: number;
  /** An open box comes before what it holds. */
  readonly boxes: readonly Box[];
  readonly wires: readonly Wire[];
}

const GAP = { boxes: 22, lanes: 12, rows: 20, steepest: 70 };
const INSET = 14;
const AREA_TITLE = 20;
export const LABEL_HEIGHT = 20;
const MOST_LABELS = 4;
const PORT_PITCH = 14;

/** A box before it is placed. */
interface Piece extends Omit<Box, 'x' | 'y' | 'labels'> {
  /** Where its results may leave it, from its left edge. */
  readonly exits: readonly number[];
  readonly inner: readonly Scene[];
}

const labelsOf = ({ results }: Item, ports: readonly number[]): string[] =>
  ports.length <= MOST_LABELS ? ports.map((port) => clipLabel(results[port].label)) : [];

const portsOf = (links: readonly Link[] = []): number[] => [...new Set(links.map(({ port }) => port))];

function pieceOf(item: Item, used: readonly number[], open: ReadonlySet<number>): Piece {
  const face = faceOf(item);
  const inner = open.has(item.id) ? item.blocks.map((block) => layOut(block, open)) : [];

  const pitch = Math.max(0, ...labelsOf(item, used).map((text) => widthOf(text, FONT.small) + 10));
  const widths = inner.map(({ width }) => Math.max(width, 40) + 2 * INSET);
  const width = Math.ceil(Math.max(face.width, pitch * used.length, sum(widths)));
  const tallest = Math.max(0, ...inner.map(({ height }) => height)) + 2 * INSET + (inner.length > 1 ? AREA_TITLE : 0);
  const areas = widths.map((own, i) => {
    const stretch = width / sum(widths);
    const x = sum(widths.slice(0, i)) * stretch;
    const { title } = item.blocks[i];
    return { title, x, y: face.height, width: own * stretch, height: tallest };
  });
  const step = pitch || Math.min(PORT_PITCH, width / (used.length + 1));

  return {
    item,
    face,
    width,
    height: face.height + (inner.length > 0 ? tallest : 0),
    areas,
    inner,
    exits: used.map((_, i) => width / 2 + (i - (used.length - 1) / 2) * step),
  };
}

function linksIn({ items }: Block): Link[] {
  const positions = new Map(items.map(({ id }, position) => [id, position]));
  return items.flatMap(({ operands }, to) =>
    operands.flatMap(({ from: [id, port] = [-1, 0] }) => {
      const from = positions.get(id);
      return from === undefined ? [] : [{ from, port, to }];
    }),
  );
}

/** The top and bottom of each row. Rows lie further apart where wires have far to go across. */
function placeDown(rows: readonly (readonly Slot[])[], heightOf: (slot: Slot) => number, xs: Float64Array) {
  let top = 0;
  return rows.map((row) => {
    let height = 0;
    let travel = 0;
    for (const slot of row) {
      height = Math.max(height, heightOf(slot));
      for (const { id } of slot.below) travel = Math.max(travel, Math.abs(xs[id] - xs[slot.id]));
    }
    const band = { top, bottom: top + height + LABEL_HEIGHT };
    top = band.bottom + GAP.rows + Math.round(Math.min(travel / 9, GAP.steepest));
    return band;
  });
}

/** Leaves out the points that lie in the middle of a straight drop. */
const corners = (points: readonly Point[]): Point[] =>
  points.filter(([x], i) => points[i - 1]?.[0] !== x || points[i + 1]?.[0] !== x);

/** `open` holds the ids of the items that show their regions. */
export function layOut(block: Block, open: ReadonlySet<number>): Scene {
  const links = linksIn(block);
  const leaving = groupBy(links, ({ from }) => from);
  const pieces = block.items.map((item, i) => pieceOf(item, portsOf(leaving.get(i)), open));
  const layers = layer(pieces.length, links);
  const { slots, rows, lanes } = layers;
  const halfOf = ({ id }: Slot) => (pieces[id]?.width ?? 0) / 2;
  const centres = placeAcross(layers, (a, b) => halfOf(a) + halfOf(b) + (a.isLane && b.isLane ? GAP.lanes : GAP.boxes));
  const left = slots.reduce((least, slot) => Math.min(least, centres[slot.id] - halfOf(slot)), Infinity);
  const xs = centres.map((x) => Math.round(x - left));
  const bands = placeDown(rows, ({ id }) => pieces[id]?.height ?? 0, xs);
  // Results leave in the order of where they are going, as operands arrive in the order of where they come from.
  const headingOf = (link: Link) => xs[lanes.get(link)?.[0]?.id ?? link.to];
  const ports = pieces.map((_, i) => portsOf(leaving.get(i)?.toSorted((a, b) => headingOf(a) - headingOf(b))));
  const placed = pieces.map(({ item, face, width, height, areas, exits }, i): Box => {
    const labels = labelsOf(item, ports[i]).map((text, n) => ({ x: exits[n], text }));
    return { item, face, width, height, areas, labels, x: xs[i] - width / 2, y: bands[slots[i].row].top };
  });

  const wireOf = (link: Link): Point[] => {
    const source = placed[link.from];
    const { row } = slots[link.from];
    const x = source.x + pieces[link.from].exits[ports[link.from].indexOf(link.port)];
    const points: Point[] = [
      [x, source.y + source.height],
      [x, bands[row].bottom],
    ];
    for (const lane of lanes.get(link) ?? []) {
      if (lane.row >= slots[link.to].row) break;
      points.push([xs[lane.id], bands[lane.row].top], [xs[lane.id], bands[lane.row].bottom]);
    }
    return corners(points);
  };
  const wires = [...groupBy(links, ({ to }) => to)].flatMap(([to, arriving]) => {
    const target = placed[to];
    const step = Math.min(PORT_PITCH, target.width / (arriving.length + 1));
    return arriving
      .map((link) => ({ link, points: wireOf(link) }))
      .sort((a, b) => a.points[a.points.length - 1][0] - b.points[b.points.length - 1][0])
      .map(({ link, points }, i): Wire => {
        const end: Point = [xs[to] + (i - (arriving.length - 1) / 2) * step, target.y];
        return { from: placed[link.from].item.id, to: target.item.id, points: [...points, end], far: !lanes.has(link) };
      });
  });

  const nested = placed.flatMap((box, i) =>
    box.areas.map((area, n) => {
      const scene = pieces[i].inner[n];
      const x = Math.round(box.x + area.x + (area.width - scene.width) / 2);
      return moved(scene, x, box.y + area.y + INSET + (area.title ? AREA_TITLE : 0));
    }),
  );
  return {
    width: slots.reduce((most, slot) => Math.max(most, xs[slot.id] + halfOf(slot)), 0),
    height: (bands.at(-1)?.bottom ?? LABEL_HEIGHT) - LABEL_HEIGHT,
    boxes: [...placed, ...nested.flatMap(({ boxes }) => boxes)],
    wires: [...wires, ...nested.flatMap((scene) => scene.wires)],
  };
}

const moved = (scene: Scene, dx: number, dy: number): Scene => ({
  ...scene,
  boxes: scene.boxes.map((box) => ({ ...box, x: box.x + dx, y: box.y + dy })),
  wires: scene.wires.map((wire) => ({ ...wire, points: wire.points.map(([x, y]): Point => [x + dx, y + dy]) })),
});
