// One graph on the screen: what is open and selected in it, and the keys that move about it.
import { type Graph, type Item, itemsIn } from '../../analysis/diagram/diagram.ts';
import { type Box, headOf, layOut, type Point, type Scene } from '../../analysis/diagram/scene.ts';
import { element } from '../dom.ts';
import { Camera, READABLE_SCALE } from './camera.ts';
import { Painter } from './painter.ts';

const ZOOM_STEP = 1.4;
const PAN_STEP = 80;
const DIRECTIONS: Readonly<Record<string, readonly [number, number]>> = {
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
};

const middleOf = ({ x, width }: Box): number => x + width / 2;

export class Pane {
  readonly node: HTMLElement;
  readonly graph: Graph;
  /** Every item, by its id. */
  readonly items: ReadonlyMap<number, Item>;
  selected?: Item;
  readonly #owners = new Map<Item, Item>();
  readonly #open = new Set<number>();
  readonly #painter = new Painter();
  readonly #camera: Camera;
  readonly #onSelect: (pane: Pane) => void;
  #marked: readonly Item[] = [];
  #scene?: Scene;
  #boxes = new Map<number, Box>();
  #paintRequested = false;
  /** What lay in the middle when the pane was last taken off the screen. */
  #place?: Point;

  constructor(graph: Graph, onSelect: (pane: Pane) => void) {
    this.graph = graph;
    this.#onSelect = onSelect;
    this.items = new Map(itemsIn(graph).map((item) => [item.id, item]));
    for (const owner of this.items.values())
      for (const { items } of owner.blocks) for (const item of items) this.#owners.set(item, owner);

    this.node = element(
      'div',
      {
        className: 'pane',
        tabIndex: 0,
        role: 'application',
        ariaLabel: `${graph.title} graph. The arrow keys move between nodes, and Enter opens a loop or a branch.`,
      },
      this.#painter.svg,
      element('span', { className: 'caption' }, graph.title),
    );
    this.#camera = new Camera(
      this.node,
      () => this.#requestPaint(),
      (target) => this.#onTap(target),
    );
  }

  /** Shows the place that it was left at, or else the graph's start. The pane must have its size by now. */
  enter(): void {
    const { boxes } = this.#scene ?? this.#layOut();
    const top = boxes.find(({ y }) => y === 0);
    if (this.#place) this.#camera.middle = this.#place;
    else if (top) this.#camera.start(top);
  }

  leave(): void {
    this.#place = this.#camera.middle;
  }

  /** The loop or the branch that an item lies in. */
  ownerOf(item: Item): Item | undefined {
    return this.#owners.get(item);
  }

  /** In by so many steps. What is selected stays where it is. */
  zoom(steps: number): void {
    const box = this.#boxOf(this.selected);
    this.#camera.zoom(ZOOM_STEP ** steps, box && this.#camera.placeOf(headOf(box)));
  }

  fit(): void {
    this.#camera.fit();
  }

  select(item: Item | undefined): void {
    this.selected = item;
    this.#highlight();
    this.#onSelect(this);
  }

  /** Brings an item to the middle, opening whatever holds it. */
  goTo(item: Item): void {
    const opened = this.#open.size;
    for (let owner = this.#owners.get(item); owner; owner = this.#owners.get(owner)) this.#open.add(owner.id);
    if (!this.#scene || this.#open.size > opened) this.#layOut();
    this.#camera.scale = Math.max(this.#camera.scale, READABLE_SCALE);
    const box = this.#boxOf(item);
    if (box) this.#camera.centre(headOf(box));
  }

  mark(items: readonly Item[]): void {
    this.#marked = items;
    this.#highlight();
  }

  /** Opens or closes a loop or a branch. Its sign stays where it is on the screen. */
  toggle(item: Item): void {
    const before = this.#boxes.get(item.id);
    if (!before || item.blocks.length === 0) return;
    if (!this.#open.delete(item.id)) this.#open.add(item.id);
    this.#layOut();
    const after = this.#boxOf(item) ?? before;
    const { scale } = this.#camera;
    const [from, to] = [before, after].map(headOf);
    this.#camera.pan((from.x + from.width - to.x - to.width) * scale, (from.y - to.y) * scale);
    if (!this.#camera.placeOf(to)) this.#camera.reveal(to);
  }

  #layOut(): Scene {
    const scene = layOut(this.graph, this.#open);
    this.#scene = scene;
    this.#boxes = new Map(scene.boxes.map((box) => [box.item.id, box]));
    this.#camera.content = { width: scene.width, height: scene.height };
    this.#painter.setScene(scene);
    this.#highlight();
    return scene;
  }

  /** An item's own box, or that of the closed one that hides it. */
  #boxOf(item: Item | undefined): Box | undefined {
    return item && (this.#boxes.get(item.id) ?? this.#boxOf(this.#owners.get(item)));
  }

  #highlight(): void {
    const marked = new Set(this.#marked.flatMap((item) => this.#boxOf(item) ?? []));
    this.#painter.highlight({ selected: this.#boxOf(this.selected), marked: [...marked] });
  }

  #requestPaint(): void {
    if (this.#paintRequested) return;
    this.#paintRequested = true;
    requestAnimationFrame(() => {
      this.#paintRequested = false;
      this.#painter.paint(this.#camera);
    });
  }

  #onTap(target: Element): void {
    const item = this.items.get(Number(target.closest('[data-id]')?.getAttribute('data-id') ?? Number.NaN));
    this.select(item);
    if (item && target.closest('.toggle')) this.toggle(item);
    // The panel may have opened over it.
    const box = this.#boxOf(item);
    if (box && !this.#camera.placeOf(headOf(box))) this.#camera.reveal(headOf(box));
  }

  /** Selects an item that has a box, and keeps its face in sight. */
  #step(item: Item | undefined): void {
    this.select(item);
    const box = this.#boxOf(item);
    if (box) this.#camera.reveal(headOf(box));
  }

  /** Up and down follow the wires, into and out of open boxes. Left and right stay in the row. */
  #neighbour(box: Box, [dx, dy]: readonly [number, number]): Box | undefined {
    const { item } = box;
    const nearest = (boxes: readonly Box[]) =>
      boxes.toSorted(
        (a, b) => dy * (a.y - b.y) || Math.abs(middleOf(a) - middleOf(box)) - Math.abs(middleOf(b) - middleOf(box)),
      )[0];
    const owner = this.#owners.get(item);
    const within = (holder: Item | undefined) =>
      [...this.#boxes.values()].filter((other) => this.#owners.get(other.item) === holder);
    if (dx !== 0) return nearest(within(owner).filter((other) => other.y === box.y && dx * (other.x - box.x) > 0));
    if (dy > 0 && box.areas.length > 0) return nearest(within(item));
    const wired = (end: Item) =>
      (this.#scene?.wires ?? []).flatMap(({ from, to }) =>
        (dy > 0 ? from : to) === end.id ? (this.#boxes.get(dy > 0 ? to : from) ?? []) : [],
      );
    return nearest(wired(item)) ?? (owner && dy > 0 ? nearest(wired(owner)) : this.#boxOf(owner));
  }

  #move(direction: readonly [number, number], panning: boolean): void {
    if (panning) return this.#camera.pan(-direction[0] * PAN_STEP, -direction[1] * PAN_STEP);
    const box = this.#boxOf(this.selected);
    const next = box ? this.#neighbour(box, direction) : this.#scene?.boxes[0];
    if (next) this.#step(next.item);
  }

  /** Says whether the key means anything here. */
  press({ key, shiftKey }: KeyboardEvent): boolean {
    const { items } = this.graph;
    const toggle = () => this.selected && this.toggle(this.selected);
    const page = this.node.clientHeight - PAN_STEP;
    const actions: Record<string, () => void> = {
      Enter: toggle,
      ' ': toggle,
      Escape: () => this.select(undefined),
      Home: () => this.#step(items[0]),
      End: () => this.#step(items.at(-1)),
      PageUp: () => this.#camera.pan(0, page),
      PageDown: () => this.#camera.pan(0, -page),
      '+': () => this.zoom(1),
      '=': () => this.zoom(1),
      '-': () => this.zoom(-1),
      '0': () => this.fit(),
    };
    if (key in DIRECTIONS) this.#move(DIRECTIONS[key], shiftKey);
    else actions[key]?.();
    return key in DIRECTIONS || key in actions;
  }
}
