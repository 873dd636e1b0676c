// Operators that run subgraphs. Their attributes say which operand stands for which variable of a subgraph.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { SymbolGraph } from '../../../codec/mxnet/symbol.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { erased, formatType, tensorType } from '../../../ir/types.ts';
import { minus, scalarOf, sizeOf, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Call, Converter, Converters } from '../call.ts';

function subgraphsOf({ node }: Call, count: number): readonly SymbolGraph[] {
  if (node.subgraphs.length === count) return node.subgraphs;
  return fail('invalid-model', `it needs ${count} subgraphs, and has ${node.subgraphs.length}`);
}

/** The items at the positions that an attribute lists. */
const located = <T>({ attrs }: Call, name: string, items: readonly T[]): T[] =>
  attrs.ints(name).map((position) => items[position] ?? fail('invalid-model', `'${name}' holds ${position}`));

/** A body gives what is collected, and then its state. */
function stepResults({ attrs }: Call, results: readonly Value[], states: number): ops.LoopResults {
  const count = attrs.int('num_out_data');
  if (count < 0 || results.length !== count + states || results.length !== attrs.int('num_outputs'))
    fail('invalid-model', `its body has ${results.length} results, which does not fit its attributes`);
  return { collected: results.slice(0, count), state: results.slice(count) };
}

type Step = (inner: Builder, state: readonly Value[], slices: readonly Value[]) => ops.LoopResults;

/** Gives each open size of a state the size that a trial step turns it into, which some operand has too. */
function withSizes(call: Call, state: readonly Value[], sliced: readonly Value[], step: Step): readonly Value[] {
  const { b, inputs } = call;
  const { openSizes } = call.scope;
  if (!state.some(openSizes.has)) return state;
  const trial = b.nested();
  const slices = sliced.map(({ dtype, shape }) => trial.region.addParam(tensorType(dtype, shape.slice(1))));
  const after = step(trial, state, slices).state;
  return state.map((value, i) => {
    if (!openSizes.has(value)) return value;
    const sizes = after[i].shape.map((size) => {
      const owner = inputs.find(({ shape }) => shape.includes(size));
      return typeof size === 'number'
        ? size
        : sizeOf(b, owner ?? openSizes.requireSized(value), owner?.shape.indexOf(size) ?? 0);
    });
    return openSizes.resolve(b, value, sizes);
  });
}

const foreach: Converter = (call) => {
  const { b, attrs, scope, inputs } = call;
  const [body] = subgraphsOf(call, 1);
  const groups = ['in_data_locs', 'in_state_locs', 'remain_locs'].map((name) => attrs.ints(name));
  const places = groups.flat();
  if (
    places.length !== inputs.length ||
    groups[0].length === 0 ||
    range(inputs.length).some((i) => !places.includes(i))
  )
    fail('invalid-model', 'its attributes do not place each operand once');
  const rest = [...inputs];
  const [sliced, state, captured] = groups.map(({ length }) => rest.splice(0, length));
  const step: Step = (inner, before, slices) => {
    const operands = [...slices, ...before, ...captured];
    const args = operands.map((_, place) => operands[places.indexOf(place)]);
    return stepResults(call, scope.call(body, args, inner), before.length);
  };
  const operands = {
    state: withSizes(call, state, sliced, step),
    sliced: sliced.map(scope.openSizes.requireSized),
    allow_empty: false,
  };
  const results = ops.buildScan(b, operands, step);
  return [...results.collected, ...results.state];
};

function truthOf(call: Call, test: SymbolGraph, operands: readonly Value[], b: Builder): Value {
  const [verdict] = call.scope.call(test, located(call, 'cond_input_locs', operands), b);
  return ops.castTo(b, scalarOf(b, verdict ?? fail('invalid-model', 'its condition has no result')), 'bool');
}

const whileLoop: Converter = (call) => {
  const { b, attrs, scope, inputs } = call;
  const [test, body] = subgraphsOf(call, 2);
  const limit = attrs.int('max_iterations');
  const carried = located(call, 'func_var_locs', located(call, 'func_input_locs', range(inputs.length)));
  const operandsAt = (state: readonly Value[]) => inputs.map((input, i) => state[carried.indexOf(i)] ?? input);
  const state = carried.map((i) => inputs[i]);
  const first = {
    limit,
    condition: truthOf(call, test, inputs, b),
    state,
    stateTypes: state.map(({ type }) => erased(type)),
  };
  const results = ops.buildWhile(b, first, (inner, before) => {
    const args = located(call, 'func_input_locs', operandsAt(before));
    const next = stepResults(call, scope.call(body, args, inner), before.length);
    for (const [i, { type, shape }] of next.state.entries()) {
      const was = before[i];
      if (shape.length !== was.rank || shape.some((size, axis) => dim.equal(size, was.shape[axis]) === false))
        fail('unsupported', `a step turns its state from ${formatType(was.type)} into ${formatType(type)}`);
    }
    return { ...next, condition: truthOf(call, test, operandsAt(next.state), inner) };
  });
  // There is a row for every step that might be taken. MXNet leaves the spare ones unwritten.
  const padded = (rows: Value) =>
    b.op(ops.Pad, [rows, vectorOf(b, [0, minus(b, limit, sizeOf(b, rows, 0))]), undefined, [0]]);
  return [...results.collected.map(padded), ...results.state];
};

const cond: Converter = (call) => {
  const { b, attrs, scope, inputs } = call;
  const [test, ...bodies] = subgraphsOf(call, 3);
  if (bodies.some(({ heads }) => heads.length !== attrs.int('num_outputs')))
    fail('invalid-model', 'its branches differ in their results');
  const [then, otherwise] = ['then_input_locs', 'else_input_locs'].map((name, i) => {
    const args = located(call, name, inputs);
    return (inner: Builder) => scope.call(bodies[i], args, inner);
  });
  return ops.buildIf(b, truthOf(call, test, inputs, b), then, otherwise);
};

export const CONTROL: Converters = { _cond: cond, _foreach: foreach, _while_loop: whileLoop };
