// What the user may say about a model, whatever its format.
import type { ModelFiles } from '../../base/files.ts';
import type { NoticeOptions } from '../../base/notices.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { CustomOperators } from './custom-operators.ts';

/** A number is fixed, and a word is a symbol. `'?'` and -1 are a size of their own that has no name. */
export type ShapeSpec = readonly (number | string)[];
export type PinValue = number | bigint | boolean | string | readonly PinValue[];

export interface CommonOptions extends NoticeOptions {
  /** Where to cut the graph. Found automatically where left out. */
  readonly inputs?: readonly string[];
  readonly outputs?: readonly string[];
  /** Which way in to read, of a file that has several. */
  readonly signature?: string;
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
  /** For a stream that is to keep the state which it kept in the first release. */
  readonly legacyState?: boolean;
  /** What the operators do that are someone's own. One that is given here takes the place of ours. */
  readonly operators?: CustomOperators;
  /** Load a model that cannot be converted too, with `Unread` nodes for what blocks it and what lies behind. */
  readonly keepBlocked?: boolean;
  /** The reasons of other errors at a node that are to count as obstacles. @internal */
  readonly keptFailures?: readonly string[];
  readonly signal?: AbortSignal;
}

/** The same, as an importer gets them. */
export interface SessionOptions extends Omit<CommonOptions, 'pins'> {
  readonly pins?: Readonly<Record<string, PinValue | Tensor>>;
  /** Where the weights lie, if not beside the model. */
  readonly weights?: ModelFiles;
}
