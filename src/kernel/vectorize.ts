import { getOrInsert, range } from '../base/arrays.ts';
import type { DType } from '../base/dtype.ts';
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { Code } from './code.ts';
import type { Access, Apply, Expr, Primitive } from './expr.ts';
import * as e from './expr.ts';
import { bind, childrenOf, ownDim, substitute } from './transform.ts';

/** A symbol that stands for each lane of a vector in turn. */
export interface Lanes {
  readonly symbol: Dim;
  readonly width: number;
}

export const lanesOf = (width: number): Lanes => ({ symbol: dim.fresh({ max: width - 1 }), width });

/** Vectors hold 32-bit lanes, so that masks and conversions need no shuffling. */
export const fitsLanes = (dtype: DType): boolean => dtype === 'float32' || dtype === 'int32' || dtype === 'bool';

const SCALAR_ONLY: readonly Primitive[] = ['rem', 'check'];

function hasVectorForm({ op, args, dtype }: Apply): boolean {
  if (SCALAR_ONLY.includes(op) || !fitsLanes(dtype) || !args.every((arg) => fitsLanes(arg.dtype))) return false;
  if (op === 'shl' || op === 'shr') return args[1].kind === 'literal';
  if (args[0].dtype === 'bool') return ['and', 'or', 'xor', 'select'].includes(op);
  return op !== 'div' || dtype === 'float32';
}

/** Vector variables in it, such as accumulators, give their own lane. */
const atLane = (expr: Expr, { symbol }: Lanes, position: number): Expr =>
  substitute(expr, new Map([[symbol, position]]), (node) =>
    node.kind === 'variable' ? e.lane(node, position) : undefined,
  );

function varianceTest({ symbol }: Lanes): (node: Expr) => boolean {
  const known = new Map<Expr, boolean>();
  const varies = (node: Expr): boolean =>
    getOrInsert(
      known,
      node,
      () => node.lanes > 1 || dim.dependsOn(ownDim(node) ?? 0, symbol) || childrenOf(node).some(varies),
    );
  return varies;
}

/** The same access for a whole vector, if its lanes lie side by side. */
function contiguous({ buffer, index, offset }: Access, lanes: Lanes): Access | undefined {
  if (buffer.dtype === 'bool' || dim.slopeOf(index, lanes.symbol) !== 1 || (offset && varianceTest(lanes)(offset)))
    return undefined;
  return { buffer, index: bind(index, new Map([[lanes.symbol, 0]])), offset };
}

/** The expression for all lanes at once. What has no vector form is computed a lane at a time, and packed. */
export function vectorize(root: Expr, lanes: Lanes): Expr {
  const varies = varianceTest(lanes);
  const vectors = new Map<Expr, Expr>();
  const convert = (node: Expr): Expr => {
    if (node.kind === 'variable' || !varies(node)) return e.splat(node, lanes.width);
    if (node.kind === 'apply' && hasVectorForm(node))
      return { ...node, lanes: lanes.width, args: node.args.map(visit) };
    const access = node.kind === 'load' && contiguous(node, lanes);
    return access ? e.load(access, lanes.width) : e.pack(range(lanes.width).map((i) => atLane(node, lanes, i)));
  };
  const visit = (node: Expr): Expr => getOrInsert(vectors, node, () => convert(node));
  return visit(root);
}

/** What is left of a value once the conversions that end it, and that vectors cannot make, are taken off. */
export function vectorPart(value: Expr): Expr | undefined {
  if (fitsLanes(value.dtype)) return value;
  return value.kind === 'apply' && (value.op === 'cast' || value.op === 'bitcast')
    ? vectorPart(value.args[0])
    : undefined;
}

/** Stores `value` for every lane: in one piece where the target allows. */
export function storeLanes(code: Code, target: Access, value: Expr, lanes: Lanes): void {
  const part = vectorPart(value);
  const vector = part && vectorize(part, lanes);
  const access = part === value && contiguous(target, lanes);
  if (vector && access) {
    code.store(access, vector);
    return;
  }
  const held = vector && vector.kind !== 'literal' && code.variable(vector);
  for (const i of range(lanes.width)) {
    const index = bind(target.index, new Map([[lanes.symbol, i]]));
    const element = held
      ? substitute(value, new Map(), (node) => (node === part ? e.lane(held, i) : undefined))
      : atLane(value, lanes, i);
    code.store({ ...target, index }, element);
  }
}
