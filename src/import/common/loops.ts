import { isError } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { erased, filterDims, formatType, joinTypes, type Type } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';

export interface LoopState {
  /** Whether to take another step. */
  readonly condition: Value;
  readonly state: readonly Value[];
}

/** Thrown out of a step that does not keep the types that it was built on. */
class Widened extends Error {}

const fixedPart = (type: Type): Type => filterDims(erased(type), (extent) => typeof extent === 'number', dim.fresh);
const outlineOf = (type: Type): string => formatType(type, () => '?');

/**
 * Builds a While, and gives its last state. Converters do better with fixed sizes, so it assumes that a step keeps
 * them, and calls `step` again if it does not.
 */
export function buildLoop(
  b: Builder,
  first: LoopState,
  step: (inner: Builder, state: readonly Value[]) => LoopState,
): readonly Value[] {
  let stateTypes: Type[] | undefined = first.state.map((value) => fixedPart(value.type));
  const build = (inner: Builder, params: readonly Value[]) => {
    const next = step(inner, params);
    const joined = params.map(({ type }, i) =>
      fixedPart(joinTypes(type, next.state[i].type, (x, y) => (x === y ? x : dim.fresh()))),
    );
    if (joined.every((type, i) => outlineOf(type) === outlineOf(params[i].type))) return next;
    stateTypes = joined;
    throw new Widened();
  };
  for (let hasRelaxed = false; ; ) {
    try {
      return ops.buildWhile(b, { ...first, stateTypes }, build).state;
    } catch (error) {
      if (error instanceof Widened) continue;
      if (hasRelaxed || !isError(error, 'ill-typed')) throw error;
      [hasRelaxed, stateTypes] = [true, undefined];
    }
  }
}
