// A model's inputs and outputs as its file declares them, and onnxruntime's rules for feeding them.
import type { Feeds } from '../api/tensors.ts';
import { product } from '../base/arrays.ts';
import type { DType } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import type { GraphProto, ValueInfoProto } from '../codec/onnx/schema.ts';
import * as dim from '../dim/index.ts';
import { decodeForeignType } from '../import/onnx/types.ts';
import type { InputTensor } from '../target/module/runtime.ts';

export interface Port {
  readonly name: string;
  readonly isTensor: boolean;
  readonly type: DType;
  /** A string is a size that may vary, and is empty where it has no name. Absent where the rank is unknown. */
  readonly shape?: readonly (number | string)[];
}

export function portsOf(graph: GraphProto, sizes: Readonly<Record<string, number>>) {
  const describe = ({ name = '', type: proto }: ValueInfoProto): Port => {
    const type = decodeForeignType(proto);
    const shape = (type.kind === 'tensor' ? type.shape : undefined)?.map((extent) => {
      const label = typeof extent === 'number' ? extent : (dim.asSymbol(extent)?.name ?? '');
      return typeof label === 'string' && Object.hasOwn(sizes, label) ? sizes[label] : label;
    });
    return { name, isTensor: type.kind === 'tensor', type: type.dtype, shape };
  };
  const weights = new Set(
    [...graph.initializer, ...graph.sparse_initializer.map(({ values }) => values)].map((each) => each?.name),
  );
  return {
    inputs: graph.input.filter(({ name }) => !weights.has(name)).map(describe),
    outputs: graph.output.map(describe),
  };
}

function checkFeed({ name, type, shape }: Port, fed: InputTensor | undefined): InputTensor {
  if (!fed?.data || !Array.isArray(fed.dims))
    fail('invalid-input', `the input '${name}' is missing, or is not a tensor`);
  if (fed.type !== type) fail('invalid-input', `the input '${name}' must be ${type}, and is ${fed.type}`);
  const dims = shape?.length === 0 && product(fed.dims) === 1 ? [] : fed.dims;
  const fits = (extent: number | string, axis: number) => typeof extent === 'string' || extent === dims[axis];
  if (shape && !(shape.length === dims.length && shape.every(fits))) {
    const wanted = shape.map((extent) => (extent === '' ? '?' : extent)).join(', ');
    fail('invalid-input', `the input '${name}' must have shape [${wanted}], and has [${dims.join(', ')}]`);
  }
  const half = type === 'float16' && ArrayBuffer.isView(fed.data) ? fed.data : undefined;
  return { type, data: half ? new Uint16Array(half.buffer, half.byteOffset, half.length) : fed.data, dims };
}

/** The feeds as the library takes them. One element will do for a scalar, and names that are no inputs are ignored. */
export function checkFeeds(inputs: readonly Port[], feeds: Feeds): Feeds {
  const checked: Record<string, InputTensor> = Object.create(null);
  for (const port of inputs) checked[port.name] = checkFeed(port, feeds[port.name]);
  return checked;
}

/** Whether sizes of one name are equal. ONNX says that they must be, but onnxruntime does not mind. */
export function namesHold(inputs: readonly Port[], feeds: Feeds): boolean {
  const sizes = new Map<string, number>();
  return inputs.every(({ name, shape = [] }) =>
    shape.every((label, axis) => {
      if (typeof label === 'number' || label === '') return true;
      if (!sizes.has(label)) sizes.set(label, feeds[name].dims[axis]);
      return sizes.get(label) === feeds[name].dims[axis];
    }),
  );
}
