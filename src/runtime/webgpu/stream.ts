// A stream on a GPU. It cuts pushes into calls as any other does, and waits for each.
import type { Collectors } from '../stream/collectors.ts';
import { Sequence } from '../stream/sequence.ts';
import { describeStream } from '../stream/stream.ts';
import type { Inputs, Outputs } from '../tensors.ts';
import { type GpuInstance, gpuRunner } from './model.ts';
import { DeviceState } from './state.ts';
import type { GpuRunner, GpuStream } from './types.ts';

function createGpuStream(started: GpuInstance, collectors: Collectors): GpuStream {
  const { manifest } = started.instance;
  const state = new DeviceState(started);
  const sequence = new Sequence(manifest, state, collectors);

  async function advance(): Promise<void> {
    for (let call = sequence.nextCall(); call; call = sequence.nextCall())
      sequence.collect(call, (await state.call(call.feeds, state.shown, [])).read);
    const feeds = sequence.probe();
    sequence.commit(feeds && (await state.shapesOf(feeds, state.shown)));
  }
  async function push(inputs: Inputs): Promise<Outputs> {
    sequence.accept(inputs);
    await advance();
    return sequence.collected();
  }
  async function flush(): Promise<Outputs> {
    if (sequence.acceptEnd()) await advance();
    sequence.reset();
    return sequence.collected();
  }
  async function getState() {
    const tensors = await state.download();
    return sequence.getState(() => tensors);
  }
  return {
    ...describeStream(manifest, sequence),
    push: (inputs) => started.inTurnWith(inputs, push),
    flush: () => started.inTurn(flush),
    reset: () => void started.inTurn(() => sequence.reset()),
    getState: () => started.inTurn(getState),
    setState: (snapshot) => started.inTurn(() => sequence.setState(snapshot)),
  };
}

export const withGpuStreams = (
  started: GpuInstance,
  collectors: Collectors,
): GpuRunner & { createStream(): GpuStream } => ({
  ...gpuRunner(started),
  createStream: () => createGpuStream(started, collectors),
});
