import type { ModelFiles } from '../../base/files.ts';
import type { NoticeOptions } from '../../base/notices.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Model } from '../../ir/model.ts';
import type { CustomLayers } from './custom-layers.ts';
import type { ImportSession } from './session.ts';

/** A number is fixed, and a word is a symbol. `'?'` and -1 are a size of their own that has no name. */
export type ShapeSpec = readonly (number | string)[];
export type PinValue = number | bigint | boolean | string | readonly PinValue[];

/** What the user may say about a model, whatever its format. */
export interface ReadingOptions extends NoticeOptions {
  /** Where to cut the graph. Found automatically where left out. */
  readonly inputs?: readonly string[];
  readonly outputs?: readonly string[];
  readonly signature?: string;
  readonly tag?: string;
  /** TensorFlow placeholders that have defaults: those to keep them though they are named as inputs, and those to be inputs. */
  readonly useDefaults?: readonly string[];
  readonly ignoreDefaults?: readonly string[];
  /** Which traced form of a SavedModel's `__call__` to read, in place of a signature. */
  readonly concreteFunction?: number;
  /** TensorFlow operators to write as they are, each in the ONNX domain given. */
  readonly customOps?: Readonly<Record<string, string>>;
  /** Computes a quantised TFLite model in floats. Its inputs, outputs and variables keep their types. */
  readonly dequantize?: boolean;
  /** Shapes, by input name. */
  readonly shapes?: Readonly<Record<string, ShapeSpec>>;
  /** Sizes, by symbol. */
  readonly dims?: Readonly<Record<string, number>>;
  /** Inputs to turn into constants, by name. */
  readonly pins?: Readonly<Record<string, PinValue>>;
  /** Adds an int32 input of this name, with the true length of each row, which the recurrences honour. */
  readonly lengths?: string;
  /** Masks have no gaps, so that a masked recurrence may become an LSTM or a GRU with lengths. */
  readonly assumeRightPadded?: boolean;
  /** A model that keeps state starts each call from its saved state. */
  readonly resetState?: boolean;
  /** The version of Keras that wrote a model whose files do not say, such as '3.16'. */
  readonly kerasVersion?: string;
  /** What the custom layers of a Keras model do. */
  readonly layers?: CustomLayers;
  /** Load a model that cannot be converted too, with `Unread` nodes for what blocks it and what lies behind. */
  readonly keepBlocked?: boolean;
  readonly signal?: AbortSignal;
}

export interface ImportOptions extends Omit<ReadingOptions, 'pins'> {
  readonly pins?: Readonly<Record<string, PinValue | Tensor>>;
  /** Whether an ONNX file that unspool wrote keeps its state again, which it does not in onnxruntime. */
  readonly restoresState?: boolean;
  /** Where the weights lie, if not beside the model. */
  readonly weights?: ModelFiles;
}

/** Each format's folder has one, which is loaded on demand. It ends with `session.finish`. */
export type Importer = (files: ModelFiles, session: ImportSession) => Promise<Model>;

/** What a format's recogniser is shown. It stays small, since all of them are loaded for every model. */
export interface Sample {
  /** The first bytes of the file that was given. Empty where it was a folder or a prefix. */
  readonly head: Uint8Array;
  /** The names in the folder that was given, or beside the file. */
  readonly listing: readonly string[];
  readonly files: ModelFiles;
}
