// While and Scan seen alike. A rule edits this description, and `rebuild` makes a new node of it.
import { assert } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { Op } from '../../ir/op.ts';
import { numberIn } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Outcome, type Rule } from '../../rewrite/rule.ts';
import { dependents, dimIn } from '../match.ts';

export type StateSlot = ops.Passed & ops.Returned;

/** In an edited view, a `param` may be any value of the body, and an `output` is only a key to find a result by. */
interface Groups extends ops.LoopParts {
  readonly sliced: readonly ops.Passed[];
}

export interface WhileLoop extends Groups {
  readonly kind: 'while';
  readonly limit?: Value;
  readonly condition: Value;
  readonly iteration: Value;
  /** The values of the body that must all hold for another step. */
  readonly tests: readonly Value[];
}

export interface ScanLoop extends Groups {
  readonly kind: 'scan';
  readonly reverse: boolean;
  readonly allow_empty: boolean;
  readonly tests?: undefined;
}

export type Loop = WhileLoop | ScanLoop;

/** The terms of a conjunction, without those that are known to hold. */
export function conjuncts(condition: Value): Value[] {
  const terms = new Set([condition]);
  for (const term of terms) if (term.producer?.is(ops.And)) for (const part of term.producer.operands) terms.add(part);
  return [...terms].filter((term) => !term.producer?.is(ops.And) && numberIn(term.tensor) !== 1);
}

export const allOf = (b: Builder, terms: readonly Value[]): Value =>
  terms.length === 0 ? b.scalar('bool', true) : terms.reduce((all, term) => b.op(ops.And, [all, term]));

function whileLoop(node: ops.WhileNode): WhileLoop {
  const view = ops.whileParts(node);
  return { ...view, kind: 'while', sliced: [], tests: conjuncts(view.nextCondition) };
}

export function scanLoop(node: ops.ScanNode): ScanLoop {
  const { reverse, allow_empty } = node.attrs;
  return { ...ops.scanParts(node), kind: 'scan', reverse, allow_empty };
}

export const loopOf = (node: Node<unknown>): Loop =>
  node.op === ops.Scan ? scanLoop(node as ops.ScanNode) : whileLoop(node as ops.WhileNode);

/** Old values with the new ones that stand for them. */
export type Copies = Map<Value, Value>;

export function copyOf(copies: Copies, value: Value): Value {
  const copy = copies.get(value);
  assert(copy, 'a value of a loop has no copy');
  return copy;
}

export const alias = (copies: Copies, value: Value, original: Value): Copies =>
  copies.set(value, copyOf(copies, original));

export const bound = (slots: readonly ops.Passed[]): Copies =>
  new Map(slots.map(({ param, operand }) => [param, operand]));

/**
 * Builds the loop that a view describes, and returns its results by their slots' `output`. `bind` may give
 * values of the old body new meanings before the rest is copied.
 */
export function rebuild(b: Builder, loop: Loop, bind?: (inner: Builder, known: Copies) => void): Copies {
  const { body, state, sliced, collected, tests = [] } = loop;
  const returned = [...state, ...collected];
  const step = (inner: Builder, own: readonly (readonly [Value, Value])[]) => {
    const known = new Map([...bound(loop.invariants), ...own]);
    bind?.(inner, known);
    const copies = inner.transplant(body, known, [...returned.map(({ result }) => result), ...tests], {
      effects: true,
    });
    return {
      state: copies.slice(0, state.length),
      collected: copies.slice(state.length, returned.length),
      condition: allOf(inner, copies.slice(returned.length)),
    };
  };
  const paired = (slots: readonly ops.Passed[], values: readonly Value[]) =>
    slots.map(({ param }, i) => [param, values[i]] as const);
  const initial = state.map(({ operand }) => operand);
  const results =
    loop.kind === 'scan'
      ? ops.buildScan(
          b,
          { ...loop, state: initial, sliced: sliced.map(({ operand }) => operand) },
          (inner, now, slices) => step(inner, [...paired(state, now), ...paired(sliced, slices)]),
        )
      : ops.buildWhile(
          b,
          { ...loop, state: initial, stateTypes: state.map(({ param }) => param.type) },
          (inner, now, iteration) => step(inner, [[loop.iteration, iteration], ...paired(state, now)]),
        );
  return new Map([...results.state, ...results.collected].map((value, i) => [returned[i].output, value]));
}

function ruleOn<A, L extends Loop>(roots: readonly Op<A>[], view: (node: Node<A>) => L) {
  return (name: string, apply: (loop: L, b: Builder, node: Node<A>) => Copies | Outcome): Rule =>
    defineRule(name, roots, (node, b) => {
      const outcome = apply(view(node), b, node);
      return outcome instanceof Map ? node.outputs.map((output) => outcome.get(output)) : outcome;
    });
}

/** Rules that see their node as a `Loop`, and may answer with what `rebuild` returns. */
export const loopRule = ruleOn<unknown, Loop>([ops.While, ops.Scan], loopOf);
export const whileRule = ruleOn([ops.While], whileLoop);
export const scanRule = ruleOn([ops.Scan], scanLoop);

export const paramsOf = (slots: readonly ops.Passed[]): Value[] => slots.map(({ param }) => param);

/** The values of the body that may differ from step to step. */
export const varyingIn = (loop: Loop): Set<Value> =>
  dependents(loop.body, [
    ...paramsOf([...loop.state, ...loop.sliced]),
    ...(loop.kind === 'while' ? [loop.iteration] : []),
  ]);

/** Computes, outside the loop, values of its body that depend only on the invariants and the iteration. */
export function outside(b: Builder, loop: Loop, values: readonly Value[], iteration?: Value): Value[] {
  const known = bound(loop.invariants);
  if (loop.kind === 'while' && iteration) known.set(loop.iteration, iteration);
  return b.transplant(loop.body, known, values);
}

/** Whether only its limit ends a While. */
export const isCounted = (loop: WhileLoop): loop is WhileLoop & { readonly limit: Value } =>
  loop.limit !== undefined && loop.tests.length === 0 && numberIn(loop.condition.tensor) === 1;

/** The number of steps, where it follows from shapes. */
export function stepsOf(loop: Loop): dim.Dim | undefined {
  if (loop.kind === 'scan') {
    const lengths = loop.sliced.map(({ operand }) => operand.tensor.shape?.[0]);
    return lengths.find((length) => typeof length === 'number') ?? lengths[0];
  }
  const limit = dimIn(loop.limit);
  if (numberIn(loop.condition.tensor) === 0 || (limit !== undefined && dim.provedAtMost(limit, 0))) return 0;
  return isCounted(loop) && limit !== undefined ? dim.max(limit, 0) : undefined;
}

export function takesAStep(loop: Loop): boolean {
  if (loop.kind === 'scan') return !loop.allow_empty || dim.provedLess(0, stepsOf(loop) ?? 0);
  return numberIn(loop.condition.tensor) === 1 && (!loop.limit || dim.provedLess(0, dimIn(loop.limit) ?? 0));
}
