// Converts a network call by call. A model is a kind of layer, so that it may lie within another.
import { fail } from '../../base/errors.ts';
import type { Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { orMark, ValueTable } from '../common/values.ts';
import { KerasTensor, type Reference, resolve } from './arguments.ts';
import { Call, type Layer, type LayerKind } from './call.ts';
import type { Context } from './context.ts';
import { layersIn, numbered } from './layer.ts';
import { hintWithStub } from './layers/custom.ts';
import {
  ALL,
  isInput,
  keyOf,
  keyOfStep,
  type Network,
  networkOf,
  orderOf,
  referencesIn,
  type Step,
} from './network.ts';
import { type LayerSpec, listIn, malformed, specOf, type Writer } from './spec.ts';
import { policyOf } from './types.ts';

const unknownIn = ({ layer }: Step) => layersIn(layer).filter(({ kind }) => typeof kind === 'string');

function runStep(context: Context, step: Step, tensorsOf: (reference: Reference) => KerasTensor[], hint: string) {
  const { session } = context;
  const { layer } = step;
  const operands = () =>
    referencesIn(step).flatMap<unknown>((reference) => orMark(() => tensorsOf(reference).map(({ value }) => value)));
  const within = <T>({ path, spec }: Layer, build: () => T) =>
    session.node({ name: path, op: spec.className }, session.b, build, operands);
  const unknown = unknownIn(step);
  for (const part of unknown) within(part, () => fail('unsupported', String(part.kind), { hint }));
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
  const steps = orderOf(network, outputs, (key) => given.has(key), context.writer);
  const hint = hintWithStub(steps.flatMap(unknownIn).map(({ spec }) => spec));
  for (const step of steps) {
    const tensors = runStep(context, step, tensorsOf, hint);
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
