import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { onlyElement } from '../../loop-ir/indices.ts';
import type { LowerContext, Operand } from '../../loop-ir/lowering.ts';
import * as math from '../../loop-ir/math/elementary.ts';
import { cos, sin } from '../../loop-ir/math/trigonometry.ts';

const wide = (size: Dim): Expr => e.cast(e.size(size), 'float64');

/** By its definition, in quadratic time: for a length that is not known ahead, and so cannot be factored. */
export function lowerPlainFourier(
  given: Operand,
  axis: number,
  length: Dim,
  { inverse, onesided }: { inverse: boolean; onesided: boolean },
  context: LowerContext,
): Operand {
  const x = context.stored(given);
  const last = given.shape.length - 1;
  const mirrored = inverse && onesided;
  const phasors = context.stored(
    context.map([length, 2], [], ([i, part]) => {
      const angle = e.div(e.mul(wide(i), (inverse ? 2 : -2) * Math.PI), wide(length));
      return e.select(e.eq(e.size(part), 0), cos(angle), sin(angle));
    }),
    [0, 1],
  );
  const sums = context.reduce({
    shape: context.shape,
    sources: [],
    extents: [dim.min(x.shape[axis], mirrored ? dim.add(dim.floorDiv(length, 2), 1) : length), x.shape[last]],
    initial: e.literal('float64', 0),
    combine: e.add,
    term(index, [i, part]) {
      const from = e.size(part);
      const to = e.size(index[last]);
      const turn = e.cast(
        e.rem(e.mul(e.cast(e.size(i), 'int64'), e.cast(e.size(index[axis]), 'int64')), e.cast(e.size(length), 'int64')),
        'int32',
      );
      const factor = e.load(phasors.access([turn, e.xor(from, to)]));
      const term = e.mul(
        e.cast(x.at(index.with(axis, i).with(last, part)), 'float64'),
        e.select(e.lt(to, from), e.neg(factor), factor),
      );
      const hasTwin = e.and(e.lt(0, e.size(i)), e.lt(e.size(dim.mul(i, 2)), e.size(length)));
      return mirrored ? e.select(hasTwin, e.mul(term, 2), term) : term;
    },
  });
  return context.elementwise([sums], (sum) => e.cast(inverse ? e.div(sum, wide(length)) : sum, x.dtype));
}

export function lowerMelWeights(operands: readonly Operand[], context: LowerContext): Operand {
  const [bins, count] = context.shape;
  const { dtype } = context.results[0];
  for (const operand of [operands[1], operands[0]]) context.shapeFrom(operand);
  const [bands, length, rate, lower, upper] = operands.map((operand) =>
    e.cast(onlyElement(context.stored(operand)), 'float64'),
  );
  // Steps that are even in mel are even in this logarithm too.
  const [low, high] = [lower, upper].map((hertz) => math.log(e.add(e.div(hertz, 700), 1)));
  const cornerAt = ([i]: readonly Dim[]) => {
    const hertz = e.mul(e.sub(math.exp(e.add(low, e.mul(wide(i), e.div(e.sub(high, low), e.add(bands, 2))))), 1), 700);
    const corner = e.floor(e.div(e.mul(e.add(length, 1), e.select(e.eq(e.size(i), 0), lower, hertz)), rate));
    return e.check(e.and(e.le(0, corner), e.lt(corner, wide(bins))), corner, 'the edges lie outside the spectrum');
  };
  const corners = context.stored(context.map([dim.add(count, 2)], [], cornerAt));
  return context.map(context.shape, [corners], ([i, band]) => {
    const bin = wide(i);
    const [left, peak, right] = [0, 1, 2].map((k) => corners.at([dim.add(band, k)]));
    const slope = e.select(
      e.lt(bin, peak),
      e.div(e.sub(bin, left), e.sub(peak, left)),
      e.div(e.sub(right, bin), e.sub(right, peak)),
    );
    return e.cast(e.select(e.eq(bin, peak), 1, e.max(slope, 0)), dtype);
  });
}
