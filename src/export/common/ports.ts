// Other names and layouts for a model's inputs and outputs.

import { permute } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { plural, quoteAll, suggestNames } from '../../base/text.ts';
import { Builder } from '../../ir/builder.ts';
import { replaceUses, setInputs, setResults, setType } from '../../ir/edit.ts';
import type { Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import { cloneModel, type Model, ownPorts, type Port } from '../../ir/model.ts';
import { formatType, type Shape, tensorType } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';

export interface PortOptions {
  /** A new name for each input, in order. */
  readonly renameInputs?: readonly string[];
  readonly renameOutputs?: readonly string[];
  /** Inputs of shape [N, H, W, C] that are to be fed as [N, C, H, W], by their old names or their new ones. */
  readonly inputsAsNchw?: readonly string[];
  readonly outputsAsNchw?: readonly string[];
}

const TO_NCHW = [0, 3, 1, 2];
const TO_NHWC = [0, 2, 3, 1];

const namesOf = (ports: readonly Port[]): string[] => ports.map(({ name }) => name);

/** The state that a model keeps is known by its names, so those stay. */
function renamed(kind: string, model: Model, all: readonly Port[], names?: readonly string[]): readonly Port[] {
  const ports = ownPorts(model, all);
  if (!names) return all;
  if (names.length === ports.length) return all.map((port, i) => ({ ...port, name: names[i] ?? port.name }));
  const hint = `Give one for each of ${quoteAll(namesOf(ports))}, in that order.`;
  return fail('usage', `the model has ${plural(ports.length, kind)}, and you give ${plural(names.length, 'name')}`, {
    hint,
  });
}

function positionsOf(kind: string, names: readonly string[] = [], ...spellings: (readonly Port[])[]): Set<number> {
  const known = spellings.flatMap(namesOf);
  const positionOf = (name: string) => {
    const at = [name, `${name}:0`, name.replace(/:0$/, '')].map((form) => known.indexOf(form)).find((at) => at >= 0);
    if (at !== undefined) return at % spellings[0].length;
    return fail('unknown-name', `the model has no ${kind} '${name}'`, { hint: suggestNames(name, new Set(known)) });
  };
  return new Set(names.map(positionOf));
}

function imageShape({ type }: Value, { name }: Port): Shape {
  if (type.kind === 'tensor' && type.shape?.length === 4) return type.shape;
  return fail('invalid-input', `'${name}' is ${formatType(type)}, and only four axes can be laid out as NCHW`);
}

function withChannelsFirst(source: Model, inputs: ReadonlySet<number>, outputs: ReadonlySet<number>): Model {
  const model = cloneModel(source);
  const { graph } = model;
  const start = new Builder(graph.first);
  const end = new Builder(graph);
  const transposed = (result: Value, i: number) =>
    outputs.has(i) && imageShape(result, model.outputs[i])
      ? end.op(ops.Transpose, [result], { perm: TO_NCHW })
      : result;
  setResults(graph, graph.results.map(transposed));
  for (const i of inputs) {
    const param = graph.params[i];
    const shape = permute(imageShape(param, model.inputs[i]), TO_NCHW);
    const restored = start.node(ops.Transpose, [param], { perm: TO_NHWC });
    replaceUses(param, restored.output);
    restored.output.name = undefined;
    setInputs(restored, [param]);
    setType(param, tensorType(param.dtype, shape));
  }
  inferRegion(
    graph,
    graph.params.map(({ type }) => type),
  );
  const relaid = (port: Port, i: number) =>
    outputs.has(i) ? { ...port, dimNames: port.dimNames && permute(port.dimNames, TO_NCHW) } : port;
  return { ...model, outputs: model.outputs.map(relaid) };
}

export function adjustPorts(model: Model, options: PortOptions): Model {
  const inputs = renamed('input', model, model.inputs, options.renameInputs);
  const outputs = renamed('output', model, model.outputs, options.renameOutputs);
  const names = namesOf([...inputs, ...outputs]);
  const given = [...(options.renameInputs ?? []), ...(options.renameOutputs ?? [])];
  const clash = given.find((name) => name === '' || names.indexOf(name) !== names.lastIndexOf(name));
  if (clash !== undefined) fail('usage', `each input and output needs a name of its own, which '${clash}' is not`);
  const images = [
    positionsOf('input', options.inputsAsNchw, inputs, model.inputs),
    positionsOf('output', options.outputsAsNchw, outputs, model.outputs),
  ] as const;
  const named = { ...model, inputs, outputs };
  if (images.every(({ size }) => size === 0)) return named;
  return model.stream
    ? fail('usage', "a stream's inputs and outputs keep their layout")
    : withChannelsFirst(named, ...images);
}
