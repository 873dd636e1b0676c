import type { TimedInput } from '../../ir/stream.ts';
import type { Port } from '../manifest.ts';
import { type InputTensor, type NumericTensor, zeros } from '../tensors.ts';
import { copyAlong, withLength } from './axis-copy.ts';

/** Cuts what is pushed to one input into the chunks that the model takes. */
export class Framer {
  readonly port: Port;
  /** Its position among the model's inputs. */
  readonly input: number;
  readonly axis: number;
  readonly step: number;
  /** The positions before a step's own that the model sees too. */
  readonly overlap: number;
  /** The overlap, and then what fills no whole call: `waiting` positions in all. */
  buffer: NumericTensor;
  waiting = 0;
  /** The fewest steps that a call takes. */
  readonly #unit: number;

  constructor(port: Port, { input, axis, step, window }: TimedInput, unit: number) {
    this.port = port;
    this.input = input;
    this.axis = axis;
    this.step = step;
    this.overlap = window - step;
    this.buffer = zeros(port, [0]);
    this.#unit = unit;
  }

  /** Starts a sequence of chunks like this one, with zeros before it. */
  start({ dims }: InputTensor): void {
    this.buffer = zeros(this.port, withLength(dims, this.axis, this.lengthOf(this.#unit)));
    this.waiting = this.overlap;
  }

  /** Whether these can be its `buffer` and `waiting`. */
  canHold({ dims }: InputTensor, waiting: number): boolean {
    const length = this.lengthOf(this.#unit);
    return dims[this.axis] === length && waiting >= this.overlap && waiting < length;
  }

  /** The positions that wait, and that no step has seen. */
  get unseen(): number {
    return this.waiting - this.overlap;
  }

  /** How many positions the model sees in a call of so many steps. */
  lengthOf(steps: number): number {
    return this.overlap + steps * this.step;
  }

  silence(length: number): NumericTensor {
    return zeros(this.port, withLength(this.buffer.dims, this.axis, length));
  }

  /** How many steps a chunk completes. */
  stepsWith({ dims }: InputTensor): number {
    return this.#unit * Math.floor((this.unseen + dims[this.axis]) / (this.#unit * this.step));
  }

  /** Copies from what waits, followed by the chunk, with the first `steps` of that left out. */
  read(chunk: InputTensor, steps: number, target: InputTensor, length: number): void {
    const { buffer, axis, waiting } = this;
    const from = steps * this.step;
    const old = Math.max(0, Math.min(length, waiting - from));
    copyAlong(buffer.dims, axis, buffer, from, target, 0, old);
    copyAlong(buffer.dims, axis, chunk, from + old - waiting, target, old, length - old);
  }

  /** Keeps what is left of the chunk after so many steps. */
  commit(chunk: InputTensor, steps: number): void {
    const left = this.waiting + chunk.dims[this.axis] - steps * this.step;
    this.read(chunk, steps, this.buffer, left);
    this.waiting = left;
  }
}
