// An addon's source may be compiled as several units at once, each of which defines only some of its functions.
import type { Definer } from '../c/emit.ts';

/** The functions are dealt out into lots, which any number of units that divides this can share evenly. */
const LOTS = 24;
/** A unit of less C would spend too much of its time on the headers. */
const LEAST_UNIT_LENGTH = 60_000;

/** By default there is one unit. Only the first has the bindings, and so the entries. */
export const UNIT_SETTINGS = `#ifndef UNITS
#define UNITS 1
#define UNIT 0
#endif
#if UNITS > 1
#undef KERNEL
#define KERNEL __attribute__((noinline, visibility("hidden")))
#endif`;

/** Puts each function in the lot that has the least so far. */
export function definerInLots(): Definer {
  const lengths = new Array<number>(LOTS).fill(0);
  return (head, body) => {
    const lot = lengths.indexOf(Math.min(...lengths));
    lengths[lot] += body.length;
    return `${head};\n#if ${lot} % UNITS == UNIT\n${head} ${body}\n#endif`;
  };
}

export function unitsFor(source: string, cores: number): number {
  let units = Math.max(Math.min(cores, Math.floor(source.length / LEAST_UNIT_LENGTH), LOTS), 1);
  while (LOTS % units !== 0) units--;
  return units;
}
