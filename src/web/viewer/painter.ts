// Keeps in the DOM only what is in sight. From far away, where that would be too much, a few paths stand for it all.

import { drawBox, drawGround, drawWire, routeOf } from '../../analysis/diagram/draw.ts';
import { isBlocked } from '../../analysis/diagram/face.ts';
import { type Markup, markup } from '../../analysis/diagram/markup.ts';
import { type Box, headOf, LABEL_HEIGHT, type Rect, type Scene, type Wire } from '../../analysis/diagram/scene.ts';
import { groupBy } from '../../base/arrays.ts';
import { fill, svgElement } from '../dom.ts';
import type { Camera } from './camera.ts';

const MOST_IN_DETAIL = 400;
const SMALLEST_DETAILED_SCALE = 0.25;

const group = (name: string): SVGElement => svgElement(markup('g', { class: name }));

const overlap = (a: Rect, b: Rect): boolean =>
  a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height + LABEL_HEIGHT;

function boundsOf({ points }: Wire): Rect {
  const xs = points.map(([x]) => x);
  const x = Math.min(...xs);
  const y = points[0][1];
  return { x, y, width: Math.max(...xs) - x, height: points[points.length - 1][1] - y };
}

const outlineOf = ({ x, y, width, height }: Rect, gap = 0): string =>
  `M${x - gap} ${y - gap}h${width + 2 * gap}v${height + 2 * gap}h${-width - 2 * gap}z`;

/** Some of a kind of thing. The order in which they are drawn does not matter. */
class Layer<T> {
  readonly node = group('layer-of-detail');
  readonly #drawn = new Map<T, SVGElement>();
  readonly #draw: (thing: T) => Markup;

  constructor(draw: (thing: T) => Markup) {
    this.#draw = draw;
  }

  show(things: readonly T[]): void {
    const wanted = new Set(things);
    for (const [thing, node] of this.#drawn) {
      if (wanted.delete(thing)) continue;
      node.remove();
      this.#drawn.delete(thing);
    }
    for (const thing of wanted) this.#drawn.set(thing, this.node.appendChild(svgElement(this.#draw(thing))));
  }
}

function drawFromAfar({ boxes, wires }: Scene): Markup[] {
  const kinds = groupBy(boxes, ({ item, areas }) =>
    areas.length > 0 ? 'control open' : isBlocked(item) ? 'blocked' : item.family,
  );
  const routes = wires.flatMap((wire) => (wire.far ? [] : routeOf(wire))).join('');
  return [
    markup('g', { class: 'wire' }, markup('path', { class: 'route', d: routes })),
    ...[...kinds].map(([kind, alike]) => {
      const d = alike.map((box) => outlineOf(box)).join('');
      return markup('g', { class: `box ${kind}` }, markup('path', { class: 'body', d }));
    }),
  ];
}

export interface Highlights {
  readonly selected?: Box;
  /** What a search found, or what stands for the selection of the other graph. */
  readonly marked: readonly Box[];
}

export class Painter {
  readonly svg = svgElement(markup('svg', { class: 'drawing', 'aria-hidden': 'true' }));
  readonly #world = group('world');
  readonly #afar = group('afar');
  readonly #halos = group('halos');
  readonly #traces = group('traces');
  readonly #rings = group('rings');
  readonly #grounds = new Layer(drawGround);
  readonly #wires = new Layer(drawWire);
  readonly #boxes = new Layer(drawBox);
  #scene: Scene = { width: 0, height: 0, boxes: [], wires: [] };
  #wireBounds: readonly Rect[] = [];

  constructor() {
    this.#world.append(
      this.#grounds.node,
      this.#halos,
      this.#afar,
      this.#wires.node,
      this.#traces,
      this.#boxes.node,
      this.#rings,
    );
    this.svg.append(this.#world);
  }

  setScene(scene: Scene): void {
    this.#scene = scene;
    this.#wireBounds = scene.wires.map(boundsOf);
    this.#afar.replaceChildren();
  }

  paint({ x, y, scale, sight }: Camera): void {
    this.#world.setAttribute('transform', `translate(${x} ${y}) scale(${scale})`);
    const inSight = this.#scene.boxes.filter((box) => overlap(box, sight));
    const detailed = scale >= SMALLEST_DETAILED_SCALE && inSight.length <= MOST_IN_DETAIL;
    const boxes = detailed ? inSight : [];
    this.#boxes.show(boxes);
    this.#grounds.show(boxes.filter(({ areas }) => areas.length > 0));
    const isSeen = (wire: Wire, i: number) =>
      wire.far
        ? [wire.points[0], wire.points[wire.points.length - 1]].some(([x, y]) =>
            overlap({ x, y, width: 0, height: 0 }, sight),
          )
        : overlap(this.#wireBounds[i], sight);
    this.#wires.show(detailed ? this.#scene.wires.filter(isSeen) : []);
    if (!detailed && !this.#afar.firstChild) fill(this.#afar, drawFromAfar(this.#scene).map(svgElement));
    this.svg.classList.toggle('distant', !detailed);
  }

  highlight({ selected, marked }: Highlights): void {
    const id = selected?.item.id;
    const touching = this.#scene.wires.filter(({ from, to }) => from === id || to === id);
    fill(this.#traces, [svgElement(markup('path', { d: touching.map(routeOf).join('') }))]);
    fill(this.#halos, [svgElement(markup('path', { d: marked.map((box) => outlineOf(headOf(box), -4)).join('') }))]);
    const ring = ({ x, y, width, height, item }: Box) => {
      const rx = item.family === 'port' ? 17 : 8;
      return markup('rect', { x: x - 1, y: y - 1, width: width + 2, height: height + 2, rx });
    };
    fill(this.#rings, [selected && svgElement(ring(selected))]);
  }
}
