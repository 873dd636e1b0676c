// Walks over a graph, whatever its nodes are. Neither recurses, since a graph may be one long chain.

/** The roots and all that `next` leads to from them. */
export function reachable<T>(roots: Iterable<T>, next: (item: T) => Iterable<T>): Set<T> {
  const reached = new Set(roots);
  for (const item of reached) for (const other of next(item)) reached.add(other);
  return reached;
}

/** The items, each after those that `before` gives for it, and otherwise in the order given. */
export function topologicalOrder<T>(
  items: Iterable<T>,
  before: (item: T) => readonly T[],
  onCycle: (member: T) => never,
): T[] {
  const done = new Set<T>();
  const open = new Set<T>();
  const pending = [...items].reverse();
  for (let item = pending.pop(); item !== undefined; item = pending.pop()) {
    if (open.delete(item)) done.add(item);
    if (done.has(item)) continue;
    open.add(item);
    pending.push(item);
    for (const other of before(item).toReversed()) {
      if (open.has(other)) onCycle(other);
      if (!done.has(other)) pending.push(other);
    }
  }
  return [...done];
}
