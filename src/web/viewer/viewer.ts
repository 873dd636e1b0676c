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

/**
 * The items of another graph that stand for the same source nodes, or the port of the same name. Where there is none,
 * those of the loop around it do: it may have become one operator.
 */
function counterparts(item: Item | undefined, own: Pane, other: Pane): Item[] {
  if (!item) return [];
  const owner = own.ownerOf(item);
  if (item.family === 'port' && !owner)
    return other.graph.items.filter(({ title, subtitle }) => title === item.title && subtitle === item.subtitle);
  const keys = new Set(item.sources.map(sourceKey));
  const same = [...other.items.values()].filter(({ sources }) => sources.some((source) => keys.has(sourceKey(source))));
  // Those that go by the same name come first, and of those one that is a recurrence, a loop or the same operator.
  const likeness = ({ title, subtitle, blocks, family }: Item) =>
    2 * Number(subtitle === item.subtitle) +
    Number(title === item.title || blocks.length > 0 || family === 'recurrent');
  return same.length > 0 ? same.sort((a, b) => likeness(b) - likeness(a)) : counterparts(owner, own, other);
}

const tool = (text: string, label: string, act: () => void) => button(text, act, { title: label, ariaLabel: label });

export class Viewer {
  readonly #diagram: Diagram;
  readonly #panes: readonly Pane[];
  readonly #tabs: ReadonlyMap<HTMLElement, readonly Pane[]>;
  readonly #stage = element('div', { className: 'stage' });
  readonly #panel = element('aside', { className: 'panel', ariaLabel: 'Details' });
  readonly #announcer = element('p', { className: 'unseen', role: 'status' });
  readonly #tally = element('output');
  readonly #query = element('input', { type: 'search', placeholder: 'Search', ariaLabel: 'Search', spellcheck: false });
  /** Where there is little room, the panel tells of the whole graph only while this is pressed. */
  readonly #overview = button('Overview', () => this.#toggleOverview(), { className: 'overview' });
  #shown: readonly Pane[] = [];
  #active: Pane;
  #found: readonly { readonly pane: Pane; readonly item: Item }[] = [];

  /** Takes the place of whatever `host` holds. `extras` go at the end of the bar. */
  constructor(host: HTMLElement, diagram: Diagram, ...extras: HTMLElement[]) {
    this.#diagram = diagram;
    this.#panes = diagram.graphs.map((graph) => new Pane(graph, (pane) => this.#onSelect(pane)));
    const tabs = this.#panes.map((pane) => this.#tab([pane], pane.graph.title, pane.graph.nodes));
    this.#tabs = new Map(this.#panes.length > 1 ? [...tabs, this.#tab(this.#panes, 'Both')] : tabs);
    this.#query.oninput = () => this.#search();
    this.#query.onkeydown = (event) => this.#onSearchKey(event);
    const inEach = (act: (pane: Pane) => void) => () => this.#shown.forEach(act);
    const bar = element(
      'header',
      { className: 'bar' },
      element('h1', { title: diagram.title }, diagram.title, element('small', {}, diagram.format)),
      element(
        'div',
        { className: 'views' },
        element('div', { className: 'tabs', role: 'group', ariaLabel: 'Graph' }, ...this.#tabs.keys()),
        this.#overview,
      ),
      element('div', { className: 'search', role: 'search' }, this.#query, this.#tally),
      element(
        'div',
        { className: 'zoom' },
        tool(
          '−',
          'Zoom out',
          inEach((pane) => pane.zoom(-1)),
        ),
        tool(
          'Fit',
          'Fit the whole graph',
          inEach((pane) => pane.fit()),
        ),
        tool(
          '+',
          'Zoom in',
          inEach((pane) => pane.zoom(1)),
        ),
      ),
      ...extras,
    );
    fill(host, [element('div', { className: 'viewer' }, bar, this.#stage, this.#panel, this.#announcer)]);
    document.onkeydown = (event) => this.#onKey(event, bar);

    const blocked = this.#panes.findLast(({ graph }) => graph.items.some(isBlocked));
    this.#overview.ariaPressed = String(Boolean(blocked) || diagram.obstacles.length > 0);
    this.#active = blocked ?? this.#panes[this.#panes.length - 1];
    this.#show([this.#active]);
    const obstacle = [...this.#active.items.values()].find(({ obstacles }) => obstacles.length > 0);
    if (obstacle) this.#active.goTo(obstacle);
  }

  #tab(panes: readonly Pane[], title: string, nodes?: number) {
    const tab = button(title, () => this.#show(panes));
    if (nodes !== undefined) tab.append(element('small', { title: 'Nodes' }, formatCount(nodes)));
    return [tab, panes] as const;
  }

  /** Each pane keeps its place. The selection carries over to a graph that takes the place of its own. */
  #show(panes: readonly Pane[]): void {
    const before = this.#active;
    const active = panes.includes(before) ? before : panes[0];
    const same = active === before ? [before.selected] : counterparts(before.selected, before, active);
    const isKept = same.includes(active.selected);
    if (!isKept) active.selected = same[0];
    for (const pane of this.#shown) pane.leave();
    this.#shown = panes;
    this.#active = active;
    for (const [tab, own] of this.#tabs) tab.ariaPressed = String(own.length === panes.length && own[0] === panes[0]);
    fill(
      this.#stage,
      panes.map(({ node }) => node),
    );
    this.#describe();
    for (const pane of panes) pane.enter();
    active.select(active.selected);
    if (!isKept && active.selected) active.goTo(active.selected);
  }

  #onSelect(pane: Pane): void {
    this.#active = pane;
    this.#describe();
    for (const other of this.#shown.filter((shown) => shown !== pane)) {
      const [first] = counterparts(pane.selected, pane, other);
      other.selected = undefined;
      if (first) other.goTo(first);
    }
    this.#mark();
  }

  #toggleOverview(): void {
    this.#overview.ariaPressed = String(this.#overview.ariaPressed !== 'true' || Boolean(this.#active.selected));
    this.#active.select(undefined);
  }

  #describe(): void {
    const pane = this.#active;
    const { selected } = pane;
    fill(this.#panel, selected ? describeItem(pane, selected) : describeWhole(pane, this.#diagram));
    this.#panel.classList.toggle('idle', !selected && this.#overview.ariaPressed !== 'true');
    this.#panel.scrollTop = 0;
    fill(this.#announcer, [selected && [selected.title, selected.subtitle, ...selected.obstacles].join(' ')]);
  }

  /** Every graph is searched, and the one in hand first. */
  #search(): void {
    const query = this.#query.value.trim().toLowerCase();
    this.#found = [...new Set(query ? [this.#active, ...this.#panes] : [])].flatMap((pane) =>
      [...pane.items.values()].flatMap((item) => (textOf(item).includes(query) ? { pane, item } : [])),
    );
    this.#mark();
  }

  get #position(): number {
    return this.#found.findIndex(({ item }) => item === this.#active.selected);
  }

  /** Marks what was found, or else what stands for the selection of the other graph. */
  #mark(): void {
    const active = this.#active;
    for (const shown of this.#shown) {
      const found = this.#found.flatMap(({ pane, item }) => (pane === shown ? item : []));
      const same = shown === active ? [] : counterparts(active.selected, active, shown);
      shown.mark(same.length > 0 ? same : found);
    }
    const position = this.#position + 1;
    const { length } = this.#found;
    this.#tally.value = !this.#query.value.trim() ? '' : position > 0 ? `${position} of ${length}` : `${length} found`;
  }

  #onSearchKey({ key, shiftKey }: KeyboardEvent): void {
    const found = this.#found;
    if (key === 'Escape') {
      this.#query.value = '';
      this.#search();
      this.#active.node.focus();
    }
    if (key !== 'Enter' || found.length === 0) return;
    const position = this.#position;
    const { pane, item } = found.at(shiftKey ? Math.max(position, 0) - 1 : (position + 1) % found.length) ?? found[0];
    if (!this.#shown.includes(pane)) this.#show([pane]);
    pane.select(item);
    pane.goTo(item);
  }

  /** The graph takes the keys that nothing else has a use for, so they work before anything has the focus. */
  #onKey(event: KeyboardEvent, bar: HTMLElement): void {
    const { key, target } = event;
    const isTyped = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
    if (isTyped || event.ctrlKey || event.metaKey || event.altKey || !bar.offsetParent) return;
    if (key === '/') {
      event.preventDefault();
      this.#query.focus();
      this.#query.select();
    }
    const isUnused = target === document.body || (bar.contains(target as Node) && key !== 'Enter' && key !== ' ');
    const pane = this.#shown.find(({ node }) => node === target) ?? (isUnused ? this.#active : undefined);
    if (pane?.press(event)) event.preventDefault();
  }
}
