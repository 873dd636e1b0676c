// Which axis of the inputs is time.
import { groupBy } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { plural } from '../../base/text.ts';
import type { Value } from '../../ir/graph.ts';
import type { Model, Port } from '../../ir/model.ts';
import * as ops from '../../ops/index.ts';
import { dependents } from '../match.ts';
import { findPort, portAt, type StreamOptions } from './options.ts';
import { isWindowed, recursAlong, type Trace, trace } from './trace.ts';

/** The time axis of each input or output that has one, by its position. */
export type TimeAxes = ReadonlyMap<number, number>;

function checkedAxis({ name }: Port, value: Value, axis: number): number {
  const { rank } = value;
  if (Number.isInteger(axis) && axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  return fail('usage', `'${name}' has ${plural(rank, 'dimension')}, and so no axis ${axis}`);
}

export function namedAxes(model: Model, { timeAxes = {} }: StreamOptions): { inputs: TimeAxes; outputs: TimeAxes } {
  const inputs = new Map<number, number>();
  const outputs = new Map<number, number>();
  for (const [name, axis] of Object.entries(timeAxes)) {
    const output = findPort(model.inputs, name) === undefined ? findPort(model.outputs, name) : undefined;
    if (output === undefined) {
      const input = portAt(model.inputs, 'input', name);
      inputs.set(input, checkedAxis(model.inputs[input], model.graph.params[input], axis));
    } else outputs.set(output, checkedAxis(model.outputs[output], model.graph.results[output], axis));
  }
  return { inputs, outputs };
}

export const traceTime = ({ graph }: Model, axes: TimeAxes): Trace =>
  trace(graph, new Map([...axes].map(([input, axis]) => [graph.params[input], axis])));

interface Candidate {
  readonly axes: TimeAxes;
  readonly isOpen: boolean;
  readonly isFirst: boolean;
  readonly found: Trace;
}

/** Axes that have one symbol for their size are one candidate. */
function candidatesOf(model: Model): Candidate[] {
  const all = model.graph.params.flatMap(({ type }, input) => {
    const isState = model.stream?.states.some((state) => state.input === input);
    const shape = type.kind === 'tensor' && !isState ? type.shape : undefined;
    return shape?.flatMap((extent, axis) => (extent === 1 ? [] : { input, axis, extent })) ?? [];
  });
  return [...groupBy(all, (one) => (typeof one.extent === 'number' ? one : one.extent)).values()].map((group) => {
    const axes = new Map(group.map(({ input, axis }) => [input, axis]));
    const [{ extent, axis }] = group;
    return { axes, isOpen: typeof extent !== 'number', isFirst: axis === 0, found: traceTime(model, axes) };
  });
}

const recurs = ({ found }: Candidate): boolean => found.along.some((node) => recursAlong(node, found));
const slides = ({ found }: Candidate): boolean =>
  found.along.some(
    (node) => isWindowed(node) && found.tracedAxes.get(node.input(0))?.axis !== (node.is(ops.STFT) ? 2 : 1),
  );

function chosen(model: Model, tiers: readonly (readonly Candidate[])[]): TimeAxes {
  const best = tiers.find((tier) => tier.length > 0) ?? [];
  if (best.length === 1) return best[0].axes;
  const choices = best.map(({ axes }) =>
    option('timeAxes', Object.fromEntries([...axes].map(([i, axis]) => [model.inputs[i].name, axis]))),
  );
  return fail('usage', 'it is not plain which axis is time', {
    hint: `Name it: ${choices.join(', or ') || option('timeAxes', { NAME: 'AXIS' })}.`,
  });
}

/** For a simplified model that takes a whole sequence. An open size goes before a fixed one, which may be frequency. */
export function findTimeAxes(model: Model): TimeAxes {
  const all = candidatesOf(model);
  const open = all.filter(({ isOpen }) => isOpen);
  const inner = open.filter(({ isFirst }) => !isFirst);
  return chosen(model, [open.filter(recurs), open.filter(slides), inner, all.filter(recurs), all.filter(slides), open]);
}

/** The axis along which a simplified model's recurrences run, if it has any. */
export function findRecurrentAxes(model: Model): TimeAxes | undefined {
  const all = candidatesOf(model).filter(recurs);
  const open = all.filter(({ isOpen }) => isOpen);
  // A sequence and its mask may each have a size of their own.
  const best = open.length > 0 ? open : all;
  const axes = new Map(best.flatMap((candidate) => [...candidate.axes]));
  const together =
    best.length > 1 && best.every(({ found }) => found.along.some((node) => best[0].found.along.includes(node)));
  return best.length === 0 ? undefined : together && axes.size >= best.length ? axes : chosen(model, [best]);
}

/** For a simplified model that keeps state: the one axis along which it carries that on, or else none. */
export function findStatefulAxes(model: Model): TimeAxes {
  const { graph, stream } = model;
  const kept = new Set(stream?.states.map(({ input }) => graph.params[input]));
  const fed = dependents(
    graph,
    graph.params.filter((param) => !kept.has(param)),
  );
  const remembered = [...dependents(graph, kept)].filter((value) => !fed.has(value));
  const carriesOn = ({ found }: Candidate) =>
    found.along.some(
      (node) =>
        (node.is(ops.Concat) || recursAlong(node, found)) && node.operands.some((value) => remembered.includes(value)),
    );
  const all = candidatesOf(model).filter(carriesOn);
  return all.length === 1 ? all[0].axes : new Map();
}
