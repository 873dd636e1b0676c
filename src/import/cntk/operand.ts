// CNTK's dynamic axes as real ones: a value is [sequence?, batch?, …its static shape].
import { range, repeat } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { Axis } from '../../codec/cntk/dictionary.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import type { Shape } from '../../ir/types.ts';
import { productOf, reshape, type Size, sizeOf, unsqueeze, withTrailingAxes } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';

export interface Layout {
  /** None, the batch, or a sequence and the batch. */
  readonly dynamic: 0 | 1 | 2;
  /** Of a sequence whose rows may end early: int64 [batch]. What lies past a row's end is arbitrary. */
  readonly lengths?: Value;
}

/** Where an image's pixels lie in the one that it was made from: at `scale * position + shift`, by width and height. */
export interface Frame {
  readonly origin: Value;
  readonly axes: readonly { readonly scale: number; readonly shift: number }[];
}

/** The steps from `begin` up to `end`. A negative one counts from the row's end, and so does an `end` of 0. */
export interface Span {
  readonly begin: number;
  readonly end: number;
}

export interface Operand extends Layout {
  readonly value: Value;
  readonly frame?: Frame;
  /** Set on positions in a sequence that are just these. */
  readonly span?: Span;
  /** Set on lengths by which no row ends early. */
  readonly isFullLength?: boolean;
}

export const laidOut = ({ dynamic, lengths }: Layout, value: Value): Operand => ({ value, dynamic, lengths });

export const frameOf = ({ frame, value }: Operand): Frame =>
  frame ?? { origin: value, axes: repeat({ scale: 1, shift: 0 }, 2) };

/** A result that has a value for each of `x`'s, in the same place. */
export const inPlaceOf = (x: Operand, value: Value): Operand => ({ ...laidOut(x, value), frame: frameOf(x) });

export const rankOf = ({ value, dynamic }: Operand): number => value.rank - dynamic;

export const sampleShape = ({ value, dynamic }: Operand): Shape => value.shape.slice(dynamic);

export const staticAxes = (x: Operand): number[] => range(rankOf(x), x.dynamic);

export const dynamicSizes = (b: Builder, x: Operand): Size[] => range(x.dynamic).map((i) => sizeOf(b, x.value, i));

export const sampleSizes = (b: Builder, x: Operand): Size[] => staticAxes(x).map((i) => sizeOf(b, x.value, i));

/** The first operand with the most dynamic axes, whose layout a result takes. */
export const leaderOf = (operands: readonly Operand[]): Operand =>
  operands.reduce((best, x) => (x.dynamic > best.dynamic ? x : best));

export const requireSequence = (x: Operand): Operand =>
  x.dynamic === 2 ? x : fail('ill-typed', 'an operand has no sequence axis');

export const withSampleShape = (b: Builder, x: Operand, sizes: readonly Size[]): Operand =>
  laidOut(x, reshape(b, x.value, [...dynamicSizes(b, x), ...sizes]));

export const flattened = (b: Builder, x: Operand): Operand =>
  rankOf(x) === 1 ? x : withSampleShape(b, x, [productOf(b, sampleSizes(b, x))]);

/** Adds static axes of size 1 in front, up to `rank`. */
export const withRank = (b: Builder, x: Operand, rank: number): Value =>
  unsqueeze(b, x.value, range(Math.max(rank - rankOf(x), 0), x.dynamic));

/** The values, such that NumPy's broadcasting lines up their dynamic axes as well as their static ones. */
export function aligned(b: Builder, operands: readonly Operand[]): Value[] {
  const rank = Math.max(...operands.map(rankOf));
  return operands.map((x) => (x.dynamic > 0 ? withRank(b, x, rank) : x.value));
}

/** Runs `build` on [samples, …static shape], with all the dynamic axes as one. */
export function overSamples(b: Builder, x: Operand, build: (samples: Value) => Value): Operand {
  if (x.dynamic === 1) return laidOut(x, build(x.value));
  const result = build(asSamples(b, x));
  const sizes = sampleSizes(b, { value: result, dynamic: 1 });
  return laidOut(x, reshape(b, result, [...dynamicSizes(b, x), ...sizes]));
}

export const asSamples = (b: Builder, x: Operand): Value =>
  x.dynamic === 1 ? x.value : reshape(b, x.value, [productOf(b, dynamicSizes(b, x)), ...sampleSizes(b, x)]);

/** Whether each step of a sequence lies within `lengths`, shaped to broadcast against it. */
export function stepsWithin(b: Builder, x: Operand, lengths: Value): Value {
  const mask = ops.lengthMask(b, x.value, lengths);
  return rankOf(x) === 0 ? b.op(ops.Squeeze, [mask, [2]]) : withTrailingAxes(b, mask, rankOf(x) - 1);
}

/** The value, with `fill` past the end of each row. */
export const padded = (b: Builder, x: Operand, fill: Input = 0): Value =>
  x.lengths ? b.op(ops.Where, [stepsWithin(b, x, x.lengths), x.value, fill]) : x.value;

/** The indices by which CNTK's Axis stands for something other than one static axis. */
export const SPECIAL_AXES = { dynamic: 2 ** 31 - 1, allStatic: 2 ** 31 - 2, end: 2 ** 31 - 4, all: 2 ** 31 - 5 };

export const asAxis = (entry: unknown): Axis =>
  entry instanceof Axis ? entry : fail('invalid-model', 'an attribute that should hold an axis does not');

const MAX_RANK = 64;

/** A static axis as the file counts them, from the one that varies fastest. It may lie beyond `rank`. */
export function storedAxis(entry: unknown, rank: number): number {
  const { index, name } = asAxis(entry);
  if (index === SPECIAL_AXES.end) return rank;
  if (index > MAX_RANK) fail('unsupported', `the axis '${name}' is not supported here`);
  return index >= -rank ? (index < 0 ? index + rank : index) : fail('ill-typed', `there is no axis ${index}`);
}

/** Where a static axis lies in the operand's value. */
export function axisIn(x: Operand, entry: unknown): number {
  const stored = storedAxis(entry, rankOf(x));
  return stored < rankOf(x) ? x.value.rank - 1 - stored : fail('ill-typed', `there is no axis ${stored}`);
}
