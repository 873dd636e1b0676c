// All that is said to WebGPU. Work is recorded into one command buffer, which is submitted when something must be read.
import { fail } from '../../base/errors.ts';
import type { Plan, Shader } from './plan.ts';

// Node has no globals for these flags.
const MAP_READ = 1;
const COPY_SRC = 4;
const COPY_DST = 8;
const UNIFORM = 64;
const STORAGE = 128;
const COMPUTE = 4;
const TENSOR = STORAGE | COPY_SRC | COPY_DST;

/** Every device allows these. */
const MAX_GROUPS = 65535;
const ARG_ALIGNMENT = 256;
/** The arguments of a thousand dispatches. A longer run takes several command buffers. */
const ARG_BYTES = 2 ** 18;
const MAX_BIND_GROUPS = 2 ** 14;

/** Some bytes on the device. */
export type Span = readonly [buffer: GPUBuffer, offset: number, bytes: number];

const inWords = (bytes: number): number => 4 * Math.ceil(bytes / 4);

export const NO_ADAPTER = 'WebGPU has no adapter here';

/** A device whose buffers may be as large as the adapter allows. */
export async function requestDevice(gpu: GPU | undefined = globalThis.navigator?.gpu): Promise<GPUDevice> {
  if (!gpu)
    fail('unsupported', "there is no WebGPU here: it takes a secure page in a browser that has it, or a 'device'");
  const adapter =
    (await gpu.requestAdapter({ powerPreference: 'high-performance' })) ?? fail('unsupported', NO_ADAPTER);
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  return adapter.requestDevice({ requiredLimits: { maxBufferSize, maxStorageBufferBindingSize } });
}

interface Pipeline {
  readonly pipeline: GPUComputePipeline;
  readonly layout: GPUBindGroupLayout;
}

async function pipelineFor(device: GPUDevice, { code, writes, traps }: Shader): Promise<Pipeline> {
  const buffers: GPUBufferBindingLayout[] = [
    { type: 'uniform', hasDynamicOffset: true },
    ...[...writes, ...(traps ? [1] : [])].map(
      (isWritten) => ({ type: isWritten ? 'storage' : 'read-only-storage' }) as const,
    ),
  ];
  const layout = device.createBindGroupLayout({
    entries: buffers.map((buffer, binding) => ({ binding, visibility: COMPUTE, buffer })),
  });
  const compute = { module: device.createShaderModule({ code }) };
  const pipelineLayout = device.createPipelineLayout({ bindGroupLayouts: [layout] });
  return { layout, pipeline: await device.createComputePipelineAsync({ layout: pipelineLayout, compute }) };
}

/** A model's share of a device. */
export class Gpu {
  readonly device: GPUDevice;
  readonly #shaders: readonly Shader[];
  #pipelines: readonly Pipeline[] = [];
  /** The model's own buffers, each with a number. */
  readonly #buffers = new Map<GPUBuffer, number>();
  #made = 0;
  readonly #bindGroups = new Map<string, GPUBindGroup>();
  /** Those that serve one purpose, and grow as that needs. */
  readonly #named = new Map<string, GPUBuffer>();
  readonly #args = new Int32Array(ARG_BYTES / 4);
  #argBytes = 0;
  #encoder: GPUCommandEncoder | undefined;
  #pass: GPUComputePassEncoder | undefined;
  #errors: Promise<GPUError | null>[] = [];
  /** It holds nothing of the model, since the device's promise holds it. */
  readonly #loss: { message?: string } = {};

  constructor(device: GPUDevice, { shaders }: Plan) {
    const loss = this.#loss;
    this.device = device;
    this.#shaders = shaders;
    device.lost.then(({ message }) => Object.assign(loss, { message }));
  }

  async compile(): Promise<void> {
    const compiling = this.watch(() => Promise.all(this.#shaders.map((shader) => pipelineFor(this.device, shader))));
    this.#pipelines = await compiling.catch(async ({ message }) => {
      await this.check();
      return fail('unsupported', `this device cannot compile a shader: ${message}`);
    });
  }

  /** Runs `work`, and keeps its errors for `check`. It must not wait, since others may share the device. */
  watch<T>(work: () => T): T {
    const filters = ['out-of-memory', 'validation', 'internal'] as const;
    for (const filter of filters) this.device.pushErrorScope(filter);
    try {
      return work();
    } finally {
      this.#errors.push(...filters.map(() => this.device.popErrorScope().catch(() => null)).reverse());
    }
  }

  /** Fails where the device has, and then lets go of the buffers that may be the cause. */
  async check(): Promise<void> {
    const errors = await Promise.all(this.#errors.splice(0));
    if (this.#loss.message !== undefined)
      fail('runtime', `the GPU device is lost, and the model must be loaded again: ${this.#loss.message}`);
    const position = errors.findIndex(Boolean);
    if (position < 0) return;
    for (const name of this.#named.keys()) this.#forget(name);
    const [said] = (errors[position] as GPUError).message.split('\n');
    fail(
      position % 3 ? 'runtime' : 'limit',
      `${position % 3 ? 'WebGPU has failed' : 'the GPU is out of memory'}: ${said}`,
    );
  }

  /** Whoever takes it destroys it. */
  create(bytes: number, usage = TENSOR): GPUBuffer {
    if (bytes > this.#mostBytes)
      fail('limit', `a tensor takes ${bytes} bytes, and this GPU device binds at most ${this.#mostBytes}`);
    return this.device.createBuffer({ size: Math.max(16 * Math.ceil(bytes / 16), 16), usage });
  }

  /** One that goes with the model. */
  own(bytes: number, usage = TENSOR): GPUBuffer {
    const buffer = this.create(bytes, usage);
    this.#buffers.set(buffer, this.#made++);
    return buffer;
  }

  /** The buffer of a name, or else a larger one that has nothing of it. */
  named(name: string, bytes: number, usage = TENSOR): GPUBuffer {
    const old = this.#named.get(name);
    if (old && old.size >= bytes) return old;
    if (old) this.submit();
    this.#forget(name);
    const buffer = this.own(Math.max(bytes, Math.min(1.5 * (old?.size ?? 0), this.#mostBytes)), usage);
    this.#named.set(name, buffer);
    return buffer;
  }

  /** It happens before all that has been recorded. */
  upload(buffer: GPUBuffer, bytes: Uint8Array): void {
    const whole = bytes.length % 4 === 0 ? bytes : new Uint8Array(inWords(bytes.length));
    if (whole !== bytes) whole.set(bytes);
    if (whole.length > 0) this.device.queue.writeBuffer(buffer, 0, whole as Uint8Array<ArrayBuffer>);
  }

  transfer([buffer, offset, bytes]: Span, target: GPUBuffer, at = 0): void {
    if (bytes > 0) this.#record().copyBufferToBuffer(buffer, offset, target, at, inWords(bytes));
  }

  /** A shader that traps leaves the complement of its message's number here. */
  get status(): GPUBuffer {
    return this.named('status', 4);
  }

  dispatch(shader: number, groups: number, given: readonly GPUBuffer[], args: readonly number[]): void {
    const { argBytes, traps } = this.#shaders[shader];
    const { pipeline, layout } = this.#pipelines[shader];
    const buffers = [this.#uniforms, ...given, ...(traps ? [this.status] : [])];
    const key = `${shader},${buffers.map((buffer) => this.#buffers.get(buffer))}`;
    let group = this.#bindGroups.get(key);
    if (!group) {
      const entries = buffers.map((buffer, binding) => ({
        binding,
        resource: binding ? { buffer } : { buffer, size: argBytes },
      }));
      group = this.device.createBindGroup({ layout, entries });
      if (this.#bindGroups.size >= MAX_BIND_GROUPS) this.#bindGroups.clear();
      this.#bindGroups.set(key, group);
    }
    if (this.#argBytes + argBytes > ARG_BYTES) this.submit();
    this.#args.set([0, groups, ...args], this.#argBytes / 4);
    this.#pass ??= this.#record().beginComputePass();
    this.#pass.setPipeline(pipeline);
    this.#pass.setBindGroup(0, group, [this.#argBytes]);
    const rows = Math.ceil(groups / MAX_GROUPS);
    this.#pass.dispatchWorkgroups(Math.ceil(groups / rows), rows);
    this.#argBytes += ARG_ALIGNMENT * Math.ceil(argBytes / ARG_ALIGNMENT);
  }

  submit(): void {
    if (!this.#encoder) return;
    const commands = this.#record().finish();
    if (this.#argBytes > 0) this.device.queue.writeBuffer(this.#uniforms, 0, this.#args, 0, this.#argBytes / 4);
    this.abandon();
    this.device.queue.submit([commands]);
  }

  /** Drops what has been recorded. */
  abandon(): void {
    this.#encoder = this.#pass = undefined;
    this.#argBytes = 0;
  }

  /** Submits what has been recorded, and gives copies of some bytes once that is done. Each span starts a word. */
  async read(spans: readonly Span[]): Promise<ArrayBuffer[]> {
    const [copies, mapping] = this.watch(() => {
      const targets = spans.map(([, , bytes], i) => this.named(`read ${i}`, bytes, MAP_READ | COPY_DST));
      for (const [i, span] of spans.entries()) this.transfer(span, targets[i]);
      this.submit();
      return [targets, Promise.allSettled(targets.map((target) => target.mapAsync(MAP_READ)))] as const;
    });
    const outcomes = await mapping;
    const results = copies.flatMap((copy, i) =>
      copy.mapState === 'mapped' ? copy.getMappedRange().slice(0, spans[i][2]) : [],
    );
    for (const copy of copies) if (copy.mapState === 'mapped') copy.unmap();
    await this.check();
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    if (failure) fail('runtime', `the GPU device is lost, or its results cannot be read: ${failure.reason.message}`);
    return results;
  }

  dispose(): void {
    for (const buffer of this.#buffers.keys()) buffer.destroy();
    for (const held of [this.#buffers, this.#named, this.#bindGroups]) held.clear();
  }

  get #mostBytes(): number {
    const { maxBufferSize, maxStorageBufferBindingSize } = this.device.limits;
    return 16 * Math.floor(Math.min(maxBufferSize, maxStorageBufferBindingSize) / 16);
  }

  get #uniforms(): GPUBuffer {
    return this.named('args', ARG_BYTES, UNIFORM | COPY_DST);
  }

  /** The encoder, outside any pass. */
  #record(): GPUCommandEncoder {
    this.#pass?.end();
    this.#pass = undefined;
    this.#encoder ??= this.device.createCommandEncoder();
    return this.#encoder;
  }

  #forget(name: string): void {
    const buffer = this.#named.get(name);
    if (!buffer) return;
    this.#named.delete(name);
    this.#buffers.delete(buffer);
    this.#bindGroups.clear();
    buffer.destroy();
  }
}

/** Why a caller's buffer cannot be a tensor of so many bytes. */
export function objectionTo(buffer: GPUBuffer, bytes: number): string | undefined {
  if (!(buffer.usage & COPY_SRC)) return 'is in a buffer whose usage lacks COPY_SRC';
  return buffer.size < inWords(bytes) ? `takes ${inWords(bytes)} bytes, and its buffer has ${buffer.size}` : undefined;
}

export const destroy = (buffer: GPUBuffer | undefined): void => buffer?.destroy();
