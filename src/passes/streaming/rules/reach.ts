// How far from a query the keys lie that a mask lets it see.
import * as dim from '../../../dim/index.ts';
import { anyIndex, type Element, elementAt, isOrdinary } from '../../elements.ts';
import { leastPassing } from '../axes.ts';
import type { Term } from './pairs.ts';

/** The most positions after and before a query at which a key may count. Either may be infinite. */
export interface Reach {
  readonly ahead: number;
  readonly behind: number;
}

/** What is known of a term for a query and a key. */
const elementFor = ({ value, roles }: Term, query: dim.Dim, key: dim.Dim): Element =>
  elementAt(
    value,
    anyIndex(value.shape).map((at, axis) => (roles[axis] === 'query' ? query : roles[axis] === 'key' ? key : at)),
  );

/** Beyond its reach, every element of the term is proved to be void. */
export function reachOf(term: Term, isVoid: (element: Element) => boolean): Reach {
  const earlier = dim.fresh();
  const later = (distance: number) => dim.add(earlier, dim.fresh({ min: distance + 1 }));
  const reach = {
    ahead: leastPassing((distance) => isVoid(elementFor(term, earlier, later(distance)))),
    behind: leastPassing((distance) => isVoid(elementFor(term, later(distance), earlier))),
  };
  // What is taken off every score is no mask. It may well cancel what was added to some.
  const isAllVoid = reach.ahead === 0 && reach.behind === 0 && isVoid(elementFor(term, earlier, earlier));
  return isAllVoid ? { ahead: Infinity, behind: Infinity } : reach;
}

/** Whether a finite mask may hide all the scores of a query. Those beyond the reach would then count as much as any. */
export function mayHideRow(scores: Term, { ahead, behind }: Reach): boolean {
  const position = dim.fresh();
  if (isOrdinary(elementFor(scores, position, position))) return false;
  const absolute = reachOf(scores, (element) => element === -Infinity);
  return absolute.ahead > ahead || absolute.behind > behind;
}
