// Turns pushes of any length into calls of a model. Its owner makes those, and so may wait for them.
//
//   push → Framer, for each timed input → calls, through the State → Collector, for each output → results
//
// With frames of 4 positions, a step of 2 and one step in a call:
//
//   push     waits before   the model sees         waits after
//   [a]      0 0            nothing                0 0 a
//   [b c d]  0 0 a          [0 0 a b], [a b c d]   c d
//   [e]      c d            nothing                c d e
//   flush    c d e          [c d e 0]
//
// A push changes nothing until its last call has succeeded. One with the sizes of the last allocates nothing.
import { fail } from '../../base/errors.ts';
import { endless } from '../../passes/streaming/plan.ts';
import { aliasOf, checkShape, checkTensor } from '../feeds.ts';
import type { Port, Signature, StreamLayout } from '../manifest.ts';
import { type Carried, initialState, startingDims, withoutStates } from '../state/state.ts';
import {
  copyOf,
  type Inputs,
  type InputTensor,
  type NumericTensor,
  type Outputs,
  sameDims,
  zeros,
} from '../tensors.ts';
import { withLength } from './axis-copy.ts';
import type { Collector, Collectors, End } from './collectors.ts';
import { Framer } from './framer.ts';
import { checkSnapshot, type StreamSnapshot } from './snapshot.ts';

/** An input of a push. */
interface Pushed {
  readonly port: Port;
  /** Its position among the model's inputs. */
  readonly input: number;
  readonly alias: string;
  /** Absent where it has no time axis, and goes to each call as it is. */
  readonly framer: Framer | undefined;
  /** Those of the last push, if the tensors of the calls were made for them. */
  dims: number[] | undefined;
  /** With no time axis, a copy of what was pushed last. It stays empty where a flush makes no calls. */
  last: NumericTensor;
}

/** The tensors that go into a call and come out of it. */
export interface Call {
  readonly feeds: Record<string, InputTensor>;
  /** Where the results may be written. */
  results: Outputs | undefined;
}

const MAX_REMEMBERED_CALLS = 8;

/** A push is `accept` or `acceptEnd`, then each `nextCall`, whose results go to `collect`, and then `commit`. */
export class Sequence {
  readonly inputs: readonly Pushed[];
  readonly collectors: readonly Collector[];
  readonly #framers: readonly Framer[];
  readonly #signature: Signature;
  readonly #layout: StreamLayout;
  readonly #state: Carried;
  /** The fewest steps that a call takes. */
  readonly #unit: number;
  /** Whether calls with inputs of one shape give results of one shape, which can then be written in place. */
  readonly #isSteady: boolean;
  /** The steps past the end of the input that the last results take. */
  readonly #stepsPastEnd: number;
  /** By their number of steps. */
  readonly #calls = new Map<number, Call>();
  /** What was pushed last, at the positions of the model's inputs. */
  readonly #chunks: InputTensor[] = [];
  /** The positions that are left of the input, for a graph that needs to know. */
  readonly #left = { data: new Int32Array(1), dims: [1] };
  #isStarted = false;
  #steps = 0;
  /** The steps of the push in hand, those of them that are done, and those in its present call. Priming counts below zero. */
  #due = 0;
  #done = 0;
  #count = 0;
  #end: End | undefined;
  #targets: Outputs | undefined;

  constructor(signature: Signature, state: Carried, collectors: Collectors) {
    const { inputs, outputs, shapesKnown, states = [] } = signature;
    const layout = signature.stream as StreamLayout;
    this.#signature = signature;
    this.#layout = layout;
    this.#state = state;
    this.#unit = layout.stepsPerCall ?? 1;
    this.#isSteady = shapesKnown && !states.some(({ grows }) => grows);
    const positions = withoutStates([...inputs.keys()], 'input', signature).filter((input) => input !== layout.end);
    this.inputs = positions.map((input) => {
      const timing = layout.inputs.find((timed) => timed.input === input);
      const port = { ...inputs[input], dims: withLength(inputs[input].dims, timing?.axis, 'any length') };
      const framer = timing && new Framer(port, timing, this.#unit);
      return { port, input, alias: aliasOf(port.name), framer, dims: undefined, last: zeros(port, [0]) };
    });
    this.#framers = this.inputs.flatMap(({ framer }) => framer ?? []);
    this.collectors = layout.outputs.map((timing) => collectors[timing.kind](outputs[timing.output], timing));
    this.#stepsPastEnd = Math.max(0, ...this.collectors.map(({ stepsPastEnd }) => stepsPastEnd));
  }

  /** Begins a push. */
  accept(feeds: Inputs, targets?: Outputs): void {
    this.#accept(feeds);
    this.#begin(this.#countSteps(), undefined, targets);
  }

  /** Begins a push of as many zeros as the last results take. It is false where there has been no other. */
  acceptEnd(): boolean {
    if (!this.#isStarted) {
      this.#guessDims(undefined);
      this.#begin(0, undefined, undefined);
      this.#open(undefined);
      return false;
    }
    const framers = this.#framers;
    const pending = Math.max(0, ...framers.map(({ unseen, step }) => Math.ceil(unseen / step)));
    const steps = this.#steps + pending > 0 ? this.#unit * Math.ceil((pending + this.#stepsPastEnd) / this.#unit) : 0;
    this.#calls.clear();
    for (const pushed of this.inputs) this.#chunks[pushed.input] = this.#padding(pushed, steps);
    const remainder = framers.length > 0 ? framers[0].unseen % framers[0].step : 0;
    this.#begin(steps, { steps: this.#steps + pending - Math.sign(remainder), remainder }, undefined);
    return true;
  }

  /** The call to make now, if there is any. */
  nextCall(): Call | undefined {
    const done = this.#done;
    if (done >= this.#due) return undefined;
    const count = this.#stepsInCall();
    this.#count = count;
    if (done < 0) return this.#callOf(count);
    const call = this.#callOf(count, done, this.#end);
    for (let i = 0; i < this.#framers.length; i++) {
      const framer = this.#framers[i];
      framer.read(this.#chunks[framer.input], done, call.feeds[framer.port.name], framer.lengthOf(count));
    }
    return call;
  }

  collect(call: Call, made: Outputs): void {
    const { collectors } = this;
    const done = this.#done;
    if (done < 0) {
      this.#done = Math.min(done + this.#count, 0);
      return;
    }
    if (this.#isSteady) call.results = made;
    if (this.#state.wasReshaped) this.#calls.clear();
    if (done === 0) this.#open(made);
    for (let i = 0; i < collectors.length; i++)
      collectors[i].write(made[collectors[i].port.name], this.#steps + done, this.#count);
    this.#done += this.#count;
  }

  /** Where a push makes no call and the shapes of its empty results are not known, the feeds to ask for those with. */
  probe(): Inputs | undefined {
    const isNeeded = this.#due === 0 && this.#framers.length > 0 && this.collectors[0] && !this.collectors[0].dims;
    return isNeeded ? this.#callOf(this.#unit).feeds : undefined;
  }

  /** Ends a push whose calls have all succeeded. */
  commit(shapes: Record<string, number[]> | undefined): void {
    const { inputs, collectors } = this;
    if (this.#due === 0) {
      this.#guessDims(shapes);
      this.#open(undefined);
    }
    const flushMakesCalls = this.#framers.length + this.#stepsPastEnd > 0;
    this.#state.commit();
    for (let i = 0; i < inputs.length; i++) {
      const { port, input, framer, last } = inputs[i];
      if (framer) framer.commit(this.#chunks[input], this.#due);
      else if (flushMakesCalls) inputs[i].last = copyOf(port, this.#chunks[input], last);
    }
    for (let i = 0; i < collectors.length; i++) collectors[i].commit();
    this.#steps += this.#due;
    this.#isStarted = true;
  }

  collected(): Outputs {
    return Object.fromEntries(this.collectors.map(({ port, target }) => [port.name, target]));
  }

  reset(): void {
    this.#isStarted = false;
    this.#steps = 0;
  }

  getState(states: () => NumericTensor[]): StreamSnapshot {
    if (!this.#isStarted) return { steps: this.#steps, waiting: [], tensors: [] };
    const tensors = [
      ...states(),
      ...this.inputs.map(({ port, framer, last }) => copyOf(port, framer?.buffer ?? last)),
      ...this.collectors.map(({ port, sums }) => copyOf(port, sums)),
    ];
    return { steps: this.#steps, waiting: this.#framers.map(({ waiting }) => waiting), tensors };
  }

  setState(snapshot: StreamSnapshot): void {
    const { inputs, states = [] } = this.#signature;
    const statePorts = states.map(({ input }) => inputs[input]);
    const ports = [...statePorts, ...[...this.inputs, ...this.collectors].map(({ port }) => port)];
    checkSnapshot(snapshot, ports, statePorts, this.#framers);
    const tensors = snapshot.tensors.map((tensor, i) => copyOf(ports[i], tensor));
    this.#steps = snapshot.steps;
    this.#isStarted = tensors.length > 0;
    this.#forgetShapes();
    if (!this.#isStarted) return;
    this.#state.set(tensors.splice(0, states.length));
    for (const [i, pushed] of this.inputs.entries())
      if (pushed.framer) pushed.framer.buffer = tensors[i];
      else pushed.last = tensors[i];
    for (const [i, framer] of this.#framers.entries()) framer.waiting = snapshot.waiting[i];
    for (const [i, collector] of this.collectors.entries()) collector.sums = tensors[this.inputs.length + i];
  }

  /** What a flush of so many steps pushes to an input. Where none has a time axis, a step is all of each. */
  #padding({ port, framer, last }: Pushed, steps: number): InputTensor {
    if (framer) return framer.silence(steps && framer.lengthOf(steps) - framer.waiting);
    return this.#framers.length > 0 ? last : zeros(port, last.dims);
  }

  /** Checks what is pushed, and starts the sequence if this is its beginning. */
  #accept(feeds: Inputs): void {
    let isSame = this.#isStarted;
    for (let i = 0; i < this.inputs.length; i++) {
      const { port, input, alias, framer, dims } = this.inputs[i];
      const chunk = checkTensor(port, feeds?.[port.name] ?? feeds?.[alias]);
      checkShape(port, chunk.dims);
      this.#chunks[input] = chunk;
      isSame &&= sameDims(dims, chunk.dims, framer?.axis);
    }
    if (isSame) return;
    if (this.#isStarted) this.#checkUnchanged();
    else this.#start();
    this.#forgetShapes();
    for (const pushed of this.inputs) pushed.dims = [...this.#chunks[pushed.input].dims];
  }

  #start(): void {
    this.#state.set(initialState(this.#signature, this.#chunks));
    for (const framer of this.#framers) framer.start(this.#chunks[framer.input]);
    for (const collector of this.collectors) collector.sums = zeros(collector.port, [0]);
  }

  /** Only the sizes that nothing remembered depends on may change within a sequence. */
  #checkUnchanged(): void {
    const { inputs, states = [] } = this.#signature;
    const refuse = (input: number) =>
      fail('invalid-input', `the shape of '${inputs[input].name}' does not fit what the stream holds: reset it first`);
    for (const { input, buffer, axis } of this.#framers)
      if (!sameDims(this.#chunks[input].dims, buffer.dims, axis)) refuse(input);
    for (const [i, state] of states.entries()) {
      const dims = startingDims(state, this.#chunks);
      for (const [axis, extent] of state.shape.entries())
        if (typeof extent !== 'number' && dims[axis] !== this.#state.dimsOf(i)[axis]) refuse(extent.input);
    }
  }

  #forgetShapes(): void {
    this.#calls.clear();
    for (const each of [...this.inputs, ...this.collectors]) each.dims = undefined;
  }

  /** How many steps the chunks complete. */
  #countSteps(): number {
    const framers = this.#framers;
    if (framers.length === 0) {
      // A recurrence of no steps would forget its state.
      const isEmpty = this.inputs.length > 0 && this.#chunks[this.inputs[0].input].data.length === 0;
      return isEmpty ? 0 : 1;
    }
    const steps = framers[0].stepsWith(this.#chunks[framers[0].input]);
    for (let i = 1; i < framers.length; i++) {
      const { port, input } = framers[i];
      const own = framers[i].stepsWith(this.#chunks[input]);
      if (own !== steps)
        fail(
          'invalid-input',
          `'${framers[0].port.name}' completes ${steps} steps, and '${port.name}' completes ${own}`,
        );
    }
    return steps;
  }

  #begin(steps: number, end: End | undefined, targets: Outputs | undefined): void {
    this.#state.rollBack();
    this.#due = steps;
    this.#done = this.#isStarted ? 0 : 0 - (this.#layout.priming ?? 0);
    this.#end = end;
    this.#targets = targets;
  }

  /** The steps of the sequence go in one call, and those past its end in another. */
  #stepsInCall(): number {
    const done = this.#done;
    const end = this.#end;
    const real = end ? end.steps + Math.sign(end.remainder) - this.#steps - done : 0;
    const left = done < 0 ? -done : this.#due - done;
    return this.#layout.stepsPerCall ?? (real > 0 ? Math.min(left, real) : left);
  }

  /** A call that is fed all but its timed inputs. */
  #callOf(steps: number, done = 0, end?: End): Call {
    const call = this.#calls.get(steps) ?? this.#newCall(steps);
    for (let i = 0; i < this.inputs.length; i++) {
      const { port, input, framer } = this.inputs[i];
      if (!framer) call.feeds[port.name] = this.#chunks[input];
    }
    if (this.#layout.end !== undefined) {
      const { step } = this.#framers[0];
      this.#left.data[0] = end ? (end.steps - this.#steps - done) * step + end.remainder : endless(step);
    }
    return call;
  }

  #newCall(steps: number): Call {
    const { end } = this.#layout;
    const call: Call = { feeds: Object.create(null), results: undefined };
    for (const framer of this.#framers) call.feeds[framer.port.name] = framer.silence(framer.lengthOf(steps));
    if (end !== undefined) call.feeds[this.#signature.inputs[end].name] = this.#left;
    if (this.#calls.size >= MAX_REMEMBERED_CALLS) this.#calls.clear();
    this.#calls.set(steps, call);
    return call;
  }

  /** Gives shapes to the results that no step has made yet. */
  #guessDims(shapes: Record<string, number[]> | undefined): void {
    for (let i = 0; i < this.collectors.length; i++) {
      const collector = this.collectors[i];
      const { name, dims } = collector.port;
      if (!collector.dims)
        collector.learnDims(shapes?.[name] ?? dims.map((extent) => (typeof extent === 'number' ? extent : 0)));
    }
  }

  /** Finds room for what a push gives. `made` has the results of its first call. */
  #open(made: Outputs | undefined): void {
    const targets = this.#targets;
    for (let i = 0; i < this.collectors.length; i++) {
      const collector = this.collectors[i];
      const { name } = collector.port;
      if (made && !(this.#isSteady && collector.dims)) collector.learnDims(made[name].dims);
      collector.open(this.#steps, this.#due, this.#end);
      if (targets) collector.adopt(targets[name]);
      else collector.allocate(made?.[name]);
    }
  }
}
