// State that lies in JavaScript, and is fed to each call. It serves the interpreter, and the few compiled models
// whose state has no place in the state segment, since its shape depends on the data.
import { fillOutput } from '../feeds.ts';
import type { Instance } from '../instance.ts';
import type { Port, Signature } from '../manifest.ts';
import { type Callable, runnerOf } from '../runner.ts';
import { copyOf, type Inputs, type InputTensor, sameDims } from '../tensors.ts';
import { type State, type Stateful, shownOutputs } from './state.ts';

/** `keep` makes a state of a result. The interpreter may give back the very array that it was fed, hence the copy. */
export function copiedState(
  signature: Signature,
  model: Callable,
  keep: (port: Port, made: InputTensor) => InputTensor = copyOf,
): State {
  const { inputs, outputs, states = [] } = signature;
  const ownOutputs = shownOutputs(outputs, signature);
  let committed: InputTensor[] = [];
  let current = committed;
  let wasReshaped = false;

  const withState = (feeds: Inputs): Inputs => ({
    ...feeds,
    ...Object.fromEntries(states.map(({ input }, i) => [inputs[input].name, current[i]])),
  });
  const own = <T>(all: Record<string, T>) => Object.fromEntries(ownOutputs.map(({ name }) => [name, all[name]]));

  return {
    get wasReshaped() {
      return wasReshaped;
    },
    run(feeds, targets) {
      const made = model.run(withState(feeds));
      if (targets)
        for (const port of ownOutputs) fillOutput(port, targets[port.name], made[port.name].data, made[port.name].dims);
      const next = states.map(({ output }) => keep(outputs[output], made[outputs[output].name]));
      wasReshaped = next.some(({ dims }, i) => !sameDims(current[i].dims, dims));
      current = next;
      return targets ?? own(made);
    },
    outputShapes: (feeds) => own(model.outputShapes(withState(feeds))),
    set(tensors) {
      committed = tensors;
      current = tensors;
    },
    get: () => states.map(({ output }, i) => copyOf(outputs[output], committed[i])),
    dimsOf: (tensor) => committed[tensor].dims,
    commit() {
      committed = current;
    },
    rollBack() {
      current = committed;
    },
  };
}

export function withCopiedState(instance: Instance): Stateful {
  const runner = runnerOf(instance);
  return { runner, createState: () => copiedState(instance.manifest, runner) };
}
