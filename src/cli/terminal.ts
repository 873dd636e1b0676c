// Results go to stdout, and messages to stderr. Both may hold a model's text, so each line is escaped as it is written.
import { fstatSync, writeFileSync } from 'node:fs';
import { styleText } from 'node:util';
import type { Notice } from '../base/notices.ts';
import { formatBytes, type Lines, linesOf, oneLine, plural } from '../base/text.ts';
import { onFile } from '../node/io-error.ts';
import type { Progress } from '../pipelines/options.ts';
import type { CommonFlags } from './arguments.ts';
import { reportWithFlags, withFlags } from './flags.ts';

/** The version of the objects that `--json` prints. */
const JSON_VERSION = 1;
const COLOURS = { error: 'red', warning: 'yellow', note: 'cyan' } as const;
const REDRAW_MILLISECONDS = 100;
const BAR_WIDTH = 20;

const barOf = (share: number): string => `[${'#'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH)}]`;

/** Node's stream says nothing when only a part fits in a file, so a file is written directly. */
export function print(text: string): void {
  const { stdout } = process;
  const stats = fstatSync(stdout.fd);
  if (stdout.isTTY || stats.isFIFO() || stats.isSocket()) stdout.write(text);
  else onFile('standard output', 'write', () => writeFileSync(stdout.fd, text));
}

function labelOf(level: keyof typeof COLOURS): string {
  const { stderr } = process;
  const label = `${level}:`;
  return stderr.isTTY && stderr.hasColors() ? styleText(COLOURS[level], label, { validateStream: false }) : label;
}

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
  result(data: object, text?: Lines): void {
    this.#clearProgress();
    const json = () =>
      JSON.stringify(
        { version: JSON_VERSION, ...reportWithFlags(data) },
        (_, value) => (typeof value === 'bigint' ? String(value) : value),
        2,
      );
    const lines = linesOf(this.#flags.json ? json().split('\n') : text);
    if (lines.length > 0) print(`${lines.join('\n')}\n`);
  }

  /** As it is, since it may hold bare names and paths. A sentence of the library's first goes through `withFlags`. */
  say(text: Lines, level?: keyof typeof COLOURS): void {
    if (this.#flags.quiet && level !== 'error') return;
    // Each of many files may give the same note.
    if (level === 'note' && !this.#isNew(`note: ${text}`)) return;
    this.#clearProgress();
    process.stderr.write(`${level ? `${labelOf(level)} ` : ''}${linesOf(text).join('\n')}\n`);
  }

  /** A command may read or convert a model more than once, and says each thing once. */
  tell({ level, message }: Pick<Notice, 'level' | 'message'>): void {
    if (this.#isNew(message)) this.say(withFlags(message), level);
  }

  #isNew(text: string): boolean {
    const isNew = !this.#told.has(text);
    this.#told.add(text);
    return isNew;
  }

  detail(text: Lines): void {
    if (this.#flags.verbose) this.say(text);
  }

  progress({ stage, file, done = 0, total }: Progress): void {
    this.#stage = `${stage}…`;
    // The whole address could wrap, and then not be erased.
    const bytes = () => `${file?.split('/').at(-1)}, ${formatBytes(done)}${total ? ` of ${formatBytes(total)}` : ''}`;
    if (file === undefined)
      this.#showProgress(total === undefined ? '' : `${barOf(done / total)} ${done + 1} of ${total}`);
    else if (done === 0) this.#showProgress(bytes());
    else this.advance(bytes);
  }

  /** How far the stage in hand has come. It may be told at any rate. */
  advance(describe: () => string): void {
    if (performance.now() - this.#shownAt > REDRAW_MILLISECONDS) this.#showProgress(describe());
  }

  #showProgress(detail: string): void {
    this.#shownAt = performance.now();
    if (this.#flags.quiet || !process.stderr.isTTY) return;
    process.stderr.write(`\r\x1b[K${oneLine(`${this.#stage} ${detail}`)}`);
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

/** Rows as left-aligned columns, a line for each. */
export function formatTable(cells: readonly (readonly string[])[], indent = '  '): string[] {
  const rows = cells.map((row) => row.map(oneLine));
  const widths = rows[0]?.map((_, column) => rows.reduce((most, row) => Math.max(most, row[column].length), 0));
  const padded = rows.map((row) => row.map((cell, column) => cell.padEnd(widths[column])));
  return padded.map((row) => indent + row.join('  ').trimEnd());
}
