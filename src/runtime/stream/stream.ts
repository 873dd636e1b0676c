import type { DType } from '../../base/dtype.ts';
import type { Signature, StreamLayout } from '../manifest.ts';
import type { Runner } from '../runner.ts';
import type { State, Stateful } from '../state/state.ts';
import type { Inputs, Outputs } from '../tensors.ts';
import type { Collectors } from './collectors.ts';
import { Sequence } from './sequence.ts';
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

export function describeStream(
  signature: Signature,
  { inputs, collectors }: Sequence,
): Pick<Stream, 'inputs' | 'outputs' | 'latency' | 'delay'> {
  const { latency, delay } = signature.stream as StreamLayout;
  return {
    inputs: inputs.map(({ port: { name, type }, framer }) => ({ name, type, timeAxis: framer?.axis })),
    outputs: collectors.map(({ port: { name, type }, timeAxis }) => ({ name, type, timeAxis })),
    latency,
    delay,
  };
}

export function createStream(signature: Signature, state: State, collectors: Collectors): Stream {
  const sequence = new Sequence(signature, state, collectors);
  function advance(): void {
    for (let call = sequence.nextCall(); call; call = sequence.nextCall())
      sequence.collect(call, state.run(call.feeds, call.results));
    const feeds = sequence.probe();
    sequence.commit(feeds && state.outputShapes(feeds));
  }
  function push(inputs: Inputs, outputs?: Outputs): Outputs | number {
    sequence.accept(inputs, outputs);
    advance();
    return outputs ? (sequence.collectors[0]?.stepsWritten ?? 0) : sequence.collected();
  }
  return {
    ...describeStream(signature, sequence),
    push: push as Stream['push'],
    flush() {
      if (sequence.acceptEnd()) advance();
      sequence.reset();
      return sequence.collected();
    },
    reset: () => sequence.reset(),
    getState: () => sequence.getState(() => state.get()),
    setState: (snapshot) => sequence.setState(snapshot),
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
