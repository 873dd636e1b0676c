import { type Block, blocksOf } from '../../loop-ir/code.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import { buffersOf } from '../../loop-ir/parameters.ts';

/** The first and the last moment at which a buffer's contents matter, inclusive. */
export interface LiveRange {
  start: number;
  end: number;
}

/** Moments count the statements outside kernels. `backing` gives the buffers behind one that is a pointer. */
export function liveRangesIn(
  body: Block,
  backing: ReadonlyMap<Buffer, readonly Buffer[]>,
  inputs: readonly Buffer[],
  outputs: readonly Buffer[],
): Map<Buffer, LiveRange> {
  const ranges = new Map<Buffer, LiveRange>();
  const loops: LiveRange[] = [];
  let now = 0;
  const touch = (buffer: Buffer) => {
    for (const allocation of backing.get(buffer) ?? [buffer])
      ranges.set(allocation, { start: ranges.get(allocation)?.start ?? now, end: now });
  };
  const walk = (block: Block) => {
    for (const statement of block) {
      const start = ++now;
      if (statement.kind === 'allocate') touch(statement.buffer);
      buffersOf(statement).forEach(touch);
      if (statement.kind !== 'kernel') blocksOf(statement).forEach(walk);
      if (statement.kind === 'repeat' || statement.kind === 'while') loops.push({ start, end: now });
    }
  };
  inputs.forEach(touch);
  walk(body);
  now++;
  outputs.forEach(touch);

  // A buffer that is used both inside and outside a loop lives through all of its steps.
  for (const range of ranges.values()) {
    for (const { start, end } of loops) {
      const overlaps = range.start <= end && start <= range.end;
      const inside = start <= range.start && range.end <= end;
      if (overlaps && !inside)
        Object.assign(range, { start: Math.min(start, range.start), end: Math.max(end, range.end) });
    }
  }
  return ranges;
}
