import { type Block, blocksOf, expressionsOf } from '../../loop-ir/code.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import { loadsOf } from '../../loop-ir/transform.ts';

/** The first and the last moment at which a buffer's contents matter, inclusive. */
export interface Lifetime {
  start: number;
  end: number;
}

/** Moments count the statements outside kernels. `backing` gives the buffers behind one that is a pointer. */
export function lifetimesIn(
  body: Block,
  backing: ReadonlyMap<Buffer, readonly Buffer[]>,
  inputs: readonly Buffer[],
  outputs: readonly Buffer[],
): Map<Buffer, Lifetime> {
  const lifetimes = new Map<Buffer, Lifetime>();
  const loops: Lifetime[] = [];
  let now = 0;
  const touch = (buffer: Buffer) => {
    for (const home of backing.get(buffer) ?? [buffer])
      lifetimes.set(home, { start: lifetimes.get(home)?.start ?? now, end: now });
  };
  const walk = (block: Block, inKernel: boolean) => {
    for (const statement of block) {
      const start = inKernel ? now : ++now;
      for (const { buffer } of expressionsOf(statement).flatMap(loadsOf)) touch(buffer);
      for (const inner of blocksOf(statement)) walk(inner, inKernel || statement.kind === 'kernel');
      if (!inKernel && (statement.kind === 'repeat' || statement.kind === 'while')) loops.push({ start, end: now });
    }
  };
  inputs.forEach(touch);
  walk(body, false);
  now++;
  outputs.forEach(touch);

  // A buffer that is used both inside and outside a loop lives through all of its steps.
  for (const lifetime of lifetimes.values()) {
    for (const { start, end } of loops) {
      const [overlaps, inside] = [
        lifetime.start <= end && start <= lifetime.end,
        start <= lifetime.start && lifetime.end <= end,
      ];
      if (overlaps && !inside)
        Object.assign(lifetime, { start: Math.min(start, lifetime.start), end: Math.max(end, lifetime.end) });
    }
  }
  return lifetimes;
}
