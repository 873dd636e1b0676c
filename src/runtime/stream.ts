// The stream of a compiled model. `createStream` is written into model.mjs as its own source text, so it must use
// nothing from outside itself. A push of the sizes that came before allocates nothing: hence the counted loops.

import type { DType } from '../base/dtype.ts';
import type { Strips } from './axis-copy.ts';
import type { InputLayout, StreamLayout } from './manifest.ts';
import type { InputTensor, NumericTensor, Raise, Runner } from './runner.ts';

type Inputs = Readonly<Record<string, InputTensor>>;
type Outputs = Record<string, NumericTensor>;

/** All that a stream remembers. It survives `structuredClone`. */
export interface StreamSnapshot {
  readonly steps: number;
  readonly waiting: readonly number[];
  readonly tensors: readonly NumericTensor[];
}

/** An input or an output of a push. One with no time axis is passed whole, or is that of the sequence so far. */
export interface StreamPortInfo {
  readonly name: string;
  readonly type: DType;
  readonly timeAxis?: number;
}

export interface Stream {
  readonly inputs: readonly StreamPortInfo[];
  readonly outputs: readonly StreamPortInfo[];
  /** The most positions by which the results lag behind the input. */
  readonly latency: number;
  /** Takes any length, and returns what the completed steps made. */
  push(inputs: Inputs): Outputs;
  /** Writes to the start of the caller's tensors, allocates nothing, and returns the number of steps written. */
  push(inputs: Inputs, outputs: Outputs): number;
  /** Ends the sequence, returns the rest, and starts again. */
  flush(): Outputs;
  reset(): void;
  getState(): StreamSnapshot;
  setState(state: StreamSnapshot): void;
}

export function createStream(
  layout: StreamLayout,
  runner: Pick<Runner, 'run' | 'outputShapes'>,
  strips: Strips,
  raise: Raise,
): Stream {
  const { sizeOf, make, holds, alike, move, shift } = strips;
  const MAX_REMEMBERED_CALLS = 8;
  const unit = layout.stepsPerCall ?? 1;
  const states = layout.states.map((port) => ({ port, kept: make(port, [0]) }));
  /** `kept` holds the overlap, and then what fills no whole step: `waiting` positions in all. */
  const inputs = layout.inputs.map((port) => {
    const alias = port.name.endsWith(':0') ? port.name.slice(0, -2) : `${port.name}:0`;
    return { port, alias, kept: make(port, [0]), waiting: 0, fed: make(port, [0]) as InputTensor, dims: [-1] };
  });
  /** `kept` holds the sums that are not complete. `dims` are those of a call's result, with its new axis if stacked. */
  const outputs = layout.outputs.map((port) => ({
    port,
    kept: make(port, [0]),
    dims: undefined as number[] | undefined,
    target: make(port, [0]),
    first: 0,
    count: 0,
  }));
  const timed = inputs.filter(({ port }) => port.axis >= 0);
  const slots = [...states, ...inputs, ...outputs];
  /** The tensors that go into the model and come out of it, by the number of steps. */
  const calls = new Map<number, { feeds: Record<string, InputTensor>; results?: Outputs }>();
  /** The positions that are left of the input, for a graph that needs to know. */
  const left = { data: Int32Array.of(layout.end?.endless ?? 0), dims: [1] };
  let started = false;
  let taken = 0;

  const show = (dims: readonly unknown[]) => `[${dims.join(', ')}]`;
  const resized = (dims: readonly number[], axis: number, size: number) => dims.map((n, i) => (i === axis ? size : n));
  const startingDims = ({ shape }: (typeof layout.states)[number]) =>
    shape.map((extent) => (typeof extent === 'number' ? extent : inputs[extent[0]].fed.dims[extent[1]]));

  function start(): void {
    for (const state of states) state.kept = strips.start(state.port, startingDims(state.port));
    for (const input of timed) {
      const { axis, step, overlap } = input.port;
      input.kept = make(input.port, resized(input.fed.dims, axis, overlap + unit * step));
      input.waiting = overlap;
    }
    for (const output of outputs) output.kept = make(output.port, [0]);
    started = true;
  }

  function checkUnchanged(): void {
    const changed = (name: string) =>
      raise('invalid-input', `the shape of '${name}' does not fit what the stream holds: reset it first`);
    for (const { port, fed, kept } of timed) if (!alike(fed.dims, kept.dims, port.axis)) changed(port.name);
    for (const { port, kept } of states) {
      for (const [axis, extent] of port.shape.entries()) {
        if (typeof extent !== 'number' && startingDims(port)[axis] !== kept.dims[axis])
          changed(inputs[extent[0]].port.name);
      }
    }
  }

  function refuse({ name, type, dims, axis }: InputLayout, fed: InputTensor | undefined): never {
    const wanted = show(dims.map((extent, k) => (k === axis ? 'any length' : extent)));
    const given = fed?.data
      ? `a ${fed.data.constructor.name} of ${fed.data.length} with dims [${fed.dims}]`
      : 'missing';
    return raise('invalid-input', `the input '${name}' must be ${type}${wanted}, and is ${given}`);
  }

  /** Checks the inputs, and says how many steps they complete. */
  function accept(feeds: Inputs): number {
    let same = started;
    for (let i = 0; i < inputs.length; i++) {
      const input = inputs[i];
      const { name, dims, axis } = input.port;
      const fed = feeds?.[name] ?? feeds?.[input.alias];
      let fits = holds(fed, input.port) && fed.dims.length === dims.length && fed.data.length === sizeOf(fed.dims);
      for (let k = 0; fits && k < dims.length; k++) {
        const size = fed.dims[k];
        fits = Number.isInteger(size) && size >= 0 && (k === axis || typeof dims[k] === 'string' || dims[k] === size);
      }
      if (!fits) refuse(input.port, fed);
      input.fed = fed;
      same &&= alike(fed.dims, input.dims, axis);
    }
    if (!same) {
      if (started) checkUnchanged();
      else start();
      calls.clear();
      for (const input of inputs) input.dims = [...input.fed.dims];
      for (const output of outputs) output.dims = undefined;
    }
    // A recurrence of no steps would forget its state.
    if (timed.length === 0) return inputs.length > 0 && inputs[0].fed.data.length === 0 ? 0 : 1;
    let steps = -1;
    for (let i = 0; i < timed.length; i++) {
      const { port, waiting, fed } = timed[i];
      const own = unit * Math.floor((waiting - port.overlap + fed.dims[port.axis]) / (unit * port.step));
      if (steps >= 0 && own !== steps)
        raise('invalid-input', `'${timed[0].port.name}' completes ${steps} steps, and '${port.name}' completes ${own}`);
      steps = own;
    }
    return steps;
  }

  /** Copies from what waits, followed by what was fed. */
  function read({ port, kept, waiting, fed }: (typeof inputs)[number], from: number, to: InputTensor, count: number) {
    const old = Math.max(0, Math.min(count, waiting - from));
    move(kept.dims, port.axis, kept, from, to, 0, old);
    move(kept.dims, port.axis, fed, from + old - waiting, to, old, count - old);
  }

  function callOf(steps: number) {
    let call = calls.get(steps);
    if (!call) {
      if (calls.size >= MAX_REMEMBERED_CALLS) calls.clear();
      call = { feeds: Object.create(null) };
      for (const { port, kept } of timed)
        call.feeds[port.name] = make(port, resized(kept.dims, port.axis, port.overlap + steps * port.step));
      if (layout.end) call.feeds[layout.end.name] = left;
      calls.set(steps, call);
    }
    for (let i = 0; i < states.length; i++) call.feeds[states[i].port.name] = states[i].kept;
    for (let i = 0; i < inputs.length; i++)
      if (inputs[i].port.axis < 0) call.feeds[inputs[i].port.name] = inputs[i].fed;
    return call;
  }

  function learnDims(output: (typeof outputs)[number], dims: readonly number[]): void {
    const isNew = output.port.kind === 'stacked' || dims.length === 0;
    output.dims = isNew ? [1, ...dims] : [...dims];
  }

  /** The shapes of results, before any step has made one. */
  function guessDims(): void {
    const shapes = started && timed.length > 0 ? runner.outputShapes(callOf(unit).feeds) : undefined;
    for (const output of outputs) {
      const { name, dims } = output.port;
      learnDims(output, shapes?.[name] ?? dims.map((extent) => (typeof extent === 'number' ? extent : 0)));
    }
  }

  /** Finds room for what the steps up to `end` make. The sequence itself has `last` whole steps and a `remainder`. */
  function open(
    end: number,
    last: number,
    remainder: number,
    made: Outputs | undefined,
    targets: Outputs | undefined,
  ): void {
    for (let i = 0; i < outputs.length; i++) {
      const output = outputs[i];
      const { name, type, kind, axis, step, skip, tail, remainders } = output.port;
      if (made && !(layout.steady && output.dims)) learnDims(output, made[name].dims);
      if (!output.dims) guessDims();
      const dims = output.dims as number[];
      output.first = Math.max(taken * step, skip);
      const added = remainder === 0 ? 0 : (remainders?.[remainder] ?? step);
      output.count = Math.max(0, Math.min(end * step, last * step + added + tail) - output.first);
      const isWhole = kind === 'latest' && made !== undefined && output.count > 0;
      const length = kind === 'latest' && !isWhole ? 0 : isWhole ? dims[0] : output.count;
      if (!targets) {
        const hasNone = kind === 'latest' && dims.includes(0);
        output.target = make(output.port, isWhole ? made[name].dims : hasNone ? dims : resized(dims, axis, length));
        continue;
      }
      const target = targets[name];
      const slice = sizeOf(dims, 0, axis) * sizeOf(dims, axis + 1);
      const isRoomy = holds(target, output.port) && target.data.length >= slice * length;
      if (!isRoomy || (sizeOf(dims, 0, axis) > 1 && target.data.length % slice > 0)) {
        const needed = show(resized(dims, axis, length));
        raise(
          'invalid-input',
          `the tensor for the output '${name}' must be ${type}${needed}, or longer on axis ${axis}`,
        );
      }
      output.target = target;
    }
  }

  /** Passes on one call's result, which is that of `steps` steps after the first `before`. */
  function write(output: (typeof outputs)[number], made: NumericTensor, before: number, steps: number): void {
    const { name, kind, axis, step } = output.port;
    const dims = output.dims as number[];
    const from = Math.max(before * step, output.first);
    const count = Math.min((before + steps) * step, output.first + output.count) - from;
    if (kind === 'latest') {
      if (count > 0 && made.data.length > output.target.data.length) raise('runtime', `'${name}' changes its shape`);
      if (count > 0) (output.target.data as Float32Array).set(made.data as Float32Array);
      return;
    }
    const isFull = made.data.length === sizeOf(dims, 0, axis) * steps * step * sizeOf(dims, axis + 1);
    if (kind === 'summed') {
      if (!alike(output.kept.dims, dims)) output.kept = make(output.port, dims);
      move(dims, axis, made, 0, output.kept, 0, dims[axis], true);
    } else if (!isFull) raise('runtime', `the results for '${name}' differ in shape, and cannot be joined`);
    move(
      dims,
      axis,
      kind === 'summed' ? output.kept : made,
      from - before * step,
      output.target,
      from - output.first,
      count,
    );
    if (kind === 'summed') shift(output.kept, axis, step);
  }

  function advance(steps: number, last: number, remainder: number, targets?: Outputs): void {
    if (steps === 0) open(taken, last, remainder, undefined, targets);
    for (let done = 0; done < steps; ) {
      const whole = last - taken - done;
      const real = remainder > 0 ? whole + 1 : whole;
      if (layout.end) left.data[0] = Math.min(whole * timed[0].port.step + remainder, layout.end.endless);
      const count = layout.stepsPerCall ?? (real > 0 ? Math.min(steps - done, real) : steps - done);
      const call = callOf(count);
      for (let i = 0; i < timed.length; i++) {
        const { name, step, overlap } = timed[i].port;
        read(timed[i], done * step, call.feeds[name], overlap + count * step);
      }
      const made = runner.run(call.feeds, call.results);
      if (layout.steady) call.results = made;
      // Nothing has changed yet, so a push whose tensors are refused may be made again.
      if (done === 0) open(taken + steps, last, remainder, made, targets);
      for (let i = 0; i < outputs.length; i++) write(outputs[i], made[outputs[i].port.name], taken + done, count);
      for (let i = 0; i < states.length; i++) {
        const { port, kept } = states[i];
        const next = made[port.output];
        if (alike(next.dims, kept.dims)) (kept.data as Float32Array).set(next.data as Float32Array);
        else {
          states[i].kept = { ...next, data: next.data.slice(), dims: [...next.dims] };
          calls.clear();
        }
      }
      done += count;
    }
    for (let i = 0; i < timed.length; i++) {
      const input = timed[i];
      const waiting = input.waiting + input.fed.dims[input.port.axis] - steps * input.port.step;
      read(input, steps * input.port.step, input.kept, waiting);
      input.waiting = waiting;
    }
    taken += steps;
  }

  const results = (): Outputs => Object.fromEntries(outputs.map(({ port, target }) => [port.name, target]));

  function push(feeds: Inputs, targets?: Outputs): Outputs | number {
    advance(accept(feeds), Infinity, 0, targets);
    if (!targets) return results();
    return outputs.length === 0 ? 0 : Math.ceil(outputs[0].count / outputs[0].port.step);
  }

  function reset(): void {
    started = false;
    taken = 0;
  }

  function flush(): Outputs {
    const pending = Math.max(0, ...timed.map(({ port, waiting }) => Math.ceil((waiting - port.overlap) / port.step)));
    const more = Math.max(0, ...outputs.map(({ port }) => Math.ceil(port.tail / port.step)));
    const steps = started && taken + pending > 0 ? unit * Math.ceil((pending + more) / unit) : 0;
    for (const input of timed) {
      const { axis, step, overlap } = input.port;
      const missing = steps > 0 ? overlap + steps * step - input.waiting : 0;
      input.fed = make(input.port, resized(input.kept.dims, axis, missing));
    }
    // With no time axis, the input of a step is all of it.
    if (timed.length === 0) for (const input of inputs) input.fed = make(input.port, input.fed.dims);
    const remainder = timed.length > 0 ? (timed[0].waiting - timed[0].port.overlap) % timed[0].port.step : 0;
    if (started) advance(steps, taken + pending - Math.sign(remainder), remainder);
    else open(0, 0, 0, undefined, undefined);
    reset();
    return results();
  }

  const copyOf = ({ type, data, dims }: NumericTensor): NumericTensor => ({
    type,
    data: data.slice(),
    dims: [...dims],
  });

  function setState(state: StreamSnapshot): void {
    const { steps, waiting, tensors } = state ?? {};
    const fits = (tensor: NumericTensor, i: number) =>
      holds(tensor, slots[i].port) && tensor.data.length === sizeOf(tensor.dims);
    const isWhole = tensors?.length === slots.length && waiting?.length === timed.length && tensors.every(fits);
    if (!Number.isInteger(steps) || !(isWhole || tensors?.length === 0))
      raise('usage', "that is no state of this model's stream");
    for (const [i, tensor] of tensors.entries()) slots[i].kept = copyOf(tensor);
    for (const [i, input] of timed.entries()) input.waiting = waiting[i] ?? 0;
    for (const input of inputs) input.dims = [-1, ...input.port.dims.map(() => -1)];
    for (const output of outputs) output.dims = undefined;
    calls.clear();
    started = isWhole;
    taken = steps;
  }

  return {
    inputs: layout.inputs.map(({ name, type, axis }) => ({ name, type, timeAxis: axis < 0 ? undefined : axis })),
    outputs: layout.outputs.map(({ name, type, kind, axis }) => ({
      name,
      type,
      timeAxis: kind === 'latest' ? undefined : axis,
    })),
    latency: layout.latency,
    push: push as Stream['push'],
    flush,
    reset,
    getState: () => ({
      steps: taken,
      waiting: started ? timed.map(({ waiting }) => waiting) : [],
      tensors: started ? slots.map(({ kept }) => copyOf(kept)) : [],
    }),
    setState,
  };
}
