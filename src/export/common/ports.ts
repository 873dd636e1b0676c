// Other names and layouts for a model's inputs and outputs.

import { invertPermutation, permute, range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { plural, quoteAll, suggestNames } from '../../base/text.ts';
import { Builder } from '../../ir/builder.ts';
import { replaceUses, setInputs, setResults, setType } from '../../ir/edit.ts';
import type { Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import { cloneModel, type Model, ownPorts, type Port } from '../../ir/model.ts';
import { formatType, tensorType } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';

export interface PortOptions {
  /** A new name for each input, in order. */
  readonly renameInputs?: readonly string[];
  readonly renameOutputs?: readonly string[];
  /** Inputs of shape [N, H, W, C] that are to be fed as [N, C, H, W], by their old names or their new ones. */
  readonly inputsAsNchw?: readonly string[];
  readonly outputsAsNchw?: readonly string[];
  /** Inputs of shape [N, C, …] that are to be fed with their channels last. */
  readonly inputsAsNhwc?: readonly string[];
  readonly outputsAsNhwc?: readonly string[];
}

export const PORTS_AS_THEY_ARE: Record<keyof PortOptions, undefined> = {
  renameInputs: undefined,
  renameOutputs: undefined,
  inputsAsNchw: undefined,
  outputsAsNchw: undefined,
  inputsAsNhwc: undefined,
  outputsAsNhwc: undefined,
};

export const toChannelsLast = (rank: number): number[] => [0, ...range(rank - 2, 2), 1];
export const fromChannelsLast = (rank: number): number[] => invertPermutation(toChannelsLast(rank));

/** The new order of axes of some ports, by their positions. */
type Layouts = ReadonlyMap<number, readonly number[]>;

const namesOf = (ports: readonly Port[]): string[] => ports.map(({ name }) => name);

/** The state that a model keeps is known by its names, so those stay. A stream's state may be named or not. */
function renamed(kind: 'input' | 'output', model: Model, names?: readonly string[]): readonly Port[] {
  const all = model[`${kind}s`];
  if (!names) return all;
  const own = ownPorts(model, all);
  const states = model.stream?.states ?? [];
  const ports = names.length === own.length ? own : own.filter((_, i) => !states.some((state) => state[kind] === i));
  if (names.length === ports.length)
    return all.map((port) => ({ ...port, name: names[ports.indexOf(port)] ?? port.name }));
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

function layoutsOf(
  ports: readonly Port[],
  values: readonly Value[],
  first: ReadonlySet<number>,
  last: ReadonlySet<number>,
): Layouts {
  const orderOf = (i: number) => {
    const { type } = values[i];
    const rank = (type.kind === 'tensor' && type.shape?.length) || 0;
    const port = `'${ports[i].name}' is ${formatType(type)}`;
    if (first.has(i) && last.has(i)) fail('usage', `'${ports[i].name}' cannot be both NCHW and NHWC`);
    if (first.has(i) && rank !== 4) fail('invalid-input', `${port}, and only four axes can be laid out as NCHW`);
    if (rank < 3) fail('invalid-input', `${port}, and only three axes or more can have their channels moved last`);
    return first.has(i) ? fromChannelsLast(rank) : toChannelsLast(rank);
  };
  return new Map([...first, ...last].map((i) => [i, orderOf(i)]));
}

function withLayouts(source: Model, inputs: Layouts, outputs: Layouts): Model {
  const model = cloneModel(source);
  const { graph } = model;
  const start = new Builder(graph.first);
  const end = new Builder(graph);
  const transposed = (result: Value, i: number) =>
    outputs.has(i) ? end.op(ops.Transpose, [result], { perm: outputs.get(i) }) : result;
  setResults(graph, graph.results.map(transposed));
  for (const [i, order] of inputs) {
    const param = graph.params[i];
    const shape = permute(param.shape, order);
    const restored = start.node(ops.Transpose, [param], { perm: invertPermutation(order) });
    replaceUses(param, restored.output);
    restored.output.name = undefined;
    setInputs(restored, [param]);
    setType(param, tensorType(param.dtype, shape));
  }
  inferRegion(
    graph,
    graph.params.map(({ type }) => type),
  );
  const relaid = (port: Port, i: number) => {
    const order = outputs.get(i);
    return order ? { ...port, dimNames: port.dimNames && permute(port.dimNames, order) } : port;
  };
  return { ...model, outputs: model.outputs.map(relaid) };
}

export function adjustPorts(model: Model, options: PortOptions): Model {
  const inputs = renamed('input', model, options.renameInputs);
  const outputs = renamed('output', model, options.renameOutputs);
  const names = namesOf([...inputs, ...outputs]);
  const given = [...(options.renameInputs ?? []), ...(options.renameOutputs ?? [])];
  const clash = given.find((name) => name === '' || names.indexOf(name) !== names.lastIndexOf(name));
  if (clash !== undefined) fail('usage', `each input and output needs a name of its own, which '${clash}' is not`);
  const [inputsFirst, inputsLast] = [options.inputsAsNchw, options.inputsAsNhwc].map((listed) =>
    positionsOf('input', listed, inputs, model.inputs),
  );
  const [outputsFirst, outputsLast] = [options.outputsAsNchw, options.outputsAsNhwc].map((listed) =>
    positionsOf('output', listed, outputs, model.outputs),
  );
  const images = [
    layoutsOf(inputs, model.graph.params, inputsFirst, inputsLast),
    layoutsOf(outputs, model.graph.results, outputsFirst, outputsLast),
  ] as const;
  const named = { ...model, inputs, outputs };
  if (images.every(({ size }) => size === 0)) return named;
  return model.stream
    ? fail('usage', "a stream's inputs and outputs keep their layout")
    : withLayouts(named, ...images);
}
