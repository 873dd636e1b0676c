import { fillOutput } from './feeds.ts';
import type { Instance, Slot } from './instance.ts';
import type { PortInfo } from './manifest.ts';
import type { Inputs, InputTensor, NumericTensor, Outputs } from './tensors.ts';

export interface Runner {
  readonly inputs: readonly PortInfo[];
  readonly outputs: readonly PortInfo[];
  /** Synchronous. The results are the caller's to keep. Given `outputs`, it fills those and allocates nothing. */
  run(inputs: Inputs, outputs?: Outputs): Outputs;
  /** The dims of each output, for allocating them. Where those depend on the data, this runs the model. */
  outputShapes(inputs: Inputs): Record<string, number[]>;
  /** Takes a model that keeps state back to its saved state. It does nothing to any other. */
  reset(): void;
  /** Lets go of the memory now. It also goes with the object. */
  dispose(): void;
}

/** A tensor whose elements no caller has, so that they cannot change, and may stay in a model's memory. */
export interface HeldTensor extends InputTensor {
  /** Says that it will not be read or fed again. Until then, reading `data` may make a new copy each time. */
  release(): void;
}

/** A model whose caches grow in place. */
export interface CachingRunner extends Runner {
  /** As `run`, but caches and large results are `HeldTensor`s, unless `except` names them. Feeding one back copies nothing. */
  hold(inputs: Inputs, except?: readonly string[]): Record<string, InputTensor>;
}

export type Callable = Pick<Runner, 'run' | 'outputShapes'>;

export const describeSlot = ({ port: { name, type, dims } }: Slot): PortInfo => ({ name, type, dims: [...dims] });

/** Runs an instance through some of its ports. `prepare` must see to the others. */
export function runnerOf(
  instance: Instance,
  inputs = instance.inputs,
  outputs = instance.outputs,
  prepare = () => instance.prepare(),
): Runner {
  // Results start as a copy of this, so that an output named like a property of every object is still a plain key.
  const blank = Object.fromEntries(outputs.map(({ port }) => [port.name, undefined as unknown as NumericTensor]));
  return {
    inputs: inputs.map(describeSlot),
    outputs: outputs.map(describeSlot),
    run(feeds, targets) {
      instance.accept(feeds, inputs);
      prepare();
      instance.execute(inputs);
      const results = targets ?? { ...blank };
      for (let i = 0; i < outputs.length; i++) {
        const { port } = outputs[i];
        const dims = instance.readDims(port, outputs[i].dims);
        const view = instance.viewOf(outputs[i]);
        if (targets) fillOutput(port, targets[port.name], view, dims);
        else results[port.name] = { type: port.type, data: view.slice(), dims: dims.slice() };
      }
      return results;
    },
    outputShapes(feeds) {
      instance.accept(feeds, inputs);
      prepare();
      if (!instance.manifest.shapesKnown) instance.execute(inputs);
      return Object.fromEntries(outputs.map(({ port }) => [port.name, instance.readDims(port, [])]));
    },
    reset() {},
    dispose: () => instance.dispose(),
  };
}
