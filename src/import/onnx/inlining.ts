import { sum } from '../../base/arrays.ts';
import { checkCount } from '../../base/limits.ts';

/**
 * How many nodes a function has with all its calls written out, found without writing them out: twenty functions
 * that each call the next twice stand for a million nodes. `partsOf` gives each node's callee, if it has one.
 */
export function inlinedSize<F>(
  body: F,
  partsOf: (body: F) => (F | undefined)[],
  known: Map<F, number>,
  depth = 0,
): number {
  checkCount('nesting', depth, 'calls are nested');
  if (!known.has(body)) {
    // This ends a recursion, which the importer refuses when it gets there.
    known.set(body, 0);
    known.set(body, sum(partsOf(body).map((callee) => (callee ? inlinedSize(callee, partsOf, known, depth + 1) : 1))));
  }
  return known.get(body) ?? 0;
}
