// What a variable of a Lambda's function may hold, and how that passes to and from the arguments of a layer.
import { fail } from '../../../base/errors.ts';
import { checkCount } from '../../../base/limits.ts';
import { option } from '../../../base/option-names.ts';
import { type Argument, ELLIPSIS, KerasTensor, Literal, leavesOf } from '../arguments.ts';

/** A module, or something in one, by its path: `tf.nn.relu`. */
export class Named {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }
}

export class Slice {
  /** The start, the stop and perhaps the step. */
  readonly bounds: readonly PythonObject[];

  constructor(bounds: readonly PythonObject[]) {
    this.bounds = bounds;
  }
}

/** What may be passed around, and fails once it is used. */
export class Opaque {
  readonly what: string;
  readonly hint?: string;

  constructor(what: string, hint?: string) {
    this.what = what;
    this.hint = hint;
  }
}

/** Python holds `None` for it while it traces a model, and a number while it runs one. */
export const OPEN_SIZE = new Opaque('the static size of an open axis', `Fix it with ${option('shapes')}.`);

type Method = () => PythonObject;

/**
 * An int is a bigint, a float a number, and a tuple or a list an array. A `Literal` is one of NumPy's arrays, or saved
 * numbers that may have been one. An element type is its name.
 */
export type PythonObject =
  | null
  | boolean
  | bigint
  | number
  | string
  | readonly PythonObject[]
  | KerasTensor
  | Literal
  | Named
  | Slice
  | Opaque
  | Method;

export const isSequence = (item: PythonObject): item is readonly PythonObject[] => Array.isArray(item);

export const isNumber = (item: PythonObject): item is bigint | number =>
  typeof item === 'bigint' || typeof item === 'number';

function describe(item: PythonObject): string {
  if (item instanceof Opaque) return item.what;
  if (item instanceof Named) return `'${item.path}'`;
  if (item instanceof KerasTensor) return 'a tensor';
  if (item instanceof Literal) return 'an array';
  if (item instanceof Slice) return 'a slice';
  if (isSequence(item)) return 'a list';
  if (typeof item === 'function') return 'a method';
  return item === null ? 'None' : typeof item === 'string' ? `'${item}'` : String(item);
}

/** `doing` is a phrase that the items complete: "calls". */
export function refuse(doing: string, ...items: PythonObject[]): never {
  const { hint } = items.find((item) => item instanceof Opaque) ?? {};
  const reason = `its function ${doing} ${items.map(describe).join(' and ')}, which is not supported`;
  return fail('unsupported', reason, { hint });
}

/** A list may hold another twice, and so on, so that a few instructions would make one of any length. */
export const checkLength = (length: number) => checkCount('folding', length, "a function's lists take");

export function fromArgument(given: unknown): PythonObject {
  if (given instanceof Literal) return Array.isArray(given.value) || isTyped(given) ? given : scalarIn(given);
  if (given instanceof KerasTensor || typeof given === 'string' || typeof given === 'boolean') return given;
  if (typeof given === 'number') return Number.isInteger(given) ? BigInt(given) : given;
  if (!Array.isArray(given)) return given === null || given === undefined ? null : new Opaque('a dictionary');
  const items = given.map(fromArgument);
  const areNumbers = items.length > 0 && items.every((item) => isNumber(item) || item instanceof Literal);
  return areNumbers ? new Literal(given) : items;
}

const isTyped = ({ type }: Literal) => type !== undefined && type !== 'float';

const scalarIn = ({ value }: Literal) =>
  typeof value === 'bigint' || typeof value === 'number' ? value : fromArgument(value);

/** The items of what Python can unpack, or nothing for anything else. */
export function itemsOf(item: PythonObject): readonly PythonObject[] | undefined {
  if (isSequence(item)) return item;
  return item instanceof Literal && !item.type && Array.isArray(item.value) ? item.value.map(fromArgument) : undefined;
}

export function toArgument(whole: PythonObject): Argument {
  let count = 0;
  const convert = (item: PythonObject, depth: number): Argument => {
    checkLength(++count);
    checkCount('nesting', depth, "a function's lists are nested");
    if (isSequence(item)) return item.map((part) => convert(part, depth + 1));
    if (typeof item === 'bigint') return Number.isSafeInteger(Number(item)) ? Number(item) : new Literal(item);
    if (typeof item === 'number') return Number.isInteger(item) ? new Literal(item, 'float') : item;
    if (item instanceof Slice) {
      const [start, stop, step] = item.bounds.map((bound) => convert(bound, depth + 1));
      return { start, stop, step };
    }
    if (item instanceof Named) return item.path === 'Ellipsis' ? ELLIPSIS : refuse('passes on', item);
    return item instanceof Opaque || typeof item === 'function' ? refuse('uses', item) : item;
  };
  return convert(whole, 0);
}

export const tensorsIn = (item: PythonObject): KerasTensor[] => leavesOf(toArgument(item), KerasTensor);
