// A model's states and stream, as the plain JSON that the runtime works from.
import type { Model } from '../../ir/model.ts';
import type { StreamState } from '../../ir/stream.ts';
import { keptAsStreamStates } from '../../passes/streaming/state-ports.ts';
import type { Signature, StateLayout } from '../../runtime/manifest.ts';

/** What each call hands to the next, if the model is a stream or keeps state. */
export function statesOf(model: Model): StreamState[] | undefined {
  const { stream, kept } = model;
  return stream ? stream.states.filter((_, i) => i !== stream.end) : kept && keptAsStreamStates(model);
}

function stateLayoutOf({ initial, grows, ...ports }: StreamState): StateLayout {
  const state = grows ? { ...ports, grows } : ports;
  return initial?.bytes().some((byte) => byte !== 0) ? { ...state, initial: [...initial.bytes()] } : state;
}

export function stateAndStreamOf(model: Model): Pick<Signature, 'states' | 'stream'> {
  const states = statesOf(model)?.map(stateLayoutOf);
  if (!model.stream) return { states };
  const { states: all, end, ...plan } = model.stream;
  const stepsPerCall = plan.inputs.length === 0 ? 1 : plan.stepsPerCall;
  return { states, stream: { ...plan, stepsPerCall, end: end === undefined ? undefined : all[end].input } };
}
