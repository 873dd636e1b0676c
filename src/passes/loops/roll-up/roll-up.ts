// A chain of identical steps becomes a Scan.
import { complete, range, sum } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import { eraseDeadNodes, moveBefore, replaceUses } from '../../../ir/edit.ts';
import type { Node, Region, Value } from '../../../ir/graph.ts';
import { refuse } from '../../../ir/op.ts';
import { joinRows } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { canonicalize } from '../../../rewrite/canonicalize.ts';
import type { Pass, Rewriter } from '../../../rewrite/rewriter.ts';
import { defineRule, type Outcome } from '../../../rewrite/rule.ts';
import { dependents, sameShape } from '../../match.ts';
import { type Blanking, blankedIn, blankingOf, completeLastStep } from '../counted/masked-steps.ts';
import { shapeBefore } from '../lists/sizes.ts';
import type { Copies } from '../loop.ts';
import { chainsOf, lastStepOf, MIN_STEPS, type Pattern, sharedProducts } from './chains.ts';
import { meetingsIn, positionsIn, widenings } from './cuts.ts';
import { Stacker, type Stacking } from './stacking.ts';
import { matchSteps, type StepMatch } from './step-matching.ts';

/** The steps of a chain, and how each of its inputs is had for all of them, in the order of time. */
interface Roll {
  readonly steps: readonly StepMatch[];
  readonly reverse: boolean;
  readonly inputs: readonly Value[];
  readonly stackings: readonly Stacking[];
}

const total = ({ stackings }: Roll, cost: 'joins' | 'reversals'): number => sum(stackings.map((one) => one[cost]));

function planRoll(steps: readonly StepMatch[], inputs: readonly Value[]): Roll {
  const [forwards, backwards] = [false, true].map((reverse) => {
    const stacker = new Stacker();
    const inTime = reverse ? steps.toReversed() : steps;
    const stackings = inputs.map((input) => stacker.plan(inTime.map((step) => step.get(input) as Value)));
    return { steps, reverse, inputs, stackings };
  });
  return total(backwards, 'reversals') < total(forwards, 'reversals') ? backwards : forwards;
}

function chooseRoll(pattern: Pattern): Roll | undefined {
  const { steps, inputs, isFirstFolded } = matchSteps(pattern);
  // An integer that differs between steps may be an axis or a size, which inference would lose sight of.
  const isData = (input: Value) =>
    isFloat(input.dtype) || pattern.nodes.every(({ op, inputs }) => op.elementwise || !inputs.includes(input));
  if (steps.length < MIN_STEPS || inputs.length === 0 || !inputs.every(isData)) return undefined;
  const whole = planRoll(steps, inputs);
  // What makes an initial state can look like a step, but its input then comes from elsewhere.
  const rest = isFirstFolded && steps.length > MIN_STEPS ? planRoll(steps.slice(1), inputs) : whole;
  return total(rest, 'joins') < total(whole, 'joins') ? rest : whole;
}

/** The values of the pattern that something outside the chain reads, besides the last state and what is `served`. */
function readOutside({ nodes, state }: Pattern, steps: readonly StepMatch[], served = new Set<Value>()): Value[] {
  const values = nodes.flatMap(({ outputs }) => outputs);
  const members = new Set(steps.flatMap((step) => values.map((value) => step.get(value)?.producer)));
  const escapes = (actual: Value | undefined) =>
    actual && !served.has(actual) && [...actual.users].some((user) => !members.has(user) && !served.has(user.output));
  // Whatever else the first step makes can stay as it is, since it needs no other step.
  return values.filter((value) =>
    steps
      .slice(...(state.some(({ after }) => after === value) ? [0, -1] : [1]))
      .some((step) => escapes(step.get(value))),
  );
}

function buildRolled(
  b: Builder,
  pattern: Pattern,
  roll: Roll,
  collected: readonly Value[],
  blankings: readonly Blanking[],
) {
  const { nodes, state, leaves } = pattern;
  const last = nodes[nodes.length - 1];
  const initial = state.map(({ before }) => {
    const given = roll.steps[0].get(before);
    if (given && sameShape(given, before)) return given;
    // Only a step's own values have a size that it made by broadcasting, so the state is expanded by each part.
    const parts = before.shape.map(dim.broadcastParts);
    const shapes = range(Math.max(1, ...parts.map(({ length }) => length))).map((k) =>
      shapeBefore(
        b,
        last,
        parts.map((sizes) => sizes[k] ?? 1),
      ),
    );
    return complete(shapes)?.reduce((x, shape) => b.op(ops.Expand, [x, shape]), given ?? b.scalar(before.dtype, 0));
  });
  if (!initial.every((value) => value !== undefined)) return undefined;
  const sliced = roll.stackings.map((stacking) => stacking.build(b));
  return ops.buildScan(b, { state: initial, sliced, reverse: roll.reverse }, (inner, now, slices) => {
    const known: Copies = new Map([
      ...leaves.map((leaf) => [leaf, leaf] as const),
      ...roll.inputs.map((input, i) => [input, slices[i]] as const),
      ...state.map(({ before }, i) => [before, now[i]] as const),
    ]);
    const wanted = [...state.map(({ after }) => after), ...collected];
    const all = inner.transplant(last.parent, known, [...wanted, ...blankings.map(({ value }) => value)]);
    const blanked = blankings.map(({ mask, side, fill }, i) => {
      const kept = all[wanted.length + i];
      return inner.op(ops.Where, [known.get(mask), ...(side === 1 ? [fill, kept] : [kept, fill])]);
    });
    return { state: all.slice(0, state.length), collected: [...all.slice(state.length, wanted.length), ...blanked] };
  });
}

type Wanted = (pattern: Pattern, roll: Roll) => boolean;

/** Fewer steps than this that give only their last state are a formula, such as a sum of channels. */
const LONG_CHAIN = 8;

/** Steps that share no product are worth a Scan only if they plainly walk along their inputs. */
const walksSequences: Wanted = (pattern, roll) =>
  roll.steps.length > MIN_STEPS &&
  total(roll, 'joins') === 0 &&
  (pattern.readouts
    ? pattern.readouts.length === roll.steps.length
    : roll.steps.length >= LONG_CHAIN || readOutside(pattern, roll.steps).length > 0);

/** Builds the Scan before `last`, which no node of the pattern follows, and moves after it all that reads its results. */
function rollChain(pattern: Pattern, last: Node, b: Builder, isWanted: Wanted): Outcome {
  const roll = chooseRoll(pattern);
  if (!roll || !isWanted(pattern, roll)) return undefined;
  const { steps, reverse } = roll;
  // What a masked step computes and throws away must not leave the Scan, or it could be no operator.
  const blankings = readOutside(pattern, steps).flatMap((value) => blankingOf(value, steps, roll.inputs) ?? []);
  const blanked = blankings.map((blanking) => steps.map((step) => blankedIn(step, blanking)));
  const collected = readOutside(pattern, steps, new Set(blanked.flat(2)));
  const mark = last.previous;
  const results = buildRolled(b, pattern, roll, collected, blankings);
  if (!results) return undefined;
  const rowOf = (i: number, t: number) => b.op(ops.Gather, [results.collected[i], reverse ? steps.length - 1 - t : t]);
  const replacements: Copies = new Map(pattern.state.map(({ after }, i) => [after, results.state[i]]));
  for (const [i, value] of collected.entries()) {
    for (const [t, step] of steps.entries()) {
      const actual = step.get(value);
      if (!actual || actual.constant || !sameShape(actual, value)) continue;
      replacements.set(actual, rowOf(i, t));
    }
  }
  for (const [i, inSteps] of blanked.entries())
    for (const [t, actuals] of inSteps.entries())
      for (const actual of actuals) replacements.set(actual, rowOf(collected.length + i, t));
  if (!last.outputs.some((output) => replacements.has(output))) return undefined;
  if (![...replacements].every(([old, value]) => sameShape(old, value))) return refuse('a Scan would hide its shapes');
  const following = dependents(last.parent, replacements.keys(), { byChance: false });
  if (following.has(results.state[0])) return refuse('the input of a step depends on an earlier step');

  const nodes = last.parent.nodes();
  for (const node of nodes.slice(0, nodes.indexOf(mark as Node) + 1))
    if (node.operands.some((operand) => following.has(operand))) moveBefore(node, last);
  for (const [old, value] of replacements) if (old.producer !== last) replaceUses(old, value);
  return last.outputs.map((output) => replacements.get(output));
}

/** A Concat of the rows of a tensor, such as a Scan collects, after the same work on each, is that work on the whole. */
const joinSteps = defineRule('join-steps', ops.Concat, (node, b) => {
  const parts = node.operands;
  const { axis } = node.attrs;
  if (node.output.constant) return undefined;
  // A first step that did not roll is at one end.
  for (const [from, to] of [
    [0, parts.length],
    [1, parts.length],
    [0, parts.length - 1],
  ]) {
    const stacking = to - from >= MIN_STEPS - 1 ? new Stacker().plan(parts.slice(from, to)) : undefined;
    if (!stacking || stacking.joins > 0 || !(stacking.followsScan || to - from === parts.length)) continue;
    const joined = parts.toSpliced(from, to - from, joinRows(b, stacking.build(b), axis));
    return joined.length === 1 ? joined[0] : b.op(ops.Concat, joined, { axis });
  }
  return undefined;
});

const attemptRoll = (
  rewriter: Rewriter,
  pattern: Pattern,
  last = pattern.nodes[pattern.nodes.length - 1],
  isWanted: Wanted = () => true,
) =>
  rewriter.attempt(
    defineRule('roll-up', 'any', (node, b) => rollChain(pattern, node, b, isWanted)),
    last,
  );

/** Each chain among some groups of like nodes, with its last step. Rolling one up may take others with it. */
function* chainsAmong(groups: readonly Node[][]): Generator<{ chain: Node[]; found: Pattern }> {
  for (const group of groups) {
    const live = group.filter((node) => !node.erased);
    for (const chain of live.length >= MIN_STEPS ? chainsOf(live) : []) {
      const found = chain.some((node) => node.erased) ? undefined : lastStepOf(chain);
      if (found?.state.length) yield { chain, found };
    }
  }
}

function rollByProducts(region: Region, rewriter: Rewriter): void {
  for (const { chain, found } of chainsAmong(sharedProducts(region))) {
    const anchor = completeLastStep(found);
    const completed = anchor && lastStepOf(chain);
    const isRolled = (completed && attemptRoll(rewriter, completed, anchor)) || attemptRoll(rewriter, found);
    if (isRolled || anchor) eraseDeadNodes(region);
  }
}

function rollByCuts(region: Region, rewriter: Rewriter): void {
  let positions = positionsIn(region);
  for (const { found } of chainsAmong(meetingsIn(region, positions))) {
    if (!widenings(found, positions).some((pattern) => attemptRoll(rewriter, pattern, undefined, walksSequences)))
      continue;
    eraseDeadNodes(region);
    // A layer above may now read the rows of the Scan.
    positions = positionsIn(region);
  }
}

function rollRegion(region: Region, rewriter: Rewriter): void {
  for (const node of region.nodes()) for (const inner of node.regions) rollRegion(inner, rewriter);
  rollByProducts(region, rewriter);
  rollByCuts(region, rewriter);
}

/** Expects a graph whose equal constants have been merged. `tidy` runs afterwards, if anything was rolled. */
export const rollUp =
  (tidy: Pass): Pass =>
  (graph, rewriter) => {
    const before = rewriter.count;
    rollRegion(graph, rewriter);
    if (rewriter.count > before) rewriter.run(graph, [canonicalize([joinSteps]), tidy]);
  };
