// A model's inputs and outputs as its file declares them, and onnxruntime's rules for feeding them.

import { portOf } from '../backend/module/signature.ts';
import { sameItems } from '../base/arrays.ts';
import type { DType } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import type { GraphProto, ValueInfoProto } from '../codec/onnx/schema.ts';
import * as dim from '../dim/index.ts';
import { decodeForeignType } from '../import/onnx/types.ts';
import type { Feeds } from '../pipelines/tensors.ts';
import { checkShape, checkTensor } from '../runtime/feeds.ts';
import type { InputTensor } from '../runtime/tensors.ts';

export interface Port {
  readonly name: string;
  readonly isTensor: boolean;
  readonly type: DType;
  /** A string is a size that may vary, and is empty where it has no name. Absent where the rank is unknown. */
  readonly shape?: readonly (number | string)[];
}

export interface Signature {
  readonly inputs: readonly Port[];
  /** The inputs that have an initializer, and so need no feed. */
  readonly defaults: ReadonlyMap<string, Port>;
  /** The names of all the initializers. */
  readonly weights: ReadonlySet<string | undefined>;
  readonly outputs: readonly Port[];
}

const holdsTensor = ({ type }: ValueInfoProto): boolean =>
  !(type?.sequence_type || type?.map_type || type?.optional_type);

export function signatureOf(graph: GraphProto, sizes: Readonly<Record<string, number>>): Signature {
  const describe = (info: ValueInfoProto): Port => {
    const type = decodeForeignType(info.type);
    const shape = (type.kind === 'tensor' ? type.shape : undefined)?.map((extent) => {
      const label = typeof extent === 'number' ? extent : (dim.asSymbol(extent)?.name ?? '');
      return typeof label === 'string' && Object.hasOwn(sizes, label) ? sizes[label] : label;
    });
    return { name: info.name ?? '', isTensor: holdsTensor(info), type: type.dtype, shape };
  };
  const weights = new Set(
    [...graph.initializer, ...graph.sparse_initializer.map(({ values }) => values)].map((each) => each?.name),
  );
  const listed = graph.input.map(describe);
  return {
    inputs: listed.filter(({ name }) => !weights.has(name)),
    defaults: new Map(listed.filter(({ name }) => weights.has(name)).map((port) => [port.name, port])),
    weights,
    outputs: graph.output.map(describe),
  };
}

/**
 * The graph as these feeds run it, where that is not as it stands: without the initializers that they replace,
 * with no rank for a scalar that they give one, and without the outputs that no `Tensor` holds.
 */
export function graphFor(graph: GraphProto, feeds: Feeds): GraphProto | undefined {
  const isFed = (name = '') => Object.hasOwn(feeds, name);
  const loosened = (info: ValueInfoProto): ValueInfoProto => {
    const { name = '', type } = info;
    const hasRank = type?.tensor_type?.shape?.dim.length === 0 && isFed(name) && feeds[name].dims.length > 0;
    return hasRank ? { ...info, type: { ...type, tensor_type: { ...type.tensor_type, shape: undefined } } } : info;
  };
  const changes = {
    input: graph.input.map(loosened),
    initializer: graph.initializer.filter(({ name }) => !isFed(name)),
    sparse_initializer: graph.sparse_initializer.filter(({ values }) => !isFed(values?.name)),
    output: graph.output.some(holdsTensor) ? graph.output.filter(holdsTensor) : graph.output,
  };
  const isSame = (key: keyof typeof changes) => sameItems<unknown>(changes[key], graph[key]);
  return (Object.keys(changes) as (keyof typeof changes)[]).every(isSame) ? undefined : { ...graph, ...changes };
}

/** onnxruntime also takes float16 in a Float16Array, and one element of any rank for a scalar. */
function checkFeed({ name, type, shape }: Port, fed: InputTensor | undefined): InputTensor {
  const port = portOf({ name, type, dims: shape?.map((extent) => (extent === '' ? '?' : extent)) ?? [] });
  const { data, dims } = checkTensor(port, fed?.type === 'float16' ? withBits(fed) : fed);
  if (shape && !(shape.length === 0 && data.length === 1)) checkShape(port, dims);
  return { type, data, dims };
}

function withBits({ type, data, dims }: InputTensor): InputTensor {
  const isHalves = ArrayBuffer.isView(data) && data.BYTES_PER_ELEMENT === 2;
  return { type, dims, data: isHalves ? new Uint16Array(data.buffer, data.byteOffset, data.length) : data };
}

/** The feeds as the library takes them. Names that are neither inputs nor initializers are ignored. */
export function checkFeeds({ inputs, defaults, weights }: Signature, feeds: Feeds): Feeds {
  const checked: Record<string, InputTensor> = Object.create(null);
  for (const port of inputs) checked[port.name] = checkFeed(port, feeds[port.name]);
  for (const name of Object.keys(feeds)) {
    if (!weights.has(name) || feeds[name] === undefined) continue;
    const port =
      defaults.get(name) ??
      fail('invalid-input', `'${name}' cannot be fed: it is an initializer that the model does not list as an input`);
    checked[name] = checkFeed(port, feeds[name]);
  }
  return checked;
}

/** With no dims for what the model declares a scalar, however it was fed. */
export function withScalars(inputs: readonly Port[], feeds: Feeds): Feeds {
  const ranked = inputs.filter(({ name, shape }) => shape?.length === 0 && feeds[name].dims.length > 0);
  if (ranked.length === 0) return feeds;
  const scalars: Record<string, InputTensor> = Object.assign(Object.create(null), feeds);
  for (const { name } of ranked) scalars[name] = { ...feeds[name], dims: [] };
  return scalars;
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
