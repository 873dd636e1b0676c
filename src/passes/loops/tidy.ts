// Takes out of If, While and Scan what they do not need.

import { reachable } from '../../base/traversal.ts';
import type { Builder } from '../../ir/builder.ts';
import { hasEffect, isUsed, type Node, type Region, type Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, forwarding, type Rule } from '../../rewrite/rule.ts';
import { sameValue } from '../facts.ts';
import { alias, bound, type Loop, loopRule, rebuild, type StateSlot, scanRule } from './loop.ts';

/** Rebuilding a region repeats constants inside it, and captures the rest once and only if they are read. */
const isUntidy = (captured: readonly Value[], isRead: (position: number) => boolean): boolean =>
  new Set(captured).size < captured.length || captured.some((value, i) => value.constant || !isRead(i));

const tidyCaptures = loopRule('tidy-captures', (loop, b) => {
  const captured = loop.invariants.map(({ operand }) => operand);
  return isUntidy(captured, (i) => isUsed(loop.invariants[i].param)) ? rebuild(b, loop) : undefined;
});

/** The values of the body that a used output, the condition or an effect depends on, at this step or a later one. */
function liveIn({ body, state, collected, tests = [] }: Loop): Set<Value> {
  const roots = [
    ...tests,
    ...[...state, ...collected].filter(({ output }) => isUsed(output)).map(({ result }) => result),
    ...body.nodes().flatMap((node) => (hasEffect(node) ? node.operands : [])),
  ];
  const carried = new Map(state.map(({ param, result }) => [param, [result]]));
  return reachable(roots, (value) => value.producer?.operands ?? carried.get(value) ?? []);
}

const dropDeadSlots = loopRule('drop-dead-loop-slots', (loop, b) => {
  const live = liveIn(loop);
  const state = loop.state.filter(({ param, output }) => live.has(param) || isUsed(output));
  const collected = loop.collected.filter(({ output }) => isUsed(output));
  const read = loop.sliced.filter(({ param }) => live.has(param));
  // A Scan takes its number of steps from what it slices.
  const sliced = read.length > 0 ? read : loop.sliced.slice(0, 1);
  const dropped =
    state.length < loop.state.length || collected.length < loop.collected.length || sliced.length < loop.sliced.length;
  return dropped ? rebuild(b, { ...loop, state, sliced, collected }) : undefined;
});

const dropFixedState = loopRule('drop-fixed-state', (loop, b) => {
  const invariants = bound(loop.invariants);
  const isFixed = ({ operand, param, result }: StateSlot) =>
    result === param || invariants.get(result) === operand || (result.constant && sameValue(result, operand));
  const fixed = loop.state.filter(isFixed);
  if (fixed.length === 0) return undefined;
  const state = loop.state.filter((slot) => !fixed.includes(slot));
  const outputs = rebuild(b, { ...loop, state, invariants: [...loop.invariants, ...fixed] });
  for (const { output, operand } of fixed) outputs.set(output, operand);
  return outputs;
});

/** Splits slots into the first of each kind, and the rest with the one that they repeat. */
function findRepeats<T>(slots: readonly T[], same: (a: T, b: T) => boolean) {
  const kept: T[] = [];
  const repeats: [repeat: T, original: T][] = [];
  for (const slot of slots) {
    const original = kept.find((other) => same(slot, other));
    if (original === undefined) kept.push(slot);
    else repeats.push([slot, original]);
  }
  return { kept, repeats };
}

/** Two states are one where they start equal and a step keeps them so. */
const mergeRepeatedSlots = loopRule('merge-repeated-loop-slots', (loop, b) => {
  const state = findRepeats(
    loop.state,
    (x, y) => sameValue(x.operand, y.operand) && sameValue(x.result, y.result, [x.param, y.param]),
  );
  const sliced = findRepeats(loop.sliced, (x, y) => x.operand === y.operand);
  const collected = findRepeats(loop.collected, (x, y) => x.result === y.result);
  if ([state, sliced, collected].every(({ repeats }) => repeats.length === 0)) return undefined;
  const outputs = rebuild(
    b,
    { ...loop, state: state.kept, sliced: sliced.kept, collected: collected.kept },
    (_, known) => {
      for (const [repeat, original] of [...state.repeats, ...sliced.repeats])
        alias(known, repeat.param, original.param);
    },
  );
  for (const [repeat, original] of [...state.repeats, ...collected.repeats])
    alias(outputs, repeat.output, original.output);
  return outputs;
});

const forwardCollectedSlices = scanRule('forward-collected-slices', ({ sliced, collected }, _, node) => {
  const operands = bound(sliced);
  const forwarded = new Map(collected.map(({ output, result }) => [output, operands.get(result)]));
  return node.outputs.map((output) => forwarded.get(output) ?? output);
});

/** Builds an If again. `results` builds what a branch gives, and is not asked of one that traps. */
export function rebuildIf(
  b: Builder,
  node: Node<unknown>,
  results: (inner: Builder, branch: Region, known: Map<Value, Value>) => readonly Value[],
): readonly Value[] {
  const [condition, ...captured] = node.operands;
  const build = (branch: Region) => (inner: Builder) =>
    branch.traps
      ? inner.inline(branch, [])
      : results(inner, branch, new Map(branch.params.map((param, i) => [param, captured[i]])));
  return ops.buildIf(b, condition, build(node.regions[0]), build(node.regions[1]));
}

const tidyIf = defineRule('tidy-if', ops.If, (node, b) => {
  const captured = node.operands.slice(1);
  const branches = node.regions.filter((branch) => !branch.traps);
  const used = node.outputs.flatMap((output, i) => (isUsed(output) ? [i] : []));
  const { kept, repeats } = findRepeats(used, (i, j) => branches.every(({ results }) => results[i] === results[j]));
  const isRead = (i: number) => branches.some(({ params }) => isUsed(params[i]));
  if (kept.length === node.outputs.length && !isUntidy(captured, isRead)) return undefined;
  const outputs = rebuildIf(b, node, (inner, branch, known) =>
    inner.transplant(
      branch,
      known,
      kept.map((i) => branch.results[i]),
      { effects: true },
    ),
  );
  const originals = new Map(repeats);
  return node.outputs.map((_, i) => outputs[kept.indexOf(originals.get(i) ?? i)]);
});

/** A result that both branches give alike needs no If. */
const forwardCommonResults = defineRule('forward-common-results', ops.If, (node, b) => {
  if (node.regions.some((branch) => branch.traps)) return undefined;
  return node.outputs.map((output, i) => {
    const [x, y] = node.regions.map(({ params, results }) =>
      params.includes(results[i]) ? node.input(1 + params.indexOf(results[i])) : results[i],
    );
    if (x === y) return x;
    return isUsed(output) && x.constant && sameValue(x, y) ? b.constant(x.constant) : output;
  });
});

export const tidyingRules: readonly Rule[] = [
  forwarding(forwardCommonResults),
  tidyIf,
  dropFixedState,
  dropDeadSlots,
  tidyCaptures,
  mergeRepeatedSlots,
  forwarding(forwardCollectedSlices),
];
