// Places the buffers whose sizes depend on the data. They share slots as the others do, but a slot can be measured only
// as the program runs, and then takes its memory from the arena's end.
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Block, Code, type Statement } from '../../loop-ir/code.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import { growIfShort, type Memory } from './buffers.ts';
import type { LiveRange } from './live-ranges.ts';
import { bytesOfSlot, type LiveBuffer, shareSlots } from './plan.ts';

interface Slot {
  readonly address: Dim;
  readonly capacity: Dim;
}

/** One place in the program that makes a slot large enough for some buffers. */
interface Reservation {
  readonly slot: Slot;
  readonly buffers: LiveBuffer[];
  /** How many symbols had been bound before it. */
  readonly moment: number;
}

/** Replaces each `allocate`, and gives the buffers' addresses. */
export function placeLate(body: Block, memory: Memory, liveRanges: ReadonlyMap<Buffer, LiveRange>) {
  const addresses = new Map<Dim, Dim>();
  const tenants = new Map<Buffer, { readonly live: LiveBuffer; readonly slot: Slot }>();
  const late = [...memory.late].map(([buffer, shape]) => ({
    buffer,
    dtype: buffer.dtype,
    shape,
    ...(liveRanges.get(buffer) as LiveRange),
  }));
  for (const sharing of shareSlots(late)) {
    const slot = { address: dim.fresh(), capacity: dim.fresh() };
    for (const live of sharing) {
      tenants.set(live.buffer, { live, slot });
      addresses.set(live.buffer.address, slot.address);
    }
  }

  let moment = 0;
  const boundAt = new Map<Dim, number>();
  const serves = (reservation: Reservation, { shape }: LiveBuffer) =>
    shape.flatMap(dim.symbolsOf).every((symbol) => (boundAt.get(symbol) ?? 0) <= reservation.moment);

  const reserving = ({ slot, buffers }: Reservation): Block => {
    const code = new Code();
    growIfShort(code, memory.top, slot, bytesOfSlot(buffers));
    return code.statements;
  };

  /** A reservation also serves the slot's later buffers in its block, as far as their sizes are known by then. */
  function place(block: Block): Block {
    const latest = new Map<Slot, Reservation>();
    const placed = block.flatMap((statement): (Statement | Reservation)[] => {
      if (statement.kind === 'bind') boundAt.set(statement.symbol, ++moment);
      if (statement.kind === 'if')
        return [{ ...statement, body: place(statement.body), otherwise: place(statement.otherwise) }];
      if (statement.kind === 'repeat' || statement.kind === 'while')
        return [{ ...statement, body: place(statement.body) }];
      const tenant = statement.kind === 'allocate' && tenants.get(statement.buffer);
      if (!tenant) return [statement];
      const { live, slot } = tenant;
      const earlier = latest.get(slot);
      if (earlier && serves(earlier, live)) {
        earlier.buffers.push(live);
        return [];
      }
      const reservation = { slot, buffers: [live], moment };
      latest.set(slot, reservation);
      return [reservation];
    });
    return placed.flatMap((item) => ('kind' in item ? item : reserving(item)));
  }

  return { body: late.length > 0 ? place(body) : body, addresses };
}
