// Giving gates their roles by use: the factor on the old cell state is the forget gate, and so on.
//
// Each new state arrives as a sum of products of atoms, whatever its spelling was. Take a GRU that is written
// `h + z * (n - h)`, with `z = sigmoid(x Wz + h Rz)` and `n = tanh(x Wn + r * (h Rn))`:
//
//   1. `blends` opens the brackets, and divides by each atom that could be a gate:  h' = z * (n - h) + h.
//      So h is kept with the weight `1 - z`, and what is fresh is n.
//   2. `readGate` splits each into a function and an argument. `1 - sigmoid(a)` is `sigmoid(-a)`.
//   3. `readReset` finds r as the other factor of the candidate's term in h, here after the product.
//   4. `affineIn` sorts the terms of each argument into input weights, recurrent weights and bias.
//
// A step that finds something else calls `reject`, and `firstReading` tries the next way to divide.
import type { CellActivation, CellKind } from '../../../ops/index.ts';
import { firstReading, reject } from './backtracking.ts';
import { type Gate, readFunctionOf, readGate, sameFunction, sharedClip, sharingFunction } from './gates.ts';
import type { Atom, Block, Sum, Term } from './sums.ts';
import * as sums from './sums.ts';

/** Some columns of the state, before and after a step. */
export interface Slot {
  readonly old: Atom;
  readonly next: Sum;
}

/** The argument of a gate, sorted by what its terms read. */
export interface GateWeights {
  readonly inputs: Sum;
  /** Linear in the hidden state, or for some GRU candidates in its product with the reset gate. */
  readonly recurrent: Sum;
  readonly bias: Sum;
  /** The bias that a GRU's reset gate scales. */
  readonly recurrentBias?: Sum;
}

export interface Cell {
  readonly kind: CellKind;
  /** The hidden state, then an LSTM's cell state. */
  readonly slots: readonly Slot[];
  /** In the operator's order. */
  readonly gates: readonly GateWeights[];
  readonly functions: readonly CellActivation[];
  readonly peepholes?: readonly Sum[];
  /** The bound on an LSTM's cell state, which the operator cannot apply. */
  readonly cellClip?: number;
  /** What an LSTM's hidden state is multiplied by before it is kept. Its slot's `next` is the value before that. */
  readonly projection?: Block;
  readonly attrs: { readonly clip?: number; readonly input_forget?: boolean; readonly linear_before_reset?: boolean };
}

export const unitsOf = ({ slots }: Cell): number => slots[slots.length - 1].old.width;

/** What a term is a linear map of. */
function baseOf(term: Term): Atom[] {
  let base = sums.varyingIn(term);
  while (base.length === 1 && base[0].kind === 'product') base = sums.varyingIn(base[0].operand[0]);
  return base;
}

const NOUNS: Partial<Record<Atom['kind'], string>> = { state: 'another state', clamp: 'Clip' };
const describe = (atom: Atom): string => (atom.kind === 'apply' ? atom.op.name : (NOUNS[atom.kind] ?? 'a product'));

/** Sorts the terms of `what`, which may read the state only as a linear map of the product of `base`. */
function affineIn(argument: Sum, base: readonly Atom[], what: string): GateWeights {
  const recurrent = argument.filter((term) => sums.isStateful([term]));
  for (const found of recurrent.map(baseOf)) {
    if (found.length === base.length && base.every((atom) => found.includes(atom))) continue;
    const culprit = found.length === 1 ? describe(found[0]) : 'a product of gates';
    reject(`${what} is not affine in the input and the hidden state: it reads ${culprit}`);
  }
  const bias = argument.filter((term) => !sums.varies([term]));
  return { recurrent, bias, inputs: argument.filter((term) => !recurrent.includes(term) && !bias.includes(term)) };
}

const withGroups = (sum: Sum): Atom[] =>
  sums.atomsIn(sum).flatMap((atom) => (atom.kind === 'group' ? sums.atomsIn(atom.operand) : [atom]));

/** Whether the old value is a factor of the new one, as in a GRU's blend or an LSTM's cell state. */
export const isCarried = ({ old, next }: Slot): boolean => withGroups(unclipped(next).inner).includes(old);

function unclipped(sum: Sum): { inner: Sum; bound?: number } {
  const line = sums.asAffine(sum);
  const isClip = line?.atom.kind === 'clamp' && line.atom.low === -line.atom.high;
  return isClip && line.slope === 1 && line.offset === 0 && line.atom.kind === 'clamp'
    ? { inner: line.atom.operand, bound: line.atom.high }
    : { inner: sum };
}

/** The ways to write a sum as a product of two. */
function factorings(sum: Sum): (readonly [Sum, Sum])[] {
  return sums.atomsIn(sum).flatMap((atom) => {
    const { quotient, rest } = sums.divide(sum, atom);
    if (!atom.varies || rest.length > 0) return [];
    const pair = [sums.ungrouped(sums.only(atom)), sums.ungrouped(quotient)] as const;
    return [pair, [pair[1], pair[0]] as const];
  });
}

/** Multiplies out the terms that hold `gate`, so that it is a factor of terms and in no group. */
function expandedAround(sum: Sum, gate: Atom): Sum {
  const opened = (atom: Atom) => (atom.kind === 'group' ? atom.operand : sums.only(atom));
  const expanded = (term: Term) => term.factors.map(opened).reduce(sums.distribute, sums.constant(term.scale));
  return sums.add(...sum.map((term) => (withGroups([term]).includes(gate) ? expanded(term) : [term])));
}

/** A new value as `kept * old + (1 - kept) * fresh`. */
interface Blend {
  readonly kept: Sum;
  readonly fresh: Sum;
}

/**
 * With `kept = slope * gate + offset`, a blend is
 * `gate * slope * (old - fresh) + offset * old + (1 - offset) * fresh`.
 */
function blendBy(gate: Atom, { old, next }: Slot): Blend | undefined {
  const { quotient: gated, rest: ungated } = sums.divide(expandedAround(next, gate), gate);
  const ungatedByOld = sums.divide(ungated, old);
  const slope = sums.asNumber(sums.divide(gated, old).quotient);
  const offset = sums.asNumber(ungatedByOld.quotient);
  if (!slope || offset === undefined) return undefined;
  const fresh = sums.subtract(sums.only(old), sums.scaled(gated, 1 / slope));
  const ungatedFresh = sums.near(offset, 1) ? [] : sums.scaled(fresh, 1 - offset);
  if (!sums.equal(ungatedByOld.rest, ungatedFresh)) return undefined;
  return { kept: sums.affine(sums.only(gate), slope, offset), fresh: sums.ungrouped(fresh) };
}

/** The ways to write a new value as a blend, whichever way round the source has it. */
const blends = (slot: Slot): Blend[] =>
  withGroups(slot.next)
    .filter(({ kind }) => kind === 'apply' || kind === 'clamp')
    .flatMap((gate) => blendBy(gate, slot) ?? []);

export function readSimple(slot: Slot): Cell {
  const [gate] = sharingFunction([readGate(slot.next)]);
  const gates = [affineIn(gate.argument, [slot.old], 'the new state')];
  return { kind: 'RNN', slots: [slot], gates, functions: [gate.fn], attrs: { clip: gate.clip } };
}

/** Finds the reset gate in the candidate's argument: on the hidden state, or on its product with the weights. */
function readReset(argument: Sum, h: Atom) {
  const term = argument.find((one) => sums.isStateful([one]));
  const choices = (term ? baseOf(term) : []).filter((atom) => atom !== h && atom.kind !== 'product');
  const read = (atom: Atom) => {
    const { quotient, rest } = sums.divide(argument, atom);
    const reset = sums.ungrouped(sums.only(atom));
    if (quotient.length === 0) return { reset, isAfter: false, weights: affineIn(rest, [atom, h], 'the candidate') };
    const scaled = affineIn(sums.ungrouped(quotient), [h], 'what the reset gate scales');
    if (scaled.inputs.length > 0) reject('its reset gate scales the input too');
    if (sums.isStateful(rest)) reject('its candidate reads the state past the reset gate');
    const weights = { ...affineIn(rest, [], 'the candidate'), recurrent: scaled.recurrent, recurrentBias: scaled.bias };
    return { reset, isAfter: true, weights };
  };
  return firstReading(choices, read, 'it blends the old state with a candidate that has no reset gate');
}

export function readGru(slot: Slot): Cell {
  const read = ({ kept, fresh }: Blend): Cell => {
    const [candidate] = sharingFunction([readGate(fresh)]);
    const { reset, isAfter, weights } = readReset(candidate.argument, slot.old);
    if (sums.asAffineIn(reset, kept))
      reject('one gate both resets and updates, which GRU would store and compute twice');
    const gates = sharingFunction([kept, reset].map(readGate));
    return {
      kind: 'GRU',
      slots: [slot],
      gates: [...gates.map(({ argument }) => affineIn(argument, [slot.old], 'a gate')), weights],
      functions: [gates[0].fn, candidate.fn],
      attrs: { clip: sharedClip([...gates, candidate]), linear_before_reset: isAfter },
    };
  };
  return firstReading(
    blends(slot),
    read,
    'it does not blend the old state and a candidate by a gate and its complement',
  );
}

/** Takes `weights * cell` out of a gate's argument. */
function withoutPeephole({ argument }: Gate, cell: Sum): { peephole: Sum; rest: Sum } {
  const lead = cell.find((term) => sums.varies([term])) as Term;
  const quotient = lead.factors.reduce((sum, atom) => sums.divide(sum, atom).quotient, argument);
  const peephole = sums.scaled(
    quotient.filter((term) => !sums.varies([term])),
    1 / lead.scale,
  );
  return { peephole, rest: sums.subtract(argument, sums.distribute(peephole, cell)) };
}

interface CellUpdate {
  readonly forget: Sum;
  readonly input: Sum;
  readonly fresh: Sum;
}

/** The ways to write a new cell state as `forget * old + input * fresh`. */
function cellUpdates(slot: Slot): CellUpdate[] {
  const { quotient, rest } = sums.divide(slot.next, slot.old);
  return [
    ...blends(slot).map(({ kept, fresh }) => ({ forget: kept, input: sums.affine(kept, -1, 1), fresh })),
    ...factorings(rest).map(([input, fresh]) => ({ forget: sums.ungrouped(quotient), input, fresh })),
  ];
}

export function readLstm(h: Slot, c: Slot): Cell {
  const { inner, bound } = unclipped(c.next);
  const outputs = factorings(h.next).flatMap(([output, squashed]) => {
    const squash = readFunctionOf(squashed, c.next);
    return squash ? [{ output, squash }] : [];
  });
  const read = ({ output, squash }: (typeof outputs)[number], { forget, input, fresh }: CellUpdate): Cell => {
    const [i, o, f] = [input, output, forget].map(readGate);
    // Few runtimes know `input_forget`, so it is used only where the forget gate cannot have weights of its own.
    const isCoupled = !sameFunction(i.fn, f.fn) && sums.equal(sums.add(input, forget), sums.constant(1));
    const gates = sharingFunction([i, o, isCoupled ? i : f]);
    const [candidate] = sharingFunction([readGate(fresh)]);
    const parts = gates.map((gate, k) => withoutPeephole(gate, k === 1 ? c.next : sums.only(c.old)));
    return {
      kind: 'LSTM',
      slots: [h, c],
      gates: [
        ...parts.map(({ rest }) => affineIn(rest, [h.old], 'a gate')),
        affineIn(candidate.argument, [h.old], 'the candidate'),
      ],
      functions: [gates[0].fn, candidate.fn, squash],
      peepholes: parts.map(({ peephole }) => peephole),
      cellClip: bound,
      attrs: { clip: sharedClip([...gates, candidate]), input_forget: isCoupled },
    };
  };
  const updates = cellUpdates({ ...c, next: inner });
  return firstReading(
    outputs,
    (output) =>
      firstReading(updates, (update) => read(output, update), 'its cell state is not the sum of two gated parts'),
    'its hidden state is not a gate times a function of the new cell state',
  );
}

/** Beyond this a step is so much work that a Scan costs little, and multiplying the weights costs much. */
const MAX_PROJECTED_UNITS = 256;

/** `(m P) R` is `m (P R)`, so an LSTM may keep `m` as its hidden state and leave the projection until later. */
export function projectedReader(h: Slot, c: Slot): (() => Cell) | undefined {
  const { atom, slope = 1, offset } = sums.asAffine(h.next) ?? {};
  const units = c.old.width;
  if (atom?.kind !== 'product' || offset !== 0 || !atom.stateful || atom.weights.rows.length !== units)
    return undefined;
  return () => {
    const cell = readLstm({ ...h, next: sums.scaled(atom.operand, slope) }, c);
    if (units > Math.min(1.5 * h.old.width, MAX_PROJECTED_UNITS))
      reject(`it is an LSTM that projects ${units} units to ${h.old.width}, and would be more work without that`);
    return { ...cell, projection: atom.weights };
  };
}
