// The wiring of a Sequential or a functional model, and the order of its calls.
import { getOrInsert, groupBy } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { reachable, topologicalOrder } from '../../base/traversal.ts';
import { type Arguments, argumentsOf, decode, leavesOf, Reference } from './arguments.ts';
import type { Layer } from './call.ts';
import { layersIn } from './layer.ts';
import { type LayerSpec, listIn, malformed, specOf, type Writer } from './spec.ts';

/** One call to a layer. */
export interface Step extends Arguments<Reference> {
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

export const keyOfStep = ({ layer, call }: Step) => keyOf({ layer: layer.spec.name, call });

export const referencesIn = ({ args, kwargs }: Arguments<Reference>) => leavesOf([args, kwargs], Reference);

export const isInput = ({ spec }: Layer) => spec.className === 'InputLayer';

/** A result that stands for all of a call's. */
export const ALL = -1;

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

const onCycle = () => malformed('its layers form a cycle');

/** The steps that `outputs` need, each after those that it reads, and else in the file's order. */
function schedule(
  { steps, inputs }: Network,
  outputs: readonly Reference[],
  isGiven: (key: string) => boolean,
): Step[] {
  const missing = (reference: Reference) =>
    inputs.some(({ layer }) => layer === reference.layer)
      ? fail('invalid-input', `the outputs need the input '${reference.layer}'`, {
          hint: `Add it to ${option('inputs')}.`,
        })
      : malformed(`nothing makes ${keyOf(reference)}`);
  const producers = (references: readonly Reference[]) =>
    references.flatMap((reference) =>
      isGiven(keyOf(reference)) ? [] : (steps.get(keyOf(reference)) ?? missing(reference)),
    );
  const before = (step: Step) => producers(referencesIn(step));
  const needed = reachable(producers(outputs), before);
  const kept = [...steps.values()].filter((step) => needed.has(step));
  return topologicalOrder(kept, before, onCycle);
}

/** Whether a call in Keras 3 may change what a later one sees: a mask on a tensor that both read, or `training`. */
const hasSideEffect = ({ layer, kwargs }: Step) =>
  kwargs.training === true ||
  layersIn(layer).some(({ spec }) => /^(MultiHeadAttention|Functional)$/.test(spec.className));

/** Whether two calls reach one stateful layer, so that the second starts where the first ended. */
function sharesState(steps: readonly Step[]): boolean {
  const stateful = steps.flatMap(({ layer }) => layersIn(layer).filter(({ spec }) => spec.config.stateful === true));
  return new Set(stateful).size < stateful.length;
}

/** The order in which Keras takes the steps: the furthest from an output first, and else as it came upon them. */
function byDepth({ steps }: Network, scheduled: readonly Step[], outputs: readonly Reference[]): Step[] {
  const needed = new Set(scheduled);
  const producers = (references: readonly Reference[]) =>
    references.flatMap((reference) => steps.get(keyOf(reference)) ?? []).filter((step) => needed.has(step));
  // Keras walks back from the outputs, and notes each step after all that it reads.
  const finished = topologicalOrder(producers(outputs), (step) => producers(referencesIn(step)), onCycle);
  // A step is deeper than all that read it, and no call to a layer is shallower than a later one.
  const depths = new Map<Step, number>();
  const ofLayers = new Map<Layer, number>();
  for (const step of finished.toReversed()) {
    const depth = Math.max(depths.get(step) ?? 0, ofLayers.get(step.layer) ?? 0);
    depths.set(step, depth);
    ofLayers.set(step.layer, depth);
    for (const producer of producers(referencesIn(step)))
      depths.set(producer, Math.max(depth + 1, depths.get(producer) ?? 0));
  }
  return [...depths].sort(([, a], [, b]) => b - a).map(([step]) => step);
}

/** The steps that `outputs` need, in Keras's own order wherever that shows in the results. */
export function orderOf(
  network: Network,
  outputs: readonly Reference[],
  isGiven: (key: string) => boolean,
  writer: Writer,
): Step[] {
  const scheduled = schedule(network, outputs, isGiven);
  const shows = sharesState(scheduled) || (writer.since(3) && scheduled.some(hasSideEffect));
  return shows ? byDepth(network, scheduled, outputs) : scheduled;
}

/** Those of the model's inputs that `outputs` depend on. */
export function inputsFor(network: Network, outputs: readonly Reference[]): Reference[] {
  const own = new Set(network.inputs.map(keyOf));
  const steps = schedule(network, outputs, (key) => own.has(key));
  const read = new Set([...outputs, ...steps.flatMap(referencesIn)].map(keyOf));
  return network.inputs.filter((input) => read.has(keyOf(input)));
}
