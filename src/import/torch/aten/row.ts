// A row of the table of operators: some names, their parameters, and how to build the result.
import type { DType } from '../../../base/dtype.ts';
import type { Notify } from '../../../base/notices.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Heap } from '../machine/heap.ts';
import type { Data, View } from '../machine/tensor.ts';
import type { IValue } from '../machine/values.ts';
import type { Arguments } from './schema.ts';

/** What a row is given besides its arguments. */
export interface Context {
  readonly b: Builder;
  readonly heap: Heap;
  readonly notify: Notify;
  /** What integers become where floats are needed: float32 for tensors, and float64 for Python's own numbers. */
  readonly floats: DType;
  /** Into how many values the program unpacks the result, where it does so at once. */
  readonly unpacked?: number;
  /** The program was made for open sizes that are not 1, as an export is. */
  readonly assumesLongAxes?: boolean;
}

/** People call `eval()` after loading, and so may never have seen what their file does without that. */
export const warnOfTraining = ({ notify }: Context, effect: string): void =>
  notify('training-mode', `the model was saved in training mode, so ${effect}. Call eval() on it before you save it.`);

/** Data becomes a new tensor, a view one in the storage of the first argument, and an array a list. */
export type Result = IValue | Data | View | readonly Result[];

export interface Traits {
  /** It gives views. So it takes complex tensors too, and has the forms `NAME_copy` and `NAME_scatter`. */
  readonly isView?: boolean;
  /** On complex tensors it is done to the real and the imaginary parts apart. */
  readonly isLinear?: boolean;
  /** PyTorch may leave its results in any order in memory. Those of other rows are contiguous if their operands are. */
  readonly isStrided?: boolean;
  /** On Python's numbers it gives a Python number. */
  readonly isArithmetic?: boolean;
}

export interface Row extends Traits {
  readonly names: readonly string[];
  readonly parameters: string;
  readonly build: (args: never) => Result;
}

export type Build<S extends string> = (args: Context & Arguments<S>) => Result;

const rowWith =
  (traits: Traits) =>
  /** `names` has spaces between them. A name with a `_` after it is that operator in place, and needs no row. */
  <const S extends string>(names: string, parameters: S, build: Build<S>): Row => ({
    ...traits,
    names: names.split(' '),
    parameters,
    build,
  });

export const row = rowWith({});
export const viewRow = rowWith({ isView: true });
export const linearRow = rowWith({ isLinear: true });
export const stridedRow = rowWith({ isStrided: true });
export const arithmeticRow = rowWith({ isArithmetic: true });
