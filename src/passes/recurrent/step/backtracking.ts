// Recognition is a deep search in which any step may find that the loop is something else.
import { Refusal, refuse } from '../../../ir/op.ts';

/** Gives up on the reading in hand. `reason` completes "it stays a Scan because". */
export function reject(reason: string): never {
  throw refuse(reason);
}

export function attempt<T>(read: () => T): T | Refusal {
  try {
    return read();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

/** The first choice that can be read. Where none can, it gives up as the first did, or for `otherwise`. */
export function firstReading<C, T>(choices: readonly C[], read: (choice: C) => T, otherwise: string): T {
  let first: Refusal | undefined;
  for (const choice of choices) {
    const reading = attempt(() => read(choice));
    if (!(reading instanceof Refusal)) return reading;
    first ??= reading;
  }
  return reject(first?.reason ?? otherwise);
}
