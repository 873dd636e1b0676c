// The integer kernels do not round to the nearest step. These move a real result by a fraction of a step, so that
// QuantizeLinear gives what they do. Otherwise errors fall to one side, and add up from layer to layer.
import { DTYPES } from '../../base/dtype.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { Clip } from '../elementwise/activations.ts';
import { Add } from '../elementwise/arithmetic.ts';
import type { Quantization } from './quantization.ts';

/** In steps: enough to decide a tie, and too little to move anything else. */
const TIE_BREAK = 2 ** -10;
/** The same as a part of the result, and more than float32 loses in a few products. */
const RELATIVE_TIE_BREAK = 2 ** -20;
/** With a longer shift, fewer than one result in a hundred is moved. */
const LONGEST_SHIFT = 5;

/** A kernel multiplies by a fraction from ½ to 1 and rounds halves up, then shifts right and rounds halves away from zero. */
function shiftOf(multiplier: number, furtherShift = 0): number {
  const shift = furtherShift - 1 - Math.floor(Math.log2(Math.abs(multiplier)));
  return shift >= 1 && shift <= LONGEST_SHIFT ? shift : 0;
}

const multiplierOf = (unit: number, step: number): number => Math.fround(Math.fround(unit) / step);

const makesTies = (multiplier: number): boolean => !Number.isInteger(multiplier) && Number.isInteger(256 * multiplier);

/** How far to move a positive result and a negative one. `unit` is what 1 stands for in the integer that is rescaled. */
export function movesFor(
  { scales: [step] }: Quantization,
  unit: number,
  count = 1,
): { readonly positive: number; readonly negative: number } {
  const multiplier = multiplierOf(unit, step);
  const shift = shiftOf(multiplier, Math.floor(Math.log2(count)));
  // Rounding twice moves the boundary between two steps towards zero.
  const outwards = shift > 0 ? 2 ** -(shift + 1) : 0;
  const upwards = makesTies(multiplier / count) ? TIE_BREAK : 0;
  return { positive: step * (upwards + outwards), negative: step * (upwards - outwards) };
}

export const moved = (b: Builder, y: Value, by: number): Value => (by === 0 ? y : b.op(Add, [y, by]));

/** Moves `y` by one amount where it is well below the pivot, and by a greater or equal one where it is well above. */
function movedEitherWay(b: Builder, y: Value, below: number, above: number, pivot = 0): Value {
  return below === above ? moved(b, y, above) : b.op(Add, [y, b.op(Clip, [moved(b, y, -pivot), below, above])]);
}

/**
 * In place of a move, the two roundings themselves: a factor for the stored operand, which is then rounded, and one
 * that undoes it. `sign` is that of the results.
 */
export function stagesFor(
  { scales: [step] }: Quantization,
  unit: number,
  sign: number,
): { readonly first: number; readonly second: number } {
  const multiplier = Math.abs(multiplierOf(unit, step));
  const upwards = (factor: number) => (makesTies(factor) ? 1 + sign * RELATIVE_TIE_BREAK : 1);
  const shift = shiftOf(multiplier);
  if (shift === 0) return { first: 1, second: upwards(multiplier) };
  const fraction = multiplier * 2 ** shift;
  return { first: fraction * upwards(fraction), second: (1 + RELATIVE_TIE_BREAK) / fraction };
}

/** For a kernel that ends in `MultiplyByQuantizedMultiplier`, perhaps of a sum that it divides by `count` too. */
export function rescaled(b: Builder, y: Value, result: Quantization, unit: number, count = 1): Value {
  const { positive, negative } = movesFor(result, unit, count);
  return movedEitherWay(b, y, negative, positive);
}

/** For a kernel that blends the stored integers themselves, and rounds halves away from their zero. */
export function blended(b: Builder, y: Value, { dtype, scales: [step], zeros: [zero] }: Quantization): Value {
  const nudge = step * TIE_BREAK;
  return movedEitherWay(b, y, DTYPES[dtype].kind === 'int' ? -nudge : nudge, nudge, -zero * step);
}
