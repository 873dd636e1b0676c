// `lengths`: each row of a padded batch ends where the user says, and gives what it would give alone.

import { range } from '../../base/arrays.ts';
import { describeNode, fail } from '../../base/errors.ts';
import type { Notify } from '../../base/notices.ts';
import { option } from '../../base/option-names.ts';
import * as dim from '../../dim/index.ts';
import { Builder } from '../../ir/builder.ts';
import { eraseDeadNodes, replaceUses } from '../../ir/edit.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import { tensorType } from '../../ir/types.ts';
import { checkedLengths, sizeOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { dependents } from '../match.ts';
import { regroups, reshapedAxis } from '../streaming/axes.ts';
import { findPort, type StreamOptions } from '../streaming/options.ts';
import { findRecurrentAxes, namedAxes, type TimeAxes, traceTime } from '../streaming/time-axis.ts';
import { recursAlong, sequencesOf, type Trace, trace } from '../streaming/trace.ts';
import { combinesPadding, computesWithLength } from './padded-length.ts';
import { type Honoured, honour, type Rows, refuse } from './row-ends.ts';

const OUT_OF_STEP = 'it does not take one step for each position of an input';

const nameOf = (node: Node<unknown>): string => describeNode(node.sources[0] ?? { name: '', op: node.op.name });

const isLoop = (node: Node): boolean => node.op === ops.While || sequencesOf(node) !== undefined;
const holdsLoop = (node: Node): boolean => node.regions.some((region) => region.allNodes().some(isLoop));

/** The axes of a simplified model's inputs that its recurrences run along. */
export function recurrentAxesOf(model: Model, options: StreamOptions): TimeAxes {
  const named = namedAxes(model, options).inputs;
  const axes = named.size > 0 ? named : findRecurrentAxes(model);
  if (axes && traceTime(model, axes).along.some(isLoop)) return axes;
  const loop = model.graph.nodes().find((node) => isLoop(node) || holdsLoop(node));
  return loop ? refuse(loop, OUT_OF_STEP) : fail('usage', 'the model has no recurrence, and so no use for lengths');
}

/** Refuses each loop that may run along time, and whose steps cannot be matched to positions. */
function checkLoops({ graph }: Model, axes: TimeAxes, found: Trace): void {
  const sequences = [...axes.keys()].map((input) => graph.params[input]);
  const fed = dependents(graph, sequences, { byChance: false });
  const isFixed = [...axes].some(([input, axis]) => typeof graph.params[input].shape[axis] === 'number');
  const isLost = (value: Value) =>
    fed.has(value) && !found.tracedAxes.has(value) && (isFixed || typeof value.tensor.shape?.[0] !== 'number');
  for (const node of graph.nodes().filter((node) => !recursAlong(node, found))) {
    const hides =
      (node.op === ops.While || holdsLoop(node)) && node.operands.some((value) => found.tracedAxes.has(value));
    if (hides || sequencesOf(node)?.read.some(isLost)) refuse(node, OUT_OF_STEP);
  }
}

/** The batch is the first axis of a sequence that is not time. */
function batchOf({ graph }: Model, axes: TimeAxes): { count: dim.Dim; finderFor(node: Node): Rows['axisIn'] } {
  const seeds = [...axes].map(([input, axis]) => [graph.params[input], axis === 0 ? 1 : 0] as const);
  const batches = new Map(seeds.filter(([value]) => value.rank > 1));
  const sizes = [...batches].map(([value, axis]) => value.shape[axis]);
  const [count = 1] = sizes;
  const { tracedAxes } = trace(graph, batches);
  const isBatch = (extent: dim.Dim) => dim.broadcastParts(extent).some((size) => sizes.includes(size));
  const finderFor = (node: Node) => (value: Value, time?: number) => {
    if (count === 1) return undefined;
    const fitting = range(value.rank).filter((axis) => axis !== time && isBatch(value.shape[axis]));
    const axis = fitting.length > 1 ? tracedAxes.get(value)?.axis : fitting[0];
    return (
      axis ?? refuse(node, 'it is not plain which of its axes is the batch', `Name the batch with ${option('shapes')}.`)
    );
  };
  return { count, finderFor };
}

/** Adds an int32 input of that name to a simplified model, whose graph it changes. */
export function addLengths(model: Model, name: string, axes: TimeAxes, notify: Notify): Model {
  const { graph } = model;
  if (name === '' || findPort([...model.inputs, ...model.outputs], name) !== undefined)
    fail('usage', `the lengths need a name of their own, which '${name}' is not`);
  const found = traceTime(model, axes);
  const batch = batchOf(model, axes);
  checkLoops(model, axes, found);
  const [[input, axis]] = axes;
  const b = new Builder(graph.first);
  const nodes = graph.nodes();
  const param = graph.addParam(tensorType('int32', [batch.count]), name);
  const given = checkedLengths(b, param, sizeOf(b, graph.params[input], axis), name);
  const timeSizes = [...axes].flatMap(([each, along]) => dim.symbolsOf(graph.params[each].shape[along]));
  const lengthsOf = new Map([...axes.keys()].map((input) => [graph.params[input], given]));
  /** For each value that depends on the padding, the node that let it in. */
  const spoilers = new Map<Value, Node>();
  const replaced: (readonly [Value, Value])[] = [];

  function timeIn(value: Value): number | undefined {
    const traced = lengthsOf.has(value) ? found.tracedAxes.get(value) : undefined;
    return traced?.outer === 1 && traced.inner === 1 ? traced.axis : undefined;
  }

  /** Gives nothing where a node lets the padding in. */
  function keepToRows(node: Node, x: Value, lengths: Value): Honoured | undefined {
    const b = new Builder(node);
    const traced = found.tracedAxes.get(x);
    if (!traced) return undefined;
    if (!found.along.includes(node)) {
      const group = (regroups(node.op) && reshapedAxis(traced, x.shape, node.output.shape)?.group) || 1;
      return { lengths: group > 1 ? b.op(ops.Div, [lengths, group]) : lengths };
    }
    const isPlain = timeIn(x) !== undefined && (recursAlong(node, found) || node.inputs[0] === x);
    return isPlain ? honour({ b, lengths, axisIn: batch.finderFor(node), timeIn }, node, traced.axis) : undefined;
  }

  for (const node of nodes) {
    if (node.op === ops.Shape || node.op === ops.Size || node.outputs.length === 0) continue;
    const x = [...(sequencesOf(node)?.read ?? []), ...node.operands].find((value) => lengthsOf.has(value));
    const earlier = node.operands.map((value) => spoilers.get(value)).find(Boolean);
    const honoured = x && !earlier ? keepToRows(node, x, lengthsOf.get(x) ?? given) : undefined;
    if (!honoured && recursAlong(node, found))
      refuse(node, earlier ? `${nameOf(earlier)} has mixed the padding into its input` : OUT_OF_STEP);
    const spoils = (x ? !honoured : combinesPadding(node, timeSizes)) || computesWithLength(node, timeSizes);
    for (const [i, output] of node.outputs.entries()) {
      if (honoured?.results) replaced.push([output, honoured.results[i]]);
      if (honoured?.lengths && found.tracedAxes.has(output)) lengthsOf.set(output, honoured.lengths);
      if (earlier || spoils) spoilers.set(output, earlier ?? node);
    }
  }
  for (const node of new Set(graph.results.flatMap((result) => spoilers.get(result) ?? [])))
    notify('padding-seen', `${nameOf(node)} works along time in a way that counts the padding past each row's length`);
  for (const [old, result] of replaced) replaceUses(old, result);
  eraseDeadNodes(graph);
  return { ...model, inputs: [...model.inputs, { name, doc: 'the true length of each row' }] };
}
