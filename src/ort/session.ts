// onnxruntime's InferenceSession, once it has been created.

import type { DType } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import type { OutputTensor } from '../pipelines/tensors.ts';
import type { DeviceTensor } from '../runtime/webgpu/types.ts';
import type { Port } from './compiler/interface.ts';
import type { General } from './general.ts';
import { isHeld, tensorHolding } from './held.ts';
import { checkFeeds, declaredShape, type Signature } from './ports.ts';
import { type GpuBufferOptions, isTensorType, Tensor } from './tensor.ts';
import type { Variants } from './variants.ts';

export type ValueMetadata =
  | { readonly name: string; readonly isTensor: false }
  | {
      readonly name: string;
      readonly isTensor: true;
      readonly type: DType;
      readonly shape: readonly (number | string)[];
    };

export type Tensors = Readonly<Record<string, Tensor>>;
/** The outputs wanted: their names, or for each a tensor to fill or `null`. */
export type Fetches = readonly string[] | Readonly<Record<string, Tensor | null>>;
/** `activeLoraAdapters` is refused. The others change no result, and have no effect. */
export type RunOptions = Readonly<Record<string, unknown>>;

/** Runs the feeds that general code does not. */
type Fallback = Pick<Variants, 'run' | 'dispose'>;

const metadataOf = ({ name, isTensor, type, shape = [] }: Port): ValueMetadata =>
  isTensor ? { name, isTensor, type, shape } : { name, isTensor };

/** Where the file declares no shape for an output, the compiler may know it. */
function withInferredShape(port: Port, general: General | undefined): Port {
  const dims = port.shape ? undefined : general?.outputs.find(({ name }) => name === port.name)?.dims;
  return dims ? { ...port, shape: declaredShape(dims) } : port;
}

function toTensor(name: string, result: OutputTensor | undefined): Tensor {
  if (!result) fail('unsupported', `the output '${name}' is not a tensor, and cannot be fetched`);
  const { type } = result;
  if (!isTensorType(type)) fail('unsupported', `the output '${name}' is ${type}, which a Tensor cannot hold`);
  if ('download' in result) {
    const { buffer, dims, download } = result as unknown as DeviceTensor & Pick<GpuBufferOptions, 'download'>;
    return Tensor.fromGpuBuffer(buffer, { dataType: type, dims, download, dispose: () => buffer.destroy() });
  }
  return isHeld(result) ? tensorHolding(type, result) : new Tensor(type, result.data, result.dims);
}

const hasGpuTensors = (feeds: Tensors): boolean => Object.values(feeds).some((fed) => fed?.location === 'gpu-buffer');

/** A variant may be compiled for the elements of its feeds. */
async function downloaded(feeds: Tensors): Promise<Tensors> {
  const copies: [string, Tensor][] = [];
  for (const [name, fed] of Object.entries(feeds))
    copies.push([name, fed?.location === 'gpu-buffer' ? new Tensor(fed.type, await fed.getData(), fed.dims) : fed]);
  return Object.fromEntries(copies);
}

function fill(name: string, target: Tensor, { type, data, dims }: Tensor): Tensor {
  if (target.type !== type || `${target.dims}` !== `${dims}`)
    fail('invalid-input', `the tensor for the output '${name}' must be ${type}[${dims.join(', ')}]`);
  if (Array.isArray(data)) Object.assign(target.data, data);
  else (target.data as Float32Array).set(data as Float32Array);
  return target;
}

export class Session {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly ValueMetadata[];
  readonly outputMetadata: readonly ValueMetadata[];
  readonly #signature: Signature;
  /** The model compiled for any feeds, where that is possible. */
  #general: General | undefined;
  #variants: Fallback | undefined;

  /** @internal */
  constructor(signature: Signature, general: General | undefined, variants: Fallback) {
    const { inputs, outputs } = signature;
    this.inputNames = inputs.map(({ name }) => name);
    this.outputNames = outputs.map(({ name }) => name);
    this.inputMetadata = inputs.map(metadataOf);
    this.outputMetadata = outputs.map((port) => metadataOf(withInferredShape(port, general)));
    this.#signature = signature;
    this.#general = general;
    this.#variants = variants;
  }

  run(feeds: Tensors, options?: RunOptions): Promise<Tensors>;
  run(feeds: Tensors, fetches: Fetches, options?: RunOptions): Promise<Tensors>;
  async run(feeds: Tensors, fetches?: Fetches | RunOptions, options?: RunOptions): Promise<Tensors> {
    const variants = this.#variants ?? fail('usage', 'the session has been released');
    if (typeof feeds !== 'object' || feeds === null) throw new TypeError('the feeds must be an object of tensors');
    const [names, targets] = this.#fetched(fetches);
    const adapters = (options ?? (fetches as RunOptions | undefined))?.activeLoraAdapters;
    if (Array.isArray(adapters) && adapters.length > 0) fail('unsupported', 'LoRA adapters are not supported');
    const general = this.#general;
    const outcome = general?.run(checkFeeds(this.#signature, feeds, general.holds));
    const results =
      (outcome instanceof Promise ? await outcome : outcome) ??
      (await variants.run(checkFeeds(this.#signature, hasGpuTensors(feeds) ? await downloaded(feeds) : feeds, false)));
    for (const [name, result] of Object.entries(results))
      if (result && 'download' in result && !names.includes(name)) toTensor(name, result).dispose();
    return Object.fromEntries(
      names.map((name) => {
        const tensor = toTensor(name, results[name]);
        const target = targets?.get(name);
        return [name, target ? fill(name, target, tensor) : tensor];
      }),
    );
  }

  async release(): Promise<void> {
    const variants = this.#variants;
    this.#general?.dispose();
    this.#general = this.#variants = undefined;
    await variants?.dispose();
  }

  /** There are no operators left to time. `unspool bench` profiles a model. */
  startProfiling(): void {}
  endProfiling(): void {}

  /** In the model's order. An object is the run's options, unless it names an output. */
  #fetched(fetches: Fetches | RunOptions | undefined): [readonly string[], Map<string, Tensor | null>?] {
    if (fetches === undefined) return [this.outputNames];
    if (typeof fetches !== 'object' || fetches === null)
      throw new TypeError('the fetches must be an array or an object');
    if (Array.isArray(fetches)) {
      if (fetches.length === 0) throw new TypeError('the fetches must name an output');
      const stray = fetches.find((name) => !this.outputNames.includes(name));
      if (stray !== undefined) throw new RangeError(`the model has no output '${stray}'`);
      return [this.outputNames.filter((name) => fetches.includes(name))];
    }
    const isFetch = ([name, value]: [string, unknown]) => this.outputNames.includes(name) && typeof value === 'object';
    const targets = new Map(Object.entries(fetches).filter(isFetch) as [string, Tensor | null][]);
    return targets.size > 0 ? [this.outputNames.filter((name) => targets.has(name)), targets] : [this.outputNames];
  }
}
