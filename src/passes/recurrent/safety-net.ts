// Runs one step of the loop and of the operators on the same seeded numbers. It should never find a difference.

import { range } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import { isError } from '../../base/errors.ts';
import { offsetOf, stridesOf } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import { evaluateConstant } from '../../interp/constants.ts';
import { evaluateNode, interpret } from '../../interp/interpret.ts';
import { Builder } from '../../ir/builder.ts';
import { setResults } from '../../ir/edit.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { doubt } from './doubt.ts';
import { indicesOf, type Place } from './places.ts';
import type { Recognition } from './recognise.ts';

/** From where every activation is nearly linear, to where most have saturated. */
const SCALES = [0.1, 1, 8];
const ROWS = 2;
const TOLERANCE: Readonly<Record<string, number>> = { float32: 1e-3, float16: 5e-2 };

const sized = (extent: Dim | undefined): number => (typeof extent === 'number' ? extent : ROWS);

/** The values of one step, made on demand. */
class Trial {
  readonly #found: Recognition;
  readonly #added: ReadonlySet<Node>;
  readonly #scale: number;
  readonly #tensors: Map<Value, Tensor>;
  /** The values that no seeded number went into, which the next trial can keep. */
  readonly fixed: Map<Value, Tensor>;
  #seed = 1;

  constructor(found: Recognition, added: ReadonlySet<Node>, scale: number, fixed: Map<Value, Tensor>) {
    this.#found = found;
    this.#added = added;
    this.#scale = scale;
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
    const strides = stridesOf(tensor.dims);
    const [rows, stride] = place.batch === undefined ? [1, 0] : [tensor.dims[place.batch], strides[place.batch]];
    const offsets = indicesOf(place).map((index) => offsetOf(index, strides));
    return tensor.take(
      [1, rows, offsets.length],
      range(rows).flatMap((row) => offsets.map((offset) => offset + row * stride)),
    );
  }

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
    const draw = (i: number) =>
      isFloat(value.dtype) ? this.#scale * this.#random() : sized(value.tensor.contents?.[i]);
    return known ?? Tensor.generate(value.dtype, dims, draw);
  }

  #random(): number {
    this.#seed = (this.#seed * 48271) % 2147483647;
    return this.#seed / 2 ** 30 - 1;
  }
}

function runOperator(node: Node, operands: readonly (Tensor | undefined)[]): Tensor[] {
  const b = new Builder();
  setResults(b.region, b.node(node.op, operands, node.attrs).outputs);
  return interpret(b.region, []) as Tensor[];
}

function agree(got: Tensor, expected: Tensor, scale: number): boolean {
  const [actual, wanted] = [got.numbers(), expected.numbers()];
  const largest = [...wanted].filter(Number.isFinite).reduce((most, n) => Math.max(most, Math.abs(n)), scale);
  const isClose = (n: number, i: number) =>
    !Number.isFinite(n) || Math.abs(n - actual[i]) <= TOLERANCE[got.dtype] * largest;
  return got.size === expected.size && wanted.every(isClose);
}

/** Gives up unless `operators`, which were added to the graph after `last`, take the step that the loop does. */
export function checkSteps(found: Recognition, operators: readonly Node[], last: Node | undefined): void {
  const added = new Set<Node>();
  for (let node = found.step.scan.previous; node && node !== last; node = node.previous) added.add(node);
  const fixed = new Map<Value, Tensor>();
  try {
    for (const scale of SCALES) {
      const trial = new Trial(found, added, scale, fixed);
      for (const [index, node] of operators.entries()) {
        const { slots, cellClip = Infinity } = found.cells[index];
        const pieces = slots.map(
          ({ old }) => found.state.find((piece) => piece.old === old) as Recognition['state'][0],
        );
        const operands = node.inputs.map((input, i) => (i < 4 || i === 7 ? input && trial.get(input) : undefined));
        operands.splice(5, pieces.length, ...pieces.map(({ before }) => trial.rows(before)));
        const [sequence, ...state] = runOperator(node, operands);
        trial.set(node.output, sequence);
        // A clip on the cell state was shown to be out of reach, but seeded states are not bound by that.
        const isClipped = state[1]?.numbers().some((n) => Math.abs(n) > cellClip);
        if (isClipped) break;
        if (!pieces.every(({ after }, role) => agree(state[role], trial.rows(after), scale)))
          doubt(`it reads as ${node.op.name}, and yet the two differ on test data`);
      }
    }
  } catch (error) {
    if (!isError(error, 'ill-typed', 'runtime', 'unsupported', 'limit')) throw error;
    doubt(`its step could not be run on test data: ${error.reason}`);
  }
}
