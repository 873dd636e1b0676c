// `raw_rnn` and the decoders of seq2seq keep a flag for each row that has finished, and stop once all have.
import type { Builder } from '../../../ir/builder.ts';
import { isUsed, producerOf, type Value } from '../../../ir/graph.ts';
import { asIndex } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { sameValue } from '../../facts.ts';
import { dimIn, operandOrders, scalarValue } from '../../match.ts';
import { bound, copyOf, outside, rebuild, type StateSlot, varyingIn, type WhileLoop, whileRule } from '../loop.ts';
import { orderIn } from './comparisons.ts';

/** The vector of flags, where a value says that all of them are set. */
function allOfWhich(value: Value | undefined): Value | undefined {
  const flags = producerOf(value, ops.ReduceMin)?.input(0);
  return flags?.rank === 1 && value?.rank === 0 ? flags : undefined;
}

const notAllOfWhich = (value: Value): Value | undefined => allOfWhich(producerOf(value, ops.Not)?.input(0));

function isNextIteration({ iteration }: WhileLoop, value: Value): boolean {
  const isIteration = (x: Value) =>
    x === iteration || (x.dtype === 'int32' && producerOf(x, ops.Cast)?.input(0) === iteration);
  return (
    value.rank === 0 &&
    operandOrders(producerOf(value, ops.Add)).some(([x, one]) => isIteration(x) && scalarValue(one) === 1)
  );
}

interface Finishing {
  readonly slot: StateSlot;
  /** The rows that end with this step or earlier, by their lengths. */
  readonly ending: Value;
  /** Of the body. */
  readonly lengths: Value;
}

/** The state that ends the loop, if it is `finished | (t + 1 >= lengths)`. */
function finishingOf(loop: WhileLoop): Finishing | undefined {
  const [test, other] = loop.tests;
  const flags = test && !other ? notAllOfWhich(test) : undefined;
  const slot = loop.state.find(({ result }) => result === flags);
  if (!slot || isUsed(slot.output) || notAllOfWhich(loop.condition) !== slot.operand) return undefined;
  const [, ending] = operandOrders(producerOf(flags, ops.Or)).find(([old]) => old === slot.param) ?? [];
  const order = ending && orderIn(ending);
  if (!ending || !order || order.strict || !isNextIteration(loop, order.high)) return undefined;
  return varyingIn(loop).has(order.low) || order.low.rank !== 1 ? undefined : { slot, ending, lengths: order.low };
}

/** The steps that each row takes, where the first flags follow from the lengths too. */
function stepsOfRows(b: Builder, first: Value, lengths: Value): Value | undefined {
  const order = orderIn(first);
  if (order)
    return !order.strict && sameValue(order.low, lengths) && scalarValue(order.high) === 0 ? lengths : undefined;
  const isZero = operandOrders(producerOf(first, ops.Equal)).some(
    ([x, y]) => sameValue(x, lengths) && scalarValue(y) === 0,
  );
  // A negative length is not 0, so its row takes one step.
  return isZero ? b.op(ops.Where, [b.op(ops.Less, [lengths, 0]), b.scalar(lengths.dtype, 1), lengths]) : undefined;
}

/** The table and the index of `all(flags) ? anything : table[index]`. The index may be a constant of the branch. */
function guardedRead(value: Value, flags: Value): { table: Value; index: Value } | undefined {
  const choice = producerOf(value, ops.If);
  const guard = choice && allOfWhich(choice.input(0));
  if (!choice || !guard || !sameValue(guard, flags) || choice.regions[1].traps) return undefined;
  const { params, results } = choice.regions[1];
  const gather = producerOf(results[choice.outputs.indexOf(value)], ops.Gather);
  if (gather?.attrs.axis !== 0) return undefined;
  const [table, index] = gather.operands.map((x) => (params.includes(x) ? choice.input(1 + params.indexOf(x)) : x));
  return index.rank === 0 ? { table, index } : undefined;
}

/** The sequence, as the body knows it, of which a state is the row that the step before has read ahead. */
function readAhead(loop: WhileLoop, { slot: flags, ending }: Finishing, slot: StateSlot): Value | undefined {
  const first = guardedRead(slot.operand, flags.operand);
  const next = guardedRead(slot.result, ending);
  if (!first || !next || isUsed(slot.output) || dimIn(first.index) !== 0) return undefined;
  return bound(loop.invariants).get(next.table) === first.table && isNextIteration(loop, next.index)
    ? next.table
    : undefined;
}

/** Such a loop takes as many steps as its longest row, and its flags and inputs follow from the iteration. */
export const countUntilFinished = whileRule('count-until-finished', (loop, b) => {
  const finishing = loop.limit ? undefined : finishingOf(loop);
  const steps = finishing && stepsOfRows(b, finishing.slot.operand, outside(b, loop, [finishing.lengths])[0]);
  if (!finishing || !steps) return undefined;
  const reads = loop.state.flatMap((slot) => {
    const table = readAhead(loop, finishing, slot);
    return table ? [{ slot, table }] : [];
  });
  const counted = {
    ...loop,
    limit: asIndex(b, b.op(ops.ReduceMax, [steps], { keepdims: false })),
    condition: b.scalar('bool', true),
    tests: [],
    state: loop.state.filter((slot) => slot !== finishing.slot && !reads.some((read) => read.slot === slot)),
  };
  return rebuild(b, counted, (inner, known) => {
    const iteration = copyOf(known, loop.iteration);
    known.set(finishing.slot.param, inner.op(ops.GreaterOrEqual, [ops.castTo(inner, iteration, steps.dtype), steps]));
    for (const { slot, table } of reads) known.set(slot.param, inner.op(ops.Gather, [copyOf(known, table), iteration]));
  });
});
