// What a push makes of the results of its calls, for each kind of output that ir/stream.ts describes.
import { fail } from '../../base/errors.ts';
import type { StreamOutput } from '../../ir/stream.ts';
import { isTensorFor } from '../feeds.ts';
import type { Port } from '../manifest.ts';
import {
  copyOf,
  elementsOf,
  formatDims,
  type NumericTensor,
  sameDims,
  setElements,
  sizeOf,
  zeros,
} from '../tensors.ts';
import { copyAlong, shiftAlong, withLength } from './axis-copy.ts';

/** Where a sequence ends: after so many whole steps, and then some positions of its first timed input. */
export interface End {
  readonly steps: number;
  readonly remainder: number;
}

/** Lays the results for one output end to end. A push calls `open`, `allocate` or `adopt`, `write` and `commit`. */
export class Collector {
  readonly port: Port;
  /** Those of a call's result. Absent until they are learnt. */
  dims: number[] | undefined;
  /** What the push gives. */
  target: NumericTensor;
  /** What later steps still add to. Only an overlap-add has any. */
  sums: NumericTensor;
  protected readonly axis: number;
  protected readonly step: number;
  /** The push gives `count` positions of the whole output, from `first` on. */
  protected first = 0;
  protected count = 0;
  readonly #timing: StreamOutput & { readonly skip: number; readonly tail?: number };

  constructor(port: Port, timing: StreamOutput) {
    const filled = { axis: 0, step: 1, skip: 0, ...timing };
    this.port = port;
    this.target = zeros(port, [0]);
    this.sums = zeros(port, [0]);
    this.axis = filled.axis;
    this.step = filled.step;
    this.#timing = filled;
  }

  get timeAxis(): number | undefined {
    return this.axis;
  }

  /** The steps past the end of the input that its last positions take. */
  get stepsPastEnd(): number {
    return Math.ceil((this.#timing.tail ?? 0) / this.step);
  }

  get stepsWritten(): number {
    return Math.ceil(this.count / this.step);
  }

  learnDims(dims: readonly number[]): void {
    this.dims = this.#timing.kind === 'stacked' || dims.length === 0 ? [1, ...dims] : [...dims];
  }

  /** Begins a push of `steps` steps after the first `before`. */
  open(before: number, steps: number, end: End | undefined): void {
    const last = Math.min((before + steps) * this.step, end ? this.#lengthAt(end) : Infinity);
    this.first = Math.max(before * this.step, this.#timing.skip);
    this.count = Math.max(0, last - this.first);
  }

  /** Makes the tensor that the push returns. `_made` is the result of its first call, if it has any. */
  allocate(_made: NumericTensor | undefined): void {
    this.target = zeros(this.port, withLength(this.dims as number[], this.axis, this.count));
  }

  /** Takes the caller's tensor instead, which may be longer than it needs to be. */
  adopt(target: NumericTensor | undefined, length = this.count): void {
    const { port, axis } = this;
    const dims = this.dims as number[];
    const rows = sizeOf(dims, 0, axis);
    const position = rows * sizeOf(dims, axis + 1);
    const isRoomy = isTensorFor(port, target) && target.data.length >= position * length;
    if (!isRoomy || (rows > 1 && target.data.length % position > 0)) {
      const needed = port.type + formatDims(withLength(dims, axis, length));
      fail('invalid-input', `the tensor for the output '${port.name}' must be ${needed}, or longer on axis ${axis}`);
    }
    this.target = target;
  }

  /** Passes on one call's result, which is that of `steps` steps after the first `before`. */
  write(made: NumericTensor, before: number, steps: number): void {
    const dims = this.dims as number[];
    if (made.data.length !== sizeOf(dims, 0, this.axis) * steps * this.step * sizeOf(dims, this.axis + 1))
      fail('runtime', `the results for '${this.port.name}' differ in shape, and cannot be joined`);
    this.copyDue(made, before, steps);
  }

  commit(): void {}

  /** Copies those positions of some steps that belong to the push. */
  protected copyDue(source: NumericTensor, before: number, steps: number): void {
    const start = before * this.step;
    const from = Math.max(start, this.first);
    const to = Math.min(start + steps * this.step, this.first + this.count);
    copyAlong(this.dims as number[], this.axis, source, from - start, this.target, from - this.first, to - from);
  }

  /** The length of the whole output. */
  #lengthAt({ steps, remainder }: End): number {
    const added = remainder === 0 ? 0 : (this.#timing.remainders?.[remainder] ?? this.step);
    return steps * this.step + added + (this.#timing.tail ?? 0);
  }
}

/** Overlap-add. Each call's result is added to the sums, whose first step is then complete. */
class SummingCollector extends Collector {
  /** The sums, as the present push changes them. */
  #pending = zeros(this.port, [0]);

  override open(before: number, steps: number, end: End | undefined): void {
    super.open(before, steps, end);
    this.#pending = copyOf(this.port, this.sums, this.#pending);
  }

  override write(made: NumericTensor, before: number, steps: number): void {
    const dims = this.dims as number[];
    if (!sameDims(this.#pending.dims, dims)) this.#pending = zeros(this.port, dims);
    const sums = elementsOf(this.#pending);
    const terms = elementsOf(made);
    for (let i = 0; i < sums.length; i++) sums[i] += terms[i];
    this.copyDue(this.#pending, before, steps);
    shiftAlong(this.#pending, this.axis, this.step);
  }

  override commit(): void {
    this.sums = copyOf(this.port, this.#pending, this.sums);
  }
}

/** An output with no time axis: that of the last call which counts, or an empty one where none does. */
class LatestCollector extends Collector {
  override get timeAxis(): undefined {
    return undefined;
  }

  override allocate(made: NumericTensor | undefined): void {
    const dims = this.dims as number[];
    const empty = dims.includes(0) ? dims : withLength(dims, 0, 0);
    this.target = zeros(this.port, made && this.count > 0 ? made.dims : empty);
  }

  override adopt(target: NumericTensor | undefined): void {
    super.adopt(target, this.count > 0 ? (this.dims as number[])[0] : 0);
  }

  override write(made: NumericTensor, before: number, steps: number): void {
    if (Math.min(before + steps, this.first + this.count) <= Math.max(before, this.first)) return;
    if (made.data.length > this.target.data.length) fail('runtime', `'${this.port.name}' changes its shape`);
    setElements(this.target, made);
  }
}

type Collect = (port: Port, timing: StreamOutput) => Collector;

export const joined: Collect = (port, timing) => new Collector(port, timing);
/** @alias */
export const stacked: Collect = joined;
export const summed: Collect = (port, timing) => new SummingCollector(port, timing);
export const latest: Collect = (port, timing) => new LatestCollector(port, timing);

/** A standalone module has only those of its own outputs. */
export type Collectors = Readonly<Record<StreamOutput['kind'], Collect>>;

export const COLLECTORS: Collectors = { joined, stacked, summed, latest };
