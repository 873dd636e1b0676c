// The model's inputs and outputs: its own, or those at which the user cuts it.
import { fail } from '../../base/errors.ts';
import { isJsonObject, type Json } from '../../codec/json.ts';
import { eraseDeadNodes, setResults } from '../../ir/edit.ts';
import { isUsed, type Value } from '../../ir/graph.ts';
import { type TensorType, tensorType } from '../../ir/types.ts';
import { dimFrom } from '../common/inputs.ts';
import { unknownName, withUniqueNames } from '../common/ports.ts';
import type { ImportSession, Output } from '../common/session.ts';
import { Blocked, orMark } from '../common/values.ts';
import { decode, KerasTensor, Reference } from './arguments.ts';
import type { Layer } from './call.ts';
import { type Context, contextOf } from './context.ts';
import { layersIn } from './layer.ts';
import { runNetwork } from './model.ts';
import { inputsFor, keyOf, type Network, networkOf } from './network.ts';
import { malformed } from './spec.ts';
import { storedTypeOf } from './types.ts';

function declaredType(model: Layer, name: string): TensorType {
  const shapeOf = ({ spec: { config } }: Layer) => config.batch_shape ?? config.batch_input_shape;
  const named = model.parts.find(({ layer }) => layer.spec.name === name)?.layer;
  // A Sequential may have no InputLayer, and leave the shape to its first layer, or to a layer within that.
  const layer = named ?? layersIn(model.parts.at(0)?.layer ?? malformed('it has no layers')).find(shapeOf) ?? model;
  const { config, entry } = layer.spec;
  const built = isJsonObject(entry.build_config) ? entry.build_config.input_shape : undefined;
  const shape = decode(shapeOf(layer) ?? config.build_input_shape ?? built) as Json;
  if (config.ragged) fail('unsupported', `the input '${name}' is ragged, which is not supported`);
  const extent = (size: Json, axis: number) =>
    size === null || (typeof size === 'number' && Number.isSafeInteger(size))
      ? dimFrom(size ?? (axis === 0 ? 'batch' : '?'))
      : malformed(`the shape of '${name}'`);
  return tensorType(storedTypeOf(layer.spec), Array.isArray(shape) ? shape.map(extent) : undefined);
}

/** `name` is a layer's first result, and `name:1` its second. */
function referenceTo(name: string, network: Network): Reference {
  const calls = [...network.steps.values()].map(({ layer, call }) => ({ layer: layer.spec.name, call }));
  const all = [...network.inputs, ...calls];
  const [, layer, result = '0'] = /^(.*?)(?::(\d+))?$/s.exec(name) ?? [];
  const [found, another] = all.filter((made) => made.layer === layer);
  if (another) fail('unsupported', `the model cannot be cut at '${layer}', which is called more than once`);
  if (found) return new Reference(layer, found.call, Number(result));
  const known = all.map((made) => made.layer);
  return unknownName('layer', layer, known);
}

/** A tensor that the user feeds. */
interface Feed {
  readonly name: string;
  readonly reference: Reference;
  readonly type: TensorType;
  /** The type of the mask that comes with it, given the type that it ends up with. */
  readonly maskType?: (type: TensorType) => TensorType;
}

const maskName = (name: string) => `${name}_mask`;

/** Declares the feeds, and gives them as the results that they stand for. */
function declare(session: ImportSession, feeds: readonly Feed[]): Map<string, KerasTensor[]> {
  const tensors = feeds.map(({ name, type }) => new KerasTensor(session.input({ name }, type)));
  const given = new Map<string, KerasTensor[]>();
  for (const [i, { name, reference, maskType }] of feeds.entries()) {
    if (maskType) tensors[i].mask = session.input({ name: maskName(name) }, maskType(tensors[i].value.tensor));
    const results = given.get(keyOf(reference)) ?? [];
    results[reference.result] = tensors[i];
    given.set(keyOf(reference), results);
  }
  return given;
}

const ownFeed = (model: Layer, reference: Reference): Feed => ({
  name: reference.layer,
  reference,
  type: declaredType(model, reference.layer),
});

const makesMask = ({ spec, kind }: Layer) =>
  typeof kind !== 'string' && (spec.className === 'Masking' || spec.config.mask_zero === true);

/** What comes out of a layer, which a trial import shows. A layer that cannot be converted leaves that to `shapes`. */
function feedAt(name: string, reference: Reference, context: Context, model: Layer, network: Network): Feed {
  if (network.inputs.some((input) => keyOf(input) === keyOf(reference))) return { ...ownFeed(model, reference), name };
  const session = context.session.trial({ keepBlocked: true });
  const feeds = network.inputs.map((input) => ownFeed(model, input));
  const tensorsOf = runNetwork(contextOf(session, context.writer), network, declare(session, feeds), [reference]);
  const tensors = orMark(() => tensorsOf(reference));
  if (tensors instanceof Blocked) {
    // The layer may hand on a mask, which only the user knows.
    const maskType = ({ shape }: TensorType) => tensorType('bool', shape?.slice(0, -1));
    return {
      name,
      reference,
      type: tensorType('float32', undefined),
      ...(layersIn(model).some(makesMask) && { maskType }),
    };
  }
  const [{ value, mask }] = tensors;
  const shared = (of: Value) => (type: TensorType) =>
    tensorType(
      of.dtype,
      of.shape.map((size, axis) => (size === value.shape[axis] ? (type.shape?.[axis] ?? size) : size)),
    );
  return { name, reference, type: tensorType(value.dtype, value.tensor.shape), maskType: mask && shared(mask) };
}

/** The feeds, without the masks that no output depends on. */
function withNeededMasks(context: Context, network: Network, feeds: Feed[], outputs: readonly Reference[]): Feed[] {
  if (!feeds.some(({ maskType }) => maskType)) return feeds;
  const session = context.session.trial({ ...context.session.options, keepBlocked: true });
  const given = declare(session, feeds);
  const masks = feeds.map(({ reference }) => given.get(keyOf(reference))?.[reference.result].mask);
  const results = orMark(() =>
    outputs.flatMap(runNetwork(contextOf(session, context.writer), network, given, outputs)),
  );
  if (results instanceof Blocked) return feeds;
  setResults(
    session.b.region,
    results.map(({ value }) => value),
  );
  eraseDeadNodes(session.b.region);
  return feeds.map((feed, i) => (masks[i] && isUsed(masks[i]) ? feed : { ...feed, maskType: undefined }));
}

/** Converts the model. The function that it returns names the outputs. */
export function convertModel(context: Context, model: Layer): () => Output[] {
  const { session, writer } = context;
  const { inputs: from, outputs: to } = session.options;
  const network = networkOf(model, writer);
  const outputs = to?.map((name) => referenceTo(name, network)) ?? network.outputs;
  const offered =
    from?.map((name) => feedAt(name, referenceTo(name, network), context, model, network)) ??
    (to ? inputsFor(network, outputs) : network.inputs).map((input) => ownFeed(model, input));
  const feeds = withNeededMasks(context, network, offered, outputs);
  for (const { name } of feeds.filter(({ maskType }) => maskType))
    session.notify('inputs-chosen', `later layers read the mask of '${name}', so it is the input '${maskName(name)}'`);
  const tensorsOf = runNetwork(context, network, declare(session, feeds), outputs);
  const portsOf = (output: Reference, i: number): Output[] => {
    const name = to?.[i] ?? output.layer;
    const tensors = orMark(() => tensorsOf(output));
    return tensors instanceof Blocked ? [{ name, value: tensors }] : tensors.map(({ value }) => ({ name, value }));
  };
  // A layer that gives several outputs numbers them, as in Keras 2.
  return () => withUniqueNames(outputs.flatMap(portsOf), (attempt) => `_${attempt}`);
}
