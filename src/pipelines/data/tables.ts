// Tensors as the rows and columns of a CSV file.
import { range } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { Tensor } from '../../base/tensor.ts';
import { plural, quoteAll, sameName } from '../../base/text.ts';
import type { Row } from '../../codec/media/csv.ts';
import { elementOf, numberIn, textsOf } from './elements.ts';
import { admits, fitRows } from './layouts.ts';
import type { DataFlags } from './options.ts';
import { type DataPort, describeType } from './ports.ts';

/** The columns that a header names after inputs, each as a table of its own. */
export function namedColumns([header, ...rows]: readonly Row[], ports: readonly DataPort[]): [string, Row[]][] {
  return (header?.cells ?? []).flatMap((title, i) =>
    ports.some(({ name }) => sameName(name, title))
      ? [[title, [header, ...rows].map(({ cells, line }) => ({ cells: [cells[i]], line }))]]
      : [],
  );
}

/** Without a header, or the column of row numbers that pandas and R write under an empty title. */
function bodyOf(rows: readonly Row[], { name, type }: DataPort): readonly Row[] {
  const [{ cells: titles, line } = fail('invalid-input', 'the table is empty'), ...body] = rows;
  if (type === 'string') return titles.length === 1 && sameName(titles[0], name) ? body : rows;
  const hasIndex = titles[0] === '' && body.every(({ cells }) => /^\d+$/.test(cells[0]));
  const areNumbers = titles.slice(Number(hasIndex)).every((title, i) => title === String(i));
  const areWords = titles.every((title) => /^$|\p{L}/u.test(title) && numberIn(title) === undefined);
  if (hasIndex && (areNumbers || areWords)) return body.map((row) => ({ ...row, cells: row.cells.slice(1) }));
  if (areNumbers && isFloat(type) && titles.length > 1 && body.length > 0)
    fail('invalid-input', `line ${line} may be data, or the numbers of the columns as pandas writes them`, {
      hint: 'Remove that line, or write its 0 as 0.0.',
    });
  return areWords ? body : rows;
}

export function tensorOfTable(all: readonly Row[], port: DataPort, { layout }: DataFlags): Tensor {
  const rows = bodyOf(all, port);
  const width = rows[0]?.cells.length ?? fail('invalid-input', 'the table has a header and nothing else');
  const table = Tensor.generate(port.type, [rows.length, width], (i) => {
    const { cells, line } = rows[Math.floor(i / width)];
    return elementOf(cells[i % width], port.type, () => `line ${line}`);
  });
  const { dims = table.dims } = port;
  if (!layout && dims.length === 2 && dims.every((extent, axis) => admits(extent, table.dims[axis]))) return table;
  // A row is never turned into a column unasked.
  const isUpright = (order: string) => !/C.*T/.test(order);
  return (
    fitRows(table, port, layout, isUpright) ??
    fail(
      'invalid-input',
      `the table has ${plural(rows.length, 'row')} of ${plural(width, 'column')}, and '${port.name}' is ${describeType(port)}`,
      {
        hint: `Where the columns come first, say so with ${option('layout')}, as in NCT. JSON and .npy files hold more than two axes.`,
      },
    )
  );
}

/** A tensor's last axis is its columns. Several tensors lie side by side, under a header. */
export function rowsOf(tensors: ReadonlyMap<string, Tensor>): string[][] {
  const tables = [...tensors].map(([name, tensor]) => {
    const width = tensor.rank > 1 ? tensor.dims[tensor.rank - 1] : 1;
    const texts = textsOf(tensor);
    const rows = range(width && texts.length / width).map((row) => texts.slice(row * width, (row + 1) * width));
    return { titles: width === 1 ? [name] : range(width).map((i) => `${name}.${i}`), rows };
  });
  const [{ rows }] = tables;
  if (tables.length === 1) return rows;
  if (tables.some((table) => table.rows.length !== rows.length))
    fail('usage', `a table has one number of rows, and ${quoteAll([...tensors.keys()])} differ in theirs`, {
      hint: `Give a name that ends in .json or .npz, or choose one with ${option('outputs')}.`,
    });
  // A spreadsheet would take such a title for a formula.
  const titles = tables.flatMap((table) => table.titles).map((title) => title.replace(/^[-+=@]/, "'$&"));
  return [titles, ...rows.map((_, row) => tables.flatMap((table) => table.rows[row]))];
}
