import { parse } from 'csv-parse/sync';
import { decodeWith } from './damage.ts';

export interface Row {
  readonly cells: readonly string[];
  readonly line: number;
}

/** Where a comma marks decimals, spreadsheets part cells with one of the others. */
const DELIMITERS = ['\t', ';', ','];

/** Rows and columns that hold nothing are left out, and all the others are of one length. */
export function decodeCsv(text: string): Row[] {
  const [first] = /.+/.exec(text.replace(/"[^"]*"/g, '')) ?? [''];
  const rows: Row[] = [];
  decodeWith('CSV', () =>
    parse(text, {
      delimiter: DELIMITERS.find((mark) => first.includes(mark)) ?? ',',
      record_delimiter: ['\r\n', '\n', '\r'],
      trim: true,
      skip_empty_lines: true,
      on_record(cells: string[], { lines }) {
        if (cells.some(Boolean)) rows.push({ cells, line: lines });
        return null;
      },
    }),
  );
  const held = rows[0]?.cells.map((_, column) => rows.some(({ cells }) => cells[column]));
  return rows.map(({ cells, line }) => ({ cells: cells.filter((_, column) => held[column]), line }));
}

export function encodeCsv(rows: readonly (readonly string[])[]): string {
  const quoted = (cell: string) => (/^$|^\s|\s$|[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return rows.map((cells) => `${cells.map(quoted).join(',')}\n`).join('');
}
