// The inputs `state_in.N` and the outputs `state_out.N`, which follow a model's own.
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import type { KeptState, Model, Port } from '../../ir/model.ts';
import type { StreamState } from '../../ir/stream.ts';
import { callByCall } from './plan.ts';

export type NewState = Omit<StreamState, 'input' | 'output'> & Pick<Port, 'doc'>;

/** Names the graph's last parameters and results as state. Each push of the stream is then one call. */
export function withStates(model: Model, added: readonly NewState[]): Model {
  const inputs = [...model.inputs];
  const outputs = [...model.outputs];
  const states = [...(model.stream?.states ?? [])];
  for (const { doc, ...state } of added) {
    const n = states.length;
    const taken = [...model.inputs, ...model.outputs].find(({ name }) =>
      [`state_in.${n}`, `state_out.${n}`].includes(name),
    );
    if (taken)
      fail('usage', `the model's state needs the name '${taken.name}', which another input or output has`, {
        hint: `Leave it out of ${option('inputs')} and ${option('outputs')}, or give ${option('resetState')}.`,
      });
    states.push({ ...state, input: inputs.length, output: outputs.length });
    inputs.push({ name: `state_in.${n}`, doc });
    outputs.push({ name: `state_out.${n}`, doc });
  }
  return { ...model, inputs, outputs, stream: callByCall(states, outputs.length) };
}

/** Names the graph's last parameters and results as the state that the model keeps. */
export function withKeptState(
  model: Model,
  states: readonly (Pick<KeptState, 'initial'> & Pick<Port, 'doc'>)[],
): Model {
  if (states.length === 0) return model;
  const { inputs, outputs } = withStates(
    model,
    states.map(({ doc }) => ({ doc, shape: [], grows: false })),
  );
  const kept = states.map(({ initial }, n) => ({
    input: model.inputs.length + n,
    output: model.outputs.length + n,
    initial,
  }));
  return { ...model, inputs, outputs, kept };
}

export const keptAsStreamStates = ({ kept = [] }: Model): StreamState[] =>
  kept.map((state) => ({ ...state, shape: state.initial.dims, grows: false }));
