// What the side panel says: of the selected item, or else of the whole graph.

import type { Diagram, Item, Operand, Statistics } from '../../analysis/diagram/diagram.ts';
import { markup } from '../../analysis/diagram/markup.ts';
import { groupBy } from '../../base/arrays.ts';
import { button, element, pairList, svgElement } from '../dom.ts';
import type { Pane } from './pane.ts';

const MOST_LISTED = 40;

const code = (text: string) => element('code', {}, text);
const brief = (value: number) => Number(value.toPrecision(2));
const aside = (text: string) => element('small', {}, text);

function linkTo(pane: Pane, item: Item, text = item.title): HTMLElement {
  const follow = () => {
    pane.select(item);
    pane.goTo(item);
    pane.node.focus();
  };
  return button(text, follow, { className: 'link', title: item.subtitle });
}

/** The first of what may be thousands. */
function some<T>(things: readonly T[], render: (thing: T) => Node): Node[] {
  const more = things.length - MOST_LISTED;
  return [...things.slice(0, MOST_LISTED).map(render), ...(more > 0 ? [aside(`and ${more} more`)] : [])];
}

const section = (heading: string, content: readonly Node[]) =>
  content.length > 0 && element('section', {}, element('h3', {}, heading), ...content);

const entry = (name: Node | string, type: string, ...rest: (Node | false | undefined)[]) =>
  element(
    'div',
    { className: 'entry' },
    element('div', { className: 'head' }, element('span', {}, name), code(type)),
    ...rest,
  );

/** Only all is 100%. */
const percent = (share: number): string =>
  share > 0.999 && share < 1 ? 'over 99.9%' : `${Number((100 * share).toPrecision(3))}%`;

function statisticsOf({ histogram, min, max, mean, deviation, zeros, notFinite }: Statistics): HTMLElement {
  const warning = element('p', { className: 'problem' }, `${notFinite} infinite or NaN`);
  if (histogram.length === 0) return warning;
  const tallest = Math.max(...histogram);
  const bars = histogram.map((count, i) =>
    count > 0 ? `M${i + 0.08} 1v${-Math.max(count / tallest, 0.03)}h.84V1z` : '',
  );
  const frame = {
    viewBox: `0 0 ${histogram.length} 1`,
    preserveAspectRatio: 'none',
    role: 'img',
    'aria-label': 'Histogram',
  };
  const figures = [`mean ${brief(mean)}`, `deviation ${brief(deviation)}`, `${percent(zeros)} zeros`];
  return element(
    'figure',
    {},
    svgElement(markup('svg', frame, markup('path', { d: bars.join('') }))),
    element('div', { className: 'head' }, aside(`min ${min}`), aside(`max ${max}`)),
    aside(figures.join(' · ')),
    notFinite > 0 && warning,
  );
}

function operandOf(pane: Pane, { role, from, weights }: Operand): HTMLElement {
  if (weights) {
    const { type, name, statistics, preview } = weights;
    return entry(role, type, !!name && aside(name), statistics ? statisticsOf(statistics) : code(preview));
  }
  const maker = from && pane.items.get(from[0]);
  return maker
    ? entry(role, maker.results[from[1]].type, element('small', {}, 'from ', linkTo(pane, maker)))
    : entry(role, '');
}

const problem = (text: string, ...rest: Node[]) =>
  element('div', { className: 'problem' }, element('p', {}, text), ...rest);

export function describeItem(pane: Pane, item: Item) {
  const readers = groupBy(
    [...pane.items.values()].flatMap((reader) =>
      reader.operands.flatMap(({ from }) => (from?.[0] === item.id ? [{ reader, result: from[1] }] : [])),
    ),
    ({ result }) => result,
  );
  const results = some([...item.results.entries()], ([i, { name, type }]) => {
    const links = some(readers.get(i) ?? [], ({ reader }) => linkTo(pane, reader));
    return entry(name || `#${i}`, type, element('small', {}, links.length > 0 ? 'to ' : 'unused', ...links));
  });
  const close = button('×', () => pane.select(undefined), { className: 'icon', ariaLabel: 'Close' });
  return [
    element('header', {}, element('h2', {}, item.title), close, aside(item.subtitle)),
    ...item.obstacles.map((text) => problem(text)),
    item.blocks.length > 0 && button('Open or close', () => pane.toggle(item)),
    section(
      'Attributes',
      item.attributes.length > 0 ? [pairList(item.attributes.map(([name, value]) => [name, code(value)]))] : [],
    ),
    section(
      'Operands',
      some(item.operands, (operand) => operandOf(pane, operand)),
    ),
    section('Results', results),
    section(
      'Source nodes',
      some(item.sources, ({ name, op }) => entry(name || '(no name)', op)),
    ),
  ];
}

export function describeWhole(pane: Pane, diagram: Diagram) {
  const all = [...pane.items.values()];
  const ports = pane.graph.items.filter(({ family }) => family === 'port');
  const typeOf = ({ results, operands: [operand] }: Item) =>
    (results[0] ?? operand.weights ?? (operand.from && pane.items.get(operand.from[0])?.results[operand.from[1]]))
      ?.type ?? '';
  const listed = (items: readonly Item[]) => some(items, (item) => entry(linkTo(pane, item), typeOf(item)));
  const blocked = groupBy(
    all.flatMap((item) => item.obstacles.map((text) => ({ item, text }))),
    ({ text }) => text,
  );
  const operators = [
    ...groupBy(
      all.filter(({ family }) => family !== 'port'),
      ({ title }) => title,
    ),
  ];
  operators.sort(([, a], [, b]) => b.length - a.length);
  const counts = pairList(operators.map(([title, items]) => [linkTo(pane, items[0], title), String(items.length)]));
  counts.className = 'counts';
  return [
    element('header', { className: 'whole' }, element('h2', {}, diagram.title), aside(diagram.format)),
    section('What blocks it', [
      ...some([...blocked], ([text, places]) =>
        problem(text, ...some(places, ({ item }) => linkTo(pane, item, item.subtitle || item.title))),
      ),
      ...diagram.obstacles.map((text) => problem(text)),
    ]),
    section('Inputs', listed(ports.filter(({ results }) => results.length > 0))),
    section('Outputs', listed(ports.filter(({ results }) => results.length === 0))),
    section('Operators', operators.length > 0 ? [counts] : []),
    element(
      'p',
      { className: 'keys' },
      aside('Arrows move between nodes, Enter opens a loop, / searches, + − 0 zoom.'),
    ),
  ];
}
