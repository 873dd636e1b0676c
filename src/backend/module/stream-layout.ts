// A model's stream, as the plain JSON that the runtime works from.
import { DTYPES, type DType } from '../../base/dtype.ts';
import type { Model } from '../../ir/model.ts';
import { endless, type StreamState } from '../../ir/stream.ts';
import type { PortInfo, StateLayout, StreamLayout, StreamPort } from '../../runtime/manifest.ts';

interface Ports {
  readonly inputs: readonly PortInfo[];
  readonly outputs: readonly PortInfo[];
  readonly shapesKnown: boolean;
}

const arrayOf = (type: DType): string => DTYPES[type].storage?.name ?? 'Array';
const portOf = ({ name, type, dims }: PortInfo): StreamPort => ({ name, type, dims, array: arrayOf(type) });

/** `fed` are the positions of the inputs that are not state. */
export function stateLayoutsOf(
  states: readonly StreamState[],
  ports: Ports,
  fed: readonly number[] = [],
): StateLayout[] {
  return states.map(({ input, output, shape, initial }) => ({
    ...portOf(ports.inputs[input]),
    output: ports.outputs[output].name,
    shape: shape.map((extent) => (typeof extent === 'number' ? extent : [fed.indexOf(extent.input), extent.axis])),
    initial: initial?.bytes().some((byte) => byte !== 0) ? [...initial.bytes()] : [],
  }));
}

export function streamLayoutOf({ stream }: Model, ports: Ports): StreamLayout | undefined {
  if (!stream) return undefined;
  const fed = [...ports.inputs.keys()].filter((i) => !stream.states.some(({ input }) => input === i));
  const end = stream.end === undefined ? undefined : stream.states[stream.end];
  const remembered = stream.states.filter((state) => state !== end);
  return {
    end: end && { name: ports.inputs[end.input].name, endless: endless(stream.inputs[0].step) },
    states: stateLayoutsOf(remembered, ports, fed),
    inputs: fed.map((i) => {
      const { axis = -1, step = 0, window = 0 } = stream.inputs.find(({ input }) => input === i) ?? {};
      return { ...portOf(ports.inputs[i]), axis, step, overlap: window - step };
    }),
    outputs: stream.outputs.map(({ output, ...timing }) => ({
      ...portOf(ports.outputs[output]),
      ...{ axis: 0, step: 1, skip: 0, tail: 0 },
      ...timing,
    })),
    stepsPerCall: stream.inputs.length === 0 ? 1 : stream.stepsPerCall,
    latency: stream.latency,
    steady: ports.shapesKnown && !stream.states.some(({ grows }) => grows),
  };
}
