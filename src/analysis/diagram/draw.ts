// Boxes and wires as SVG, for files and for the viewer alike. style.ts gives the classes their colours.
import { FONT, isBlocked, LINE_HEIGHT, PADDING, SIGN_WIDTH, widthOf } from './face.ts';
import { type Markup, markup } from './markup.ts';
import { type Box, LABEL_HEIGHT, type Point, type Wire } from './scene.ts';

const RADIUS = 7;
const ARROW = 5;
const STUB = 14;
/** How far from a sign a finger may land. */
const REACH = 26;

const tenths = (value: number): number => Math.round(value * 10) / 10;
const at = ([x, y]: Point): string => `${tenths(x)} ${tenths(y)}`;

/** A wire from end to end. Each step across leaves and arrives upright. */
export function routeOf({ points }: Wire): string {
  const steps = points.slice(1).map(([x, y], i) => {
    const [fromX, fromY] = points[i];
    const end = i === points.length - 2 ? y - ARROW : y;
    const middle = (fromY + end) / 2;
    return x === fromX ? `V${end}` : `C${at([fromX, middle])} ${at([x, middle])} ${at([x, end])}`;
  });
  return `M${at(points[0])}${steps.join('')}`;
}

export function drawWire(wire: Wire): Markup {
  const start = wire.points[0];
  const [x, y] = wire.points[wire.points.length - 1];
  const route = wire.far ? `M${at(start)}v${LABEL_HEIGHT + 6}M${at([x, y - ARROW])}v-${STUB}` : routeOf(wire);
  return markup(
    'g',
    { class: wire.far ? 'wire far' : 'wire' },
    markup('path', { class: 'route', d: route }),
    markup('path', { class: 'arrow', d: `M${at([x, y])}l-3.2 -6.5h6.4z` }),
  );
}

/** The ground of an open box, which lies under the wires inside it. */
export function drawGround({ x, y, width, height, areas }: Box): Markup {
  const details = areas.flatMap((area, i) => [
    markup('path', { d: i === 0 ? `M0 ${area.y}h${width}` : `M${at([area.x, area.y])}v${area.height}` }),
    ...(area.title ? [markup('text', { x: tenths(area.x + PADDING.x), y: area.y + 18 }, area.title)] : []),
  ]);
  const outline = markup('rect', { width, height, rx: RADIUS });
  return markup('g', { class: 'ground', transform: `translate(${at([x, y])})` }, outline, ...details);
}

function drawSigns({ item, face, width, areas }: Box): Markup[] {
  const signs = [
    ...(item.blocks.length > 0 ? [['toggle', areas.length > 0 ? 'M-4 0h8' : 'M-4 0h8M0 -4v8']] : []),
    ...(isBlocked(item) ? [['alarm', 'M0 -4v4.5M0 4v.1']] : []),
  ];
  return signs.map(([name, d], i) => {
    const transform = `translate(${(areas.length > 0 ? face.width : width) - 15 - i * SIGN_WIDTH} 15)`;
    const reach = markup('rect', { class: 'reach', x: -REACH, y: -REACH, width: 2 * REACH, height: 2 * REACH });
    return markup('g', { class: name, transform }, reach, markup('circle', { r: 8 }), markup('path', { d }));
  });
}

export function drawBox(box: Box): Markup {
  const { item, face, width, height, areas } = box;
  const isPort = item.family === 'port';
  const x = isPort ? width / 2 : PADDING.x;
  const baseline = PADDING.y + FONT.title - 1;
  const small = [...(face.subtitle ? [['subtitle', face.subtitle]] : []), ...face.lines.map((line) => ['line', line])];
  const labels = box.labels.flatMap(({ x, text }) => {
    const room = widthOf(text, FONT.small) + 4;
    return [
      markup('rect', {
        class: 'clearing',
        x: tenths(x - room / 2),
        y: height + 6,
        width: tenths(room),
        height: 13,
        rx: 3,
      }),
      markup('text', { class: 'label', x: tenths(x), y: height + 16 }, text),
    ];
  });
  const classes = [
    'box',
    item.family,
    ...(areas.length > 0 ? ['open'] : []),
    ...(item.obstacles.length > 0 ? ['blocked'] : []),
  ];
  return markup(
    'g',
    { class: classes.join(' '), transform: `translate(${at([box.x, box.y])})`, 'data-id': item.id },
    markup('title', {}, [item.title, item.subtitle, ...item.obstacles].filter(Boolean).join('\n')),
    markup('rect', { class: 'body', width, height, rx: isPort ? Math.min(height / 2, 16) : RADIUS }),
    ...(areas.length > 0 ? [markup('rect', { class: 'heading', width: face.width, height: face.height })] : []),
    markup('text', { class: 'title', x, y: baseline }, face.title),
    ...small.map(([name, text], i) =>
      markup('text', { class: name, x, y: baseline + 1 + (i + 1) * LINE_HEIGHT }, text),
    ),
    ...drawSigns(box),
    ...labels,
  );
}
