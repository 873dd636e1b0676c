// Models that pass their state by hand. Their graphs stay as they are.
import { range } from '../../base/arrays.ts';
import { fail, isError } from '../../base/errors.ts';
import { option, quote } from '../../base/option-names.ts';
import * as dim from '../../dim/index.ts';
import type { Model } from '../../ir/model.ts';
import type { StateExtent, StreamState } from '../../ir/stream.ts';
import { formatType, type Type } from '../../ir/types.ts';
import { byPort, portAt, type StreamOptions } from './options.ts';

/** The axis of one of the `inputs` that has this size, or that it is a multiple of. */
export function extentAmong(model: Model, inputs: readonly number[], extent: dim.Dim): StateExtent | undefined {
  if (typeof extent === 'number') return extent;
  const sizes = dim.broadcastParts(extent);
  for (const input of inputs) {
    const axis = model.graph.params[input].tensor.shape?.findIndex((size) => sizes.includes(size)) ?? -1;
    if (axis >= 0) return { input, axis };
  }
  const [{ coefficient: times }, ...others] = dim.termsOf(sizes[0]);
  const single =
    others.length === 0 && times > 1 ? extentAmong(model, inputs, dim.floorDiv(sizes[0], times)) : undefined;
  return typeof single === 'object' ? { ...single, times } : undefined;
}

/** Whether a size comes back larger, where every other size is 1. */
function comesBackLarger(before: dim.Dim, after: dim.Dim | undefined): boolean {
  const trial = 2;
  return dim.provedLess(
    trial,
    dim.substitute(after ?? 0, (symbol) => (symbol === before ? trial : 1)),
  );
}

/** Whether an output of one type may be fed to an input of the other. */
function canFeed(after: Type, before: Type): boolean {
  if (after.kind !== 'tensor' || before.kind !== 'tensor' || before.dtype !== after.dtype) return false;
  const { shape: sizes = [] } = before;
  const returned = (before.shape && after.shape) ?? sizes;
  const clashes = (size: dim.Dim, axis: number) =>
    typeof size === 'number' && dim.equal(size, returned[axis]) === false;
  return returned.length === sizes.length && !sizes.some(clashes);
}

/** The words that tell a state before a call from the same state after it. */
const DIRECTIONS = /^(in|out|input|output|init|initial|final|old|new|prev|next|past|present|updated)$/;

function stemOf(name: string): string {
  const spaced = name
    .replace(/:0$/, '')
    .replace('past_key_values', '')
    .replace(/([a-z])([A-Z])/g, '$1 $2');
  const words = spaced.toLowerCase().match(/[a-z]+|\d+/g) ?? [];
  return words.filter((word) => !DIRECTIONS.test(word)).join('');
}

/** The inputs that look like state, each with the output that its name and its shape pair it with. */
export function likelyStates({ inputs, outputs, graph }: Model): Map<number, number> {
  const pairs = new Map<number, number>();
  for (const [input, { name }] of inputs.entries()) {
    const stem = stemOf(name);
    // PyTorch calls the first and the last states `h0` and `hn`.
    const stems = [stem, `${stem.replace(/0$/, '')}n`];
    const output = outputs.findIndex(
      (port, i) =>
        stems.includes(stemOf(port.name)) &&
        ![...pairs.values()].includes(i) &&
        canFeed(graph.results[i].type, graph.params[input].type),
    );
    if (/[a-z]/.test(stem) && output >= 0) pairs.set(input, output);
  }
  // Something must be pushed, and `audio_in` pairs with `audio_out` as well as any state does.
  if (pairs.size === inputs.length) pairs.delete(0);
  return pairs;
}

/** Where a model with such pairs cannot be rewritten, the error says how to drive it as it is. */
export function proposingStates<T>(model: Model, rewrite: () => T): T {
  try {
    return rewrite();
  } catch (error) {
    const pairs = [...likelyStates(model)].map(([input, output]) => [
      model.inputs[input].name,
      quote(model.outputs[output].name),
    ]);
    if (pairs.length === 0 || !isError(error, 'usage', 'unsupported', 'unknown-rank')) throw error;
    const hint = `The model seems to pass its state by hand. Feed that back with ${option('states', Object.fromEntries(pairs))}.`;
    return fail(error.code, error.reason, { node: error.node, hint, cause: error.cause });
  }
}

function pairUp(model: Model, input: number, output: number, others: readonly number[]): StreamState {
  const before = model.graph.params[input].tensor;
  const after = model.graph.results[output].tensor;
  const name = model.inputs[input].name;
  const source = model.outputs[output].name;
  const hint = `Give its shape with ${option('shapes', { [name]: '…' })}`;
  const sizes = before.shape ?? fail('unknown-rank', `the rank of the state '${name}' is unknown`, { hint });
  if (!canFeed(after, before))
    fail(
      'usage',
      `'${source}' is ${formatType(after)}, and cannot be fed to '${name}', which is ${formatType(before)}`,
    );

  const open = sizes.filter((size) => typeof size !== 'number');
  const shape = sizes.map((size, axis): StateExtent => {
    const known = extentAmong(model, others, size);
    if (known !== undefined) return known;
    if (comesBackLarger(size, after.shape?.[axis])) return 0;
    // A state's only open size is the batch, even where the source does not say so.
    const isBatch = open.length === 1 && others.length > 0 && model.graph.params[others[0]].tensor.shape?.length;
    if (isBatch) return { input: others[0], axis: 0 };
    return fail('usage', `nothing tells the size of axis ${axis} of the state '${name}' at the start`, { hint });
  });
  return { input, output, shape, grows: shape.some((extent, axis) => extent === 0 && sizes[axis] !== 0) };
}

/** The model's states, with the pairs that the user names. */
export function pairedStates(model: Model, options: StreamOptions): StreamState[] {
  const pairs = byPort(model.inputs, 'input', options.states);
  const kept = (model.stream?.states ?? []).filter(({ input }) => !pairs.has(input));
  const others = range(model.inputs.length).filter((i) => !pairs.has(i) && !kept.some(({ input }) => input === i));
  const added = [...pairs].map(([input, name]) => pairUp(model, input, portAt(model.outputs, 'output', name), others));
  return [...kept, ...added];
}
