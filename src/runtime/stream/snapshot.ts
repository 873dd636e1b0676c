// A stream's saved state. Users store it, so its form may not change: `tensors` has the states, then what waits of each
// timed input or was last pushed to another, then the open sums of each output. A port with nothing to keep has an empty
// one. Before a sequence there are none.
import { fail } from '../../base/errors.ts';
import { isTensorFor } from '../feeds.ts';
import type { Port } from '../manifest.ts';
import { type NumericTensor, sizeOf } from '../tensors.ts';
import type { Framer } from './framer.ts';

/** All that a stream remembers. It survives `structuredClone`. */
export interface StreamSnapshot {
  readonly steps: number;
  readonly waiting: readonly number[];
  readonly tensors: readonly NumericTensor[];
}

/** `ports` has one for each tensor, and `states` are the first of them. */
export function checkSnapshot(
  snapshot: StreamSnapshot,
  ports: readonly Port[],
  states: readonly Port[],
  framers: readonly Framer[],
): void {
  const { steps, waiting, tensors } = snapshot ?? {};
  const fits = (port: Port, i: number) =>
    isTensorFor(port, tensors[i]) && tensors[i].data.length === sizeOf(tensors[i].dims);
  const hasDims = ({ dims }: Port, i: number) =>
    dims.every((extent, axis) => typeof extent !== 'number' || extent === tensors[i].dims[axis]);
  const hasLengths = tensors?.length === ports.length && waiting?.length === framers.length;
  const resumes = (framer: Framer, i: number) => framer.canHold(tensors[ports.indexOf(framer.port)], waiting[i]);
  const isWhole = hasLengths && ports.every(fits) && states.every(hasDims) && framers.every(resumes);
  if (!Number.isInteger(steps) || !(isWhole || tensors?.length === 0))
    fail('usage', "that is no state of this model's stream");
}
