import { getOrInsert } from '../base/arrays.ts';
import type { Builder } from '../ir/builder.ts';
import type { Node } from '../ir/graph.ts';
import { type AnyOp, asList, type Op, type Refusal, type Replacement } from '../ir/op.ts';

/** A replacement for the node's results; a refusal, where a user may wonder why not; or nothing. */
export type Outcome = Replacement | Refusal | undefined;

export interface Rule {
  readonly name: string;
  /** The operators that it is tried on. Absent for all. */
  readonly roots?: readonly AnyOp[];
  /** It only finds other values for results. The node stays for its effects, which a replacement would take over. */
  readonly forwards?: boolean;
  /**
   * `b` builds just before the node. What it builds is discarded unless a replacement comes back, and a result
   * that is to stay may stand for itself. Asking for a rank that is unknown counts as a refusal.
   */
  apply(node: Node, b: Builder): Outcome;
}

export function defineRule<A>(
  name: string,
  roots: Op<A> | readonly Op<A>[],
  apply: (node: Node<A>, b: Builder) => Outcome,
): Rule;
export function defineRule(name: string, roots: 'any', apply: Rule['apply']): Rule;
export function defineRule(name: string, roots: AnyOp | readonly AnyOp[] | 'any', apply: Rule['apply']): Rule {
  return { name, roots: roots === 'any' ? undefined : asList(roots), apply };
}

export const forwarding = (rule: Rule): Rule => ({ ...rule, forwards: true });

/** Looks up the rules for an operator, in the order given. */
export function indexRules(rules: readonly Rule[]): (op: AnyOp) => readonly Rule[] {
  const byOp = new Map<AnyOp, readonly Rule[]>();
  return (op) => getOrInsert(byOp, op, () => rules.filter(({ roots }) => !roots || roots.includes(op)));
}
