import type { DType } from './dtype.ts';
import type { Tensor } from './tensor.ts';

export interface TensorList {
  readonly kind: 'list';
  readonly dtype: DType;
  /** A reserved slot that has not been written is `undefined`, and reads as zeros. */
  readonly items: readonly (Tensor | undefined)[];
  /** The shape of those zeros, where the list was told it. */
  readonly elementDims?: readonly number[];
}

interface OptionalDatum {
  readonly kind: 'optional';
  readonly content?: Tensor | TensorList;
}

/** Anything that flows along an edge of a running graph. */
export type Datum = Tensor | TensorList | OptionalDatum;
