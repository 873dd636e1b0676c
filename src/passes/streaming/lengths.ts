// --lengths: each row of a padded batch ends where the user says, and gives what it would give alone.
import { range } from '../../base/arrays.ts';
import { limitsOf } from '../../base/dtype.ts';
import { describeNode, fail } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import { Builder } from '../../ir/builder.ts';
import { eraseDeadNodes, replaceUses } from '../../ir/edit.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import { tensorType } from '../../ir/types.ts';
import { countTo, withOrder } from '../../ops/coordinates.ts';
import * as ops from '../../ops/index.ts';
import { arithmetic, withTrailingAxes } from '../../ops/shorthands.ts';
import { type WindowAttrs, windowAxes } from '../../ops/window.ts';
import { dependents, dimIn } from '../loops/loop.ts';
import { soleSlicedAxis } from '../loops/values.ts';
import { reversalOf } from '../recurrent/reversals.ts';
import { RESHAPES, reshapedPlace, WINDOWS } from './axes.ts';
import { findPort, type StreamOptions } from './options.ts';
import { findRecurrentAxes, namedAxes, traceTime } from './time-axis.ts';
import { recursAlong, sequencesOf, trace } from './trace.ts';

/** The rows of the batch as some node sees them. */
interface Rows {
  readonly b: Builder;
  /** int64, with one entry for each row. */
  readonly lengths: Value;
  /** The axis of a value that holds the rows. A batch of one needs none. */
  axisIn(value: Value, time?: number): number | undefined;
}

/** A node's new results, and the lengths of the rows in them. */
interface Honoured {
  readonly results?: readonly Value[];
  readonly lengths: Value;
}

/** A vector with an entry for each row, shaped to broadcast against `value`. */
function perRow({ b, axisIn }: Rows, vector: Value, value: Value, time?: number): Value {
  const axis = axisIn(value, time);
  return axis === undefined ? b.op(ops.Reshape, [vector, []]) : withTrailingAxes(b, vector, value.rank - 1 - axis);
}

function honourOperator({ b, lengths, axisIn }: Rows, node: ops.RecurrentNode): readonly Value[] {
  if ((axisIn(node.input(0), 0) ?? 1) !== 1) refuse(node, 'its rows are not those of the batch');
  const each = b.op(ops.Expand, [lengths, ops.vectorOf(b, [ops.sizeOf(b, node.input(0), 1)])]);
  const own = node.inputs[4];
  const least = own ? b.op(ops.Min, [ops.castTo(b, own, 'int64'), each]) : each;
  return b.copy(node, node.inputs.with(4, ops.castTo(b, least, 'int32')));
}

/** Past its end a row keeps its state and gives zeros, as it does in the operators. */
function honourScan(rows: Rows, node: ops.ScanNode): readonly Value[] {
  const { b, lengths } = rows;
  const { body, state, sliced, invariants } = ops.viewScan(node);
  const running = b.op(ops.Less, [countTo(b, ops.sizeOf(b, sliced[0].operand, 0), 1), lengths]);
  const operands = {
    ...node.attrs,
    state: state.map(({ operand }) => operand),
    sliced: [...sliced.map(({ operand }) => operand), running],
  };
  const made = ops.buildScan(b, operands, (inner, before, slices) => {
    const results = inner.inline(body, [
      ...before,
      ...slices.slice(0, -1),
      ...invariants.map(({ operand }) => operand),
    ]);
    const masked = results.map((result, i) => {
      const mask = perRow({ ...rows, b: inner }, slices[sliced.length], before[i] ?? result);
      return inner.op(ops.Where, [mask, result, before[i] ?? 0]);
    });
    return { state: masked.slice(0, before.length), collected: masked.slice(before.length) };
  });
  return [...made.state, ...made.collected];
}

/** A window that reaches past a row's end must find its own padding there. */
function honourWindow(
  rows: Rows,
  node: Node<WindowAttrs & { kernel_shape?: readonly number[]; count_include_pad?: boolean }>,
  time: number,
): Honoured | undefined {
  const { b } = rows;
  const [x, { attrs }] = [node.input(0), node];
  const axis = windowAxes(x.shape.slice(2), attrs.kernel_shape ?? node.input(1).shape.slice(2), attrs)[time - 2];
  const { before, after, span, stride, output } = axis ?? {};
  if (
    typeof before !== 'number' ||
    typeof after !== 'number' ||
    typeof span !== 'number' ||
    output !== node.output.shape[time]
  )
    return undefined;
  if (after > 0 && node.op === ops.AveragePool && !attrs.count_include_pad) return undefined;
  const { add, div, max } = arithmetic(b);
  const lengths = div(max(add(rows.lengths, before + after - span + stride), 0), stride);
  if (after === 0) return { lengths };
  const isReal = b.op(ops.Less, [
    countTo(b, ops.sizeOf(b, x, time), x.rank - 1 - time),
    perRow(rows, rows.lengths, x, time),
  ]);
  const masked = b.op(ops.Where, [isReal, x, node.op === ops.MaxPool ? limitsOf(x.dtype)[0] : 0]);
  return { lengths, results: b.copy(node, node.inputs.with(0, masked)) };
}

function reversedRows({ b, lengths, axisIn }: Rows, x: Value, time: number): Value {
  const batch = axisIn(x, time);
  const wide = batch === undefined ? b.op(ops.Unsqueeze, [x, [x.rank]]) : x;
  const order = [...new Set([time, batch ?? x.rank, ...range(wide.rank)])];
  const reversed = b.op(ops.ReverseSequence, [withOrder(b, wide, order), lengths], { time_axis: 0, batch_axis: 1 });
  const restored = withOrder(
    b,
    reversed,
    order.map((_, i) => order.indexOf(i)),
  );
  return batch === undefined ? b.op(ops.Squeeze, [restored, [x.rank]]) : restored;
}

function lastOfRows(rows: Rows, x: Value, time: number): Value {
  const { b } = rows;
  const last = perRow(rows, b.op(ops.Max, [b.op(ops.Sub, [rows.lengths, 1]), 0]), x, time);
  const shape = ops.vectorOf(
    b,
    range(x.rank).map((axis) => (axis === time ? 1 : ops.sizeOf(b, x, axis))),
  );
  return b.op(ops.GatherElements, [x, b.op(ops.Expand, [last, shape])], { axis: time });
}

/** For a node that works along time. Gives nothing where it would see the padding. */
function honour(rows: Rows, node: Node<unknown>, time: number): Honoured | undefined {
  const { b, lengths } = rows;
  if (ops.isRecurrent(node)) return { lengths, results: honourOperator(rows, node) };
  if (node.is(ops.Scan)) return { lengths, results: honourScan(rows, node) };
  if (WINDOWS.includes(node.op)) return honourWindow(rows, node as Node<WindowAttrs>, time);
  const x = node.input(0);
  const last = dim.sub(x.shape[time] ?? 0, 1);
  if (node.is(ops.Gather) && node.attrs.axis === time && node.input(1).rank <= 1) {
    const index = dimIn(node.input(1));
    if (index !== -1 && index !== last) return index === 0 ? { lengths } : undefined;
    const picked = lastOfRows(rows, x, time);
    return { lengths, results: [node.input(1).rank === 0 ? b.op(ops.Squeeze, [picked, [time]]) : picked] };
  }
  if (node.is(ops.Pad) && node.attrs.mode === 'constant') {
    const [before, after] = ops.resolvePads(x.rank, node.input(1).tensor, node.inputs[3]?.tensor)?.[time] ?? [];
    return typeof before === 'number' && after === 0 ? { lengths: b.op(ops.Add, [lengths, before]) } : undefined;
  }
  const taken = node.op === ops.Slice ? soleSlicedAxis(node) : undefined;
  if (taken?.axis !== time || taken.length === undefined) return undefined;
  if (reversalOf(node.output)) return { lengths, results: [reversedRows(rows, x, time)] };
  if (taken.length === 1)
    return taken.start === last
      ? { lengths, results: [lastOfRows(rows, x, time)] }
      : taken.start === 0
        ? { lengths }
        : undefined;
  const dropped = dim.sub(x.shape[time], taken.length);
  return taken.step === 1 && typeof dropped === 'number'
    ? { lengths: b.op(ops.Max, [b.op(ops.Sub, [lengths, dropped]), 0]) }
    : undefined;
}

function refuse(node: Node<unknown>, reason: string, hint?: string): never {
  return fail('unsupported', `cannot honour the lengths, since ${reason}`, { node: node.sources[0], hint });
}

const nameOf = (node: Node<unknown>): string => describeNode(node.sources[0] ?? { name: '', op: node.op.name });

const holdsLoop = (node: Node): boolean =>
  node.op === ops.While ||
  node.regions.some((region) => region.allNodes().some((inner) => inner.op === ops.While || sequencesOf(inner)));

/** Adds an int32 input of that name to a simplified model, whose graph it changes. */
export function addLengths(model: Model, name: string, options: StreamOptions, warn: (message: string) => void): Model {
  const { graph } = model;
  if (name === '' || findPort([...model.inputs, ...model.outputs], name) !== undefined)
    fail('usage', `the lengths need a name of their own, which '${name}' is not`);
  const named = namedAxes(model, options).inputs;
  const axes = named.size > 0 ? named : findRecurrentAxes(model);
  if (!axes) {
    const loop = graph.nodes().find((node) => holdsLoop(node) || sequencesOf(node));
    if (loop) refuse(loop, 'it does not take one step for each position of an input');
    fail('usage', 'the model has no recurrence, and so no use for lengths');
  }
  const found = traceTime(model, axes);
  const sequences = [...axes].map(([input, axis]) => ({ value: graph.params[input], axis }));
  const batches = new Map(
    sequences.flatMap(({ value, axis }) => (value.rank > 1 ? [[value, axis === 0 ? 1 : 0] as const] : [])),
  );
  const sizes = [...batches].map(([value, axis]) => value.shape[axis]);
  const [count = 1] = sizes;
  const rowPlaces = trace(graph, batches).places;
  const fed = dependents(
    graph,
    sequences.map(({ value }) => value),
    { byChance: false },
  );
  const given = ops.castTo(new Builder(graph.first), graph.addParam(tensorType('int32', [count]), name), 'int64');
  /** The lengths of the rows of each value, or the node that has mixed the padding into them. */
  const known = new Map<Value, Value | Node>(sequences.map(({ value }) => [value, given]));
  const replaced: [Value, Value][] = [];
  const spoilers: Node[] = [];

  for (const node of graph.nodes()) {
    const timed = node.operands.filter((operand) => known.has(operand));
    const isRecurrence = recursAlong(node, found);
    if (holdsLoop(node) && !isRecurrence && timed.length > 0)
      refuse(node, 'it does not take one step for each position');
    const steps = sequencesOf(node)?.read.filter((value) => fed.has(value)) ?? [];
    const isLost = (value: Value) =>
      !found.places.has(value) &&
      (typeof value.shape[0] !== 'number' || typeof sequences[0].value.shape[sequences[0].axis] === 'number');
    if (!isRecurrence && steps.some(isLost)) refuse(node, 'its steps are not the positions of an input');
    if (timed.length === 0 || node.op === ops.Shape || node.op === ops.Size || node.outputs.length === 0) continue;

    const [x, before] = [timed[0], timed.map((operand) => known.get(operand) as Value | Node)];
    const place = found.places.get(sequencesOf(node)?.read.find((value) => known.has(value)) ?? x);
    const spoiler = before.find((entry): entry is Node => 'op' in entry);
    if (spoiler && isRecurrence) refuse(node, `${nameOf(spoiler)} has mixed the padding into its input`);
    let after = spoiler ?? before[0];
    const b = new Builder(node);
    if (!spoiler && place && found.along.includes(node)) {
      const axisIn = (value: Value, time?: number) => {
        if (count === 1) return undefined;
        const fitting = range(value.rank).filter(
          (axis) => axis !== time && dim.broadcastParts(value.shape[axis]).some((size) => sizes.includes(size)),
        );
        const axis = fitting.length > 1 ? rowPlaces.get(value)?.axis : fitting[0];
        return (
          axis ?? refuse(node, 'it is not plain which of its axes is the batch', 'Give the batch a name with --shape.')
        );
      };
      const isPlain = place.outer === 1 && place.inner === 1 && (isRecurrence || node.inputs[0] === x);
      const honoured = isPlain ? honour({ b, lengths: before[0] as Value, axisIn }, node, place.axis) : undefined;
      if (!honoured && isRecurrence) refuse(node, 'its steps are not the positions of an input');
      if (!honoured) spoilers.push(node);
      for (const [i, result] of honoured?.results?.entries() ?? []) replaced.push([node.outputs[i], result]);
      after = honoured?.lengths ?? node;
    } else if (!spoiler && place && RESHAPES.includes(node.op)) {
      const group = reshapedPlace(place, x.shape, node.output.shape)?.group ?? 1;
      if (group > 1) after = b.op(ops.Div, [before[0] as Value, group]);
    }
    for (const output of node.outputs) if (found.places.has(output)) known.set(output, after);
  }
  for (const [old, result] of replaced) replaceUses(old, result);
  eraseDeadNodes(graph);
  for (const node of spoilers)
    warn(`${nameOf(node)} works along time and is no recurrence, so it sees the padding past each row's length.`);
  return { ...model, inputs: [...model.inputs, { name, doc: 'the true length of each row' }] };
}
