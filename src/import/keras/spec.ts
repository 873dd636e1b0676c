// A layer as a file describes it, and the version of Keras that wrote the file.
import { fail } from '../../base/errors.ts';
import { isJsonObject, type Json, type JsonObject } from '../../codec/json.ts';

export interface LayerSpec {
  readonly className: string;
  readonly name: string;
  readonly config: JsonObject;
  /** All that the file says of the layer: its module, its calls and so on. */
  readonly entry: JsonObject;
  /** Set where the model may have been saved before the layer made its weights. */
  readonly mayBeUnbuilt?: boolean;
}

/** The entry of a layer that we describe ourselves, as a part of another. */
export const BUILT_IN: JsonObject = { module: 'keras.layers' };

export const EXPORT_HINT =
  "Python code is never run or guessed. Export a SavedModel with model.export('saved_model'), or in older versions " +
  "tf.saved_model.save(model, 'saved_model'), and convert that.";

export const malformed = (what: string): never => fail('invalid-model', `the architecture is malformed: ${what}`);

export const listIn = (item: Json | undefined, what: string): readonly Json[] =>
  Array.isArray(item) ? item : malformed(`${what} must be a list`);

export function specOf(entry: Json | undefined): LayerSpec {
  if (!isJsonObject(entry) || typeof entry.class_name !== 'string') return malformed('a layer has no class_name');
  // Until Keras 2.2.3, a Sequential's config was the list of its layers.
  const config = Array.isArray(entry.config) ? { layers: entry.config } : entry.config;
  if (!isJsonObject(config)) return malformed(`a ${entry.class_name} has no config`);
  const name = entry.name ?? config.name ?? '';
  if (typeof name !== 'string') return malformed(`the name of a ${entry.class_name} is not text`);
  // Some versions save this layer under its public name, and its weights under that of its class.
  const className = entry.class_name === 'GroupQueryAttention' ? 'GroupedQueryAttention' : entry.class_name;
  return { className, name, config, entry };
}

/** Keras's own rule, by which a `.keras` file names each layer's weights after its class. */
export const snakeCase = (className: string): string =>
  className
    .replace(/\W+/g, '')
    .replace(/(.)([A-Z][a-z]+)/g, '$1_$2')
    .replace(/([a-z])([A-Z])/g, '$1_$2')
    .toLowerCase();

/** What wrote a file. Defaults, masks and a few formulas follow it. */
export class Writer {
  /** TF.js's own layers, which follow Keras 2.2 for the most part. */
  readonly isTfjs: boolean;
  readonly backend: string | undefined;
  /** The releases with which it has been compared, such as '3.16'. */
  readonly asked = new Set<string>();
  readonly #version: readonly number[];
  readonly #isOfTensorFlow: boolean;

  constructor(version: string, backend?: string) {
    this.isTfjs = version.startsWith('tfjs');
    const numbers = this.isTfjs
      ? [2, 2]
      : /^(\d+)\.(\d+)(?:\.(\d+))?/
          .exec(version)
          ?.slice(1)
          .map((part = '0') => Number(part));
    this.#version = numbers ?? malformed(`'${version}' is not a version of Keras`);
    this.#isOfTensorFlow = version.endsWith('-tf');
    this.backend = backend;
    if (!this.since(1)) fail('unsupported', `Keras ${version} wrote this file, and 1.0 is the first that is read`);
  }

  /** The Keras that ran on several backends, before it became part of TensorFlow. */
  get isStandalone(): boolean {
    return !this.#isOfTensorFlow && !this.since(2, 4);
  }

  /** Keras 1 does not name its backend, which only the names of its weights show. */
  get isTheano(): boolean {
    if (this.backend === undefined && !this.since(2))
      fail(
        'unsupported',
        'the layer differs between Theano and TensorFlow, and the file does not tell which it ran on',
      );
    return this.backend === 'theano';
  }

  /** The first versions of Keras 3 lose the masks where a layer is given a list of tensors. */
  get losesMasksOfLists(): boolean {
    return this.since(3) && !this.since(3, 4);
  }

  since(major: number, minor = 0, patch = 0): boolean {
    this.asked.add(`${major}.${minor}`);
    const [a, b, c = 0] = this.#version;
    return (a - major || b - minor || c - patch) >= 0;
  }
}
