// A long loop that only copies or clears is one instruction, which the engine runs with the processor's widest moves.
import { bytesPerElement } from '../../base/dtype.ts';
import { estimate } from '../../compile/memory/view.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Repeat } from '../../loop-ir/code.ts';
import type { Access } from '../../loop-ir/expr.ts';
import { bind } from '../../loop-ir/transform.ts';

/** Below this, the engine's call costs more than it saves. */
const LEAST_BYTES = 2048;

export interface BulkMove {
  readonly to: Access;
  /** Absent where the bytes are cleared. */
  readonly from?: Access;
  readonly bytes: Dim;
}

export function asBulkMove({ counter, count, parallel, body: [statement, ...others] }: Repeat): BulkMove | undefined {
  if (!parallel || statement?.kind !== 'store' || others.length > 0) return undefined;
  const { target, value } = statement;
  const startOf = (access: Access) =>
    access.buffer.dtype === value.dtype && !access.offset && dim.slopeOf(access.index, counter) === value.lanes
      ? { ...access, index: bind(access.index, new Map([[counter, 0]])) }
      : undefined;
  const to = startOf(target);
  const from = value.kind === 'load' ? startOf(value) : undefined;
  const clears = value.kind === 'literal' && (Object.is(value.value, 0) || value.value === 0n);
  if (!to || !(from || clears)) return undefined;
  const bytes = dim.mul(dim.max(count, 0), value.lanes * bytesPerElement(value.dtype));
  return estimate(bytes) >= LEAST_BYTES ? { to, from, bytes } : undefined;
}
