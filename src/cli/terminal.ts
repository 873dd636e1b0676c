// Results go to stdout, and messages to stderr. Both may hold a model's text, which is never sent raw.

import type { Progress } from '../api/options.ts';
import type { Notice } from '../base/notices.ts';
import { oneLine, plural, printable } from '../base/text.ts';
import type { CommonFlags } from './arguments.ts';

/** The version of the objects that `--json` prints. */
const JSON_VERSION = 1;
const COLOURS = { error: 31, warning: 33, note: 36 };
const REDRAW_MILLISECONDS = 100;

export class Terminal {
  readonly #flags: CommonFlags;
  readonly #told = new Set<string>();
  #progressShown = false;
  #stage = '';
  #shownAt = 0;

  constructor(flags: CommonFlags) {
    this.#flags = flags;
  }

  /** The command's result: `data` under `--json`, and otherwise `text`, if there is any. */
  result(data: object, text?: string): void {
    this.#clearProgress();
    const json = () =>
      JSON.stringify(
        { version: JSON_VERSION, ...data },
        (_, value) => (typeof value === 'bigint' ? String(value) : value),
        2,
      );
    const output = this.#flags.json ? json() : text;
    if (output) process.stdout.write(`${printable(output)}\n`);
  }

  say(text: string, level?: keyof typeof COLOURS): void {
    if (this.#flags.quiet && level !== 'error') return;
    this.#clearProgress();
    const coloured = process.stderr.isTTY && !process.env.NO_COLOR;
    const label = !level ? '' : coloured ? `\x1b[${COLOURS[level]}m${level}:\x1b[0m ` : `${level}: `;
    process.stderr.write(`${label}${printable(text)}\n`);
  }

  /** A command may read or convert a model more than once, and says each thing once. */
  tell({ level, message }: Notice): void {
    if (!this.#told.has(message)) this.say(message, level);
    this.#told.add(message);
  }

  detail(text: string): void {
    if (this.#flags.verbose) this.say(text);
  }

  progress({ stage, done = 0, total }: Progress): void {
    this.#stage = `${stage}…`;
    this.#showProgress(total === undefined ? '' : `${done + 1} of ${total}`);
  }

  /** How far the stage in hand has come. It may be told at any rate. */
  advance(describe: () => string): void {
    if (performance.now() - this.#shownAt > REDRAW_MILLISECONDS) this.#showProgress(describe());
  }

  #showProgress(detail: string): void {
    this.#shownAt = performance.now();
    if (this.#flags.quiet || !process.stderr.isTTY) return;
    process.stderr.write(`\r\x1b[K${this.#stage} ${detail}`);
    this.#progressShown = true;
  }

  #clearProgress(): void {
    if (this.#progressShown) process.stderr.write('\r\x1b[K');
    this.#progressShown = false;
  }
}

/** Such as `9 nodes: 4 Conv, 3 Relu, …`. */
export function formatOperators(nodes: number, counts: Readonly<Record<string, number>>, shown: number): string {
  const all = Object.entries(counts).map(([type, count]) => `${count} ${type}`);
  const listed = [...all.slice(0, shown), ...(all.length > shown ? ['…'] : [])];
  return `${plural(nodes, 'node')}${listed.length > 0 ? `: ${listed.join(', ')}` : ''}`;
}

/** Rows as left-aligned columns, each on one line. */
export function formatTable(cells: readonly (readonly string[])[], indent = '  '): string {
  const rows = cells.map((row) => row.map(oneLine));
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  return rows
    .map(
      (row) =>
        indent +
        row
          .map((cell, column) => cell.padEnd(widths[column]))
          .join('  ')
          .trimEnd(),
    )
    .join('\n');
}
