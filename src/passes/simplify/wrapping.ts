// Inference takes int32 arithmetic on sizes not to overflow. That holds for a result that serves as a size, since no
// tensor could be so large. One that serves as data may wrap round, and nothing may then be concluded from its formula.
import * as dim from '../../dim/index.ts';
import { Builder } from '../../ir/builder.ts';
import { setInputs } from '../../ir/edit.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import { type AnyOp, operandSpec } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import type { Pass } from '../../rewrite/rewriter.ts';

/** Whether a value flows into data, and if so whether by a step that tells a wrapped number from the true one. */
const Use = { none: 0, plain: 1, telling: 2 } as const;

const WRAPPING_ALIKE: readonly AnyOp[] = [ops.Add, ops.Sub, ops.Mul, ops.Neg];

const isProduct = ({ coefficient, factors }: dim.Term): boolean =>
  factors.length > 1 || (factors.length === 1 && Math.abs(coefficient) > 1);

const hasContents = ({ type }: Value): boolean => type.kind === 'tensor' && type.contents !== undefined;

const mayWrap = ({ dtype, tensor: { contents = [] } }: Value): boolean =>
  dtype === 'int32' && contents.some((entry) => entry && dim.mayOverflow(entry) && dim.termsOf(entry).some(isProduct));

function useBy(user: Node, value: Value, uses: ReadonlyMap<Value, number>): number {
  const { op, outputs, parent } = user;
  if (user === parent.end || user.regions.length > 0) return Use.plain;
  if (op === ops.Assert || op === ops.Range) return Use.none;
  if (!outputs.every(hasContents)) {
    const isSize = operandSpec(op, user.inputs.indexOf(value))?.kind.startsWith('int');
    return isSize || op === ops.Identity ? Use.none : Use.plain;
  }
  const onward = Math.max(...outputs.map((output) => uses.get(output) ?? Use.none));
  return onward === Use.none || op.moves || WRAPPING_ALIKE.includes(op) ? onward : Use.telling;
}

function hideFrom(user: Node, value: Value): void {
  const hidden = new Builder(user).op(ops.Identity, [value], { opaque: true });
  setInputs(
    user,
    user.inputs.map((input) => (input === value ? hidden : input)),
  );
}

/** Hides the formula of each result that may wrap round from the nodes that would go wrong by it. */
export const hideWrappingSizes: Pass = (graph) => {
  const uses = new Map<Value, number>();
  for (const { op, outputs, regions } of graph.allNodes().reverse()) {
    for (const value of [...outputs, ...regions.flatMap(({ params }) => params)].filter(hasContents)) {
      const isSource = (op.elementwise || regions.length > 0) && mayWrap(value);
      for (const user of [...value.users]) {
        const use = useBy(user, value, uses);
        const isMisled = isSource && use === Use.telling;
        if (isMisled) hideFrom(user, value);
        uses.set(value, Math.max(uses.get(value) ?? Use.none, isMisled ? Use.plain : use));
      }
    }
  }
  inferRegion(
    graph,
    graph.params.map(({ type }) => type),
  );
};
