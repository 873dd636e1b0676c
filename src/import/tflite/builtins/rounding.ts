// TFLite's integer kernels do not round to the nearest step. These move a real result by a fraction of a step, so that
// rounding it to the nearest gives what they do. Otherwise errors fall to one side, and add up from layer to layer.
import { DTYPES } from '../../../base/dtype.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import type { Call } from '../call.ts';
import { quantizationOf } from '../quantization.ts';

/** In steps: enough to decide a tie, and too little to move anything else. */
const TIE_BREAK = 2 ** -10;
/** The same as a part of the result, and more than float32 loses in a few products. */
const RELATIVE_TIE_BREAK = 2 ** -20;
/** With a longer shift, fewer than one result in a hundred is moved. */
const LONGEST_SHIFT = 5;

/** Where results are rounded at all, the size of their step and their zero point. */
function gridOf(call: Call) {
  const quantization = call.scope.isDequantized ? undefined : quantizationOf(call.outputInfo());
  return (
    quantization && {
      step: quantization.scales[0],
      zero: quantization.zeros[0],
      isSigned: DTYPES[quantization.dtype].kind === 'int',
    }
  );
}

/** The scale of an operand, or NaN where it has none, which no result is moved for. */
export const scaleAt = (call: Call, position: number): number =>
  quantizationOf(call.inputInfo(position))?.scales[0] ?? Number.NaN;

/** A kernel multiplies by a fraction from ½ to 1 and rounds halves up, then shifts right and rounds halves away from zero. */
function shiftOf(multiplier: number, furtherShift = 0): number {
  const shift = furtherShift - 1 - Math.floor(Math.log2(Math.abs(multiplier)));
  return shift >= 1 && shift <= LONGEST_SHIFT ? shift : 0;
}

const multiplierOf = (unit: number, step: number): number => Math.fround(Math.fround(unit) / step);

const makesTies = (multiplier: number): boolean => !Number.isInteger(multiplier) && Number.isInteger(256 * multiplier);

/** How far to move a positive result and a negative one. `unit` is what 1 stands for in the integer that is rescaled. */
export function movesFor(
  call: Call,
  unit: number,
  count = 1,
): { readonly positive: number; readonly negative: number } {
  const step = gridOf(call)?.step ?? 0;
  const multiplier = multiplierOf(unit, step);
  const shift = shiftOf(multiplier, Math.floor(Math.log2(count)));
  // Rounding twice moves the boundary between two steps towards zero.
  const outwards = shift > 0 ? 2 ** -(shift + 1) : 0;
  const upwards = makesTies(multiplier / count) ? TIE_BREAK : 0;
  return { positive: step * (upwards + outwards), negative: step * (upwards - outwards) };
}

export const moved = (b: Builder, y: Value, by: number): Value => (by === 0 ? y : b.op(ops.Add, [y, by]));

/** Moves `y` by one amount where it is well below the pivot, and by a greater or equal one where it is well above. */
function movedEitherWay(b: Builder, y: Value, below: number, above: number, pivot = 0): Value {
  return below === above ? moved(b, y, above) : b.op(ops.Add, [y, b.op(ops.Clip, [moved(b, y, -pivot), below, above])]);
}

/**
 * In place of a move, the two roundings themselves: a factor for the stored operand, which is then rounded, and one
 * that undoes it. `sign` is that of the results.
 */
export function stagesFor(call: Call, unit: number, sign: number): { readonly first: number; readonly second: number } {
  const multiplier = Math.abs(multiplierOf(unit, gridOf(call)?.step ?? 0));
  const upwards = (factor: number) => (makesTies(factor) ? 1 + sign * RELATIVE_TIE_BREAK : 1);
  const shift = shiftOf(multiplier);
  if (shift === 0) return { first: 1, second: upwards(multiplier) };
  const fraction = multiplier * 2 ** shift;
  return { first: fraction * upwards(fraction), second: (1 + RELATIVE_TIE_BREAK) / fraction };
}

/** For a kernel that ends in `MultiplyByQuantizedMultiplier`, perhaps of a sum that it divides by `count` too. */
export function rescaled(call: Call, y: Value, unit: number, count = 1): Value {
  const { positive, negative } = movesFor(call, unit, count);
  return movedEitherWay(call.b, y, negative, positive);
}

/** For a kernel that blends the stored integers themselves, and rounds halves away from their zero. */
export function blended(call: Call, y: Value): Value {
  const grid = gridOf(call);
  if (!grid) return y;
  const nudge = grid.step * TIE_BREAK;
  return movedEitherWay(call.b, y, grid.isSigned ? -nudge : nudge, nudge, -grid.zero * grid.step);
}
