/**
 * The strongly connected components that `roots` reach, each after all that it depends on. This is Tarjan's
 * algorithm, with a stack of its own so that a deep graph cannot overflow the engine's.
 */
export function components<T>(roots: Iterable<T>, dependenciesOf: (item: T) => readonly T[]): T[][] {
  const found: T[][] = [];
  const open: T[] = [];
  /** Where an item lies in `open`, until its component is closed. */
  const positions = new Map<T, number>();
  const path: { pending: T[]; position: number; lowest: number }[] = [];
  const enter = (item: T) => {
    const position = open.push(item) - 1;
    positions.set(item, position);
    path.push({ pending: dependenciesOf(item).toReversed(), position, lowest: position });
  };
  for (const root of roots) {
    if (!positions.has(root)) enter(root);
    for (let step = path.at(-1); step; step = path.at(-1)) {
      const next = step.pending.pop();
      if (next !== undefined) {
        const position = positions.get(next);
        if (position === undefined) enter(next);
        else step.lowest = Math.min(step.lowest, position);
        continue;
      }
      path.pop();
      if (step.lowest < step.position) {
        const caller = path[path.length - 1];
        caller.lowest = Math.min(caller.lowest, step.lowest);
        continue;
      }
      const component = open.splice(step.position);
      for (const item of component) positions.set(item, Infinity);
      found.push(component);
    }
  }
  return found;
}
