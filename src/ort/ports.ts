// A model's inputs and outputs as its file declares them, and onnxruntime's rules for feeding them.

import { portOf } from '../backend/module/port.ts';
import { fail } from '../base/errors.ts';
import type { Feeds } from '../pipelines/tensors.ts';
import { checkShape, checkTensor } from '../runtime/feeds.ts';
import type { PortInfo } from '../runtime/manifest.ts';
import { copyOfData, type InputTensor } from '../runtime/tensors.ts';
import type { Description, Port } from './compiler/interface.ts';
import { heldBy } from './held.ts';
import type { Tensor } from './tensor.ts';

export interface Signature {
  readonly inputs: readonly Port[];
  /** The inputs that have an initializer, and so need no feed. */
  readonly defaults: ReadonlyMap<string, Port>;
  /** The names of all the initializers. */
  readonly weights: ReadonlySet<string>;
  readonly outputs: readonly Port[];
}

/** `sizes` fixes dimensions by their names. */
export function signatureOf(description: Description, sizes: Readonly<Record<string, number>>): Signature {
  const sized = (port: Port): Port => ({
    ...port,
    shape: port.shape?.map((label) =>
      typeof label === 'string' && Object.hasOwn(sizes, label) ? sizes[label] : label,
    ),
  });
  const weights = new Set(description.initializers);
  const listed = description.inputs.map(sized);
  return {
    inputs: listed.filter(({ name }) => !weights.has(name)),
    defaults: new Map(listed.filter(({ name }) => weights.has(name)).map((port) => [port.name, port])),
    weights,
    outputs: description.outputs.map(sized),
  };
}

/** How a file would declare the dims of a compiled model's port. */
export const declaredShape = (dims: PortInfo['dims']): Port['shape'] =>
  dims.map((extent) => (extent === '?' ? '' : extent));

export const copyOf = <T extends InputTensor>(tensors: Readonly<Record<string, T>>): Record<string, T> =>
  Object.fromEntries(
    Object.entries(tensors).map(([name, each]) => [
      name,
      { ...each, data: copyOfData(each.data), dims: [...each.dims] },
    ]),
  );

const isGpuTensor = (fed: object | undefined): fed is Tensor => (fed as Tensor | undefined)?.location === 'gpu-buffer';

/** onnxruntime also takes float16 in a Float16Array, and one element of any rank for a scalar. */
function checkFeed({ name, type, shape }: Port, fed: InputTensor | undefined, mayHold = false): InputTensor {
  const port = portOf({ name, type, dims: shape?.map((extent) => (extent === '' ? '?' : extent)) ?? [] });
  if (isGpuTensor(fed)) {
    if (shape) checkShape(port, fed.dims);
    // A session on a processor finds that it has no data.
    return { type: fed.type, dims: fed.dims, buffer: fed.gpuBuffer } as unknown as InputTensor;
  }
  const held = mayHold ? heldBy(fed) : undefined;
  if (held?.type === type && shape?.length) {
    checkShape(port, held.dims);
    return held;
  }
  const { data, dims } = checkTensor(port, fed?.type === 'float16' ? withBits(fed) : fed);
  if (shape && !(shape.length === 0 && data.length === 1)) checkShape(port, dims);
  return { type, data, dims };
}

function withBits({ type, data, dims }: InputTensor): InputTensor {
  const isHalves = ArrayBuffer.isView(data) && data.BYTES_PER_ELEMENT === 2;
  return { type, dims, data: isHalves ? new Uint16Array(data.buffer, data.byteOffset, data.length) : data };
}

/**
 * The feeds as the library takes them. Names that are neither inputs nor initializers are ignored. With `mayHold`, a
 * result whose elements have not been handed over stays unread.
 */
export function checkFeeds({ inputs, defaults, weights }: Signature, feeds: Feeds, mayHold: boolean): Feeds {
  const checked: Record<string, InputTensor> = Object.create(null);
  for (const port of inputs) checked[port.name] = checkFeed(port, feeds[port.name], mayHold);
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
