// Abstract evaluation of a step. Joining, splitting, transposing, scaling and biases all vanish into the sums.
import { getOrInsert, product } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { type AnyOp, Refusal } from '../../../ir/op.ts';
import * as ops from '../../../ops/index.ts';
import { attempt, reject } from './backtracking.ts';
import type { ScanBody } from './body.ts';
import { castCondition, isDrawn, type Mask, readCondition } from './masks.ts';
import {
  beforeMove,
  indicesOf,
  inOnePiece,
  inPieces,
  type Place,
  repeatedFrom,
  rowAxes,
  rowDims,
  whole,
} from './places.ts';
import type { Algebra, Sum } from './sums.ts';
import * as sums from './sums.ts';

/** Evaluation recurses, so it is bounded. No cell comes near. */
const MAX_DEPTH = 200;

/** What a projection that was hoisted out of the loop is made of. None of them mentions the number of steps. */
const PROJECTING: readonly AnyOp[] = [
  ...[ops.MatMul, ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Neg],
  ...[ops.Split, ops.Slice, ops.Gather, ops.Concat, ops.Transpose, ops.Squeeze, ops.Unsqueeze],
];

/** The `x` of `exp(x) + 1`, whose reciprocal is a sigmoid. */
function exponentPlusOne(sum: Sum): Sum | undefined {
  const { atom, slope, offset } = sums.asAffine(sum) ?? {};
  return atom?.kind === 'apply' && atom.op === ops.Exp && slope === 1 && offset === 1 ? atom.operands[0] : undefined;
}

export class Evaluator {
  /** The mask that the step consults, once one has been met. */
  mask?: Mask;
  /** The values of the body that were taken for that mask, and what each was taken to be. */
  readonly conditions = new Map<Value, boolean>();
  /** The nodes outside the loop that sums reach through. */
  readonly projections = new Set<Node>();
  /** The time axis of each sequence outside the loop that has been met. */
  readonly timeAxes: Map<Value, number>;
  readonly #step: ScanBody;
  readonly #algebra: Algebra;
  readonly #assumed: boolean;
  readonly #known = new Map<string, Sum>();
  readonly #names = new Map<string, Sum>();
  #depth = 0;

  /** Evaluates as though the mask, if there is one, were `assumed` in every row. */
  constructor(step: ScanBody, algebra: Algebra, assumed: boolean) {
    this.#step = step;
    this.#algebra = algebra;
    this.#assumed = assumed;
    this.timeAxes = new Map(step.parts.sliced.map(({ operand }) => [operand, 0]));
  }

  /** From now on, whatever equals `sum` is `name`. */
  define(sum: Sum, name: Sum): void {
    this.#names.set(sums.keyOf(sum), name);
    this.#known.clear();
  }

  pieces = (place: Place) => inPieces(place, (piece) => this.#sum(piece));
  sum = (place: Place): Sum => inOnePiece(place, (piece) => this.#sum(piece));

  /** An input of the loop as the matrix products that it was made from outside, if it was. */
  projection(place: Place): Sum | undefined {
    const before = new Set(this.projections);
    const sum = attempt(() => inOnePiece(place, (piece) => this.#computed(piece)));
    const isProjected = (term: sums.Term) => {
      const [atom, other] = sums.varyingIn(term);
      return !other && (atom?.kind !== 'given' || atom.place.time === undefined);
    };
    if (!(sum instanceof Refusal) && sum.every(isProjected)) return sum;
    for (const node of this.projections) if (!before.has(node)) this.projections.delete(node);
    return undefined;
  }

  #sum(place: Place): Sum {
    if (this.#depth > MAX_DEPTH) reject('its step is far longer than that of a cell');
    this.#depth++;
    try {
      // Outside the loop nothing is remembered, since `projections` has to hear of every node that a sum needs.
      if (!this.#step.holds(place.value)) return this.#outer(place);
      const sum = getOrInsert(this.#known, this.#algebra.placeKey(place), () => this.#inner(place));
      return this.#names.get(sums.keyOf(sum)) ?? sum;
    } finally {
      this.#depth--;
    }
  }

  #inner(place: Place): Sum {
    const step = this.#step;
    const { value } = place;
    if (step.isState(value)) return this.#algebra.leaf('state', place);
    if (step.isInvariant(value) || step.uniform(value) !== undefined) return this.#given(step.outside(place) ?? place);
    const condition = castCondition(step, place);
    if (condition) return sums.constant(Number(this.#holds(condition, value)));
    const outside = step.outside(place);
    return outside ? this.#given(outside) : this.#computed(place);
  }

  #outer(place: Place): Sum {
    const op = place.value.producer?.op;
    return place.time !== undefined && op && PROJECTING.includes(op) ? this.#computed(place) : this.#given(place);
  }

  #given(place: Place): Sum {
    if (place.time !== undefined) this.timeAxes.set(place.value, place.time);
    const elements = rowAxes(place).length === 0 ? place.value.constant?.numbers() : undefined;
    const picked = new Set(elements && place.columns.map((column) => elements[column]));
    const number = picked.size === 1 ? [...picked][0] : this.#step.uniform(place.value);
    return number !== undefined && Number.isFinite(number) ? sums.constant(number) : this.#algebra.leaf('given', place);
  }

  #computed(place: Place): Sum {
    const node = place.value.producer ?? reject('an input is not projected');
    if (!this.#step.holds(place.value)) {
      if (!PROJECTING.includes(node.op) || this.projections.size > MAX_DEPTH) reject('an input is not projected');
      this.projections.add(node);
    }
    const before = beforeMove(place);
    if (before) return this.#sum(before);
    if (node.op === ops.MatMul) return this.#product(place, node.input(0), node.input(1));
    if (node.is(ops.Gemm)) return this.#gemm(place, node);
    return this.#elementwise(place, node as Node);
  }

  #holds(condition: Place, reader: Value): boolean {
    const { mask, negated } = readCondition(this.#step, condition);
    const keyOf = ({ kind, place, reversed }: Mask) => `${kind} ${reversed} ${this.#algebra.placeKey(place)}`;
    this.mask ??= mask;
    if (keyOf(mask) !== keyOf(this.mask)) reject('it consults more than one mask');
    this.conditions.set(reader, this.#assumed !== negated);
    return this.#assumed !== negated;
  }

  #elementwise(place: Place, node: Node): Sum {
    const { op, attrs, inputs } = node;
    const algebra = this.#algebra;
    const width = place.columns.length;
    if (!op.elementwise) reject(`its step uses ${op.name}, which no cell does`);
    if (op === ops.Where) {
      const [condition, ...choices] = node.operands.map((operand) => repeatedFrom(place, operand));
      if (isDrawn(this.#step, condition)) {
        const flags = this.#given(this.#step.outside(condition) as Place);
        return algebra.apply(op, attrs, [flags, ...choices.map((choice) => this.#sum(choice))], width);
      }
      return this.#sum(choices[this.#holds(condition, node.input(0)) ? 0 : 1]);
    }
    if (!node.operands.every(({ dtype }) => isFloat(dtype) && dtype === place.value.dtype))
      reject(`its step uses ${op.name} between element types, which no cell does`);
    const operands = node.operands.map((operand) => this.#sum(repeatedFrom(place, operand)));
    const [x, y] = operands;
    const numbers = operands.map(sums.asNumber);
    if (op === ops.Add || op === ops.Sum) return sums.add(...operands);
    if (op === ops.Mean) return sums.scaled(sums.add(...operands), 1 / operands.length);
    if (op === ops.Sub) return sums.subtract(x, y);
    if (op === ops.Neg) return sums.scaled(x, -1);
    if (op === ops.Mul) return algebra.times(x, y, width);
    if (op === ops.Div && numbers[1]) return sums.scaled(x, 1 / numbers[1]);
    if (op === ops.Div && !sums.varies(y)) return sums.distribute(x, algebra.apply(ops.Reciprocal, {}, [y], width));
    const [dividend, divisor] = op === ops.Reciprocal ? [sums.constant(1), x] : op === ops.Div ? operands : [];
    const exponent = divisor && exponentPlusOne(divisor);
    if (exponent)
      return algebra.times(dividend, algebra.apply(ops.Sigmoid, {}, [sums.scaled(exponent, -1)], width), width);
    if (op === ops.Relu) return algebra.clamp(x, 0, Infinity, width);
    if (op === ops.HardSigmoid)
      return algebra.clamp(sums.affine(x, Number(attrs.alpha), Number(attrs.beta)), 0, 1, width);
    if (op === ops.Clip) {
      const bound = (i: number, none: number) => (inputs[i] ? this.#step.uniform(inputs[i]) : none);
      const low = bound(1, -Infinity);
      const high = bound(2, Infinity);
      if (low !== undefined && high !== undefined && low < high) return algebra.clamp(x, low, high, width);
      reject('it clips to bounds that are not fixed');
    }
    const bound = numbers[0] ?? numbers[1];
    if ((op === ops.Max || op === ops.Min) && operands.length === 2 && bound !== undefined) {
      const [low, high] = op === ops.Max ? [bound, Infinity] : [-Infinity, bound];
      return algebra.clamp(numbers[0] === undefined ? x : y, low, high, width);
    }
    return algebra.apply(op, attrs, operands, width);
  }

  #gemm(place: Place, node: Node<{ alpha: number; beta: number; transA: boolean; transB: boolean }>): Sum {
    const { alpha, beta, transA, transB } = node.attrs;
    const bias = node.inputs[2];
    return sums.add(
      sums.scaled(this.#product(place, node.input(0), node.input(1), [transA, transB]), alpha),
      bias ? sums.scaled(this.#sum(repeatedFrom(place, bias)), beta) : [],
    );
  }

  /** Rows times weights, or weights times columns. `flipped` says which operands are given transposed. */
  #product(place: Place, left: Value, right: Value, flipped = [false, false]): Sum {
    const step = this.#step;
    const { rank } = place.value;
    const isInner = step.holds(place.value);
    const onLeft = isInner && step.isInvariant(left);
    const [data, weights] = onLeft ? [right, left] : [left, right];
    const [dataFlipped, weightsFlipped] = onLeft ? flipped.toReversed() : flipped;
    if (isInner && !step.isInvariant(weights)) reject('it multiplies two matrices that both change');
    const axis = onLeft ? Math.max(rank - 2, 0) : rank - 1;
    const dims = rowDims(place);
    if (weights.rank !== 2 || rowAxes(place).includes(axis) || product(dims) !== dims[axis])
      reject('a matrix product does not treat every row alike');

    const batch = dataFlipped && place.batch !== undefined ? 1 - place.batch : place.batch;
    const operand = whole({ value: data, time: place.time, batch });
    const block = {
      value: step.outside({ value: weights, columns: [] })?.value ?? weights,
      transposed: onLeft !== weightsFlipped,
      columns: indicesOf(place).map((index) => index[axis]),
    };
    // Outside the loop, what is multiplied is the cell's input, however it was made.
    const pieces = isInner ? this.pieces(operand) : [{ place: operand, reading: this.#given(operand) }];
    return sums.add(
      ...pieces.map(({ place: { columns }, reading }) => this.#algebra.product(reading, { ...block, rows: columns })),
    );
  }
}
