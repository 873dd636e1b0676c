// What a model gives as it was imported, and how much of that is at the mercy of rounding.
//
// A fixed tolerance cannot serve an ArgMax near a tie, or a quantiser at the edge of a step: the last bit of its
// operand decides a whole unit of its result. So where outputs are outside the tolerance, the model is run again
// with the last bits of every float disturbed. A difference is put down to rounding only if that moves them as far.
import { sameItems } from '../../base/arrays.ts';
import type { Datum } from '../../base/datum.ts';
import { isFloat } from '../../base/dtype.ts';
import { fail, isError } from '../../base/errors.ts';
import { withLimits } from '../../base/limits.ts';
import { GOLDEN_GAMMA, mix } from '../../base/random.ts';
import { Tensor } from '../../base/tensor.ts';
import { type InterpretOptions, interpret } from '../../interp/interpret.ts';
import type { Node, Region, Value } from '../../ir/graph.ts';
import type { Model, Port } from '../../ir/model.ts';
import type { AnyOp } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import type { AssumingModel } from '../../passes/assumptions.ts';
import type { CallOptions } from '../../pipelines/options.ts';
import { type Gap, gapBetween, spacingOf, type Tolerance, typicalMagnitude } from './compare.ts';
import type { Judgement, Reference } from './reference.ts';

export type BaselineOptions = Tolerance & Pick<CallOptions, 'signal' | 'limits'>;

/** Each has about an even chance of tipping a near tie. */
const TRIALS = 10;
const MARGIN = 3;
/** A sum of float32 is often some units in the last place out. Narrower floats are summed in float32. */
const LEAST_DISTURBANCE = 2 ** -20;

/** Their terms may cancel, so a result's error goes with the typical result and not with its own size. */
const SUMS: readonly AnyOp[] = [ops.MatMul, ops.Gemm, ops.Einsum, ops.Conv, ops.ConvTranspose, ops.DFT];

/** By `accuracy_level`, about how far a product moves when it rounds its input to float16, bfloat16 or blocks of int8. */
const PERMITTED_ERRORS: Readonly<Record<number, number>> = { 2: 2 ** -11, 3: 2 ** -8, 4: 2 ** -8 };

const bits = new Int32Array(1);
const asFloat = new Float32Array(bits.buffer);

/** In [-1, 1). It follows from the value, so that equal values stay equal and exact ties stay ties. */
function jitter(value: number, trial: number): number {
  asFloat[0] = value;
  const drawn = mix(bits[0] + Math.imul(trial >> 1, GOLDEN_GAMMA)) / 2 ** 31;
  return trial % 2 === 0 ? drawn : -drawn;
}

/** Whole numbers are left alone: they are exact, and may be ids, counts or masks. */
function disturbed({ producer }: Value, datum: Datum, trial: number): Datum {
  const isCopied = !producer || producer.op === ops.Constant || producer.op.moves || producer.regions.length > 0;
  if (isCopied || datum.kind !== 'tensor' || !isFloat(datum.dtype)) return datum;
  const numbers = datum.numbers();
  const permitted = PERMITTED_ERRORS[Number(producer.attrs.accuracy_level)] ?? 0;
  const unit = datum.dtype === 'float64' ? 2 ** -48 : Math.max(spacingOf(datum.dtype), LEAST_DISTURBANCE, permitted);
  const floor = permitted > 0 || SUMS.includes(producer.op) ? typicalMagnitude(numbers) : 0;
  return Tensor.generate(datum.dtype, datum.dims, (i) => {
    const value = numbers[i];
    const isExact = Number.isInteger(value) || !Number.isFinite(value);
    return isExact ? value : value + unit * jitter(value, trial) * (Math.abs(value) + floor);
  });
}

/** Watches a run for the values that depend on a random draw. A branch that is not taken draws nothing. */
class Draws {
  readonly #drawing = new Set<Node>();
  readonly #raisedFlags = new Set<Value | undefined>();

  observe(value: Value, datum: Datum): void {
    if (datum.kind === 'tensor' && datum.dtype === 'bool' && datum.size === 1 && datum.item())
      this.#raisedFlags.add(value);
    const { producer } = value;
    if (!producer?.op.impure || (producer.op === ops.Dropout && !this.#raisedFlags.has(producer.inputs[2]))) return;
    for (let node: Node | undefined = producer; node; node = node.parent.owner) this.#drawing.add(node);
  }

  valuesIn(graph: Region): Set<Value> {
    const drawn = new Set<Value>();
    for (const node of graph.nodes()) {
      const readsDrawn = node.op !== ops.Shape && node.operands.some((operand) => drawn.has(operand));
      if (readsDrawn || this.#drawing.has(node)) for (const output of node.outputs) drawn.add(output);
    }
    return drawn;
  }
}

export function runTensors(
  model: Model,
  feeds: readonly Tensor[],
  options: InterpretOptions & BaselineOptions,
): Tensor[] {
  return withLimits(options.limits, () => interpret(model.graph, feeds, options)).map((result, i) =>
    result.kind === 'tensor' ? result : fail('unsupported', `the output '${model.outputs[i].name}' is not a tensor`),
  );
}

interface Running extends Pick<InterpretOptions, 'observe'> {
  /** For a run that is more than one call of the graph. */
  readonly execute?: (options: InterpretOptions & BaselineOptions) => Tensor[];
  /** The values of the graph that its results come from. */
  readonly values?: readonly Value[];
}

export class Baseline implements Reference {
  readonly model: AssumingModel;
  readonly feeds: readonly Tensor[];
  readonly results: readonly Tensor[];
  readonly options: BaselineOptions;
  readonly outputs: readonly Port[];
  readonly #execute: NonNullable<Running['execute']>;
  readonly #random: readonly boolean[];
  /** For each disturbed run so far, how far it moved each output. */
  readonly #trials: (readonly Gap[])[] = [];

  constructor(model: Model, feeds: readonly Tensor[], options: BaselineOptions, running: Running = {}) {
    const { observe, execute = (how) => runTensors(model, feeds, how), values = model.graph.results } = running;
    this.#execute = execute;
    this.outputs = model.outputs;
    this.model = model;
    this.feeds = feeds;
    this.options = options;
    const draws = new Draws();
    const watch = (value: Value, datum: Datum) => {
      draws.observe(value, datum);
      observe?.(value, datum);
    };
    this.results = execute({ ...options, observe: watch });
    const drawn = draws.valuesIn(model.graph);
    this.#random = values.map((value) => drawn.has(value));
  }

  isRandom(output: number): boolean {
    return this.#random[output];
  }

  judge(output: number, actual: Tensor): Judgement {
    const expected = this.results[output];
    const gap = gapBetween(expected, actual, this.options);
    if (gap.mismatches === 0) return { verdict: 'same', ...gap };
    if (this.isRandom(output) && sameItems(expected.dims, actual.dims))
      return { verdict: 'random', mismatches: 0, maxError: 0, rmsError: 0 };
    return { verdict: this.#isRounding(output, gap) ? 'rounding' : 'different', ...gap };
  }

  rejects(results: readonly (Tensor | undefined)[]): boolean {
    return results.some((actual, output) => actual && this.judge(output, actual).verdict === 'different');
  }

  #isRounding(output: number, gap: Gap): boolean {
    for (let trial = 0; trial < TRIALS; trial++) {
      this.#trials[trial] ??= this.#runDisturbed(trial);
      const moved = this.#trials[trial][output];
      // A run that changed a shape, or made a NaN, excuses only the like.
      if (!moved || Number.isFinite(moved.maxError) !== Number.isFinite(gap.maxError)) continue;
      if (gap.maxError <= MARGIN * moved.maxError && gap.rmsError <= MARGIN * moved.rmsError) return true;
    }
    return false;
  }

  #runDisturbed(trial: number): Gap[] {
    try {
      const adjust = (value: Value, datum: Datum) => disturbed(value, datum, trial);
      const results = this.#execute({ ...this.options, adjust });
      return results.map((result, i) => gapBetween(this.results[i], result, this.options));
    } catch (error) {
      // A size that is worked out in floats may have moved.
      if (isError(error, 'ill-typed', 'runtime')) return [];
      throw error;
    }
  }
}
