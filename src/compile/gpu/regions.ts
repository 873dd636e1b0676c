// A GPU's arena is no one run of memory, since a buffer may not be read through one binding and written through another.
// Each `extend` adds a region, which is a buffer of its own on the device, and each slot of the plan is a region.
import { bytesPerElement } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { ALIGNMENT } from '../../runtime/header.ts';
import type { Memory } from '../memory/buffers.ts';
import type { LiveRange } from '../memory/live-ranges.ts';
import { type LiveBuffer, layOutSlots, shareSlots } from '../memory/plan.ts';
import type { LayoutCode } from '../memory/state.ts';

/** So that no two regions have one address. */
const NOT_EMPTY = { dtype: 'uint8', shape: [1] } as const;

/** The two buffers that a loop exchanges share a region, so that a shader can exchange them too. */
export function layOutRegions(
  { header, prepare, run }: LayoutCode,
  memory: Memory,
  liveRanges: ReadonlyMap<Buffer, LiveRange>,
): { addresses: Map<Dim, Dim>; arenaBytes?: undefined } {
  const pairs = new Map([...memory.backing.values()].map(([first, second]) => [first, second]));
  const seconds = new Set(pairs.values());
  const live = [...memory.planned].flatMap(([buffer, shape]): LiveBuffer[] => {
    const range = liveRanges.get(buffer);
    if (!range || seconds.has(buffer)) return [];
    const line = ALIGNMENT / bytesPerElement(buffer.dtype);
    const twice = [2, line, dim.ceilDiv(dim.product(shape), line)];
    return [{ buffer, dtype: buffer.dtype, shape: pairs.get(buffer) ? twice : shape, ...range }];
  });
  const slots = shareSlots(live);
  const firstBound = header.take(slots.length + 1);
  const bounds = layOutSlots(
    prepare,
    slots.map((slot) => [...slot, NOT_EMPTY]),
    header.bytes,
  );
  for (const bound of bounds.slice(1)) prepare.extend(e.size(bound));
  header.handOver(prepare, run, firstBound, bounds);
  run.bind(memory.top, e.size(bounds[slots.length]));

  const addresses = new Map<Dim, Dim>([...memory.planned.keys()].map(({ address }) => [address, 0]));
  for (const [i, slot] of slots.entries())
    for (const { buffer, shape } of slot) {
      const second = pairs.get(buffer);
      addresses.set(buffer.address, bounds[i]);
      if (second) addresses.set(second.address, dim.add(bounds[i], dim.mul(shape[2], ALIGNMENT)));
    }
  return { addresses };
}
