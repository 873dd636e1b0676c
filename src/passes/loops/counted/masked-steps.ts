// Unrolled steps under a mask: each ends in a Where for every state, and in another for what it gives out.
import { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { uniformValue } from '../../match.ts';
import type { Pattern } from '../roll-up/chains.ts';
import type { StepMatch } from '../roll-up/step-matching.ts';

/** A value of the pattern as it is given out: filled in by a Where, in the rows that an input masks. */
export interface Blanking {
  readonly value: Value;
  readonly mask: Value;
  /** Which operand of the Where the fill is. */
  readonly side: number;
  readonly fill: number;
}

const choicesOn = (value: Value | undefined): Node[] => [...(value?.users ?? [])].filter(({ op }) => op === ops.Where);

export function blankingOf(value: Value, steps: readonly StepMatch[], inputs: readonly Value[]): Blanking | undefined {
  for (const step of steps.toReversed()) {
    for (const where of choicesOn(step.get(value))) {
      const mask = inputs.find((input) => step.get(input) === where.input(0));
      const side = where.input(1) === step.get(value) ? 2 : 1;
      const fill = uniformValue(where.input(side));
      if (mask && fill !== undefined) return { value, mask, side, fill };
    }
  }
  return undefined;
}

export const blankedIn = (step: StepMatch, { value, mask, side, fill }: Blanking): Value[] =>
  choicesOn(step.get(value))
    .filter((where) => where.input(0) === step.get(mask) && uniformValue(where.input(side)) === fill)
    .map(({ output }) => output);

/**
 * A last state that nothing reads has lost its Where, so the pattern begins with that of the step before. This adds
 * the missing ones in front of a Where that the last step still has, and gives that one.
 */
export function completeLastStep({ nodes, state }: Pattern): Node | undefined {
  const later = new Map(state.map(({ before, after }) => [before, after]));
  const early = nodes.filter((node) => node.op === ops.Where && node.operands.slice(1).every((x) => later.has(x)));
  if (early.length === 0) return undefined;
  const masks = new Set(early.map((where) => where.input(0)));
  const ending = new Set(nodes.flatMap(({ outputs }) => outputs.flatMap(choicesOn)));
  const region = nodes[0].parent.nodes();
  const anchor = region
    .slice(region.indexOf(nodes[nodes.length - 1]))
    .find((node) => ending.has(node) && !masks.has(node.input(0)));
  if (!anchor || early.some(({ operands }) => operands.some((x) => later.get(x) === anchor.output))) return undefined;
  const b = new Builder(anchor);
  for (const where of early) b.op(ops.Where, [anchor.input(0), ...where.operands.slice(1).map((x) => later.get(x))]);
  return anchor;
}
