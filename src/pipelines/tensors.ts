// Tensors as users pass them, which is as onnxruntime does.

import { product } from '../base/arrays.ts';
import { fromText, toText } from '../base/byte-strings.ts';
import { DTYPES, type DType } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import { Tensor, type TensorData } from '../base/tensor.ts';
import { sameName, suggestNames } from '../base/text.ts';
import type * as dim from '../dim/index.ts';
import type { Model } from '../ir/model.ts';
import { formatShape, formatType, type Type } from '../ir/types.ts';
import type { InputTensor } from '../runtime/runner.ts';

export interface OutputTensor {
  readonly type: DType;
  readonly data: TensorData;
  readonly dims: readonly number[];
}

export type Feeds = Readonly<Record<string, InputTensor>>;
export type Results = Record<string, OutputTensor>;

export const toOutput = ({ dtype, data, dims }: Tensor): OutputTensor => ({
  type: dtype,
  data: Array.isArray(data) ? data.map(toText) : data,
  dims: [...dims],
});

/** Undoes `toOutput`. */
export const fromOutput = ({ type, data, dims }: OutputTensor): Tensor =>
  new Tensor(type, dims, Array.isArray(data) ? data.map(fromText) : data);

function toTensor(name: string, wanted: Type, feed: InputTensor): Tensor {
  const { type, data, dims } = feed;
  const { storage } = DTYPES[wanted.dtype];
  const complain = (got: string) =>
    fail('invalid-input', `the input '${name}' must be ${formatType(wanted)}, and ${got}`);
  if (wanted.kind !== 'tensor') complain('only tensors can be fed');
  if (!Array.isArray(dims) || !data) complain('is not a tensor with data and dims');
  if ((type ?? wanted.dtype) !== wanted.dtype || !(storage ? data instanceof storage : Array.isArray(data))) {
    complain(`is ${type !== undefined && type !== wanted.dtype ? type : `a ${data.constructor.name}`}`);
  }
  if (data.length !== product(dims)) complain(`has ${data.length} elements for shape ${formatShape(dims)}`);
  return feed instanceof Tensor ? feed : fromOutput({ type: wanted.dtype, data, dims });
}

/** The feeds of a model that keeps state, with its saved state wherever they give none. */
export function withSavedState({ inputs, kept = [] }: Model, feeds: Feeds): Feeds {
  const saved = kept.map(({ input, initial }) => [inputs[input].name, toOutput(initial)]);
  return { ...Object.fromEntries(saved), ...feeds };
}

/** Finds each input's tensor, and checks its type and shape. Equal symbols must have equal sizes. */
export function matchFeeds(model: Model, feeds: Feeds): Tensor[] {
  const names = model.inputs.map((port) => port.name);
  const stray = Object.keys(feeds).find((key) => !names.some((name) => sameName(name, key)));
  if (stray !== undefined)
    fail('unknown-name', `the model has no input '${stray}'`, { hint: suggestNames(stray, names) });
  const sizes = new Map<dim.Dim, number>();
  return model.graph.params.map(({ type }, i) => {
    const key = Object.hasOwn(feeds, names[i])
      ? names[i]
      : Object.keys(feeds).find((other) => sameName(other, names[i]));
    const kept = model.kept?.find(({ input }) => input === i);
    if (key === undefined && kept) return kept.initial;
    if (key === undefined) fail('invalid-input', `the input '${names[i]}' (${formatType(type)}) is missing`);
    const tensor = toTensor(names[i], type, feeds[key]);
    const shape = type.kind === 'tensor' ? type.shape?.map((extent) => sizes.get(extent) ?? extent) : undefined;
    const fits = (extent: dim.Dim, axis: number) => {
      if (typeof extent !== 'number' && !sizes.has(extent)) sizes.set(extent, tensor.dims[axis]);
      return (sizes.get(extent) ?? extent) === tensor.dims[axis];
    };
    if (shape && !(shape.length === tensor.rank && shape.every(fits))) {
      fail(
        'invalid-input',
        `the input '${names[i]}' must have shape ${formatShape(shape)}, and has ${formatShape(tensor.dims)}`,
      );
    }
    return tensor;
  });
}
