// Weights lie on the device in chunks, none of them larger than every device can bind.
import type { WeightLayout } from '../../compile/memory/plan.ts';

export const CHUNK_BYTES = 2 ** 27;

/** Where each chunk starts, and then where the last ends. Only a tensor that is too large for one lies in several. */
export function chunksOf({ tensors, bytes }: WeightLayout): number[] {
  const starts = [0];
  for (const { offset, tensor } of tensors) {
    const start = starts[starts.length - 1];
    if (offset > start && offset + tensor.byteLength > start + CHUNK_BYTES) starts.push(offset);
    for (let done = CHUNK_BYTES; done < tensor.byteLength; done += CHUNK_BYTES) starts.push(offset + done);
  }
  return bytes > 0 ? [...starts, bytes] : [];
}
