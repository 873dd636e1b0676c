// The viewer: a bar, a pane for each graph, and a side panel.

import { type Diagram, type Item, sourceKey } from '../../analysis/diagram/diagram.ts';
import { isBlocked } from '../../analysis/diagram/face.ts';
import { formatCount } from '../../base/text.ts';
import { button, element, fill } from '../dom.ts';
import { describeItem, describeWhole } from './details.ts';
import { Pane } from './pane.ts';

const textOf = ({ title, subtitle, sources, results, operands }: Item): string =>
  [
    title,
    subtitle,
    ...sources.flatMap(({ name, op }) => [name, op]),
    ...results.map(({ name }) => name),
    ...operands.map(({ weights }) => weights?.name),
  ]
    .join('\n')
    .toLowerCase();

/** The items of another graph that stand for the same source nodes, or the port of the same name. */
function counterparts(item: Item, other: Pane): Item[] {
  if (item.family === 'port')
    return other.graph.items.filter(({ title, subtitle }) => title === item.title && subtitle === item.subtitle);
  const keys = new Set(item.sources.map(sourceKey));
  const same = [...other.items.values()].filter(({ sources }) => sources.some((source) => keys.has(sourceKey(source))));
  // Those that go by the same name come first, and of those one that is a loop or the same operator.
  const likeness = ({ title, subtitle, blocks }: Item) =>
    2 * Number(subtitle === item.subtitle) + Number(title === item.title || blocks.length > 0);
  return same.sort((a, b) => likeness(b) - likeness(a));
}

export class Viewer {
  readonly #diagram: Diagram;
  readonly #panes: readonly Pane[];
  readonly #tabs: ReadonlyMap<HTMLElement, readonly Pane[]>;
  readonly #stage = element('div', { className: 'stage' });
  readonly #panel = element('aside', { className: 'panel', ariaLabel: 'Details' });
  readonly #announcer = element('p', { className: 'unseen', role: 'status' });
  readonly #tally = element('output');
  readonly #query = element('input', { type: 'search', placeholder: 'Search', ariaLabel: 'Search', spellcheck: false });
  #shown: readonly Pane[] = [];
  #active: Pane;
  #found: readonly Item[] = [];

  /** Takes the place of whatever `host` holds. `extras` go at the end of the bar. */
  constructor(host: HTMLElement, diagram: Diagram, ...extras: HTMLElement[]) {
    this.#diagram = diagram;
    this.#panes = diagram.graphs.map((graph) => new Pane(graph, (pane) => this.#onSelect(pane)));
    const tabs = this.#panes.map((pane) => this.#tab([pane], pane.graph.title, pane.graph.nodes));
    this.#tabs = new Map(this.#panes.length > 1 ? [...tabs, this.#tab(this.#panes, 'Both')] : tabs);
    this.#query.oninput = () => this.#search();
    this.#query.onkeydown = (event) => this.#onSearchKey(event);
    const bar = element(
      'header',
      { className: 'bar' },
      element('h1', { title: diagram.title }, diagram.title, element('small', {}, diagram.format)),
      element('div', { className: 'tabs', role: 'group', ariaLabel: 'Graph' }, ...this.#tabs.keys()),
      element('div', { className: 'search', role: 'search' }, this.#query, this.#tally),
      ...extras,
    );
    fill(host, [element('div', { className: 'viewer' }, bar, this.#stage, this.#panel, this.#announcer)]);
    document.onkeydown = (event) => {
      if (event.key !== '/' || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      this.#query.focus();
      this.#query.select();
    };

    this.#active =
      this.#panes.findLast(({ graph }) => graph.items.some(isBlocked)) ?? this.#panes[this.#panes.length - 1];
    this.#show([this.#active]);
    const obstacle = [...this.#active.items.values()].find(({ obstacles }) => obstacles.length > 0);
    if (obstacle) this.#active.goTo(obstacle);
  }

  #tab(panes: readonly Pane[], title: string, nodes?: number) {
    const tab = button(title, () => this.#show(panes));
    if (nodes !== undefined) tab.append(element('small', { title: 'Nodes' }, formatCount(nodes)));
    return [tab, panes] as const;
  }

  /** The selection carries over to a graph that takes the place of its own. */
  #show(panes: readonly Pane[]): void {
    const { selected } = this.#active;
    this.#shown = panes;
    for (const [tab, own] of this.#tabs) tab.ariaPressed = String(own.length === panes.length && own[0] === panes[0]);
    fill(
      this.#stage,
      panes.map(({ node }) => node),
    );
    if (!panes.includes(this.#active)) {
      this.#active = panes[0];
      this.#active.selected = selected && counterparts(selected, this.#active)[0];
    }
    this.#describe();
    for (const pane of panes) pane.restart();
    this.#active.select(this.#active.selected);
  }

  #onSelect(pane: Pane): void {
    this.#active = pane;
    this.#describe();
    this.#search();
    const { selected } = pane;
    for (const other of this.#shown.filter((shown) => shown !== pane)) {
      const same = selected ? counterparts(selected, other) : [];
      other.selected = undefined;
      other.mark(same);
      if (same.length > 0) other.goTo(same[0]);
    }
  }

  #describe(): void {
    const pane = this.#active;
    const { selected } = pane;
    const blocked = this.#diagram.obstacles.length > 0 || pane.graph.items.some(isBlocked);
    fill(this.#panel, selected ? describeItem(pane, selected) : describeWhole(pane, this.#diagram));
    this.#panel.classList.toggle('idle', !selected && !blocked);
    this.#panel.scrollTop = 0;
    fill(this.#announcer, [selected && [selected.title, selected.subtitle, ...selected.obstacles].join(' ')]);
  }

  #search(): void {
    const pane = this.#active;
    const query = this.#query.value.trim().toLowerCase();
    this.#found = query ? [...pane.items.values()].filter((item) => textOf(item).includes(query)) : [];
    pane.mark(this.#found);
    const position = pane.selected ? this.#found.indexOf(pane.selected) + 1 : 0;
    this.#tally.value = !query
      ? ''
      : position > 0
        ? `${position} of ${this.#found.length}`
        : `${this.#found.length} found`;
  }

  #onSearchKey({ key, shiftKey }: KeyboardEvent): void {
    const pane = this.#active;
    const found = this.#found;
    if (key === 'Escape') {
      this.#query.value = '';
      this.#search();
      pane.node.focus();
    }
    if (key !== 'Enter' || found.length === 0) return;
    const position = pane.selected ? found.indexOf(pane.selected) : -1;
    const next = found.at(shiftKey ? Math.max(position, 0) - 1 : (position + 1) % found.length) ?? found[0];
    pane.select(next);
    pane.goTo(next);
  }
}
