// The leading axes of a batch of matrices, split into the axes that were merged to make them.
import { permute, range, sameItems } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import type { Shape } from '../../ir/types.ts';
import { reshape, sizeOf, sizesOf, transpose, unsqueeze, vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { isSingle, operandOrders } from '../../passes/match.ts';
import { isReshape } from '../../passes/simplify/reshapes.ts';

/** Axes of other values, whose sizes multiply to the size of what is split. */
export type Split = readonly { readonly value: Value; readonly axis: number }[];

const extentsOf = (split: Split): Shape => split.map(({ value, axis }) => value.shape[axis]);

const axesOf = (value: Value, count = value.rank): Split => range(count).map((axis) => ({ value, axis }));

const withoutOnes = (split: Split): Split => split.filter(({ value, axis }) => value.shape[axis] !== 1);

/** The run of `split` that each axis of a shape is made of, unless the two cut across each other. */
function grouped(split: Split, shape: Shape): Split[] | undefined {
  let rest = withoutOnes(split);
  const groups: Split[] = [];
  for (const extent of shape) {
    const count = range(rest.length + 1).find((n) => dim.product(extentsOf(rest.slice(0, n))) === extent);
    if (count === undefined) return undefined;
    groups.push(rest.slice(0, count));
    rest = rest.slice(count);
  }
  return rest.length === 0 ? groups : undefined;
}

const scaledIn = (x: Value): Value | undefined =>
  operandOrders(producerOf(x, ops.Mul)).find(([factor, scale]) => isSingle(scale) && factor.rank === x.rank)?.[0];

/** What each axis of a value was merged from. */
function originsOf(x: Value): Split[] {
  const { producer } = x;
  const scaled = scaledIn(x);
  if (scaled) return originsOf(scaled);
  if (producer?.is(ops.Transpose) && producer.attrs.perm)
    return permute(originsOf(producer.input(0)), producer.attrs.perm);
  const merged = producer && isReshape(producer) && grouped(originsOf(producer.input(0)).flat(), x.shape);
  return merged || axesOf(x).map((axis) => withoutOnes([axis]));
}

/** The most axes that the batch of every one of `values` can be split into. `factors` may suggest more than those have. */
export function finestBatch(values: readonly Value[], factors: readonly Value[]): Split | undefined {
  const candidates = [
    ...values.map((x) => axesOf(x, x.rank - 2)),
    ...factors.map((x) => originsOf(x).slice(0, -2).flat()),
  ];
  return candidates
    .filter((split) => values.every(({ shape }) => grouped(split, shape.slice(0, -2))))
    .sort((a, b) => withoutOnes(b).length - withoutOnes(a).length)[0];
}

/** Reshapes `x` where its axes were merged, if that can be found, so that the merging is left unused. */
function splitInto(b: Builder, x: Value, split: Split): Value {
  const { producer } = x;
  const sizes = () => split.map(({ value, axis }) => sizeOf(b, value, axis));
  if (sameItems(x.shape, extentsOf(split))) return x;
  if (producer && isReshape(producer) && grouped(split, producer.input(0).shape))
    return splitInto(b, producer.input(0), split);
  const perm = producerOf(x, ops.Transpose)?.attrs.perm;
  const groups = grouped(split, x.shape);
  if (!producer || !perm || !groups) return reshape(b, x, sizes());
  const before = range(x.rank).flatMap((axis) => groups[perm.indexOf(axis)]);
  const order = groups.flat().map((axis) => before.indexOf(axis));
  return reshape(b, transpose(b, splitInto(b, producer.input(0), before), order), sizes());
}

/** An operand that broadcasts against the matrices of `result`, made to do so once their batch is `batch`. */
export function withBatch(b: Builder, operand: Value, result: Value, batch: Split): Value {
  const x = unsqueeze(b, operand, range(Math.max(2 - operand.rank, 0)));
  const present = result.shape.slice(0, -2);
  if (sameItems(present, extentsOf(batch))) return x;
  const isWhole = sameItems(x.shape.slice(0, -2), present);
  const whole = isWhole ? x : b.op(ops.Expand, [x, vectorOf(b, [...sizesOf(b, result, range(present.length)), 1, 1])]);
  return splitInto(b, whole, [...batch, ...axesOf(whole).slice(-2)]);
}
