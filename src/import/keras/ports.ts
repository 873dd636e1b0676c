// The model's inputs and outputs: its own, or those at which the user cuts it.
import { isDType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { suggestNames } from '../../base/text.ts';
import { isJsonObject, type Json } from '../../codec/json.ts';
import { type TensorType, tensorType } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { dimFrom } from '../kit/inputs.ts';
import { ImportSession, type Output } from '../kit/session.ts';
import { Blocked, orMark } from '../kit/values.ts';
import { decode, Flow, Reference } from './arguments.ts';
import { type Context, policyOf } from './call.ts';
import { type Layer, layersIn } from './layer.ts';
import { inputsFor, keyOf, type Network, networkOf, runNetwork } from './network.ts';
import { malformed } from './spec.ts';

function declaredType(model: Layer, name: string): TensorType {
  const shapeOf = ({ spec: { config } }: Layer) => config.batch_shape ?? config.batch_input_shape;
  const named = model.parts.find(({ layer }) => layer.spec.name === name)?.layer;
  // A Sequential may have no InputLayer, and leave the shape to its first layer, or to a layer within that.
  const layer = named ?? layersIn(model.parts.at(0)?.layer ?? malformed('it has no layers')).find(shapeOf) ?? model;
  const { config, entry } = layer.spec;
  const built = isJsonObject(entry.build_config) ? entry.build_config.input_shape : undefined;
  const shape = decode(shapeOf(layer) ?? config.build_input_shape ?? built) as Json;
  if (config.ragged) fail('unsupported', `the input '${name}' is ragged, which is not supported`);
  const dtype = policyOf(layer.spec)?.replace(/^mixed_.*/, 'float32') ?? 'float32';
  if (!isDType(dtype)) fail('unsupported', `the input '${name}' is ${dtype}, which is not supported`);
  const extent = (size: Json, axis: number) =>
    size === null || (typeof size === 'number' && Number.isSafeInteger(size))
      ? dimFrom(size ?? (axis === 0 ? 'batch' : '?'))
      : malformed(`the shape of '${name}'`);
  return tensorType(dtype, Array.isArray(shape) ? shape.map(extent) : undefined);
}

/** `name` is a layer's first result, and `name:1` its second. */
function referenceTo(name: string, network: Network): Reference {
  const calls = [...network.steps.values()].map(({ layer, call }) => ({ layer: layer.spec.name, call }));
  const all = [...network.inputs, ...calls];
  const [, layer, result = '0'] = /^(.*?)(?::(\d+))?$/s.exec(name) ?? [];
  const [found, another] = all.filter((made) => made.layer === layer);
  if (another) fail('unsupported', `the model cannot be cut at '${layer}', which is called more than once`);
  if (found) return new Reference(layer, found.call, Number(result));
  const hint = suggestNames(layer, new Set(all.map((made) => made.layer)));
  return fail('unknown-name', `the model has no layer '${layer}'`, { hint });
}

const declare = (session: ImportSession, name: string, type: TensorType) => new Flow(session.input({ name }, type));

/** What flows out of a layer, which a trial import shows. A layer that cannot be converted leaves that to `--shape`. */
function typeAt(reference: Reference, context: Context, model: Layer, network: Network): TensorType {
  if (network.inputs.some((input) => keyOf(input) === keyOf(reference))) return declaredType(model, reference.layer);
  const session = new ImportSession({ file: '', format: '' });
  const given = network.inputs.map(
    (input) => [keyOf(input), [declare(session, input.layer, declaredType(model, input.layer))]] as const,
  );
  try {
    const [{ value, mask }] = runNetwork({ ...context, session, states: new Map() }, network, new Map(given), [
      reference,
    ])(reference);
    if (mask) context.session.notify('unmended', `cutting at '${reference.layer}' drops the mask that it gives`);
    return tensorType(value.dtype, value.tensor.shape);
  } catch (error) {
    if (error instanceof Blocked) return tensorType('float32', undefined);
    throw error;
  }
}

/** Converts the model. The function that it returns names the outputs. */
export function convertModel(context: Context, model: Layer): () => Output[] {
  const { session, writer } = context;
  const { inputs: from, outputs: to } = session.options;
  const network = networkOf(model, writer);
  const outputs = to?.map((name) => referenceTo(name, network)) ?? network.outputs;
  const inputs = from?.map((name) => referenceTo(name, network)) ?? (to ? inputsFor(network, outputs) : network.inputs);
  const given = new Map<string, Flow[]>();
  for (const [i, input] of inputs.entries()) {
    const flows = given.get(keyOf(input)) ?? [];
    flows[input.result] = declare(session, from?.[i] ?? input.layer, typeAt(input, context, model, network));
    given.set(keyOf(input), flows);
  }
  const flowsOf = runNetwork(context, network, given, outputs);
  return () => {
    const taken = new Set<string>();
    return outputs.flatMap((output, i): Output[] => {
      const [stem, flows] = [to?.[i] ?? output.layer, orMark(() => flowsOf(output))];
      if (flows instanceof Blocked) return [{ name: stem, value: flows }];
      return flows.map(({ value, narrow }) => {
        // A layer that gives several outputs numbers them, as in Keras 2.
        let name = stem;
        for (let count = 1; taken.has(name); count++) name = `${stem}_${count}`;
        taken.add(name);
        return { name, value: narrow ? ops.castTo(session.b, value, narrow) : value };
      });
    });
  };
}
