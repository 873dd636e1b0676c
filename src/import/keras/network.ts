// The wiring of a Sequential or a functional model, and the walk that converts it.
import { getOrInsert, groupBy } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import type { Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { orMark, ValueTable } from '../common/values.ts';
import { type Arguments, argumentsOf, decode, KerasTensor, leavesOf, Reference, resolve } from './arguments.ts';
import type { Layer, LayerKind } from './call.ts';
import { Call, type Context } from './call.ts';
import { layersIn, numbered } from './layer.ts';
import { type LayerSpec, listIn, malformed, specOf, type Writer } from './spec.ts';
import { policyOf } from './types.ts';

/** One call to a layer. */
interface Step extends Arguments<Reference> {
  readonly layer: Layer;
  readonly call: number;
}

export interface Network {
  /** By the key of what they make, in the file's order. */
  readonly steps: ReadonlyMap<string, Step>;
  readonly inputs: readonly Reference[];
  readonly outputs: readonly Reference[];
}

export const keyOf = ({ layer, call }: Pick<Reference, 'layer' | 'call'>): string => `${layer} (call ${call})`;

const keyOfStep = ({ layer, call }: Step) => keyOf({ layer: layer.spec.name, call });

const referencesIn = ({ args, kwargs }: Arguments<Reference>) => leavesOf([args, kwargs], Reference);

const isInput = ({ spec }: Layer) => spec.className === 'InputLayer';

/** A result that stands for all of a call's. */
const ALL = -1;

function chain(layers: readonly Layer[]): Network {
  const first = layers[0] ?? malformed('a Sequential has no layers');
  const input = new Reference(isInput(first) ? first.spec.name : `${first.spec.name}_input`, 0, 0);
  const steps = new Map<string, Step>();
  let last = input;
  for (const [position, layer] of layers.entries()) {
    if (isInput(layer)) continue;
    // A layer may be in the list twice, so its place numbers the call.
    const made = new Reference(layer.spec.name, position, ALL);
    steps.set(keyOf(made), { layer, call: position, args: [last], kwargs: {} });
    last = made;
  }
  return { steps, inputs: [input], outputs: [last] };
}

function graph({ config }: LayerSpec, layers: readonly Layer[], writer: Writer): Network {
  const [inputs, outputs] = [config.input_layers, config.output_layers].map((ports) =>
    leavesOf(decode(ports, true), Reference),
  );
  const entries = listIn(config.layers, 'layers').map(specOf);
  const byName = new Map(layers.map((layer) => [layer.spec.name, layer]));
  const calls = new Map(
    entries.map(({ name, entry }) => [name, listIn(entry.inbound_nodes ?? [], 'inbound_nodes').map(argumentsOf)]),
  );
  // Keras counts a nested model's own definition as its first call: Keras 3 among the outputs only, and Keras 2
  // everywhere, by rules that changed between versions. Every call that is saved is used, so their order decides.
  for (const output of outputs)
    if (writer.since(3) && byName.get(output.layer)?.spec.className === 'Functional') output.call -= 1;
  const references = [...outputs, ...[...calls.values()].flat().flatMap(referencesIn)];
  for (const [name, group] of groupBy(references, ({ layer }) => layer)) {
    const used = [...new Set(group.map(({ call }) => call))].sort((a, b) => a - b);
    if (used.length === calls.get(name)?.length)
      for (const reference of group) reference.call = used.indexOf(reference.call);
  }
  const steps = layers.flatMap((layer) =>
    (calls.get(layer.spec.name) ?? []).map((given, call) => ({ ...given, layer, call })),
  );
  return { steps: new Map(steps.map((step) => [keyOfStep(step), step])), inputs, outputs };
}

const networks = new WeakMap<Layer, Network>();

export function networkOf(model: Layer, writer: Writer): Network {
  const layers = model.parts.map(({ layer }) => layer);
  return getOrInsert(networks, model, () =>
    'input_layers' in model.spec.config ? graph(model.spec, layers, writer) : chain(layers),
  );
}

/** The steps that `outputs` need, each after those that it reads, and else in the file's order. */
function schedule(
  { steps, inputs }: Network,
  outputs: readonly Reference[],
  isGiven: (key: string) => boolean,
): Step[] {
  const missing = (reference: Reference) =>
    inputs.some(({ layer }) => layer === reference.layer)
      ? fail('invalid-input', `the outputs need the input '${reference.layer}'`, { hint: 'Add it to --inputs.' })
      : malformed(`nothing makes ${keyOf(reference)}`);
  const producers = (references: readonly Reference[]) =>
    references.flatMap((reference) =>
      isGiven(keyOf(reference)) ? [] : (steps.get(keyOf(reference)) ?? missing(reference)),
    );
  const needed = new Set(producers(outputs));
  for (const step of needed) for (const producer of producers(referencesIn(step))) needed.add(producer);
  const ordered = new Set<Step>();
  while (ordered.size < needed.size) {
    const before = ordered.size;
    for (const step of steps.values())
      if (needed.has(step) && producers(referencesIn(step)).every((producer) => ordered.has(producer)))
        ordered.add(step);
    if (ordered.size === before) malformed('its layers form a cycle');
  }
  return [...ordered];
}

/** Whether a call may change what a later one sees: a mask on a tensor that both read, or `training`. */
const hasSideEffect = ({ layer, kwargs }: Step) =>
  kwargs.training === true ||
  layersIn(layer).some(({ spec }) => /^(MultiHeadAttention|Functional)$/.test(spec.className));

/** The order in which Keras 3 takes the steps: the furthest from an output first, and else as it came upon them. */
function byDepth({ steps }: Network, scheduled: readonly Step[], outputs: readonly Reference[]): Step[] {
  const needed = new Set(scheduled);
  const producers = (references: readonly Reference[]) =>
    references.flatMap((reference) => steps.get(keyOf(reference)) ?? []).filter((step) => needed.has(step));
  const finished = new Set<Step>();
  const entered = new Set<Step>();
  const stack = producers(outputs).reverse();
  for (let step = stack.at(-1); step; step = stack.at(-1)) {
    if (entered.has(step)) finished.add(stack.pop() as Step);
    else stack.push(...producers(referencesIn(step)).reverse());
    entered.add(step);
  }
  const depths = new Map<Step, number>();
  const ofLayers = new Map<Layer, number>();
  for (const step of [...finished].reverse()) {
    const depth = Math.max(depths.get(step) ?? 0, ofLayers.get(step.layer) ?? 0);
    depths.set(step, depth);
    ofLayers.set(step.layer, depth);
    for (const producer of producers(referencesIn(step)))
      depths.set(producer, Math.max(depth + 1, depths.get(producer) ?? 0));
  }
  return [...depths].sort(([, a], [, b]) => b - a).map(([step]) => step);
}

/** Those of the model's inputs that `outputs` depend on. */
export function inputsFor(network: Network, outputs: readonly Reference[]): Reference[] {
  const own = new Set(network.inputs.map(keyOf));
  const steps = schedule(network, outputs, (key) => own.has(key));
  const read = new Set([...outputs, ...steps.flatMap(referencesIn)].map(keyOf));
  return network.inputs.filter((input) => read.has(keyOf(input)));
}

export const EXPORT_HINT =
  "Python code is never run or guessed. Export a SavedModel with model.export('saved_model'), or in older versions " +
  "tf.saved_model.save(model, 'saved_model'), and convert that. From the library, give the layer in the `layers` option.";

function runStep(context: Context, step: Step, tensorsOf: (reference: Reference) => KerasTensor[]) {
  const { session } = context;
  const { layer } = step;
  const operands = () =>
    referencesIn(step).flatMap<unknown>((reference) => orMark(() => tensorsOf(reference).map(({ value }) => value)));
  const within = <T>({ path, spec }: Layer, build: () => T) =>
    session.node({ name: path, op: spec.className }, session.b, build, operands);
  const unknown = layersIn(layer).filter(({ kind }) => typeof kind === 'string');
  for (const part of unknown) within(part, () => fail('unsupported', String(part.kind), { hint: EXPORT_HINT }));
  if (unknown.length > 0) return undefined;
  return within(layer, () => new Call(context, layer, resolve(step, tensorsOf)).run());
}

/** Converts what `outputs` need, from the results that are `given`. Reading a result that failed throws `Blocked`. */
export function runNetwork(
  context: Context,
  network: Network,
  given: ReadonlyMap<string, readonly KerasTensor[]>,
  outputs = network.outputs,
): (reference: Reference) => KerasTensor[] {
  const results = new ValueTable<string, readonly KerasTensor[]>();
  for (const [key, tensors] of given) results.set(key, tensors);
  const tensorsOf = (reference: Reference) => {
    const all = results.get(keyOf(reference));
    if (reference.result === ALL) return [...all];
    return [all[reference.result] ?? malformed(`'${reference.layer}' has no result ${reference.result}`)];
  };
  const scheduled = schedule(network, outputs, (key) => given.has(key));
  const orderShows = context.writer.since(3) && scheduled.some(hasSideEffect);
  for (const step of orderShows ? byDepth(network, scheduled, outputs) : scheduled) {
    const tensors = runStep(context, step, tensorsOf);
    if (tensors) results.set(keyOfStep(step), tensors);
    else results.block(keyOfStep(step), context.session.blocked);
  }
  return tensorsOf;
}

/** keras.ops nodes share the list of layers, and some share a layer's class name. */
export const isOperation = ({ entry: { module }, config }: LayerSpec, writer: Writer): boolean =>
  typeof module === 'string'
    ? /^keras\.(src\.)?ops\b/.test(module)
    : writer.since(3) &&
      !('trainable' in config || 'layers' in config || 'batch_shape' in config || 'batch_input_shape' in config);

/** A model gives each input the type that it declares, and adds or drops a last axis of 1. */
function conformed({ b, layer, writer }: Call, name: string, x: Value): Value {
  const { spec } = layer.parts.find((part) => isInput(part.layer) && part.layer.spec.name === name)?.layer ?? {};
  if (!spec || writer.isStandalone) return x;
  const shape = spec.config.batch_shape ?? spec.config.batch_input_shape;
  const typed = ops.castTo(b, x, policyOf(spec) ?? x.dtype);
  if (!Array.isArray(shape) || !x.tensor.shape) return typed;
  if (x.rank === shape.length + 1 && x.shape.at(-1) === 1) return b.op(ops.Squeeze, [typed, [-1]]);
  return x.rank === shape.length - 1 && shape.at(-1) === 1 ? b.op(ops.Unsqueeze, [typed, [-1]]) : typed;
}

export const MODEL: LayerKind = {
  isWrapper: true,
  autocasts: () => false,
  parts({ className, config }, writer) {
    const specs = listIn(config.layers, 'layers').map(specOf);
    const [functions, layers] = [true, false].map((wanted) =>
      specs.filter((spec) => isOperation(spec, writer) === wanted),
    );
    const slots = new Map(
      [...numbered('layers', layers), ...numbered('operations', functions)].map(([slot, spec]) => [spec, slot]),
    );
    return specs.map((spec) => [slots.get(spec) ?? className, spec]);
  },
  call(call) {
    call.config.ignore('input_layers', 'output_layers', 'build_input_shape');
    const network = networkOf(call.layer, call.writer);
    const { givenMasks: masks, tensors, writer } = call;
    const has = tensors.length;
    const needs = network.inputs.length;
    if (has !== needs) malformed(`a model of ${needs} inputs is given ${has}`);
    const masked = tensors.map((tensor, i) => {
      const x = conformed(call, network.inputs[i].layer, tensor.value);
      if (x === tensor.value) return masks[i] === tensor.mask ? tensor : new KerasTensor(x, masks[i]);
      // Keras 2 hangs the mask on the tensor before it conforms it.
      return new KerasTensor(x, writer.since(3) ? masks[i] : undefined);
    });
    const given = new Map(network.inputs.map((input, i) => [keyOf(input), [masked[i]]]));
    return network.outputs.flatMap(runNetwork(call.context, network, given));
  },
};
