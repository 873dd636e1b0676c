// A random element is a hash of its position and of a key, so that it may be fused and computed again like any other.

import * as dim from '../../dim/index.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { flatten, type Index } from '../../loop-ir/indices.ts';
import type { LowerContext, Operand } from '../../loop-ir/lowering.ts';
import * as math from '../../loop-ir/math/elementary.ts';
import { cos } from '../../loop-ir/math/trigonometry.ts';

/** The finaliser of MurmurHash3. */
function scramble(x: Expr): Expr {
  const mixed = (word: Expr, shift: number) => e.xor(word, e.shr(word, shift));
  return mixed(e.mul(mixed(e.mul(mixed(x, 16), 0x85ebca6b), 13), 0xc2b2ae35), 16);
}

/** A float32 in [0, 1) for each index of the result. */
function uniformsAt(seed: number | undefined, context: LowerContext): (index: Index) => Expr {
  const key = scramble(context.draw(seed));
  return (index) => {
    const position = e.bitcast(e.size(flatten(index, context.shape)), 'uint32');
    return e.mul(e.cast(e.shr(scramble(e.xor(scramble(e.add(position, key)), key)), 8), 'float32'), 2 ** -24);
  };
}

interface Seeded {
  readonly seed: number | undefined;
}

export function lowerUniform(
  _: unknown,
  { seed, low, high }: Seeded & { low: number; high: number },
  context: LowerContext,
): Operand {
  const at = uniformsAt(seed, context);
  return context.map(context.shape, [], (index) =>
    e.cast(e.add(e.mul(at(index), high - low), low), context.results[0].dtype),
  );
}

export function lowerNormal(
  _: unknown,
  { seed, mean, scale }: Seeded & { mean: number; scale: number },
  context: LowerContext,
): Operand {
  const radii = uniformsAt(seed, context);
  const turns = uniformsAt(seed, context);
  const standard = (index: Index) =>
    e.mul(e.sqrt(e.mul(math.log(e.sub(1, radii(index))), -2)), cos(e.mul(turns(index), 2 * Math.PI)));
  return context.stored(
    context.map(context.shape, [], (index) =>
      e.cast(e.add(e.mul(standard(index), scale), mean), context.results[0].dtype),
    ),
  );
}

export function lowerMultinomial([given]: readonly Operand[], { seed }: Seeded, context: LowerContext): Operand {
  const logits = context.stored(given);
  const [rows, classes] = given.shape;
  const at = uniformsAt(seed, context);
  const result = context.allocate(context.results[0].dtype, context.shape);
  context.routine((code) =>
    code.repeat(rows, (row) => {
      const logit = (i: dim.Dim) => e.cast(logits.at([row, i]), 'float64');
      const [largest, total] = [-Infinity, 0].map((start) => code.variable(e.literal('float64', start)));
      const weight = (i: dim.Dim) => math.exp(e.sub(logit(i), largest));
      code.repeat(classes, (i) => code.assign(largest, e.max(largest, logit(i))));
      code.require(e.lt(e.abs(largest), Infinity), 'the log-probabilities of a row have no finite maximum');
      code.repeat(classes, (i) => code.assign(total, e.add(total, weight(i))));
      code.repeat(context.shape[1], (sample) => {
        const left = code.variable(e.mul(e.cast(at([row, sample]), 'float64'), total));
        const drawn = code.variable(e.size(-1));
        code.while(e.and(e.le(0, left), e.lt(drawn, e.size(dim.sub(classes, 1)))), () => {
          code.increment(drawn);
          code.assign(left, e.sub(left, weight(code.symbol(drawn))));
        });
        code.store(result.access([row, sample]), e.cast(drawn, result.dtype));
      });
    }),
  );
  return result;
}
