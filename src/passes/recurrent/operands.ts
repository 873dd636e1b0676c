// A cell's X, W, R, B and P, put together from its gates.
import { getOrInsert, range } from '../../base/arrays.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import { type Emitter, join } from './emit.ts';
import type { Recognition } from './recognise.ts';
import { reject } from './step/backtracking.ts';
import { type Cell, type GateWeights, unitsOf } from './step/cells.ts';
import { type Layout, whole } from './step/places.ts';
import type { Sum, Term } from './step/sums.ts';
import * as sums from './step/sums.ts';

export interface CellOperands {
  readonly x: Value;
  readonly w: Value;
  readonly r: Value;
  readonly bias?: Value;
  readonly peepholes?: Value;
}

/** One of the sequences that are joined to make X, and each gate's matrices for it. */
interface Source {
  readonly sum: Sum;
  readonly width: number;
  readonly matrices: Value[][];
}

/** Where a gate adds an input as it is, and that was projected before the loop, the gate takes the projection over. */
function absorbProjections({ evaluator }: Recognition, gate: GateWeights): GateWeights {
  const absorbed = gate.inputs.map((term) => {
    const [atom, other] = sums.varyingIn(term);
    const isSlice = !other && atom.kind === 'given' && atom.place.time !== undefined;
    const projection = isSlice && evaluator.projection(atom.place);
    return projection ? sums.distribute([sums.weightOf(term)], projection) : [term];
  });
  const all = sums.add(gate.bias, ...absorbed);
  return {
    ...gate,
    inputs: all.filter((term) => sums.varies([term])),
    bias: all.filter((term) => !sums.varies([term])),
  };
}

function isProduct(term: Term): boolean {
  const [atom, other] = sums.varyingIn(term);
  return !other && atom.kind === 'product';
}

const PICKING: readonly AnyOp[] = [
  ops.Gather,
  ops.Slice,
  ops.Split,
  ops.Transpose,
  ops.Reshape,
  ops.Squeeze,
  ops.Unsqueeze,
];

/** Whether a value holds only elements of a constant table, all of which are finite. */
function isLookedUp(value: Value): boolean {
  let table = value;
  while (!table.constant && table.producer && PICKING.includes(table.producer.op)) table = table.producer.input(0);
  return table.constant?.numbers().every(Number.isFinite) ?? false;
}

const isFiniteInput = (sum: Sum): boolean =>
  sums.atomsIn(sum).every((atom) => atom.kind === 'given' && isLookedUp(atom.place.value));

/** The operators multiply all that a gate might read, so what it does not read would need weights of 0. */
const needsZeros = (what: string): never =>
  reject(`${what}, and the weights of 0 that it would need make NaN of an infinity`);

export function cellOperands(b: Builder, emit: Emitter, found: Recognition, cell: Cell, batchOf: Layout): CellOperands {
  const hidden = unitsOf(cell);
  const gates = cell.gates.map((gate) => absorbProjections(found, gate));
  const identity = () => emit.selection(range(hidden), hidden);
  const total = (matrices: readonly Value[]) => matrices.reduce((x, y) => b.op(ops.Add, [x, y]));
  const stacked = (parts: readonly Value[]) => b.op(ops.Unsqueeze, [join(b, parts, 0), [0]]);

  const inputPart = (term: Term): { sum: Sum; width: number; matrix: Value } => {
    const factors = sums.varyingIn(term);
    const atom = factors.length === 1 ? factors[0] : undefined;
    if (atom?.kind === 'product')
      return { sum: atom.operand, width: atom.weights.rows.length, matrix: emit.block(atom.weights) };
    if (atom?.kind !== 'given') return { sum: [{ scale: 1, factors }], width: hidden, matrix: identity() };
    const all = whole(atom.place);
    const width = all.columns.length;
    return { sum: found.algebra.leaf('given', all), width, matrix: emit.selection(atom.place.columns, width) };
  };
  const sources = new Map<string, Source>();
  for (const [k, { inputs }] of gates.entries()) {
    for (const term of inputs) {
      const { sum, width, matrix } = inputPart(term);
      if (!isProduct(term) && width > 1 && !isFiniteInput(sum))
        needsZeros('a gate adds an input with no weight matrix');
      const source = getOrInsert(sources, sums.keyOf(sum), () => ({ sum, width, matrices: gates.map(() => []) }));
      source.matrices[k].push(emit.weighted(matrix, term));
    }
  }
  if (sources.size === 0) reject('its cell has no input');

  /** Absent for the identity. */
  const recurrentMatrix = (term: Term): Value | undefined => {
    const [atom, other] = sums.varyingIn(term);
    if (other || atom.kind !== 'product') {
      const isPlain = sums.equal([sums.weightOf(term)], sums.constant(1));
      return isPlain ? undefined : emit.weighted(identity(), term);
    }
    const outer = emit.block(atom.weights);
    const inner = recurrentMatrix(atom.operand[0]);
    return emit.weighted(inner ? b.op(ops.MatMul, [outer, inner]) : outer, term);
  };
  const recurrentOf = ({ recurrent }: GateWeights) => {
    if (recurrent.length === 0 || (hidden > 1 && !recurrent.every(isProduct)))
      needsZeros('a gate has no weight matrix for the state');
    const matrices = recurrent.map((term) => recurrentMatrix(term) ?? identity());
    const matrix = total(matrices);
    return cell.projection ? b.op(ops.MatMul, [matrix, emit.block(cell.projection)]) : matrix;
  };
  const inputWeights = ({ sum, width, matrices }: Source, gate: number) => {
    if (matrices[gate].length > 0) return total(matrices[gate]);
    return isFiniteInput(sum) ? emit.zeros([hidden, width]) : needsZeros('only some gates read one of the inputs');
  };
  const vectors = (parts: readonly Sum[]) =>
    parts.some((sum) => sum.length > 0) ? stacked(parts.map((sum) => emit.vector(sum, hidden))) : undefined;
  const across = (part: (source: Source) => Value, axis: number) => join(b, [...sources.values()].map(part), axis);
  return {
    x: across(({ sum, width }) => emit.sequence(sum, width, batchOf), 2),
    w: stacked(gates.map((_, k) => across((source) => inputWeights(source, k), 1))),
    r: stacked(gates.map(recurrentOf)),
    bias: vectors([...gates.map(({ bias }) => bias), ...gates.map(({ recurrentBias }) => recurrentBias ?? [])]),
    peepholes: vectors(cell.peepholes ?? []),
  };
}
