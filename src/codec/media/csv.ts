import { parse } from 'csv-parse/sync';
import { decodeWith } from './damage.ts';

export interface Row {
  readonly cells: readonly string[];
  readonly line: number;
}

/** Where a comma marks decimals, spreadsheets part cells with one of the others. */
const DELIMITERS = ['\t', ';', ','];

/** A spreadsheet writes the delimiters of cells that were once used. A lone cell is there only if it was quoted. */
const isUsed = ({ cells }: Row): boolean => cells.length === 1 || cells.some(Boolean);

/** The rows are of one length. Empty columns are left out, as are empty rows at either end: one within is missing data. */
export function decodeCsv(text: string): Row[] {
  const [first] = /.+/.exec(text.replace(/"[^"]*"/g, '')) ?? [''];
  const all: Row[] = [];
  decodeWith('CSV', () =>
    parse(text, {
      delimiter: DELIMITERS.find((mark) => first.includes(mark)) ?? ',',
      record_delimiter: ['\r\n', '\n', '\r'],
      trim: true,
      skip_empty_lines: true,
      on_record(cells: string[], { lines }) {
        all.push({ cells, line: lines });
        return null;
      },
    }),
  );
  const rows = all.slice(all.findIndex(isUsed), all.findLastIndex(isUsed) + 1);
  const held = rows[0]?.cells.map((_, column, { length }) => length === 1 || rows.some(({ cells }) => cells[column]));
  return rows.map(({ cells, line }) => ({ cells: cells.filter((_, column) => held[column]), line }));
}

export function encodeCsv(rows: readonly (readonly string[])[]): string {
  const quoted = (cell: string) => (/^$|^\s|\s$|[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return rows.map((cells) => `${cells.map(quoted).join(',')}\n`).join('');
}
