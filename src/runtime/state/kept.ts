import type { Signature } from '../manifest.ts';
import type { Runner } from '../runner.ts';
import { initialState, type Stateful, withoutStates } from './state.ts';

/** A model whose state moves on with each run that succeeds. Its caller does not see the ports of that state. */
export function keepState(signature: Signature, { runner, createState }: Stateful): Runner {
  const state = createState();
  const reset = () => state.set(initialState(signature, []));
  reset();
  return {
    inputs: withoutStates(runner.inputs, 'input', signature),
    outputs: withoutStates(runner.outputs, 'output', signature),
    run(feeds, targets) {
      const results = state.run(feeds, targets);
      state.commit();
      return results;
    },
    outputShapes: (feeds) => state.outputShapes(feeds),
    reset,
    dispose: runner.dispose,
  };
}
