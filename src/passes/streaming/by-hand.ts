// Models that pass their state by hand. Their graphs stay as they are.
import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import * as dim from '../../dim/index.ts';
import type { Model } from '../../ir/model.ts';
import type { StateExtent, StreamState } from '../../ir/stream.ts';
import { formatType } from '../../ir/types.ts';
import { byPort, portAt, type StreamOptions } from './options.ts';

/** The axis of one of the `inputs` that has this size. */
export function extentAmong({ graph }: Model, inputs: readonly number[], extent: dim.Dim): StateExtent | undefined {
  if (typeof extent === 'number') return extent;
  const sizes = dim.broadcastParts(extent);
  for (const input of inputs) {
    const axis = graph.params[input].tensor.shape?.findIndex((size) => sizes.includes(size)) ?? -1;
    if (axis >= 0) return { input, axis };
  }
  return undefined;
}

/** Whether a size comes back larger, where every other size is 1. */
function comesBackLarger(before: dim.Dim, after: dim.Dim | undefined): boolean {
  const trial = 2;
  return dim.provedLess(
    trial,
    dim.substitute(after ?? 0, (symbol) => (symbol === before ? trial : 1)),
  );
}

function pairUp(model: Model, input: number, output: number, others: readonly number[]): StreamState {
  const before = model.graph.params[input].tensor;
  const after = model.graph.results[output].tensor;
  const name = model.inputs[input].name;
  const source = model.outputs[output].name;
  const hint = `Give its shape with ${option('shapes', { [name]: '…' })}`;
  const sizes = before.shape ?? fail('unknown-rank', `the rank of the state '${name}' is unknown`, { hint });
  const returned = after.shape ?? sizes;
  const clashes = (size: dim.Dim, axis: number) =>
    typeof size === 'number' && dim.equal(size, returned[axis]) === false;
  if (before.dtype !== after.dtype || returned.length !== sizes.length || sizes.some(clashes))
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
