// State that stays on the device: each call leaves it in new buffers, and the next is fed those.
import type { Signature } from '../manifest.ts';
import { type Carried, initialState, shownOutputs, withoutStates } from '../state/state.ts';
import { copyOf, type InputTensor, type NumericTensor, sameDims } from '../tensors.ts';
import { destroy } from './device.ts';
import { type GpuCallable, type GpuInstance, gpuRunner, isOnDevice, namesOf, type Outcome } from './model.ts';
import type { DeviceTensor, GpuInputs, GpuRunner } from './types.ts';

type Held = InputTensor | DeviceTensor;

export class DeviceState implements Carried, GpuCallable {
  wasReshaped = false;
  /** The outputs that are no state, or that a stream shows as well. */
  readonly shown: readonly string[];
  readonly #started: GpuInstance;
  readonly #signature: Signature;
  #committed: readonly Held[] = [];
  #current = this.#committed;

  constructor(started: GpuInstance) {
    this.#started = started;
    this.#signature = started.instance.manifest;
    this.shown = namesOf(shownOutputs(this.#signature.outputs, this.#signature));
  }

  async call(feeds: GpuInputs, toRead: readonly string[], toKeep: readonly string[]): Promise<Outcome> {
    const { outputs, states = [] } = this.#signature;
    const names = states.map(({ output }) => outputs[output].name);
    const outcome = await this.#started.call(this.#withState(feeds), toRead, [...toKeep, ...names]);
    const next = names.map((name) => outcome.kept[name]);
    this.wasReshaped = next.some(({ dims }, i) => !sameDims(this.#current[i].dims, dims));
    this.rollBack();
    this.#current = next;
    return outcome;
  }

  shapesOf(feeds: GpuInputs, names: readonly string[]): Promise<Record<string, number[]>> {
    return this.#started.shapesOf(this.#withState(feeds), names);
  }

  set(tensors: readonly Held[]): void {
    this.rollBack();
    this.#current = tensors;
    this.commit();
  }

  /** Copies of the tensors, as they were committed. */
  async download(): Promise<NumericTensor[]> {
    const { inputs, states = [] } = this.#signature;
    const tensors: NumericTensor[] = [];
    for (const [i, tensor] of this.#committed.entries()) {
      const port = inputs[states[i].input];
      tensors.push(isOnDevice(tensor) ? await this.#started.download(port, tensor) : copyOf(port, tensor));
    }
    return tensors;
  }

  dimsOf(tensor: number): readonly number[] {
    return this.#committed[tensor].dims;
  }

  commit(): void {
    this.#keepOnly(this.#current);
  }

  rollBack(): void {
    this.#keepOnly(this.#committed);
  }

  #keepOnly(tensors: readonly Held[]): void {
    for (const tensor of [...this.#committed, ...this.#current])
      if (isOnDevice(tensor) && !tensors.includes(tensor)) destroy(tensor.buffer);
    this.#committed = this.#current = tensors;
  }

  #withState(feeds: GpuInputs): GpuInputs {
    const { inputs, states = [] } = this.#signature;
    return { ...feeds, ...Object.fromEntries(states.map(({ input }, i) => [inputs[input].name, this.#current[i]])) };
  }
}

/** A model whose state moves on with each run that succeeds. Its caller does not see the ports of that state. */
export function keepStateOnDevice(started: GpuInstance): GpuRunner {
  const { manifest, inputs, outputs } = started.instance;
  const state = new DeviceState(started);
  const setTo = (tensors: readonly Held[]) => void started.inTurn(() => state.set(tensors));
  const committing: GpuCallable = {
    call: (...args) => state.call(...args).finally(() => state.commit()),
    shapesOf: (...args) => state.shapesOf(...args),
  };
  const runner = gpuRunner(
    started,
    committing,
    withoutStates(inputs, 'input', manifest),
    withoutStates(outputs, 'output', manifest),
  );
  const reset = () => setTo(initialState(manifest, []));
  reset();
  return {
    ...runner,
    reset,
    dispose() {
      setTo([]);
      runner.dispose();
    },
  };
}
