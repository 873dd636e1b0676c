// A started plan, and its calls.
import type { TypedArray } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { checkShape, checkTensor, checkType, refuseInput } from '../feeds.ts';
import { Instance, type Slot } from '../instance.ts';
import type { Manifest, Port } from '../manifest.ts';
import { hasOpenRanks } from '../open-ranks.ts';
import { describeSlot } from '../runner.ts';
import { arrayOf, copyOfData, type InputTensor, type NumericTensor, sizeOf } from '../tensors.ts';
import { Turns } from '../turns.ts';
import { destroy, Gpu, objectionTo, type Span } from './device.ts';
import { Interpreter } from './interpreter.ts';
import type { Plan } from './plan.ts';
import type { DeviceTensor, GpuInputs, GpuOutputs, GpuRunner, GpuRunOptions } from './types.ts';

/** The outputs of a call that were read, and those that stay on the device, by their names. */
export interface Outcome {
  readonly read: Record<string, NumericTensor>;
  readonly kept: Record<string, Required<DeviceTensor>>;
}

const bytesOf = (port: Port, dims: readonly number[]): number => sizeOf(dims) * arrayOf(port).BYTES_PER_ELEMENT;

export const isOnDevice = (tensor: InputTensor | DeviceTensor | undefined): tensor is DeviceTensor =>
  (tensor as DeviceTensor | undefined)?.buffer !== undefined && Array.isArray(tensor?.dims);

/** What is no tensor stays as it is, for the call to refuse. */
function copyOfFeed(fed: InputTensor | DeviceTensor): InputTensor | DeviceTensor {
  if (!Array.isArray(fed?.dims)) return fed;
  const { type } = fed;
  const dims = [...fed.dims];
  if (isOnDevice(fed)) return { type, dims, buffer: fed.buffer };
  return ArrayBuffer.isView(fed.data) ? { type, dims, data: copyOfData(fed.data) } : fed;
}

export const namesOf = (ports: readonly { readonly name: string }[]): string[] => ports.map(({ name }) => name);

export class GpuInstance {
  readonly gpu: Gpu;
  readonly instance: Instance;
  readonly #interpreter: Interpreter;
  readonly #turns = new Turns();

  constructor(manifest: Manifest, gpu: Gpu, interpreter: Interpreter) {
    this.gpu = gpu;
    this.instance = new Instance(manifest, interpreter);
    this.#interpreter = interpreter;
  }

  /** Runs `work` once all that came before it has settled. The methods below are for use within that. */
  inTurn<T>(work: () => T | Promise<T>): Promise<T> {
    return this.#turns.take(work);
  }

  /** The same with the feeds as they are now, since the caller may reuse its arrays while this waits. */
  async inTurnWith<Feeds extends GpuInputs, T>(feeds: Feeds, work: (feeds: Feeds) => Promise<T>): Promise<T> {
    const own = Object.fromEntries(Object.entries(feeds ?? {}).map(([name, fed]) => [name, copyOfFeed(fed)]));
    return this.inTurn(() => work(own as Feeds));
  }

  async call(feeds: GpuInputs, toRead: readonly string[], toKeep: readonly string[]): Promise<Outcome> {
    const { gpu } = this;
    const fed = this.#prepare(feeds);
    const kept: [string, Required<DeviceTensor>][] = [];
    const shapes = this.instance.manifest.outputs.filter(({ shapeOf }) => shapeOf !== undefined);
    try {
      gpu.watch(() => this.#feed(fed));
      await this.#interpreter.record();
      const wanted = gpu.watch(() => {
        for (const { port, dims, span } of this.#results(toKeep)) {
          const buffer = gpu.create(span[2]);
          kept.push([port.name, { type: port.type, buffer, dims }]);
          gpu.transfer(span, buffer);
        }
        return this.#results([...toRead, ...namesOf(shapes)]);
      });
      const bytes = await this.#interpreter.read(wanted.map(({ span }) => span));
      const read = wanted.map(({ port, dims }, i) => [port.name, tensorIn(port, bytes[i], dims)]);
      const outcome = { read: Object.fromEntries(read), kept: Object.fromEntries(kept) };
      for (const { name, shapeOf = '' } of shapes)
        for (const results of [outcome.read, outcome.kept])
          if (Object.hasOwn(results, shapeOf)) results[shapeOf].dims = Array.from(outcome.read[name].data, Number);
      return outcome;
    } catch (error) {
      gpu.abandon();
      for (const [, { buffer }] of kept) destroy(buffer);
      throw error;
    }
  }

  async shapesOf(feeds: GpuInputs, names: readonly string[]): Promise<Record<string, number[]>> {
    const { instance } = this;
    if (!instance.manifest.shapesKnown || hasOpenRanks(instance.manifest)) {
      const { read } = await this.call(feeds, names, []);
      return Object.fromEntries(names.map((name) => [name, read[name].dims]));
    }
    this.#prepare(feeds);
    return Object.fromEntries(this.#outputs(names).map(({ port }) => [port.name, instance.readDims(port, [])]));
  }

  async download(port: Port, { buffer, dims }: DeviceTensor): Promise<NumericTensor> {
    const [bytes] = await this.gpu.read([[buffer, 0, bytesOf(port, dims)]]);
    return tensorIn(port, bytes, [...dims]);
  }

  /** Checks the feeds, and lays out the arena for their shapes. */
  #prepare(feeds: GpuInputs): (InputTensor | DeviceTensor)[] {
    const { instance } = this;
    instance.accept({}, []);
    const fed = instance.inputs.map((slot) => {
      const { port, alias } = slot;
      const given = feeds?.[port.name] ?? feeds?.[alias];
      const tensor = isOnDevice(given) ? checkOnDevice(port, given) : checkTensor(port, given);
      instance.reshape(slot, tensor.dims);
      return tensor;
    });
    instance.prepare();
    return fed;
  }

  #feed(fed: readonly (InputTensor | DeviceTensor)[]): void {
    const interpreter = this.#interpreter;
    interpreter.begin();
    for (const [i, { port, dims }] of this.instance.inputs.entries()) {
      const tensor = fed[i];
      const address = this.instance.addressOf(port);
      const bytes = bytesOf(port, dims);
      if (isOnDevice(tensor)) {
        this.gpu.transfer([tensor.buffer, 0, bytes], interpreter.spanAt(address, bytes)[0]);
      } else {
        const { buffer, byteOffset } = tensor.data as TypedArray;
        interpreter.write(address, new Uint8Array(buffer, byteOffset, bytes));
      }
    }
  }

  #outputs(names: readonly string[]): Slot[] {
    return this.instance.outputs.filter(({ port }) => names.includes(port.name));
  }

  #results(names: readonly string[]): { port: Port; dims: number[]; span: Span }[] {
    const { instance } = this;
    return this.#outputs(names).map(({ port }) => {
      const dims = instance.readDims(port, []);
      const bytes = bytesOf(port, dims);
      const span: Span =
        bytes > 0 ? this.#interpreter.spanAt(instance.addressOf(port), bytes) : [this.gpu.status, 0, 0];
      return { port, dims, span };
    });
  }
}

const tensorIn = (port: Port, bytes: ArrayBuffer, dims: number[]): NumericTensor => ({
  type: port.type,
  data: new (arrayOf(port))(bytes, 0, sizeOf(dims)),
  dims,
});

function checkOnDevice(port: Port, tensor: DeviceTensor): DeviceTensor {
  checkType(port, tensor.type);
  checkShape(port, tensor.dims);
  const objection = objectionTo(tensor.buffer, bytesOf(port, tensor.dims));
  return objection ? refuseInput(port, objection) : tensor;
}

/** The shaders are compiled while the weights arrive. `writeWeights` may give a promise. */
export async function startPlan(
  manifest: Manifest,
  plan: Plan,
  device: GPUDevice,
  writeWeights: (segment: Uint8Array) => unknown,
): Promise<GpuInstance> {
  const { chunks } = plan;
  const gpu = new Gpu(device, plan);
  const segment = new Uint8Array(chunks.at(-1) ?? 0);
  try {
    await Promise.all([gpu.compile(), Promise.resolve(segment).then(writeWeights)]);
    const upload = (end: number, i: number) => {
      const buffer = gpu.own(end - chunks[i]);
      gpu.upload(buffer, segment.subarray(chunks[i], end));
      return buffer;
    };
    const weights = gpu.watch(() => chunks.slice(1).map(upload));
    await gpu.check();
    return new GpuInstance(manifest, gpu, new Interpreter(plan, gpu, weights, manifest.messages));
  } catch (error) {
    gpu.dispose();
    throw error;
  }
}

/** What runs a model through some of its ports. */
export type GpuCallable = Pick<GpuInstance, 'call' | 'shapesOf'>;

export function gpuRunner(
  started: GpuInstance,
  callable: GpuCallable = started,
  inputs = started.instance.inputs,
  outputs = started.instance.outputs.filter(({ port }) => port.shapeOf === undefined),
): GpuRunner {
  const names = namesOf(outputs.map(({ port }) => port));
  async function run<Kept extends string>(feeds: GpuInputs, { keepOnDevice = [] }: GpuRunOptions<Kept> = {}) {
    const stray = keepOnDevice.find((name) => !names.includes(name));
    if (stray !== undefined) fail('unknown-name', `the model has no output '${stray}'`);
    const toRead = names.filter((name) => !keepOnDevice.includes(name as Kept));
    const { read, kept } = await callable.call(feeds, toRead, keepOnDevice);
    return Object.fromEntries(
      names.map((name) => [name, (toRead.includes(name) ? read : kept)[name]]),
    ) as GpuOutputs<Kept>;
  }
  return {
    inputs: inputs.map(describeSlot),
    outputs: outputs.map(describeSlot),
    device: started.gpu.device,
    run: (feeds, options) => started.inTurnWith(feeds, (own) => run(own, options)),
    outputShapes: (feeds) => started.inTurnWith(feeds, (own) => callable.shapesOf(own, names)),
    reset() {},
    dispose() {
      started.inTurn(() => {
        started.instance.dispose();
        started.gpu.dispose();
      });
    },
  };
}
