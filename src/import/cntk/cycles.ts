// CNTK has no loop. A cycle through PastValue is a Scan forwards, and one through FutureValue a Scan backwards.
import { isDefined } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import type { Primitive } from '../../codec/cntk/composite.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { concat, filled, sizeOf, sliceAxis, unsqueeze, vectorOf, withTrailingAxes } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { Attributes } from '../common/attributes.ts';
import { takes } from './call.ts';
import { components } from './components.ts';
import { type Graph, isDelay, outputUid, sourceNodeOf } from './graph.ts';
import { aligned, dynamicSizes, laidOut, type Operand, rankOf, sampleSizes, withRank } from './operand.ts';
import { initialState, offsetIn } from './primitives/delays.ts';
import type { Scope } from './scope.ts';

/** The members, each after those whose outputs it reads. Absent if a cycle is left once the `cut` edges are given. */
function inOrder(graph: Graph, members: readonly Primitive[], cut: (edge: string) => boolean): Primitive[] | undefined {
  const inside = new Set(members);
  const dependenciesOf = (node: Primitive) =>
    graph
      .inputsOf(node)
      .map((edge) => (cut(edge) ? undefined : graph.producerOf(edge)))
      .filter(isDefined)
      .filter((producer) => inside.has(producer));
  const groups = components(members, dependenciesOf);
  return groups.some(([node, other]) => other || dependenciesOf(node).includes(node)) ? undefined : groups.flat();
}

const PROBED_DELAY = takes(2, ({ b, attrs }, x, initial) =>
  laidOut(x, b.op(ops.Add, aligned(b, [x, initialState(b, initial, offsetIn(attrs), false)]))),
);

/**
 * A state's shape is not in the file, and its initial value is mostly a scalar. So the cycle is first built once
 * around, from the edges whose shapes the file does give. Only the shapes of the results are used.
 */
function probe(scope: Scope, members: readonly Primitive[], clock: Operand): Scope {
  const { b, graph } = scope;
  const inner = scope.nested();
  const own = new Set(members.flatMap((node) => graph.outputsOf(node)));
  const declared = (edge: string) => (own.has(edge) ? graph.declarationOf(edge)?.shape : undefined);
  for (const edge of own) {
    const sizes = declared(edge)?.map((size) => (size < 0 ? 1 : size));
    if (!sizes) continue;
    const dtype = graph.declarationOf(edge)?.dtype ?? clock.value.dtype;
    inner.values.set(edge, laidOut(clock, filled(b, dtype, vectorOf(b, [...dynamicSizes(b, clock), ...sizes]))));
  }
  const order =
    inOrder(graph, members, (edge) => declared(edge) !== undefined) ??
    fail('unsupported', 'the file does not give the shape of the state of a recurrence');
  for (const node of order) inner.run(node, isDelay(node) ? PROBED_DELAY : undefined);
  return inner;
}

/** The state for one delay. With an offset above 1 it is a queue, oldest first. */
interface Memory {
  readonly node: Primitive;
  /** The edge that is delayed. */
  readonly source: string;
  readonly offset: number;
  readonly start: Value;
}

function memoryOf(scope: Scope, node: Primitive, probed: Scope, clock: Operand): Memory {
  const { b, graph } = scope;
  const [source, given] = graph.inputsOf(node);
  // A free size starts the probe as 1, and has come to its true value by the end of the step.
  const ends = [outputUid(node), source].map((edge) => probed.values.get(edge));
  const state = laidOut(clock, b.op(ops.Add, aligned(b, ends)));
  const offset = offsetIn(new Attributes(node.attributes));
  const initial = initialState(b, scope.values.get(given), offset, node.op === 'FutureValue');
  const sizes = [...(offset > 1 ? [offset] : []), sizeOf(b, clock.value, 1), ...sampleSizes(b, state)];
  const value = ops.castTo(b, withRank(b, initial, rankOf(state)), state.value.dtype);
  return { node, source, offset, start: b.op(ops.Expand, [value, vectorOf(b, sizes)]) };
}

const recall = (b: Builder, { offset }: Memory, state: Value) => (offset > 1 ? b.op(ops.Gather, [state, 0]) : state);

const remember = (b: Builder, { offset }: Memory, state: Value, next: Value) =>
  offset > 1 ? concat(b, [sliceAxis(b, state, 0, 1, dim.MAX_EXTENT), unsqueeze(b, next, [0])], 0) : next;

function scanCycle(scope: Scope, members: readonly Primitive[], wanted: readonly string[]): Operand[] {
  const { b, graph } = scope;
  const inside = new Set<Primitive | undefined>(members);
  const delays = members.filter(isDelay);
  const others = members.filter((node) => !isDelay(node));
  const isOutside = (edge: string) => !inside.has(graph.producerOf(edge));
  const order = inOrder(graph, others, () => false) ?? fail('invalid-model', 'a cycle has no PastValue or FutureValue');
  if (delays.some(({ op }) => op !== delays[0].op)) fail('invalid-model', 'a cycle runs both forwards and backwards');
  if (delays.some((node) => node.inputs.length !== 2 || !isOutside(graph.edge(node.inputs[1]))))
    fail('invalid-model', 'a cycle has no initial state outside itself');

  const read = new Set(others.flatMap((node) => graph.inputsOf(node)).filter(isOutside));
  const sequences = [...read].filter((edge) => scope.values.get(edge).dynamic === 2);
  if (sequences.length === 0) fail('unsupported', 'a recurrence reads no sequence, so nothing says how long it runs');
  const sliced = sequences.map((edge) => scope.values.get(edge));
  const [clock] = sliced;
  const probed = probe(scope, members, clock);
  // Reading an edge that met an obstacle gives this up too, with no second report.
  for (const node of members) probed.values.get(outputUid(node));
  const memories = delays.map((node) => memoryOf(scope, node, probed, clock));

  const mask = clock.lengths ? [ops.lengthMask(b, clock.value, clock.lengths)] : [];
  const operands = {
    state: memories.map(({ start }) => start),
    sliced: [...sliced.map(({ value }) => value), ...mask],
    reverse: delays[0].op === 'FutureValue',
    allow_empty: false,
  };
  const { collected } = ops.buildScan(b, operands, (inner, state, slices) => {
    const step = scope.nested(inner);
    for (const [i, edge] of sequences.entries()) step.values.set(edge, { value: slices[i], dynamic: 1 });
    for (const [i, memory] of memories.entries())
      step.values.set(outputUid(memory.node), { value: recall(inner, memory, state[i]), dynamic: 1 });
    for (const node of order) step.run(node);

    const running = slices.at(sequences.length);
    const runs = (x: Operand, flags: Value) =>
      rankOf(x) === 0 ? inner.op(ops.Squeeze, [flags, [1]]) : withTrailingAxes(inner, flags, rankOf(x) - 1);
    return {
      state: memories.map((memory, i) => {
        const x = step.values.get(memory.source);
        const next = remember(inner, memory, state[i], x.value);
        return running ? inner.op(ops.Where, [runs(x, running), next, state[i]]) : next;
      }),
      collected: wanted.map((edge) => {
        const x = step.values.get(edge);
        return running ? inner.op(ops.Where, [runs(x, running), x.value, 0]) : x.value;
      }),
    };
  });
  return collected.map((value) => laidOut(clock, value));
}

/** Imports a strongly connected component. `wanted` are those of its edges that anything outside it reads. */
export function runCycle(scope: Scope, members: readonly Primitive[], wanted: readonly string[]): void {
  const named = members.find(isDelay) ?? members[0];
  const results = scope.session.node(
    sourceNodeOf(named),
    scope.b,
    () => scanCycle(scope, members, wanted),
    () => scope.operandsOf(members),
  );
  if (!results) for (const node of members) scope.block(node);
  for (const [i, result] of results?.entries() ?? []) scope.values.set(wanted[i], result);
}
