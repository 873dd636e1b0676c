// TFLite's WHILE has only a condition and a state. So the count of steps, and what the steps collect, become state too.
import { complete, repeat } from '../../../base/arrays.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { erased, numberIn, type Type, tensorType } from '../../../ir/types.ts';
import {
  concat,
  filled,
  reshape,
  scalarOf,
  sizeOf,
  sizeValue,
  sliceAxis,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { dimIn } from '../../../passes/match.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';
import { computeSize } from '../../common/sizes.ts';
import { Take, UpdateSlice } from '../operators.ts';
import { axesFromEmpty, isBare } from '../spelling/control.ts';
import { INT32_MAX } from '../spelling/table.ts';
import { lengthened, shortened } from './empty.ts';

/** How the results of the steps are held, as part of the state. */
interface Collector {
  readonly initial: readonly Value[];
  readonly types: readonly Type[];
  add(b: Builder, held: readonly Value[], row: Value, position: Value): Value[];
  finish(b: Builder, held: readonly Value[], steps: Value): Value;
}

/** Where the whole is known ahead, each step writes its row in place. */
function inPlace(
  b: Builder,
  { dtype, rank }: Value,
  limit: Value,
  sizes: readonly Value[],
  mayBeIdle: boolean,
): Collector {
  // The interpreter prepares the body even for no steps, and wants room for a row.
  const initial = filled(b, dtype, vectorOf(b, [mayBeIdle ? b.op(ops.Max, [limit, 1]) : limit, ...sizes]));
  const firstAxis = Tensor.vector('int32', repeat(0, rank).with(0, 1));
  return {
    initial: [initial],
    types: [erased(initial.type)],
    add: (inner, [rows], row, position) => [
      inner.op(UpdateSlice, [rows, unsqueeze(inner, row, [0]), inner.op(ops.Mul, [position, firstAxis])]),
    ],
    finish: (outer, [rows]) => (mayBeIdle ? sliceAxis(outer, rows, 0, 0, outer.op(ops.Max, [limit, 0])) : rows),
  };
}

/** Otherwise the elements are joined to a vector, which starts with a spare one since kernels are unsure of empty tensors. */
function growing(
  b: Builder,
  { dtype, shape }: Value,
  sizes: readonly (Value | undefined)[],
  backwards: boolean,
): Collector {
  const known = complete(sizes);
  const rowShape = known
    ? []
    : [
        vectorOf(
          b,
          sizes.map((size) => size ?? 0),
        ),
      ];
  return {
    initial: [b.constant(Tensor.zeros(dtype, [1])), ...rowShape],
    types: [tensorType(dtype, [dim.fresh()]), ...rowShape.map(({ type }) => erased(type))],
    add(inner, [elements], row) {
      const parts = [elements, reshape(inner, row, [-1])];
      return [concat(inner, backwards ? parts.reverse() : parts, 0), ...rowShape.map(() => inner.op(ops.Shape, [row]))];
    },
    finish(outer, [elements, seen], steps) {
      const real = backwards ? sliceAxis(outer, elements, 0, 0, -1) : sliceAxis(outer, elements, 0, 1, dim.MAX_EXTENT);
      const rest =
        known ?? shape.slice(1).map((size, i) => (typeof size === 'number' ? size : outer.op(ops.Gather, [seen, i])));
      return reshape(outer, real, [
        typeof shape[0] === 'number' ? shape[0] : ops.castTo(outer, steps, 'int64'),
        ...rest,
      ]);
    },
  };
}

interface Counted {
  readonly node: Node<unknown>;
  readonly parts: ops.LoopParts;
  /** As int64. */
  readonly limit?: Value;
  /** Absent where the loop always takes `limit` steps. */
  readonly condition?: Value;
  readonly backwards?: boolean;
  /** Gives the condition where there is one, the state, and what is collected. */
  step(b: Builder, state: readonly Value[], position: Value): readonly Value[];
}

function collectorsFor(b: Builder, { node, parts, limit, condition, backwards = false }: Counted): Collector[] {
  return parts.collected.map(({ output }) => {
    const sizes = output.shape.slice(1).map((size) => computeSize(b, size, node.operands));
    const known = complete(sizes);
    if (!limit || condition || !known) return growing(b, output, sizes, backwards);
    const mayBeIdle = !(node.is(ops.Scan) && !node.attrs.allow_empty) && !dim.provedAtMost(1, dimIn(limit) ?? 0);
    return inPlace(b, output, limit, known, mayBeIdle);
  });
}

const operandsOf = (passed: readonly ops.Passed[]): Value[] => passed.map(({ operand }) => operand);

function buildCounted(b: Builder, loop: Counted): Value[] {
  const { parts, limit, condition, backwards, step } = loop;
  const most = limit && ops.castTo(b, b.op(ops.Min, [limit, INT32_MAX]), 'int32');
  const last = most && backwards ? b.op(ops.Sub, [most, 1]) : undefined;
  const goesOn = (at: Builder, count: Value, holds?: Value): Value =>
    [holds && scalarOf(at, holds), most && at.op(ops.Less, [count, most])]
      .filter((test) => test !== undefined)
      .reduce((both, test) => at.op(ops.And, [both, test]));
  const collectors = collectorsFor(b, loop);
  const spare = parts.state.map(axesFromEmpty);
  const carried = (at: Builder, state: readonly Value[]) => state.map((x, i) => lengthened(at, x, spare[i]));
  const split = (at: Builder, values: readonly Value[]) => {
    const rest = values.slice(1 + parts.state.length);
    const held = collectors.map(({ initial }) => rest.splice(0, initial.length));
    return { count: values[0], state: spare.map((axes, i) => shortened(at, values[1 + i], axes)), held };
  };
  const zero = b.scalar('int32', 0);
  const operands = {
    condition: goesOn(b, zero, condition),
    state: [zero, ...carried(b, operandsOf(parts.state)), ...collectors.flatMap(({ initial }) => initial)],
    stateTypes: [
      erased(zero.type),
      ...parts.state.map(({ param }) => erased(param.type)),
      ...collectors.flatMap(({ types }) => types),
    ],
  };
  const ended = ops.buildWhile(b, operands, (inner, values) => {
    const { count, state, held } = split(inner, values);
    const position = last ? inner.op(ops.Sub, [last, count]) : count;
    const results = [...step(inner, state, position)];
    const holds = condition && results.shift();
    const next = inner.op(ops.Add, [count, 1]);
    const rows = collectors.flatMap(({ add }, i) => add(inner, held[i], results[state.length + i], position));
    return {
      condition: goesOn(inner, next, holds),
      state: [next, ...carried(inner, results.slice(0, state.length)), ...rows],
    };
  });
  const { count, state, held } = split(b, ended.state);
  return [...state, ...collectors.map(({ finish }, i) => finish(b, held[i], count))];
}

const countScan = defineRule('count-scan', ops.Scan, (node, b) => {
  const parts = ops.scanParts(node);
  const sequences = operandsOf(parts.sliced);
  const fixed = sequences.find(({ shape }) => typeof shape[0] === 'number');
  return buildCounted(b, {
    node,
    parts,
    limit: sizeValue(b, sizeOf(b, fixed ?? sequences[0], 0)),
    backwards: node.attrs.reverse,
    step: (inner, state, position) =>
      inner.inline(parts.body, [
        ...state,
        ...sequences.map((x) => inner.op(Take, [x, position], { in_range: true })),
        ...operandsOf(parts.invariants),
      ]),
  });
});

const countWhile = defineRule('count-while', ops.While, (node, b) => {
  const parts = ops.whileParts(node);
  if (isBare(parts)) return undefined;
  const { limit, condition, nextCondition, body, invariants } = parts;
  const isCounted = limit && [condition, nextCondition].every(({ tensor }) => numberIn(tensor) === 1);
  return buildCounted(b, {
    node,
    parts,
    limit: limit && scalarOf(b, limit),
    condition: isCounted ? undefined : condition,
    step: (inner, state, position) =>
      inner
        .inline(body, [ops.castTo(inner, position, 'int64'), ...state, ...operandsOf(invariants)])
        .slice(isCounted ? 1 : 0),
  });
});

export const LOOP_RULES: readonly Rule[] = [countScan, countWhile];
