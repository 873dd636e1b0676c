// State that stays in the instance's memory. A step passes the bases of two blocks, and copies nothing.
//
//   a push of three calls:   committed ─call→ B ─call→ C ─call→ B, which is then committed
//   a push of one:           committed ─call→ B, which is then committed
//
// No call writes the committed block, so a push that fails is undone by going back to that.
import type { Instance, Slot } from '../instance.ts';
import { type Runner, runnerOf } from '../runner.ts';
import { type Inputs, type NumericTensor, type Outputs, sameDims } from '../tensors.ts';
import { Block, StateSegment } from './segment.ts';
import { type State, type Stateful, shownOutputs, withoutStates } from './state.ts';

class ResidentState implements State {
  wasReshaped = false;
  readonly #instance: Instance;
  readonly #segment: StateSegment;
  readonly #inputs: readonly Slot[];
  readonly #outputs: readonly Slot[];
  readonly #runner: Runner;
  /** Each takes up memory only once it is used. */
  readonly #blocks = [new Block(), new Block(), new Block()];
  #committed = this.#blocks[0];
  #current = this.#committed;

  constructor(instance: Instance, segment: StateSegment) {
    const { manifest, inputs, outputs } = instance;
    const { states = [] } = manifest;
    this.#instance = instance;
    this.#segment = segment;
    this.#inputs = states.map(({ input }) => inputs[input]);
    this.#outputs = states.map(({ output }) => outputs[output]);
    this.#runner = runnerOf(instance, withoutStates(inputs, 'input', manifest), shownOutputs(outputs, manifest), () =>
      this.#prepare(),
    );
  }

  run(feeds: Inputs, targets?: Outputs): Outputs {
    const results = this.#runner.run(feeds, targets);
    const next = this.#spare();
    this.wasReshaped = false;
    for (let i = 0; i < this.#outputs.length; i++) {
      next.dims[i] ??= [];
      const dims = this.#instance.readDims(this.#outputs[i].port, next.dims[i]);
      this.wasReshaped ||= !sameDims(this.#current.dims[i], dims);
    }
    this.#settle(next, this.#outputs);
    this.#current = next;
    return results;
  }

  outputShapes(feeds: Inputs): Record<string, number[]> {
    return this.#runner.outputShapes(feeds);
  }

  set(tensors: NumericTensor[]): void {
    const block = this.#committed;
    block.isResident = false;
    block.evicted = tensors;
    for (const [i, { dims }] of tensors.entries()) block.dims[i] = [...dims];
    this.rollBack();
  }

  get(): NumericTensor[] {
    return this.#segment.copy(this.#committed, []);
  }

  dimsOf(tensor: number): readonly number[] {
    return this.#committed.dims[tensor];
  }

  commit(): void {
    if (this.#committed !== this.#current) this.#committed.isResident = false;
    this.#committed = this.#current;
  }

  rollBack(): void {
    this.#current = this.#committed;
  }

  /** The block that the next call writes. */
  #spare(): Block {
    let i = 0;
    while (this.#blocks[i] === this.#committed || this.#blocks[i] === this.#current) i++;
    return this.#blocks[i];
  }

  #prepare(): void {
    const inputs = this.#inputs;
    const current = this.#current;
    for (let i = 0; i < inputs.length; i++) this.#instance.reshape(inputs[i], current.dims[i]);
    this.#segment.bind(current, this.#spare());
    if (current.isResident) return;
    for (let i = 0; i < inputs.length; i++) this.#instance.write(inputs[i], current.evicted[i]);
    this.#settle(current, inputs);
  }

  /** Notes that a block's tensors now lie where these ports do. */
  #settle(block: Block, slots: readonly Slot[]): void {
    for (let i = 0; i < slots.length; i++) block.addresses[i] = this.#instance.addressOf(slots[i].port);
    block.isResident = true;
  }
}

export function withResidentState(instance: Instance): Stateful {
  const segment = new StateSegment(instance);
  // State that a caller passes by hand goes through two blocks of its own.
  const given = new Block();
  const made = new Block();
  const runner = runnerOf(instance, instance.inputs, instance.outputs, () => segment.bind(given, made));
  function dispose(): void {
    // A stream's state can still be saved afterwards.
    segment.evictAll();
    instance.dispose();
  }
  return { runner: { ...runner, dispose }, createState: () => new ResidentState(instance, segment) };
}
