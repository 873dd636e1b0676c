// A model's stream, as the plain JSON that the runtime works from.
import { DTYPES, type DType } from '../../base/dtype.ts';
import type { Model } from '../../ir/model.ts';
import { endless, type StreamPlan, type StreamState } from '../../ir/stream.ts';
import type { PortInfo } from '../../runtime/runner.ts';

export interface StreamPort extends PortInfo {
  /** The name of its typed array's class. */
  readonly array: string;
}

export interface StateLayout extends StreamPort {
  readonly output: string;
  /** A pair is a position in `inputs`, and an axis of that input. */
  readonly shape: readonly (number | readonly [input: number, axis: number])[];
  /** The bytes that it starts from, repeated to fill it. */
  readonly initial: readonly number[];
}

export interface InputLayout extends StreamPort {
  /** -1 where it has no time axis. */
  readonly axis: number;
  readonly step: number;
  /** The positions before a step's own that the model sees too. */
  readonly overlap: number;
}

export interface OutputLayout extends StreamPort {
  readonly kind: 'joined' | 'summed' | 'stacked' | 'latest';
  readonly axis: number;
  readonly step: number;
  readonly skip: number;
  readonly tail: number;
  readonly remainders?: readonly number[];
}

export interface StreamLayout extends Pick<StreamPlan, 'stepsPerCall' | 'latency'> {
  /** Without the one for the end, which a stream sets for each call and so need not remember. */
  readonly states: readonly StateLayout[];
  readonly end?: { readonly name: string; readonly endless: number };
  /** Those that are not state. */
  readonly inputs: readonly InputLayout[];
  readonly outputs: readonly OutputLayout[];
  /** Whether calls with inputs of one shape give results of one shape, which can then be written in place. */
  readonly steady: boolean;
}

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
