import { getOrInsert, range } from '../base/arrays.ts';
import { type DType, isByte } from '../base/dtype.ts';
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { Code } from './code.ts';
import type { Access, Apply, Expr, Load, Primitive } from './expr.ts';
import * as e from './expr.ts';
import type { Machine } from './machine.ts';
import { isHalf, isUnderLane } from './math/half.ts';
import { bind, childrenOf, ownDim, substitute } from './transform.ts';

/** A symbol that stands for each lane of a vector in turn. */
export interface Lanes {
  readonly symbol: Dim;
  readonly width: number;
  readonly machine: Machine;
  /** With masked access: only this many lanes count. It is at least one. */
  readonly active?: Dim;
}

export function lanesOf(machine: Machine, active?: Dim): Lanes {
  const width = machine.lanes;
  const symbol = dim.fresh({ max: (typeof active === 'number' ? active : width) - 1 });
  return { symbol, width, machine, active: active === width ? undefined : active };
}

/** Vectors hold 32-bit lanes, so that masks and conversions need no shuffling. */
export const fitsLanes = (dtype: DType): boolean => dtype === 'float32' || dtype === 'int32' || dtype === 'bool';

const SCALAR_ONLY: readonly Primitive[] = ['rem', 'check'];

function hasVectorForm({ op, args, dtype }: Apply): boolean {
  if (SCALAR_ONLY.includes(op) || !fitsLanes(dtype) || !args.every((arg) => fitsLanes(arg.dtype))) return false;
  if (args[0].dtype === 'bool') return ['and', 'or', 'xor', 'select'].includes(op);
  return op !== 'div' || dtype === 'float32';
}

/** Vector variables in it, such as accumulators, give their own lane. A lane that does not count repeats one that does. */
function atLane(expr: Expr, { symbol, active, width }: Lanes, wanted: number): Expr {
  const position = dim.min(wanted, dim.sub(active ?? width, 1));
  const laneOf = (x: Expr) =>
    typeof position === 'number'
      ? e.lane(x, position)
      : e.select(e.eq(e.size(position), wanted), e.lane(x, wanted), e.lane(x, 0));
  const chosen =
    typeof position === 'number' ? position : dim.mul(wanted, dim.min(dim.max(dim.sub(active ?? width, wanted), 0), 1));
  return substitute(expr, new Map([[symbol, chosen]]), (node) => (node.kind === 'variable' ? laneOf(node) : undefined));
}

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

/** The same access for a whole vector, if its lanes lie side by side, or at a stride that the machine can take. */
function vectorAccess({ buffer, index, offset }: Access, lanes: Lanes): Access | undefined {
  const slope = lanes.active === 1 ? 1 : dim.slopeOf(index, lanes.symbol);
  const strides = lanes.machine.stridedAccess && slope !== undefined && fitsLanes(buffer.dtype);
  if (buffer.dtype === 'bool' || (slope !== 1 && !strides) || (offset && varianceTest(lanes)(offset))) return undefined;
  const first = bind(index, new Map([[lanes.symbol, 0]]));
  return { buffer, index: first, offset, stride: slope === 1 ? undefined : slope, active: lanes.active };
}

/** A load, or a size, for all lanes at once. */
function vectorLeaf(node: Expr, lanes: Lanes): Expr | undefined {
  const { symbol, width } = lanes;
  const load = loadIn(node);
  const access = load && vectorAccess(load, lanes);
  if (access) return { ...e.load(access, width), dtype: node.dtype };
  const slope = node.kind === 'size' && dim.slopeOf(node.dim, symbol);
  if (node.kind !== 'size' || typeof slope !== 'number') return undefined;
  const first = e.size(bind(node.dim, new Map([[symbol, 0]])));
  return e.add(e.splat(first, width), e.pack(range(width).map((i) => e.size(i * slope))));
}

/** A half and its bits are loaded and stored alike. */
const withoutBitcast = (x: Expr): Expr =>
  x.kind === 'apply' && x.op === 'bitcast' && isUnderLane(x.dtype) ? x.args[0] : x;

/** The load that a node is, or that it widens to int32. */
function loadIn(node: Expr): Load | undefined {
  const widens =
    node.kind === 'apply' && node.op === 'cast' && node.dtype === 'int32' && e.isNarrow(node.args[0].dtype);
  const source = widens ? withoutBitcast(node.args[0]) : node;
  return source.kind === 'load' ? source : undefined;
}

/** A load from a table, whose offsets are computed as one vector. */
function lookUp(node: Expr, lanes: Lanes, visit: (node: Expr) => Expr): Expr | undefined {
  const load = loadIn(node);
  if (!load?.offset || dim.dependsOn(load.index, lanes.symbol)) return undefined;
  const given = visit(load.offset);
  const { constant } = load.buffer;
  const isByteTable = load.index === 0 && constant?.size === 256 && isByte(constant.dtype);
  if (isByteTable && lanes.machine.byteTables) return { ...load, dtype: node.dtype, lanes: lanes.width, offset: given };
  const offsets = whereActive(lanes, given, e.splat(e.lane(given, 0), lanes.width));
  return e.pack(range(lanes.width).map((i) => e.cast({ ...load, offset: e.lane(offsets, i) }, node.dtype)));
}

/** The expression for all lanes at once. What has no vector form is computed a lane at a time, and packed. */
export function vectorize(root: Expr, lanes: Lanes): Expr {
  const varies = varianceTest(lanes);
  const vectors = new Map<Expr, Expr>();
  const convert = (node: Expr): Expr => {
    if (node.kind === 'variable' || !varies(node)) return e.splat(node, lanes.width);
    if (node.kind === 'apply' && hasVectorForm(node))
      return { ...node, lanes: lanes.width, args: node.args.map(visit) };
    return (
      vectorLeaf(node, lanes) ??
      lookUp(node, lanes, visit) ??
      e.pack(range(lanes.width).map((i) => atLane(node, lanes, i)))
    );
  };
  const visit = (node: Expr): Expr => getOrInsert(vectors, node, () => convert(node));
  return visit(root);
}

/** Where only some lanes count, the others keep their old values. */
export function whereActive({ width, active }: Lanes, fresh: Expr, old: Expr): Expr {
  if (active === undefined) return fresh;
  return e.select(e.lt(e.pack(range(width).map(e.size)), e.splat(e.size(active), width)), fresh, old);
}

/** What is left of a value once the conversions that end it, and that vectors cannot make, are taken off. */
export function vectorPart(value: Expr): Expr | undefined {
  if (fitsLanes(value.dtype)) return value;
  return value.kind === 'apply' && (value.op === 'cast' || value.op === 'bitcast')
    ? vectorPart(value.args[0])
    : undefined;
}

/** A narrow integer or a half that is only moved, as the narrowing of what vectors can hold. */
export function throughInt32(value: Expr): Expr {
  if (!isUnderLane(value.dtype) || (value.kind !== 'load' && value.kind !== 'literal')) return value;
  if (!isHalf(value.dtype)) return e.apply('cast', [e.cast(value, 'int32')], value.dtype);
  const bits = value.kind === 'literal' ? e.literal('int32', value.value) : e.cast(e.bitcast(value, 'uint16'), 'int32');
  return e.bitcast(e.apply('cast', [bits], 'uint16'), value.dtype);
}

/** Stores `value` for every lane: in one piece where the target allows. */
export function storeLanes(code: Code, target: Access, given: Expr, lanes: Lanes): void {
  const value = throughInt32(given);
  const part = vectorPart(value);
  const vector = part && vectorize(part, lanes);
  const bits = withoutBitcast(value);
  const narrows = e.isNarrow(bits.dtype) && bits.kind === 'apply' && bits.op === 'cast';
  const access = (part === value || (narrows && part === bits.args[0])) && vectorAccess(target, lanes);
  if (vector && access) {
    code.store(access, vector);
    return;
  }
  const held = vector && vector.kind !== 'literal' && code.variable(vector);
  const { width, active = width } = lanes;
  for (const i of range(typeof active === 'number' ? active : width)) {
    const index = bind(target.index, new Map([[lanes.symbol, i]]));
    const element = held
      ? substitute(value, new Map(), (node) => (node === part ? e.lane(held, i) : undefined))
      : atLane(value, { ...lanes, active: undefined }, i);
    const store = () => code.store({ ...target, index }, element);
    if (typeof active === 'number') store();
    else code.if(e.lt(i, e.size(active)), store);
  }
}
