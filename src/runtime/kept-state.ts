// A model that keeps state from one run to the next. `keepState` is written into model.mjs as its own source text,
// so it must use nothing from outside itself.

import type { Strips } from './axis-copy.ts';
import type { StateLayout } from './manifest.ts';
import type { InputTensor, NumericTensor, Runner } from './runner.ts';

type Inputs = Readonly<Record<string, InputTensor>>;
type Outputs = Record<string, NumericTensor>;

/** The runner's last inputs and outputs are the states, which its caller no longer sees. */
export function keepState(states: readonly StateLayout[], runner: Runner, { make, start }: Strips): Runner {
  const inputs = runner.inputs.slice(0, -states.length);
  const outputs = runner.outputs.slice(0, -states.length);
  const aliases = inputs.map(({ name }) => (name.endsWith(':0') ? name.slice(0, -2) : `${name}:0`));
  const feeds: Record<string, InputTensor> = Object.create(null);
  const results: Outputs = Object.create(null);
  const own = <T>(all: Record<string, T>) => Object.fromEntries(outputs.map(({ name }) => [name, all[name]]));

  function reset(): void {
    for (const state of states) {
      feeds[state.name] = start(state, state.shape as number[]);
      results[state.output] = make(state, state.shape as number[]);
    }
  }

  function withState(given: Inputs): Inputs {
    for (let i = 0; i < inputs.length; i++) feeds[inputs[i].name] = given?.[inputs[i].name] ?? given?.[aliases[i]];
    return feeds;
  }

  reset();
  return {
    ...runner,
    inputs,
    outputs,
    reset,
    outputShapes: (given) => own(runner.outputShapes(withState(given))),
    run(given, targets) {
      if (targets) for (let i = 0; i < outputs.length; i++) results[outputs[i].name] = targets[outputs[i].name];
      const made = runner.run(withState(given), targets && results);
      // Only a run that succeeds moves the state on.
      for (let i = 0; i < states.length; i++) {
        const { name, output } = states[i];
        const next = made[output];
        results[output] = feeds[name] as NumericTensor;
        feeds[name] = next;
      }
      return targets ?? own(made);
    },
  };
}
