// Results whose elements are not handed over until they are asked for. Until then nobody can have changed them, so the
// model, when it is fed one, may read it where it already lies.
import { sameItems } from '../base/arrays.ts';
import type { HeldTensor } from '../runtime/runner.ts';
import { type InputTensor, sizeOf } from '../runtime/tensors.ts';
import { Tensor } from './tensor.ts';

const HELD = Symbol('held');

export const isHeld = (result: InputTensor): result is HeldTensor => 'release' in result;

export function tensorHolding(type: Tensor['type'], result: HeldTensor): Tensor {
  let held: HeldTensor | undefined = result;
  let data: Tensor['data'] | undefined;
  function setData(elements: Tensor['data'] | undefined): void {
    held?.release();
    held = undefined;
    data = elements;
  }
  function getData(): Tensor['data'] | undefined {
    if (held) setData(new Tensor(type, held.data as Tensor['data']).data);
    return data;
  }
  const tensor = new Tensor(type, type === 'float16' ? new Uint16Array() : []);
  return Object.defineProperties(tensor, {
    dims: { value: [...result.dims] },
    size: { value: sizeOf(result.dims) },
    data: { get: getData, set: setData },
    // transformers.js looks at this in every feed, so it must not fetch them. A copy of the tensor reads `data` first.
    cpuData: { get: () => data, set: setData },
    [HELD]: { get: () => held },
    [Symbol.for('nodejs.util.inspect.custom')]: { value: () => tensor.reshape(tensor.dims) },
  });
}

/** What a feed holds, unless its elements have been handed over, or it has been given other dims. */
export function heldBy(feed: InputTensor | undefined): HeldTensor | undefined {
  const held = (feed as { [HELD]?: HeldTensor } | undefined)?.[HELD];
  return held && Array.isArray(feed?.dims) && sameItems(held.dims, feed.dims) ? held : undefined;
}
