import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { AnyOp, Op } from '../../ir/op.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { sameShape } from '../match.ts';

/** A rule that writes several nodes as one of a larger operator, which not every target has. */
export interface OperatorPattern extends Rule {
  readonly makes: AnyOp;
}

/**
 * Only float32 is fused, which every runtime has these operators for. A match is dropped where one of the
 * constants that it left out had broadcast the result.
 */
export function definePattern(
  makes: AnyOp,
  roots: readonly AnyOp[],
  match: (node: Node, b: Builder) => Value | undefined,
): OperatorPattern {
  const rule = defineRule(`fuse-${makes.name}`, roots as Op[], (node, b) => {
    const fused = node.output.dtype === 'float32' ? match(node, b) : undefined;
    return fused && sameShape(fused, node.output) ? fused : undefined;
  });
  return { ...rule, makes };
}
