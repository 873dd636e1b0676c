import type { DType } from '../../base/dtype.ts';
import type { Signature, StreamLayout } from '../manifest.ts';
import type { Runner } from '../runner.ts';
import type { State, Stateful } from '../state/state.ts';
import type { Inputs, Outputs } from '../tensors.ts';
import type { Collectors } from './collectors.ts';
import { Driver } from './driver.ts';
import type { StreamSnapshot } from './snapshot.ts';

/** An input or an output of a push. One with no time axis is passed whole, or is that of the sequence so far. */
interface StreamPortInfo {
  readonly name: string;
  readonly type: DType;
  readonly timeAxis?: number;
}

export interface Stream {
  readonly inputs: readonly StreamPortInfo[];
  readonly outputs: readonly StreamPortInfo[];
  /** The most positions by which the results lag behind the input. */
  readonly latency: number;
  /** The positions by which the joined results are shifted against the input. */
  readonly delay: number;
  /** Takes any length, and returns what the completed steps made. */
  push(inputs: Inputs): Outputs;
  /** Writes to the start of the caller's tensors, allocates nothing, and returns the number of steps written. */
  push(inputs: Inputs, outputs: Outputs): number;
  /** Ends the sequence, returns the rest, and starts again. */
  flush(): Outputs;
  reset(): void;
  getState(): StreamSnapshot;
  setState(state: StreamSnapshot): void;
}

export function createStream(signature: Signature, state: State, collectors: Collectors): Stream {
  const driver = new Driver(signature, state, collectors);
  const { latency, delay } = signature.stream as StreamLayout;
  return {
    inputs: driver.inputs.map(({ port: { name, type }, framer }) => ({ name, type, timeAxis: framer?.axis })),
    outputs: driver.collectors.map(({ port: { name, type }, timeAxis }) => ({ name, type, timeAxis })),
    latency,
    delay,
    push: ((inputs: Inputs, outputs?: Outputs) => driver.push(inputs, outputs)) as Stream['push'],
    flush: () => driver.flush(),
    reset: () => driver.reset(),
    getState: () => driver.getState(),
    setState: (snapshot) => driver.setState(snapshot),
  };
}

export const withStreams = (
  signature: Signature,
  { runner, createState }: Stateful,
  collectors: Collectors,
): Runner & { createStream(): Stream } => ({
  ...runner,
  createStream: () => createStream(signature, createState(), collectors),
});
