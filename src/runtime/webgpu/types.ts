// What users see of a model on a GPU. It is as on a processor, but that whatever waits for the device gives a promise.
import './globals.ts';
import type { DType } from '../../base/dtype.ts';
import type { PortInfo } from '../manifest.ts';
import type { StreamSnapshot } from '../stream/snapshot.ts';
import type { Stream } from '../stream/stream.ts';
import type { Inputs, InputTensor, NumericTensor, Outputs } from '../tensors.ts';

/** Its elements lie at the buffer's start, as they would in its typed array. */
export interface DeviceTensor {
  readonly type?: DType;
  readonly buffer: GPUBuffer;
  readonly dims: readonly number[];
}

export type GpuInputs = Readonly<Record<string, InputTensor | DeviceTensor>>;

export interface GpuRunOptions<Kept extends string = string> {
  /** The outputs that stay on the device, each in a new buffer that is the caller's to destroy. */
  readonly keepOnDevice?: readonly Kept[];
}

export type GpuOutputs<Kept extends string = never> = Record<string, NumericTensor> &
  Record<Kept, Required<DeviceTensor>>;

export interface GpuRunner {
  readonly inputs: readonly PortInfo[];
  readonly outputs: readonly PortInfo[];
  readonly device: GPUDevice;
  /** Calls take their turns. Arrays are copied at once, but leave a GPUBuffer as it is until this settles. */
  run<Kept extends string = never>(inputs: GpuInputs, options?: GpuRunOptions<Kept>): Promise<GpuOutputs<Kept>>;
  /** Where those depend on the data, this runs the model. */
  outputShapes(inputs: GpuInputs): Promise<Record<string, number[]>>;
  /** Takes a model that keeps state back to its saved state. It does nothing to any other. */
  reset(): void;
  /** Destroys its buffers, once the calls before it are done. */
  dispose(): void;
}

/** Its state stays on the device. Its calls take their turns too. */
export interface GpuStream extends Pick<Stream, 'inputs' | 'outputs' | 'latency' | 'delay'> {
  push(inputs: Inputs): Promise<Outputs>;
  flush(): Promise<Outputs>;
  reset(): void;
  getState(): Promise<StreamSnapshot>;
  setState(state: StreamSnapshot): Promise<void>;
}
