// onnxruntime's InferenceSession, once it has been created.
import type { Feeds, OutputTensor, Results } from '../api/tensors.ts';
import type { DType } from '../base/dtype.ts';
import { fail, isError } from '../base/errors.ts';
import { checkFeeds, namesHold, type Port } from './ports.ts';
import { isTensorType, Tensor } from './tensor.ts';
import type { Executable, Variants } from './variants.ts';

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
/** Accepted, with no effect. */
export type RunOptions = Readonly<Record<string, unknown>>;

const metadataOf = ({ name, isTensor, type, shape = [] }: Port): ValueMetadata =>
  isTensor ? { name, isTensor, type, shape } : { name, isTensor };

function toTensor(name: string, { type, data, dims }: OutputTensor): Tensor {
  if (!isTensorType(type)) fail('unsupported', `the output '${name}' is ${type}, which a Tensor cannot hold`);
  return new Tensor(type, data, dims);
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
  readonly #inputs: readonly Port[];
  /** The model compiled for any feeds, where that is possible. */
  #general: Executable | undefined;
  #variants: Variants | undefined;

  /** @internal */
  constructor(inputs: readonly Port[], outputs: readonly Port[], general: Executable | undefined, variants: Variants) {
    this.inputNames = inputs.map(({ name }) => name);
    this.outputNames = outputs.map(({ name }) => name);
    this.inputMetadata = inputs.map(metadataOf);
    this.outputMetadata = outputs.map(metadataOf);
    this.#inputs = inputs;
    this.#general = general;
    this.#variants = variants;
  }

  run(feeds: Tensors, options?: RunOptions): Promise<Tensors>;
  run(feeds: Tensors, fetches: Fetches, options?: RunOptions): Promise<Tensors>;
  async run(feeds: Tensors, fetches?: Fetches | RunOptions): Promise<Tensors> {
    const variants = this.#variants ?? fail('usage', 'the session has been released');
    if (typeof feeds !== 'object' || feeds === null) throw new TypeError('the feeds must be an object of tensors');
    const [names, targets] = this.#fetched(fetches);
    const checked = checkFeeds(this.#inputs, feeds);
    const results = this.#runGeneral(checked) ?? (await variants.run(checked));
    return Object.fromEntries(
      names.map((name) => {
        const [tensor, target] = [toTensor(name, results[name]), targets?.get(name)];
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

  #runGeneral(feeds: Feeds): Results | undefined {
    try {
      return this.#general?.run(feeds);
    } catch (error) {
      if (isError(error, 'invalid-input') && !namesHold(this.#inputs, feeds)) return undefined;
      throw error;
    }
  }

  /** An object is the run's options, unless it names an output. */
  #fetched(fetches: Fetches | RunOptions | undefined): [readonly string[], Map<string, Tensor | null>?] {
    if (fetches === undefined) return [this.outputNames];
    if (typeof fetches !== 'object' || fetches === null)
      throw new TypeError('the fetches must be an array or an object');
    if (Array.isArray(fetches)) {
      if (fetches.length === 0) throw new TypeError('the fetches must name an output');
      const stray = fetches.find((name) => !this.outputNames.includes(name));
      if (stray !== undefined) throw new RangeError(`the model has no output '${stray}'`);
      return [fetches];
    }
    const isFetch = ([name, value]: [string, unknown]) => this.outputNames.includes(name) && typeof value === 'object';
    const targets = new Map(Object.entries(fetches).filter(isFetch) as [string, Tensor | null][]);
    return targets.size > 0 ? [[...targets.keys()], targets] : [this.outputNames];
  }
}
