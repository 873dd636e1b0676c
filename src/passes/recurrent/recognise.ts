// Accounts for a whole step: every state is part of a cell, and every value that leaves follows from the cells.
import { range } from '../../base/arrays.ts';
import { option } from '../../base/option-names.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Value } from '../../ir/graph.ts';
import { Refusal } from '../../ir/op.ts';
import { cellStateBound } from '../../ops/index.ts';
import type { Assumptions } from '../assumptions.ts';
import { attempt, firstReading, reject } from './step/backtracking.ts';
import type { ScanBody } from './step/body.ts';
import {
  type Cell,
  isCarried,
  projectedReader,
  readGru,
  readLstm,
  readSimple,
  type Slot,
  unitsOf,
} from './step/cells.ts';
import { Evaluator } from './step/evaluate.ts';
import { isConstantPrefix, type Mask, mayBeMirrored } from './step/masks.ts';
import { type Layout, type Place, whole } from './step/places.ts';
import type { Atom, Sum } from './step/sums.ts';
import * as sums from './step/sums.ts';

/** Some columns of one of the loop's states. */
export interface StatePiece {
  /** Which state. */
  readonly index: number;
  readonly old: Atom;
  /** In the body's parameter, and in its result. */
  readonly before: Place;
  readonly after: Place;
  /** The cell whose state it is or repeats, and which of the cell's states. */
  readonly cell: number;
  readonly role: number;
}

/** Some columns of a collected value. */
export interface OutputPiece {
  readonly place: Place;
  readonly running: Sum;
  /** What it is once its row has ended: a sum that reads no state, or a state that holds its last value. */
  readonly ended?: Sum | StatePiece;
}

export interface Recognition {
  readonly step: ScanBody;
  readonly algebra: sums.Algebra;
  /** Evaluates the steps that a row takes. */
  readonly evaluator: Evaluator;
  /** Each may read the outputs of those before it. */
  readonly cells: readonly Cell[];
  readonly state: readonly StatePiece[];
  /** For each collected value. One that nothing uses has no pieces. */
  readonly outputs: readonly (readonly OutputPiece[])[];
  /** `running` is its value at the steps that a row takes. */
  readonly mask?: Mask & { readonly running: boolean };
}

type OpenPiece = Omit<StatePiece, 'cell' | 'role'>;

/** Finds the batch axis of each tensor, given the one of the first state. With a batch of 1 there is none. */
function layouts(first: Value, axis: number | undefined): (value: Value) => Layout {
  const size = axis === undefined ? 1 : first.shape[axis];
  return (value) => {
    if (size === 1) return { value };
    const fits = (at: number) =>
      typeof size === 'number' ? value.shape[at] === size : typeof value.shape[at] !== 'number';
    const batch = [...(value.rank === first.rank ? [axis as number] : []), ...range(value.rank)].find(fits);
    return batch === undefined ? reject('its states and outputs do not share a batch axis') : { value, batch };
  };
}

function readCell(slots: readonly Slot[]): Cell {
  const carried = slots.filter(isCarried);
  const others = slots.filter((slot) => !carried.includes(slot));
  const lstmReader = (h: Slot, c: Slot) =>
    projectedReader(h, c) ?? (h.old.width === c.old.width ? () => readLstm(h, c) : []);
  const readers = [
    ...carried.flatMap((c) => others.flatMap((h) => lstmReader(h, c))),
    ...carried.map((slot) => () => readGru(slot)),
    ...slots.map((slot) => () => readSimple(slot)),
  ];
  const read = (reader: () => Cell) => {
    const cell = reader();
    const isDense = cell.gates.some(({ recurrent }) => sums.atomsIn(recurrent).some(({ kind }) => kind === 'product'));
    return isDense ? cell : reject('its state passes through no weight matrix');
  };
  return firstReading(readers, read, 'it has no state');
}

/** Takes cells off the stack from the bottom, naming each one's output so that the next sees it as an input. */
function readStack(evaluator: Evaluator, algebra: sums.Algebra, pieces: readonly OpenPiece[]) {
  const cells: Cell[] = [];
  const state: StatePiece[] = [];
  /** Each cell's new hidden state, in terms of its name. */
  const hidden: Sum[] = [];
  for (let open = pieces; open.length > 0; open = open.filter(({ old }) => !state.some((done) => done.old === old))) {
    const slots = open.map((piece) => ({ ...piece, next: evaluator.sum(piece.after) }));
    const repeats = slots.flatMap((slot) => {
      const cell = hidden.findIndex((sum) => sums.equal(slot.next, sum));
      return cell < 0 ? [] : [{ ...slot, cell, role: 0 }];
    });
    state.push(...repeats);
    if (repeats.length > 0) continue;
    const cell = readCell(slots);
    for (const [role, slot] of cell.slots.entries())
      state.push({ ...(slot as Slot & OpenPiece), cell: cells.length, role });
    const output = algebra.output(cells.length, unitsOf(cell));
    evaluator.define(cell.slots[0].next, output);
    hidden.push(cell.projection ? algebra.product(output, cell.projection) : output);
    cells.push(cell);
  }
  return { cells, state, hidden };
}

function initialOf(step: ScanBody, { old }: Slot): { uniform?: number; constant?: Tensor } {
  const initial = old.kind === 'state' ? step.outside(old.place)?.value : undefined;
  return initial ? { uniform: step.uniform(initial), constant: initial.constant } : {};
}

/** A clip that is far enough away is never reached. */
function checkCellClip(step: ScanBody, { cellClip, functions, slots }: Cell): void {
  if (cellClip === undefined) return;
  const { uniform, constant } = initialOf(step, slots[1]);
  const initial = uniform === undefined ? constant?.numbers() : [uniform];
  const [steps] = step.parts.sliced[0].operand.shape;
  if (!(initial && cellStateBound(functions, initial, steps) <= cellClip))
    reject(`it clips its cell state to ${cellClip}, which LSTM cannot, and that bound may be reached`);
}

function checkMask(mask: Mask, running: boolean, { assumeRightPadded }: Assumptions): void {
  if (mask.kind === 'lengths') {
    if (!running) reject('its rows start at their lengths, and do not end there');
  } else if (!isConstantPrefix(mask, running)) {
    if (mask.place.value.constant) reject('its mask has gaps');
    if (mayBeMirrored(mask)) reject('its mask is computed from a reversed sequence');
    if (!assumeRightPadded) reject(`its mask may have gaps (${option('assumeRightPadded')} says that it has none)`);
  }
}

function readStep(step: ScanBody, layoutOf: (value: Value) => Layout, options: Assumptions): Recognition {
  const algebra = new sums.Algebra();
  const piecesUnder = (evaluator: Evaluator): OpenPiece[] =>
    step.parts.state.flatMap(({ param, result }, index) =>
      evaluator.pieces({ ...whole(layoutOf(param)), value: result }).map(({ place: after }) => {
        const before = { ...after, value: param };
        return { index, before, after, old: sums.atomsIn(algebra.leaf('state', before))[0] };
      }),
    );
  const holdsStill = (evaluator: Evaluator, pieces: readonly OpenPiece[]) =>
    pieces.every(({ old, after }) => {
      const next = attempt(() => evaluator.sum(after));
      return !(next instanceof Refusal) && sums.equal(next, sums.only(old));
    });

  const [whenTrue, whenFalse] = [true, false].map((assumed) => new Evaluator(step, algebra, assumed));
  const running = !(holdsStill(whenTrue, piecesUnder(whenTrue)) && whenTrue.mask);
  const [evaluator, idle] = running ? [whenTrue, whenFalse] : [whenFalse, whenTrue];
  const { cells, state, hidden } = readStack(evaluator, algebra, piecesUnder(evaluator));
  const { mask } = evaluator;
  idle.mask = mask;
  for (const cell of cells) {
    checkCellClip(step, cell);
    if (cell.projection && initialOf(step, cell.slots[0]).uniform !== 0)
      reject('it is an LSTM with a projection, and its hidden state does not start at zero');
  }
  if (mask && !holdsStill(idle, state)) reject('a masked step changes its state');

  const ended = (place: Place, value: Sum) => {
    const sum = idle.sum(place);
    const held = state.find(
      ({ old, cell, role }) => role === 0 && sums.equal(value, hidden[cell]) && sums.equal(sum, sums.only(old)),
    );
    return held ?? (sums.isStateful(sum) ? reject('what a masked step gives depends on the state') : sum);
  };
  const outputs = step.parts.collected.map(({ result, output }) =>
    (step.isWanted(output) ? evaluator.pieces(whole(layoutOf(result))) : []).map(({ place, reading }) => {
      if (sums.isStateful(reading))
        reject('it collects a value from inside the cell, where the operator gives only the hidden state');
      return { place, running: reading, ended: mask && ended(place, reading) };
    }),
  );
  if (evaluator.mask !== mask) reject('it masks its outputs and not its state');
  if (mask) checkMask(mask, running, options);
  return { step, algebra, evaluator, cells, state, outputs, mask: mask && { ...mask, running } };
}

/** Reads a step as a stack of cells, or gives up with `reject`. */
export function recognise(step: ScanBody, options: Assumptions): Recognition {
  const { state, body } = step.parts;
  const first = state[0]?.param ?? reject('it has no state');
  const odd = state.find(({ param }) => param.dtype !== first.dtype || !['float32', 'float16'].includes(param.dtype));
  if (odd) reject(`it has a state of type ${odd.param.dtype}`);
  if (state.some(({ param }) => param.shape.includes(0))) reject('it has an empty state');
  if (body.allNodes().some(({ op }) => op.effectful)) reject('its step checks a condition at run time');
  if (body.allNodes().some(({ op }) => op.impure))
    reject(`its step draws random numbers (${option('pins')} can turn off a dropout whose rate is an input)`);
  const open = first.shape.findIndex((extent) => typeof extent !== 'number');
  const axes = open >= 0 ? [open] : [...range(first.rank).reverse().slice(1), undefined, first.rank - 1];
  return firstReading(
    axes.filter((axis) => axis !== -1),
    (axis) => readStep(step, layouts(first, axis), options),
    'it has no batch axis',
  );
}
