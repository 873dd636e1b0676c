// Operators with regions. Regions are closed, so the operands that are not state or slices are what they capture.

import { range } from '../../base/arrays.ts';
import type { Datum } from '../../base/datum.ts';
import { fail, isError } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { reachable } from '../../base/traversal.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp, type EvalContext, type InferContext } from '../../ir/op.ts';
import {
  erased,
  filterDims,
  formatShape,
  formatType,
  joinTypes,
  numberIn,
  sameType,
  symbolsIn,
  type TensorType,
  type Type,
  tensorType,
  typeOfDatum,
} from '../../ir/types.ts';

function asTensor(type: Type, role: string): TensorType {
  return type.kind === 'tensor' ? type : fail('ill-typed', `${role} must be a tensor, and is ${formatType(type)}`);
}

const isTrue = (datum: Datum): boolean => Boolean((datum as Tensor).item());

/** Regions: then, else. Each takes the captured values. A branch that is ill-typed takes the other's types. */
export const If = defineOp({
  name: 'If',
  inputs: ['condition:bool', '...captured:any'],
  branches: true,
  infer([condition, ...captured], _, context) {
    const failures: unknown[] = [];
    const branches = [0, 1].map((index) => {
      try {
        return context.region(index, captured);
      } catch (error) {
        if (!isError(error, 'ill-typed', 'runtime')) throw error;
        failures[index] = error;
        return undefined;
      }
    });
    const decided = numberIn(condition);
    const candidates = decided === undefined ? [0, 1] : [1 - decided];
    const [first, second] = candidates.flatMap((index) => (branches[index] ? [branches[index]] : []));
    if (!first) {
      for (const index of candidates) if (failures[index]) throw failures[index];
      return fail(
        'ill-typed',
        `no branch that can be taken fits the shapes given: ${context.trapMessage(candidates[0])}`,
      );
    }
    if (!second) return first.map((type) => context.escape(type));
    if (first.length !== second.length) fail('ill-typed', 'the branches of an If give different numbers of results');
    const join = (type: Type, i: number) =>
      joinTypes(context.escape(type), context.escape(second[i]), (a, b) => (a === b ? a : context.fresh()));
    return first.map(join);
  },
  evaluate: ([condition, ...captured], _, { call }) => call(isTrue(condition) ? 0 : 1, captured),
});

/** Fails at run time unless its condition holds. One that is `optional` only reports: results do not rest on it. */
export const Assert = defineOp({
  name: 'Assert',
  inputs: ['condition:bool'],
  attrs: { message: attr.string(), optional: attr.bool(false) },
  effectful: true,
  infer: () => [],
  evaluate: ([condition], { message }) => (isTrue(condition) ? [] : fail('runtime', message)),
});

const bodyResults = (context: InferContext, params: readonly Type[]): readonly Type[] =>
  context.region(0, params) ?? fail('ill-typed', 'the body of a loop cannot run');

const collectedType = (step: Type, steps: Dim, context: InferContext): TensorType => {
  const { dtype, shape } = context.escape(erased(asTensor(step, 'what a loop collects')));
  return tensorType(dtype, shape && [steps, ...shape]);
};

/** What a step that is not taken would have given. It need not be able to run: it may read an empty tensor, say. */
function untakenStep(resultTypes: EvalContext['resultTypes'], args: readonly (Type | undefined)[]): readonly Type[] {
  try {
    return resultTypes(0, args);
  } catch (error) {
    if (!isError(error, 'ill-typed', 'runtime')) throw error;
    const vague = args.map((type) => type && filterDims(erased(type), (extent) => extent !== 0, dim.fresh));
    return resultTypes(0, vague);
  }
}

/** Stacks what each step gave. With no step, sizes that only a step could give are 0. */
function stackSteps(steps: readonly Datum[][], stepTypes: () => readonly Type[]): Tensor[] {
  if (steps.length > 0) return steps[0].map((_, i) => Tensor.stack(steps.map((step) => step[i] as Tensor)));
  return stepTypes().map((type) => {
    const dims = (type as TensorType).shape?.map((extent) => (typeof extent === 'number' ? extent : 0));
    return Tensor.zeros(type.dtype, [0, ...(dims ?? [])]);
  });
}

/** Whether a chain of the body's own checks makes two sizes equal. */
export function linked(a: Dim, b: Dim, equalities: readonly (readonly [Dim, Dim])[]): boolean {
  return reachable([a], (size) => equalities.filter((pair) => pair.includes(size)).flat()).has(b);
}

/** Widens the types of a loop's state until a step keeps them. Returns those, and the body's results under them. */
function settleState(
  initial: readonly Type[],
  context: InferContext,
  step: (state: readonly Type[]) => readonly Type[],
) {
  const varying = new Set<Dim>();
  for (let state = initial.map(erased); ; ) {
    const results = step(state);
    const equalities = context.equalitiesIn(0);
    const merge = (before: Dim, after: Dim) => {
      if (varying.has(before) || linked(before, after, equalities)) return before;
      const size = context.fresh();
      varying.add(size);
      return size;
    };
    const widened = state.map((type, i) => {
      const joined = joinTypes(type, results[1 + i], merge);
      // An element's size that is made inside the body differs from step to step.
      return joined.kind === 'list' ? { ...context.escape(joined), length: joined.length } : joined;
    });
    if (widened.every((type, i) => sameType(type, state[i]))) return { state, results };
    state = widened;
  }
}

/**
 * Steps while `condition` holds, at most `limit` times. The operands after those are `states` values of
 * state, then invariants. The body takes (iteration, ...state, ...invariants) and gives
 * (condition, ...state, ...collected). The results are the last state, then each collected value stacked.
 */
export const While = defineOp({
  name: 'While',
  inputs: ['limit:int64?', 'condition:bool', '...operands:any'],
  attrs: { states: attr.int() },
  infer([limit, condition, ...operands], { states }, context) {
    const most = limit?.contents?.[0];
    const bounded = most !== undefined && dim.intervalOf(most)[0] <= dim.MAX_EXTENT;
    // The iteration stays a symbol even in a loop of one step, so that what it indexes can still be told.
    const last = bounded ? (dim.provedAtMost(most, 1) ? 1 : dim.sub(most, 1)) : undefined;
    const iteration = { ...tensorType('int64', []), contents: [context.fresh({ max: last })] };
    const { state, results } = settleState(operands.slice(0, states), context, (types) => {
      const given = bodyResults(context, [iteration, ...types, ...operands.slice(states)]);
      if (given.length < 1 + states || given[0].dtype !== 'bool')
        fail('ill-typed', 'a While body must give a condition and its state');
      return given;
    });
    const counted = bounded && numberIn(condition) === 1 && numberIn(asTensor(results[0], 'a condition')) === 1;
    const steps = counted ? dim.max(most, 0) : context.fresh();
    return [
      ...state.map((type) => context.escape(type)),
      ...results.slice(1 + states).map((type) => collectedType(type, steps, context)),
    ];
  },
  evaluate([limit, condition, ...operands], { states }, { call, resultTypes }) {
    const most = limit ? Number(limit.item()) : Infinity;
    const steps: Datum[][] = [];
    let state = operands.slice(0, states);
    const args = () => [Tensor.scalar('int64', steps.length), ...state, ...operands.slice(states)];
    for (let going = isTrue(condition); going && steps.length < most; ) {
      const results = call(0, args());
      going = isTrue(results[0]);
      state = results.slice(1, 1 + states);
      steps.push(results.slice(1 + states));
    }
    const argTypes = () =>
      args()
        .map(typeOfDatum)
        .map((type, i) => (type && i <= states ? erased(type) : type));
    return [...state, ...stackSteps(steps, () => untakenStep(resultTypes, argTypes()).slice(1 + states))];
  },
});

/**
 * Steps along the first axis of its sliced operands. The operands are `states` values of state, `sliced`
 * tensors, then invariants. The body takes the same, with one slice of each, and gives (...state, ...collected).
 * The state keeps its shape. With `reverse` the last slice comes first, and what a step collects lies at the
 * position of its slice. `allow_empty` says that the source runs with no steps too, so what we write must.
 */
export const Scan = defineOp({
  name: 'Scan',
  inputs: ['...operands:any'],
  attrs: { states: attr.int(), sliced: attr.int(), reverse: attr.bool(false), allow_empty: attr.bool(true) },
  infer(operands, { states, sliced }, context) {
    if (sliced < 1 || operands.length < states + sliced)
      fail('ill-typed', 'a Scan needs its state and an operand to slice');
    const state = operands.slice(0, states).map((type) => erased(asTensor(type, 'the state of a Scan')));
    const sequences = operands.slice(states, states + sliced).map((type) => asTensor(type, 'what a Scan slices'));
    const steps = sequences
      .map(({ shape }) => (shape ? (shape[0] ?? fail('ill-typed', 'a Scan cannot slice a scalar')) : context.fresh()))
      .reduce((a, b) => context.agree(a, b, 'the lengths of the scanned tensors'));
    const slices = sequences.map(({ dtype, shape }) => tensorType(dtype, shape?.slice(1)));
    const results = bodyResults(context, [...state, ...slices, ...operands.slice(states + sliced)]);
    if (results.length < states) fail('ill-typed', 'a Scan body must give its state');
    const given = new Set(operands.flatMap(symbolsIn));
    for (const [i, before] of state.entries()) {
      const after = asTensor(results[i], 'the state of a Scan');
      const differs = (extent: Dim, axis: number) => dim.equal(extent, after.shape?.[axis] ?? extent) === false;
      const reshaped =
        before.shape && after.shape && (before.shape.length !== after.shape.length || before.shape.some(differs));
      if (reshaped || (after.dtype !== before.dtype && after.dtype !== 'unknown')) {
        fail('ill-typed', `a step of a Scan turns its state from ${formatType(before)} into ${formatType(after)}`);
      }
      for (const [axis, extent] of before.shape?.entries() ?? []) {
        const next = after.shape?.[axis];
        // A size that the body makes up means nothing out here, so whoever runs the body checks it.
        if (next !== undefined && dim.symbolsOf(next).every((symbol) => given.has(symbol)))
          context.agree(extent, next, "the sizes of a Scan's state before and after a step");
      }
    }
    return [...state, ...results.slice(states).map((type) => collectedType(type, steps, context))];
  },
  evaluate(operands, { states, sliced, reverse }, { call, resultTypes }) {
    const sequences = operands.slice(states, states + sliced) as Tensor[];
    const invariants = operands.slice(states + sliced);
    const [length] = sequences[0].dims;
    if (sequences.some(({ dims }) => dims[0] !== length)) fail('runtime', 'the lengths of the scanned tensors differ');
    let state = operands.slice(0, states) as Tensor[];
    const steps: Datum[][] = new Array(length);
    for (const t of reverse ? range(length).reverse() : range(length)) {
      const results = call(0, [...state, ...sequences.map((sequence) => sequence.row(t)), ...invariants]);
      state = state.map((before, i) => {
        const [was, is] = [before, results[i] as Tensor].map(({ dims }) => formatShape(dims));
        return was === is
          ? (results[i] as Tensor)
          : fail('runtime', `a step of a Scan turns its state from ${was} into ${is}`);
      });
      steps[t] = results.slice(states);
    }
    const argTypes = () => [
      ...state.map(({ dtype, dims }) => tensorType(dtype, dims)),
      ...sequences.map(({ dtype, dims }) => tensorType(dtype, dims.slice(1))),
      ...invariants.map(typeOfDatum),
    ];
    return [...state, ...stackSteps(steps, () => untakenStep(resultTypes, argTypes()).slice(states))];
  },
});
