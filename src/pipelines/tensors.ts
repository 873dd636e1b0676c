// Tensors as users pass them, which is as onnxruntime does.

import { portOf } from '../backend/module/port.ts';
import { fromText, toText } from '../base/byte-strings.ts';
import type { DType } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import { Tensor, type TensorData } from '../base/tensor.ts';
import { sameName, suggestNames } from '../base/text.ts';
import * as dim from '../dim/index.ts';
import type { Model } from '../ir/model.ts';
import { formatType, type Type } from '../ir/types.ts';
import { bindShape, checkTensor } from '../runtime/feeds.ts';
import type { Port } from '../runtime/manifest.ts';
import type { InputTensor } from '../runtime/tensors.ts';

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

/** A port as the runtime's checks know it. It has no dims where its rank is unknown. */
export function describePort(name: string, type: Type): Port {
  const shape = (type.kind === 'tensor' && type.shape) || [];
  const dims = shape.map((extent) => (typeof extent === 'number' ? extent : dim.format(extent)));
  return portOf({ name, type: type.dtype, dims });
}

/** `sizes` gathers those of the symbols. */
function toTensor(name: string, type: Type, feed: InputTensor, sizes: Map<dim.Dim, number>): Tensor {
  if (type.kind !== 'tensor')
    fail('invalid-input', `the input '${name}' must be ${formatType(type)}, and only tensors can be fed`);
  const port = describePort(name, type);
  const { data, dims } = checkTensor(port, feed);
  if (type.shape) bindShape(port, dims, type.shape, sizes);
  return feed instanceof Tensor ? feed : fromOutput({ type: type.dtype, data, dims });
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
    return toTensor(names[i], type, feeds[key], sizes);
  });
}
