// The text on a box, and the room that it needs. It is set in a monospaced font, so no browser has to measure it.
import { plural, printable } from '../../base/text.ts';
import { type Item, itemsIn } from './diagram.ts';

export const FONT = { title: 13, small: 10.5 };
export const LINE_HEIGHT = 14;
export const PADDING = { x: 11, y: 7 };
/** The room beside the title for the sign that opens a box, or for the one that marks an obstacle. */
export const SIGN_WIDTH = 22;

const ADVANCE = 0.605;
const LONGEST = { title: 30, subtitle: 24, line: 28, label: 28 };

export interface Face {
  readonly title: string;
  readonly subtitle: string;
  readonly lines: readonly string[];
  readonly width: number;
  readonly height: number;
}

/** The scripts of East Asia, and emoji, take two cells. */
const cellsOf = (text: string): number => text.length + (text.match(/[\u2e80-\ud7af\uff00-\uff60]/g)?.length ?? 0);

export const widthOf = (text: string, size: number): number => cellsOf(text) * size * ADVANCE;

/** One line of at most so many characters. A path is told by its end, and other text by its start. */
function clip(text: string, most: number, keep: 'start' | 'end' = 'start'): string {
  const characters = [...printable(text).replaceAll('\n', ' ')];
  if (characters.length <= most) return characters.join('');
  if (keep === 'start') return `${characters.slice(0, most - 1).join('')}…`;
  return `…${characters
    .slice(1 - most)
    .join('')
    .replace(/^[^/]+(?=\/.{3})/, '')}`;
}

export const clipLabel = (label: string): string => clip(label, LONGEST.label);

export function faceOf(item: Item): Face {
  const title = clip(item.title, LONGEST.title, 'end');
  const subtitle = clip(item.subtitle, LONGEST.subtitle, 'end');
  const inside = item.blocks.flatMap(itemsIn).filter(({ family }) => family !== 'port');
  const lines =
    item.blocks.length > 0 ? [plural(inside.length, 'node')] : item.lines.map((line) => clip(line, LONGEST.line));
  const small = subtitle ? [subtitle, ...lines] : lines;
  const signs = Number(item.blocks.length > 0) + Number(isBlocked(item));
  const widths = [widthOf(title, FONT.title) + signs * SIGN_WIDTH, ...small.map((line) => widthOf(line, FONT.small))];
  const width = Math.ceil(Math.max(...widths)) + 2 * PADDING.x;
  return { title, subtitle, lines, width, height: 2 * PADDING.y + FONT.title + 3 + small.length * LINE_HEIGHT };
}

/** Whether an obstacle lies at an item, or inside it. */
export const isBlocked = (item: Item): boolean =>
  item.obstacles.length > 0 || item.blocks.some(({ items }) => items.some(isBlocked));
