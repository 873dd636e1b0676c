// One value from each step, as a tensor with the steps on its first axis: where it can be, the one they were cut from.
import { complete, sameItems, sum } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { moveAxis, reversed, sizeOf, sliceAxis, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { sameValue } from '../../facts.ts';
import { sameShape } from '../../match.ts';
import type { Span } from '../../simplify/slices.ts';
import { batchingOf } from '../hoist/batching.ts';
import { stacked } from '../lists/static.ts';
import { alike } from './chains.ts';
import { cutOf } from './cuts.ts';

export interface Stacking {
  /** How many Concats of single steps it takes, and how many reversals. */
  readonly joins: number;
  readonly reversals: number;
  /** Whether it reads what a Scan collects. */
  readonly followsScan: boolean;
  build(b: Builder): Value;
}

const MAX_DEPTH = 16;

function fromCuts(values: readonly Value[]): Stacking | undefined {
  const cuts = complete(values.map(cutOf));
  if (!cuts) return undefined;
  const { x, axis, length } = cuts[0];
  const count = cuts.length;
  const abut = (spans: readonly Span[]) =>
    spans.every(
      (span, t) => span.x === x && span.axis === axis && span.start === dim.add(spans[0].start, dim.mul(t, length)),
    );
  const inOrder = [cuts, cuts.toReversed()].find(abut);
  if (!inOrder) return undefined;
  const { start } = inOrder[0];
  const total = dim.mul(count, length);
  const isWhole = start === 0 && total === x.shape[axis];
  if (!isWhole && (typeof start !== 'number' || typeof total !== 'number')) return undefined;
  const build = (b: Builder) => {
    let all = isWhole ? x : sliceAxis(b, x, axis, Number(start), Number(start) + Number(total));
    if (length !== 1) {
      const sizes: (number | Value)[] = all.shape.map((_, i) => sizeOf(b, all, i));
      const shape = vectorOf(b, sizes.toSpliced(axis, 1, count, b.op(ops.Div, [sizes[axis], count])));
      all = b.op(ops.Reshape, [all, shape], { allowzero: true });
    }
    all = moveAxis(b, all, axis, 0);
    if (inOrder !== cuts) all = reversed(b, all);
    return all.rank > values[0].rank ? all : b.op(ops.Unsqueeze, [all, [axis + 1]]);
  };
  return { joins: 0, reversals: Number(inOrder !== cuts), followsScan: x.producer?.op === ops.Scan, build };
}

/** Plans stackings. What several have in common is planned and built once, so all must use one builder. */
export class Stacker {
  readonly #plans = new Map<Value, { values: readonly Value[]; plan: Stacking }>();

  plan(values: readonly Value[], depth = 0): Stacking {
    const known = this.#plans.get(values[0]);
    if (known && sameItems(known.values, values)) return known.plan;
    // Fixed positions join ahead of time.
    const joins = Number(!values.every(({ constant }) => constant?.size === 1));
    const joined = { joins, reversals: 0, followsScan: false, build: (b: Builder) => stacked(b, values) };
    const isUniform = depth < MAX_DEPTH && values.every((value) => sameShape(value, values[0]));
    const found = (isUniform && (fromCuts(values) ?? this.#batched(values, depth))) || joined;
    let built: Value | undefined;
    const build = (b: Builder) => {
      built ??= found.build(b);
      return built;
    };
    const plan = { ...found, build };
    this.#plans.set(values[0], { values, plan });
    return plan;
  }

  /** The same operation in every step is done once, on stacked operands. */
  #batched(values: readonly Value[], depth: number): Stacking | undefined {
    const nodes = complete(values.map(({ producer }) => producer));
    if (!nodes) return undefined;
    const [node] = nodes;
    const result = node.outputs.indexOf(values[0]);
    if (!nodes.every((other, t) => alike(node, other) && other.outputs[result] === values[t])) return undefined;
    const lanes = node.inputs.map((input, i) =>
      input && nodes.some((other) => !sameValue(input, other.input(i))) ? nodes.map((one) => one.input(i)) : undefined,
    );
    const stepped = node.inputs.filter((_, i) => lanes[i]);
    const isAmbiguous = node.inputs.some((input, i) => !lanes[i] && stepped.includes(input));
    const isUniform = lanes.every((lane) => lane?.every((value) => sameShape(value, lane[0])) ?? true);
    const batching = stepped.length > 0 && isUniform && !isAmbiguous && batchingOf(node, (v) => stepped.includes(v));
    if (!batching) return undefined;
    const plans = lanes.map((lane) => lane && this.plan(lane, depth + 1));
    const parts = plans.flatMap((plan) => plan ?? []);
    const joins = sum(parts.map((part) => part.joins));
    if (joins > 0 && (parts.length > 1 || values.some(({ users }) => users.size > 1))) return undefined;
    return {
      joins,
      reversals: sum(parts.map((part) => part.reversals)),
      followsScan: parts.some((part) => part.followsScan),
      build: (b) =>
        batching(
          b,
          node.inputs.map((input, i) => plans[i]?.build(b) ?? input),
        )[result],
    };
  }
}
