// Runs one step of the loop and of the operators on the same seeded numbers. It should never find a difference.

import { product, range, sum } from '../../base/arrays.ts';
import { type DType, isFloat } from '../../base/dtype.ts';
import { isError } from '../../base/errors.ts';
import { offsetOf, stridesOf } from '../../base/indexing.ts';
import { seededStream } from '../../base/random.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import { evaluateConstant } from '../../interp/constants.ts';
import { evaluateNode, interpret } from '../../interp/interpret.ts';
import type { Attrs } from '../../ir/attrs.ts';
import { Builder } from '../../ir/builder.ts';
import { setResults } from '../../ir/edit.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import type { Recognition } from './recognise.ts';
import { reject } from './step/backtracking.ts';
import { indicesOf, type Place } from './step/places.ts';

/** From where every activation is nearly linear, to where most have saturated. */
const SCALES = [0.1, 1, 8];
/** A step that is this large has so many gates that one scale puts some in every part of the curve. */
const MUCH_WORK = 2 ** 18;
const ROWS = 2;
const TOLERANCE: Readonly<Record<string, number>> = { float32: 1e-3, float16: 5e-2 };

const sized = (extent: Dim | undefined): number => (typeof extent === 'number' ? extent : ROWS);

function offsetsOf(place: Place, { dims }: Tensor): number[] {
  const strides = stridesOf(dims);
  const [rows, stride] = place.batch === undefined ? [1, 0] : [dims[place.batch], strides[place.batch]];
  const offsets = indicesOf(place).map((index) => offsetOf(index, strides));
  return range(rows).flatMap((row) => offsets.map((offset) => offset + row * stride));
}

/** The values of one step, made on demand. */
class Trial {
  readonly #found: Recognition;
  readonly #added: ReadonlySet<Node>;
  readonly scale: number;
  readonly #tensors: Map<Value, Tensor>;
  /** The values that no seeded number went into, which the next trial can keep. */
  readonly fixed: Map<Value, Tensor>;
  readonly #random = seededStream(1);

  constructor(found: Recognition, added: ReadonlySet<Node>, scale: number, fixed: Map<Value, Tensor>) {
    this.#found = found;
    this.#added = added;
    this.scale = scale;
    this.#tensors = new Map(fixed);
    this.fixed = fixed;
  }

  set = (value: Value, tensor: Tensor) => this.#tensors.set(value, tensor);

  get(target: Value): Tensor {
    const pending = [target];
    for (let value = pending.at(-1); value; value = pending.at(-1)) {
      const needed = this.#tensors.has(value) ? [] : this.#operandsOf(value);
      const missing = needed?.filter((operand) => !this.#tensors.has(operand)) ?? [];
      pending.push(...missing);
      if (missing.length > 0) continue;
      pending.pop();
      if (this.#tensors.has(value)) continue;
      const tensor = needed ? this.#computed(value, needed) : this.#given(value);
      this.set(value, tensor);
      if (needed?.every((operand) => this.fixed.has(operand))) this.fixed.set(value, tensor);
    }
    return this.#tensors.get(target) as Tensor;
  }

  /** The [batch, columns] of a place, as the operators take a state. */
  rows(place: Place): Tensor {
    const tensor = this.get(place.value);
    const offsets = offsetsOf(place, tensor);
    return tensor.take([1, offsets.length / place.columns.length, place.columns.length], offsets);
  }

  setRows(place: Place, rows: Tensor): void {
    const tensor = this.get(place.value);
    const elements = [...tensor.numbers()];
    const given = rows.numbers();
    for (const [i, offset] of offsetsOf(place, tensor).entries()) elements[offset] = given[i];
    this.set(place.value, Tensor.of(tensor.dtype, tensor.dims, elements));
  }

  draw = (dtype: DType, dims: readonly number[]): Tensor =>
    Tensor.generate(dtype, dims, () => this.scale * (2 * this.#random() - 1));

  /** Absent for a value that is taken as given. */
  #operandsOf(value: Value): readonly Value[] | undefined {
    const { step, evaluator } = this.#found;
    const node = value.producer;
    if (evaluator.conditions.has(value) || step.isState(value)) return undefined;
    if (!node) return step.holds(value) ? [(step.outside({ value, columns: [] }) as Place).value] : undefined;
    return step.holds(value) || this.#added.has(node) || evaluator.projections.has(node) ? node.operands : undefined;
  }

  #computed(value: Value, operands: readonly Value[]): Tensor {
    const node = value.producer;
    if (!node) return this.#found.step.isSlice(value) ? this.get(operands[0]).row(0) : this.get(operands[0]);
    const inputs = node.inputs.map((input) => input && this.get(input));
    return evaluateNode(node, inputs, { wanted: value })[node.outputs.indexOf(value)] as Tensor;
  }

  #given(value: Value): Tensor {
    const { step, evaluator } = this.#found;
    const time = evaluator.timeAxes.get(value);
    const dims = value.shape.map((extent, axis) => (axis === time ? 1 : sized(extent)));
    const number = evaluator.conditions.get(value) ?? step.uniform(value);
    if (number !== undefined) return Tensor.generate(value.dtype, dims, () => number);
    const known = time === undefined && !step.holds(value) ? evaluateConstant(value) : undefined;
    if (known) this.fixed.set(value, known);
    if (known || isFloat(value.dtype)) return known ?? this.draw(value.dtype, dims);
    return Tensor.generate(value.dtype, dims, (i) => sized(value.tensor.contents?.[i]));
  }
}

function runOperator(op: AnyOp, operands: readonly (Tensor | undefined)[], attrs?: Attrs): Tensor[] {
  const b = new Builder();
  setResults(b.region, b.node(op, operands, attrs).outputs);
  return interpret(b.region, []) as Tensor[];
}

function agree(got: Tensor, expected: Tensor, scale: number): boolean {
  const actual = got.numbers();
  const wanted = expected.numbers();
  const largest = [...wanted].filter(Number.isFinite).reduce((most, n) => Math.max(most, Math.abs(n)), scale);
  const isClose = (n: number, i: number) =>
    !Number.isFinite(n) || Math.abs(n - actual[i]) <= TOLERANCE[got.dtype] * largest;
  return got.size === expected.size && wanted.every(isClose);
}

/** The operator for one cell, and the matrix that projects its hidden state. */
export interface Layer {
  readonly node: Node;
  readonly projection?: Value;
}

function checkStep(found: Recognition, layers: readonly Layer[], trial: Trial): void {
  const project = (hidden: Tensor, projection: Value | undefined) =>
    projection ? runOperator(ops.MatMul, [hidden, trial.get(projection)])[0] : hidden;
  const starts = layers.map(({ projection }, index) => {
    const pieces = found.cells[index].slots.flatMap(({ old }) => found.state.filter((piece) => piece.old === old));
    const initial = pieces.map(({ before }) => trial.rows(before));
    if (projection) {
      initial[0] = trial.draw(initial[1].dtype, initial[1].dims);
      trial.setRows(pieces[0].before, project(initial[0], projection));
    }
    return { pieces, initial };
  });
  for (const [index, { node, projection }] of layers.entries()) {
    const { pieces, initial } = starts[index];
    const operands = node.inputs.map((input, i) => (i < 4 || i === 7 ? input && trial.get(input) : undefined));
    const [sequence, hidden, cell] = runOperator(
      node.op,
      operands.toSpliced(5, initial.length, ...initial),
      node.attrs,
    );
    trial.set(node.output, sequence);
    // A clip on the cell state was shown to be out of reach, but seeded states are not bound by that.
    const { cellClip = Infinity } = found.cells[index];
    if (cell?.numbers().some((n) => Math.abs(n) > cellClip)) return;
    const state = [project(hidden, projection), cell];
    if (!pieces.every(({ after }, role) => agree(state[role], trial.rows(after), trial.scale)))
      reject(`it reads as ${node.op.name}, and yet the two differ on test data`);
  }
}

/** The multiplications in one step. */
function workOf({ node }: Layer): number {
  const [x, w, r] = node.operands.map(({ shape }) => shape.map(sized));
  return x[1] * (product(w) + product(r));
}

/** Gives up unless `layers`, which are among the nodes that were `added`, take the step that the loop does. */
export function checkSteps(found: Recognition, layers: readonly Layer[], added: ReadonlySet<Node>): void {
  const fixed = new Map<Value, Tensor>();
  try {
    for (const scale of sum(layers.map(workOf)) > MUCH_WORK ? [1] : SCALES)
      checkStep(found, layers, new Trial(found, added, scale, fixed));
  } catch (error) {
    if (!isError(error, 'ill-typed', 'runtime', 'unsupported', 'limit')) throw error;
    reject(`its step could not be run on test data: ${error.reason}`);
  }
}
