import { complete, sameItems } from '../base/arrays.ts';
import type { Datum } from '../base/datum.ts';
import { type DType, isInteger } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import { option } from '../base/option-names.ts';
import type { Tensor } from '../base/tensor.ts';
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';

export type Shape = readonly Dim[];
export type Contents = readonly (Dim | undefined)[];

export interface TensorType {
  readonly kind: 'tensor';
  readonly dtype: DType;
  /** Absent where the rank is unknown. */
  readonly shape?: Shape;
  /** What is known of each element of a small integer or bool tensor, so that shape arithmetic resolves. */
  readonly contents?: Contents;
  readonly constant?: Tensor;
}

export interface ListType {
  readonly kind: 'list';
  readonly dtype: DType;
  readonly length: Dim;
  /**
   * The shape of the elements. A dim is `undefined` where it may differ between them, and the whole is
   * absent where even their rank may. A list that has been given no element and no shape is `blank`.
   */
  readonly element?: readonly (Dim | undefined)[] | 'blank';
}

export interface OptionalType {
  readonly kind: 'optional';
  readonly dtype: DType;
  readonly content: TensorType | ListType;
}

export type Type = TensorType | ListType | OptionalType;

/** Larger tensors are data, not shapes. */
export const MAX_CONTENTS = 64;

export const tensorType = (dtype: DType, shape: Shape | undefined): TensorType => ({ kind: 'tensor', dtype, shape });

export const listType = (dtype: DType, length: Dim, element: ListType['element']): ListType => ({
  kind: 'list',
  dtype,
  length,
  element,
});

export const optionalType = (content: TensorType | ListType): OptionalType => ({
  kind: 'optional',
  dtype: content.dtype,
  content,
});

export const staticShape = (shape: readonly (Dim | undefined)[] | undefined): readonly number[] | undefined =>
  shape?.every((extent) => typeof extent === 'number') ? shape : undefined;

/** The number of elements, if a tensor of this type is one whose contents are tracked. */
export function trackedSize({ dtype, shape }: TensorType): number | undefined {
  const size = shape && (isInteger(dtype) || dtype === 'bool') ? dim.product(shape) : undefined;
  return typeof size === 'number' && size <= MAX_CONTENTS && staticShape(shape) ? size : undefined;
}

export function constantType(constant: Tensor): TensorType {
  const type = { ...tensorType(constant.dtype, constant.dims), constant };
  if (trackedSize(type) === undefined) return type;
  const contents = Array.from(constant.values(), Number).map((n) => (Number.isSafeInteger(n) ? n : undefined));
  return { ...type, contents };
}

/** The type without what is known of the elements. */
export const erased = <T extends Type>(type: T): T =>
  type.kind === 'tensor' && (type.contents || type.constant) ? (tensorType(type.dtype, type.shape) as T) : type;

export function typeOfDatum(datum: Datum): Type | undefined {
  if (datum.kind === 'tensor') return constantType(datum);
  if (datum.kind === 'optional') {
    const content = datum.content && typeOfDatum(datum.content);
    return content && content.kind !== 'optional' ? optionalType(content) : undefined;
  }
  const shapes = [datum.elementDims, ...datum.items.map((item) => item?.dims)];
  const element = shapes.reduce<ListType['element']>((all, one) => (one ? joinElements(all, one) : all), 'blank');
  return listType(datum.dtype, datum.items.length, element);
}

/** The elements of an integer operand, with symbols for those that follow from shapes. */
export const dimsIn = (type: TensorType | undefined): readonly Dim[] | undefined => complete(type?.contents);

/** The elements of an operand that is known ahead of time. The far ends of int64 come out inexact, but beyond any size. */
export const numbersIn = (type: TensorType | undefined): readonly number[] | undefined =>
  type?.constant ? Array.from(type.constant.values(), Number) : staticShape(type?.contents);

/** The value of a one-element operand that is known ahead of time. */
export const numberIn = (type: TensorType | undefined): number | undefined =>
  type?.shape && dim.product(type.shape) === 1 ? numbersIn(type)?.[0] : undefined;

/** The number of elements of a vector operand, such as a shape, where that is fixed. */
export const lengthOf = ({ shape }: TensorType): number | undefined => staticShape(shape)?.reduce((a, b) => a * b, 1);

export const lacksRank = (type: Type): boolean => type.kind === 'tensor' && !type.shape;

export const shapeOf = (type: TensorType): Shape =>
  type.shape ??
  fail('unknown-rank', 'the rank of an operand is unknown', {
    hint: `Give the shapes of the inputs with ${option('shapes')}.`,
  });

const sameLists = <T>(a: readonly T[] | string | undefined, b: readonly T[] | string | undefined): boolean =>
  typeof a === 'object' && typeof b === 'object' ? sameItems(a, b) : a === b;

export function sameType(a: Type, b: Type): boolean {
  if (a === b) return true;
  if (a.dtype !== b.dtype) return false;
  if (a.kind === 'tensor' && b.kind === 'tensor') {
    const x = a.constant;
    const y = b.constant;
    const sameConstant = x === y || (x && y && x.size <= MAX_CONTENTS && x.equals(y));
    return Boolean(sameConstant) && sameLists(a.shape, b.shape) && sameLists(a.contents, b.contents);
  }
  if (a.kind === 'list' && b.kind === 'list') return a.length === b.length && sameLists(a.element, b.element);
  return a.kind === 'optional' && b.kind === 'optional' && sameType(a.content, b.content);
}

export function joinElements(a: ListType['element'], b: ListType['element']): ListType['element'] {
  if (a === 'blank' || b === 'blank') return a === 'blank' ? b : a;
  return a && a.length === b?.length ? a.map((extent, axis) => (extent === b[axis] ? extent : undefined)) : undefined;
}

/** A type that covers both. `merge` is asked about each pair of sizes. */
export function joinTypes(a: Type, b: Type, merge: (a: Dim, b: Dim) => Dim): Type {
  const dtype = a.dtype === 'unknown' ? b.dtype : a.dtype;
  const sameElements = b.dtype === dtype || b.dtype === 'unknown';
  if (sameElements && a.kind === 'tensor' && b.kind === 'tensor') {
    const x = a.shape;
    const y = b.shape;
    return tensorType(dtype, x && x.length === y?.length ? x.map((extent, axis) => merge(extent, y[axis])) : undefined);
  }
  if (sameElements && a.kind === 'list' && b.kind === 'list') {
    return listType(dtype, merge(a.length, b.length), joinElements(a.element, b.element));
  }
  if (a.kind === 'optional' || b.kind === 'optional') {
    const content = joinTypes(a.kind === 'optional' ? a.content : a, b.kind === 'optional' ? b.content : b, merge);
    return content.kind === 'optional' ? content : optionalType(content);
  }
  return fail('ill-typed', `one value is both ${formatType(a)} and ${formatType(b)}`);
}

/** Replaces the dims that `keep` refuses: by `forget()` in a shape, and by "unknown" elsewhere. */
export function filterDims<T extends Type>(type: T, keep: (extent: Dim) => boolean, forget: () => Dim): T;
export function filterDims(type: Type, keep: (extent: Dim) => boolean, forget: () => Dim): Type {
  const size = (extent: Dim) => (keep(extent) ? extent : forget());
  const entry = (extent: Dim | undefined) => (extent !== undefined && keep(extent) ? extent : undefined);
  if (type.kind === 'tensor') return { ...type, shape: type.shape?.map(size), contents: type.contents?.map(entry) };
  if (type.kind === 'optional') return optionalType(filterDims(type.content, keep, forget));
  return listType(type.dtype, size(type.length), type.element === 'blank' ? 'blank' : type.element?.map(entry));
}

/** Every symbol that a type mentions, with repeats. */
export function symbolsIn(type: Type): Dim[] {
  if (type.kind === 'optional') return symbolsIn(type.content);
  const dims =
    type.kind === 'tensor'
      ? [...(type.shape ?? []), ...(type.contents ?? [])]
      : [type.length, ...(type.element === 'blank' ? [] : (type.element ?? []))];
  return dims.flatMap((extent) => (extent === undefined ? [] : dim.symbolsOf(extent)));
}

export function formatShape(shape: readonly (Dim | undefined)[] | undefined, nameOf?: dim.SymbolNamer): string {
  return `[${shape ? shape.map((extent) => (extent === undefined ? '_' : dim.format(extent, nameOf))).join(', ') : '...'}]`;
}

export function formatType(type: Type, nameOf?: dim.SymbolNamer): string {
  if (type.kind === 'tensor') return type.dtype + formatShape(type.shape, nameOf);
  if (type.kind === 'optional') return `optional<${formatType(type.content, nameOf)}>`;
  const element = type.element === 'blank' ? '' : formatShape(type.element, nameOf);
  return `list<${type.dtype}${element}, ${dim.format(type.length, nameOf)}>`;
}
