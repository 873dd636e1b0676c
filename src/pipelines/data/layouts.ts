// Lays the axes of a file's contents onto those of a tensor. A layout has a letter for each of the tensor's axes.
import { range, sameItems } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import type { Tensor } from '../../base/tensor.ts';
import { type DataPort, describeType } from './ports.ts';

/** An axis that the file says nothing of, and that has size 1. */
const UNIT = 'N';

export const admits = (extent: number | string, size: number): boolean => typeof extent === 'string' || extent === size;

/** From the order of `letters` to that of a layout. A letter that either lacks stands for a size of 1. */
export function laidOut(tensor: Tensor, letters: string, layout: string): Tensor {
  const order = range(tensor.rank).sort((a, b) => layout.indexOf(letters[a]) - layout.indexOf(letters[b]));
  return tensor.transpose(order).reshape([...layout].map((letter) => tensor.dims[letters.indexOf(letter)] ?? 1));
}

export const askForLayout = (port: DataPort, layouts: readonly string[]): never =>
  fail('usage', `'${port.name}' is ${describeType(port)}, and the order of its axes is not plain`, {
    hint: `Give ${layouts.map((layout) => option('layout', layout)).join(', or ')}.`,
  });

/** All the ways in which rows, as T, and columns, as C, fit a port. */
function fittingLayouts({ dims = [], timeAxis }: DataPort, rows: number, columns: number): string[] {
  const axes = range(dims.length);
  const sizes: Record<string, number> = { T: rows, C: columns, [UNIT]: 1 };
  const placesOf = (size: number) => (size === 1 ? [-1] : axes);
  return (timeAxis === undefined ? placesOf(rows) : [timeAxis])
    .flatMap((t) =>
      placesOf(columns).flatMap((c) =>
        c === t && c >= 0 ? [] : [axes.map((axis) => (axis === t ? 'T' : axis === c ? 'C' : UNIT))],
      ),
    )
    .filter((layout) => layout.every((letter, axis) => admits(dims[axis], sizes[letter])))
    .map((layout) => layout.join(''));
}

/** The first axis is the batch, unless it might be the time of a recurrence that has its batch second. */
function plainLayouts({ dims = [] }: DataPort, layouts: readonly string[]): readonly string[] {
  const isNamedBatch = /^(batch.*|[nb])$/i.test(String(dims[0]));
  const mayBeTimeFirst = dims.length > 2 && !isNamedBatch && layouts.some((layout) => layout.startsWith('NT'));
  const batched = layouts.filter((layout) => layout[0] === UNIT);
  return batched.length === 0 || mayBeTimeFirst ? layouts : batched;
}

/** Rows and columns, or samples and channels, as a port takes them. It gives nothing where they fit in no way. */
export function fitRows(
  table: Tensor,
  port: DataPort,
  given: string | undefined,
  isAllowed: (layout: string) => boolean,
): Tensor | undefined {
  const [rows, columns] = table.dims;
  const { dims } = port;
  if (given && !/[HW]/.test(given) && given.length === (dims ?? given).length) {
    const letters = given.includes('T') ? 'TC' : 'NC';
    const fits = table.dims.every((size, axis) => size === 1 || given.includes(letters[axis]));
    return fits ? laidOut(table, letters, given) : undefined;
  }
  const layouts = plainLayouts(port, fittingLayouts(port, rows, columns).filter(isAllowed));
  const fitted = layouts.map((layout) => laidOut(table, 'TC', layout));
  // With one of each letter, so that the user can type them.
  const typed = layouts.map((layout) => (layout.includes('C') ? layout : layout.replace(/(N.*)N/, '$1C')));
  return fitted.every((each) => sameItems(each.dims, fitted[0].dims)) ? fitted[0] : askForLayout(port, typed);
}
