// Walking and rewriting expressions, with their sharing kept.
import { getOrInsert } from '../base/arrays.ts';
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import { type Expr, type Load, size } from './expr.ts';

export type Bindings = ReadonlyMap<Dim, Dim>;

const FEW_NODES = 32;
const LEAF: readonly Expr[] = [];

export const childrenOf = (expr: Expr): readonly Expr[] =>
  expr.kind === 'apply' ? expr.args : expr.kind === 'load' && expr.offset ? [expr.offset] : LEAF;

/** Each distinct node once. */
export function nodesOf(...roots: readonly Expr[]): Expr[] {
  const nodes: Expr[] = [];
  // Most expressions are so small that searching them is faster than a set.
  let seen: Set<Expr> | undefined;
  const add = (node: Expr) => {
    if (seen ? seen.has(node) : nodes.includes(node)) return;
    seen?.add(node);
    if (nodes.push(node) === FEW_NODES) seen = new Set(nodes);
  };
  for (const root of roots) add(root);
  for (const node of nodes) for (const child of childrenOf(node)) add(child);
  return nodes;
}

/** The nodes that some expressions use more than once. */
export function sharedNodes(roots: readonly Expr[]): Set<Expr> {
  const seen = new Set<Expr>();
  const shared = new Set<Expr>();
  const use = (node: Expr): void => {
    if (seen.has(node)) shared.add(node);
    else {
      seen.add(node);
      childrenOf(node).forEach(use);
    }
  };
  roots.forEach(use);
  return shared;
}

export const loadsOf = (expr: Expr): Load[] => nodesOf(expr).filter((node) => node.kind === 'load');

export const ownDim = (node: Expr): Dim | undefined =>
  node.kind === 'load' ? node.index : node.kind === 'size' ? node.dim : undefined;

/** Every index and size in an expression. */
export const dimsOf = (expr: Expr): Dim[] => nodesOf(expr).flatMap((node) => ownDim(node) ?? []);

export const bind = (target: Dim, bindings: Bindings): Dim => dim.substitute(target, (symbol) => bindings.get(symbol));

/** Gives symbols other values. `replace` may swap a whole node. */
export function substitute(root: Expr, bindings: Bindings, replace?: (node: Expr) => Expr | undefined): Expr {
  const copies = new Map<Expr, Expr>();
  const copy = (node: Expr): Expr => {
    if (node.kind === 'size') return size(bind(node.dim, bindings));
    if (node.kind === 'load')
      return { ...node, index: bind(node.index, bindings), offset: node.offset && visit(node.offset) };
    return node.kind === 'apply' ? { ...node, args: node.args.map(visit) } : node;
  };
  const visit = (node: Expr): Expr => getOrInsert(copies, node, () => replace?.(node) ?? copy(node));
  return visit(root);
}
