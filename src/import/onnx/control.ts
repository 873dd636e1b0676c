// The operators that have subgraphs.

import { range, repeat } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxis } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import type { GraphProto } from '../../codec/onnx/schema.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { erased, filterDims, listType, type Type, tensorType } from '../../ir/types.ts';
import { moveAxis, reversed, sizeOf, vectorOf, WRONG_LENGTH } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { type Call, type Converters, operand } from './call.ts';
import { declaredRank } from './types.ts';

function graphAttribute({ attrs }: Call, name: string): GraphProto {
  const graph = attrs.raw(name) as GraphProto | undefined;
  return graph?.node ? graph : fail('invalid-model', `the subgraph '${name}' is missing`);
}

const operandsFrom = (call: Call, first: number): Value[] =>
  range(Math.max(call.inputs.length - first, 0), first).map((position) => operand(call, position));

const split = (values: readonly Value[], states: number): ops.LoopResults => ({
  state: values.slice(0, states),
  collected: values.slice(states),
});

function rankOf(type: Type): number | undefined {
  if (type.kind === 'optional') return rankOf(type.content);
  return type.kind === 'tensor' ? type.shape?.length : type.element === 'blank' ? undefined : type.element?.length;
}

function withoutRank(type: Type): Type {
  if (type.kind === 'optional') return { ...type, content: withoutRank(type.content) as typeof type.content };
  return type.kind === 'tensor' ? tensorType(type.dtype, undefined) : listType(type.dtype, type.length, undefined);
}

function importLoop(call: Call): Value[] {
  const body = graphAttribute(call, 'body');
  const [limit, condition = true] = call.inputs;
  const state = operandsFrom(call, 2);
  const [counterRank, conditionRank] = [0, 1].map((i) => declaredRank(body.input[i]?.type) ?? 0);
  // The body is built for the ranks that the state starts with, and again without those that a step changes.
  for (let stateTypes = state.map(({ type }) => filterDims(erased(type), () => false, dim.fresh)); ; ) {
    let widened = stateTypes;
    const loop = ops.buildWhile(call.b, { limit, condition, state, stateTypes }, (b, params, iteration) => {
      const counter = counterRank > 0 ? b.op(ops.Unsqueeze, [iteration, range(counterRank)]) : iteration;
      const going = b.constant(Tensor.of('bool', repeat(1, conditionRank), [1]));
      const [next, ...results] = call.subgraph(body, b, [counter, going, ...params]);
      if (!next || results.length < state.length) fail('invalid-model', 'the body of a Loop gives too few results');
      const changesRank = (type: Type, i: number) => ![undefined, rankOf(results[i].type)].includes(rankOf(type));
      if (stateTypes.some(changesRank))
        widened = stateTypes.map((type, i) => (changesRank(type, i) ? withoutRank(type) : type));
      return { condition: next, ...split(results, state.length) };
    });
    if (widened === stateTypes) return [...loop.state, ...loop.collected];
    stateTypes = widened;
  }
}

/** At axis 0 the rank need not be known. */
const toFront = (b: Builder, x: Value, axis = 0): Value =>
  axis === 0 ? x : moveAxis(b, x, normalizeAxis(axis, x.rank), 0);
const fromFront = (b: Builder, x: Value, axis = 0): Value =>
  axis === 0 ? x : moveAxis(b, x, 0, normalizeAxis(axis, x.rank));

interface ScanPlan {
  readonly state: readonly Value[];
  readonly sliced: readonly Value[];
  readonly inputDirections: readonly number[];
  readonly outputDirections: readonly number[];
}

/** Our Scan has one direction, so the tensors that go against the majority are reversed around it. */
function scanInOrder(call: Call, b: Builder, body: GraphProto, plan: ScanPlan): ops.LoopResults {
  const { state, inputDirections, outputDirections } = plan;
  const backwards = [...inputDirections, ...outputDirections].filter(Boolean).length;
  const reverse = 2 * backwards > plan.sliced.length + body.output.length - state.length;
  const oriented = (directions: readonly number[]) => (x: Value, i: number) =>
    Boolean(directions[i]) === reverse ? x : reversed(b, x);
  const sliced = plan.sliced.map(oriented(inputDirections));
  const results = ops.buildScan(b, { state, sliced, reverse, allow_empty: false }, (inner, params, slices) =>
    split(call.subgraph(body, inner, [...params, ...slices]), state.length),
  );
  return { state: results.state, collected: results.collected.map(oriented(outputDirections)) };
}

function scanOperands(call: Call, first: number): Pick<ScanPlan, 'state' | 'sliced'> {
  const operands = operandsFrom(call, first);
  const states = operands.length - call.attrs.int('num_scan_inputs');
  if (states < 0 || states >= operands.length) fail('invalid-model', 'num_scan_inputs does not fit the operands');
  return { state: operands.slice(0, states), sliced: operands.slice(states) };
}

function importScan(call: Call): Value[] {
  const { b, attrs } = call;
  const { state, sliced } = scanOperands(call, 0);
  const inputAxes = attrs.ints('scan_input_axes', []);
  const outputAxes = attrs.ints('scan_output_axes', []);
  const results = scanInOrder(call, b, graphAttribute(call, 'body'), {
    state,
    sliced: sliced.map((x, i) => toFront(b, x, inputAxes[i])),
    inputDirections: attrs.ints('scan_input_directions', []),
    outputDirections: attrs.ints('scan_output_directions', []),
  });
  return [...results.state, ...results.collected.map((y, i) => fromFront(b, y, outputAxes[i]))];
}

/** At opset 8 everything has a batch axis, and each row is scanned to its own length and then padded with zeros. */
function importBatchedScan(call: Call): readonly Value[] {
  const body = graphAttribute(call, 'body');
  const lengths = call.inputs[0];
  const { state, sliced } = scanOperands(call, 1);
  const directions = { inputDirections: call.attrs.ints('directions', []), outputDirections: [] };

  const batches = [...state, ...sliced, ...(lengths ? [lengths] : [])];
  return ops.buildScan(call.b, { state: [], sliced: batches, allow_empty: false }, (b, _, rows) => {
    const whole = rows.slice(state.length, state.length + sliced.length);
    const length = lengths && rows.at(-1);
    const taken = whole.map((x) => (length ? b.op(ops.Slice, [x, [0], vectorOf(b, [length]), [0]]) : x));
    if (length) b.node(ops.Assert, [b.op(ops.Equal, [sizeOf(b, taken[0], 0), length])], { message: WRONG_LENGTH });
    const results = scanInOrder(call, b, body, { state: rows.slice(0, state.length), sliced: taken, ...directions });
    const padded = (y: Value) => {
      const missing = b.op(ops.Sub, [sizeOf(b, whole[0], 0), sizeOf(b, y, 0)]);
      return b.op(ops.Pad, [y, vectorOf(b, [...repeat(0, y.rank), missing, ...repeat(0, y.rank - 1)])]);
    };
    return { collected: [...results.state, ...results.collected.map((y) => (length ? padded(y) : y))] };
  }).collected;
}

export const CONTROL: Converters = {
  If(call) {
    const [then, otherwise] = ['then_branch', 'else_branch'].map((name) => {
      const graph = graphAttribute(call, name);
      return (b: Builder) => call.subgraph(graph, b, []);
    });
    return ops.buildIf(call.b, operand(call, 0), then, otherwise);
  },
  Loop: importLoop,
  SequenceMap: (call) =>
    ops.buildSequenceMap(call.b, operandsFrom(call, 0), (b, args) =>
      call.subgraph(graphAttribute(call, 'body'), b, args),
    ),
  Scan: (call) => (call.opset < 9 ? importBatchedScan(call) : importScan(call)),
};
