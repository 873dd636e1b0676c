// Works out, ahead of a loop, the sizes that its steps will have.
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { sizeOf, sizeValue } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';

const CALL_BUILDERS = {
  floorDiv: (b, x, y) => b.op(ops.Div, [b.op(ops.Sub, [x, b.op(ops.Mod, [x, y])]), y]),
  min: (b, x, y) => b.op(ops.Min, [x, y]),
  max: (b, x, y) => b.op(ops.Max, [x, y]),
  broadcast: (b, x, y) => b.op(ops.Where, [b.op(ops.Equal, [x, 1]), y, x]),
} satisfies Record<dim.DimCall['kind'], (b: Builder, x: Value, y: Value) => Value>;

/** Computes a size from the shapes and contents of `known`, where they hold all its symbols. */
export function computeSize(b: Builder, size: Dim, known: readonly Value[]): Value | undefined {
  if (typeof size === 'number') return b.scalar('int64', size);
  for (const value of known) {
    if (value.type.kind !== 'tensor') continue;
    const [axis, entry] = [value.type.shape, value.type.contents].map((list) => list?.indexOf(size) ?? -1);
    if (axis >= 0) return sizeValue(b, sizeOf(b, b.local(value), axis));
    if (entry >= 0) return ops.castTo(b, b.op(ops.Gather, [b.op(ops.Reshape, [value, [-1]]), entry]), 'int64');
  }
  const factor = (atom: dim.Atom) => {
    if (atom.kind === 'symbol' || dim.fromAtom(atom) !== size)
      return dim.fromAtom(atom) === size ? undefined : computeSize(b, dim.fromAtom(atom), known);
    const [x, y] = atom.operands.map((operand) => computeSize(b, operand, known));
    return x && y && CALL_BUILDERS[atom.kind](b, x, y);
  };
  const combine = (op: typeof ops.Add) => (x: Value | undefined, y: Value | undefined) => x && y && b.op(op, [x, y]);
  return size.terms
    .map(({ coefficient, factors }) =>
      [
        ...factors.map(factor),
        ...(coefficient === 1 && factors.length > 0 ? [] : [b.scalar('int64', coefficient)]),
      ].reduce(combine(ops.Mul)),
    )
    .reduce(combine(ops.Add));
}
