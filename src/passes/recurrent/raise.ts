// Replaces a Scan whose step is a stack of cells by one RNN, GRU or LSTM for each.

import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import { isUsed, type Node, type Value } from '../../ir/graph.ts';
import { Refusal, refuse } from '../../ir/op.ts';
import { numbersIn } from '../../ir/types.ts';
import { lengthsOfMask, sizeOf, vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { Rewriter } from '../../rewrite/rewriter.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import type { Assumptions } from '../assumptions.ts';
import { copyOf, rebuild, scanLoop } from '../loops/loop.ts';
import { undisguised } from './disguises.ts';
import { Emitter } from './emit.ts';
import { boundedLengths } from './lengths.ts';
import { cellOperands } from './operands.ts';
import { type OutputPiece, type Recognition, recognise, type StatePiece } from './recognise.ts';
import { checkSteps, type Layer } from './safety-net.ts';
import { attempt, reject } from './step/backtracking.ts';
import { ScanBody } from './step/body.ts';
import { type Cell, unitsOf } from './step/cells.ts';
import type { Layout, Place } from './step/places.ts';
import type { Sum } from './step/sums.ts';

const OPERATORS = { RNN: ops.RNN, GRU: ops.GRU, LSTM: ops.LSTM };

/** Whether a sum is zero wherever the cells' outputs are, as they are past a row's end. */
const isZeroWithOutputs = (sum: Sum): boolean =>
  sum.every(({ factors }) =>
    factors.some((atom) => atom.kind === 'output' || (atom.kind === 'product' && isZeroWithOutputs(atom.operand))),
  );

/** Builds the operators for one Scan, and its results from theirs. */
class Raiser {
  readonly layers: Layer[] = [];
  readonly #b: Builder;
  readonly #found: Recognition;
  readonly #emit: Emitter;
  readonly #batchOf: Layout;
  readonly #isBackward: boolean;
  #lengths?: Value;

  constructor(b: Builder, found: Recognition) {
    const { step, mask, state } = found;
    // Lengths count from the start of time, so a mask that is read from the end turns the whole loop round.
    const mirrored = mask?.reversed ?? false;
    this.#b = b;
    this.#found = found;
    this.#emit = new Emitter(b, step, mirrored);
    this.#batchOf = this.#initial(state[0]);
    this.#isBackward = step.scan.attrs.reverse !== mirrored;
    for (const cell of found.cells) this.#addCell(cell);
  }

  results(): (Value | undefined)[] {
    const { step, state, outputs } = this.#found;
    const finals = step.parts.state.map(({ output }, index) => {
      if (!step.isWanted(output)) return undefined;
      const pieces = state.filter((piece) => piece.index === index);
      const parts = pieces.map((piece) => ({ columns: piece.before.columns, rows: this.#final(piece) }));
      return this.#b.op(ops.Squeeze, [this.#emit.assemble(pieces[0].before, parts), [0]]);
    });
    const sequences = outputs.map((pieces) => {
      const parts = pieces.map((piece) => ({ columns: piece.place.columns, rows: this.#sequence(piece) }));
      return parts.length > 0 ? this.#emit.inOrder(this.#emit.assemble(pieces[0].place, parts)) : undefined;
    });
    return [...finals, ...sequences];
  }

  #initial = ({ before }: StatePiece) => this.#found.step.outside(before) as Place;
  #startsAtZero = (piece: StatePiece) => this.#found.step.uniform(this.#initial(piece).value) === 0;

  #addCell(cell: Cell): void {
    const b = this.#b;
    const found = this.#found;
    const { x, w, r, bias, peepholes } = cellOperands(b, this.#emit, found, cell, this.#batchOf);
    if (x.shape.includes(0)) reject('its input is empty');
    this.#lengths ??= this.#lengthsFor(x);
    const initial = cell.slots.map(({ old }, role) => {
      const piece = found.state.find((one) => one.old === old) as StatePiece;
      const rows = this.#emit.rows(this.#initial(piece));
      if (this.#startsAtZero(piece) && dim.equal(rows.shape[1], x.shape[1])) return undefined;
      // A projected state starts at zero, so only its width changes.
      return cell.projection && role === 0 ? b.op(ops.MatMul, [rows, this.#emit.block(cell.projection)]) : rows;
    });
    const operands = [x, w, r, bias, this.#lengths, ...initial, ...(peepholes ? [peepholes] : [])];
    const node = b.node(OPERATORS[cell.kind], operands, {
      ...cell.attrs,
      ...ops.activationAttrs(cell.functions),
      hidden_size: unitsOf(cell),
      direction: this.#isBackward ? 'reverse' : 'forward',
      allow_empty: found.step.scan.attrs.allow_empty && !dim.provedAtMost(1, x.shape[0]),
    });
    this.layers.push({ node, projection: cell.projection && this.#emit.factor(cell.projection) });
    this.#emit.outputs.push(b.op(ops.Squeeze, [node.output, [1]]));
  }

  #lengthsFor(x: Value): Value | undefined {
    const b = this.#b;
    const { mask, step } = this.#found;
    if (!mask) return undefined;
    const { place } = mask;
    const perRow = (value: Value) =>
      place.batch === undefined ? b.op(ops.Expand, [value, vectorOf(b, [sizeOf(b, x, 1)])]) : value;
    if (mask.kind === 'flags') {
      const flags = this.#emit.rows(place);
      const running = b.op(ops.Squeeze, [mask.running ? flags : b.op(ops.Not, [flags]), [2]]);
      return perRow(lengthsOfMask(b, running));
    }
    const isVector = place.batch === 0 && place.value.rank === 1;
    const given = isVector ? step.hoist(b, place.value) : b.op(ops.Squeeze, [this.#emit.rows(place), [0, 2]]);
    return perRow(boundedLengths(b, given, x));
  }

  /** A row that takes no step keeps its initial state in a loop, and gets zeros from the operators. */
  #final(piece: StatePiece): Value {
    const b = this.#b;
    const lengths = this.#lengths;
    const { node, projection } = this.layers[piece.cell];
    const kept = node.outputs[1 + piece.role];
    const last = projection && piece.role === 0 ? b.op(ops.MatMul, [kept, projection]) : kept;
    const mayBeEmpty = lengths ? !numbersIn(lengths.tensor)?.every((length) => length > 0) : node.attrs.allow_empty;
    if (!mayBeEmpty || this.#startsAtZero(piece)) return last;
    const steps = lengths ? b.op(ops.Unsqueeze, [lengths, [1]]) : sizeOf(b, node.input(0), 0);
    return b.op(ops.Where, [b.op(ops.Greater, [steps, 0]), last, this.#emit.rows(this.#initial(piece))]);
  }

  #sequence({ place, running, ended }: OutputPiece): Value {
    const b = this.#b;
    const emit = this.#emit;
    const lengths = this.#lengths;
    const rows = emit.sequence(running, place.columns.length, this.#batchOf);
    if (!lengths || !ended) return rows;
    const mask = () => ops.lengthMask(b, this.layers[0].node.input(0), lengths);
    if ('old' in ended) {
      // Going backwards the padding comes first, while the state is still the initial one.
      const held = this.#isBackward ? emit.rows(this.#initial(ended)) : this.#final(ended);
      return this.#isBackward && this.#startsAtZero(ended) ? rows : b.op(ops.Where, [mask(), rows, held]);
    }
    return ended.length === 0 && isZeroWithOutputs(running) ? rows : b.op(ops.Where, [mask(), rows, emit.value(ended)]);
  }
}

/** Builds the operators for `scan` just before `before`. */
function raised(
  b: Builder,
  scan: ops.ScanNode,
  before: ops.ScanNode,
  isWanted: ScanBody['isWanted'],
  options: Assumptions,
) {
  const found = recognise(new ScanBody(scan, isWanted), options);
  const last = before.previous;
  const raiser = new Raiser(b, found);
  const results = raiser.results();
  const added = new Set<Node>();
  for (let node = before.previous; node && node !== last; node = node.previous) added.add(node);
  checkSteps(found, raiser.layers, added);
  return results;
}

export const raiseScan = (options: Assumptions = {}): Rule =>
  defineRule('raise-scan', ops.Scan, (scan, b) =>
    attempt(() => {
      const loop = scanLoop(scan);
      const plain = undisguised(loop, b);
      if (plain === loop || plain.state.length === 0) return raised(b, scan, scan, isUsed, options);
      const copies = rebuild(b, plain);
      const copy = copyOf(copies, plain.state[0].output).producer as ops.ScanNode;
      const wanted = new Set(scan.outputs.filter(isUsed).map((output) => copies.get(output)));
      const results = raised(b, copy, scan, (output) => wanted.has(output), options);
      return scan.outputs.map((output) => results[copy.outputs.indexOf(copies.get(output) as Value)]);
    }),
  );

/** Why a Scan that `raiseScan` has left is no RNN, GRU or LSTM. */
export function whyNotRaised(scan: ops.ScanNode, options: Assumptions): string {
  const rule = raiseScan(options);
  // A rule that refuses leaves nothing behind, so this one always does.
  const apply: Rule['apply'] = (node, b) => {
    const outcome = rule.apply(node, b);
    return outcome instanceof Refusal ? outcome : refuse('raising was not asked for');
  };
  return (new Rewriter().apply({ ...rule, apply }, scan) as Refusal).reason;
}
