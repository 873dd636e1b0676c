// Inputs that a file gives no rank. Each rank is tried, and the types of the nodes say which fit.
//
//   x: float32[...] → Sub → Conv      Only rank 4 fits, and a guard on the Conv settles the channels.
import { range } from '../base/arrays.ts';
import { fail, isError } from '../base/errors.ts';
import type { Notify } from '../base/notices.ts';
import { needsFacts } from '../base/obstacles.ts';
import { option } from '../base/option-names.ts';
import { reachable } from '../base/traversal.ts';
import * as dim from '../dim/index.ts';
import type { Node, Value } from '../ir/graph.ts';
import type { Model } from '../ir/model.ts';
import { formatType, lacksRank, type Shape, type Type, tensorType } from '../ir/types.ts';
import * as ops from '../ops/index.ts';
import { forcedSizes } from '../passes/forced-sizes.ts';
import type { ImportedModel, Reader } from './import.ts';
import { type InputFacts, narrowInputs } from './specialize.ts';

/** The likeliest first. */
const RANKS = [2, 3, 4, 1, 5, 6, 0];
const SIZE_NAMES = ['N', 'A', 'B', 'C', 'D', 'E'];

const unranked = ({ graph }: Model): number[] =>
  range(graph.params.length).filter((i) => lacksRank(graph.params[i].type));

function unlessUnfit(error: unknown): undefined {
  if (!isError(error, 'ill-typed', 'invalid-model', 'runtime')) throw error;
}

function withInput<M extends Model>(model: M, input: number, shape: Shape): M {
  const types: Type[] = model.graph.params.map(({ type }) => type);
  return narrowInputs(model, types.with(input, tensorType(types[input].dtype, shape)));
}

/** An input's shape, with the sizes that the graph allows one value for. */
function settledShape({ graph }: Model, input: number): Shape {
  const sizes = forcedSizes(graph);
  return graph.params[input].shape.map((size) => sizes.get(size) ?? size);
}

/** A shape for each rank that fits. */
function shapesThatFit(model: Model, input: number): Shape[] {
  return RANKS.flatMap((rank) => {
    const open = range(rank).map(() => dim.fresh());
    try {
      return [settledShape(withInput(model, input, open), input)];
    } catch (error) {
      return isError(error, 'unsupported') ? [] : (unlessUnfit(error) ?? []);
    }
  });
}

const isConstantApartFrom = (operands: readonly Value[], value: Value): boolean =>
  operands.every((operand) => operand === value || operand.constant);

function isNoise(value: Value): boolean {
  const sources = reachable([value], ({ producer }) => (producer?.op.elementwise ? producer.operands : []));
  return [...sources].some(({ producer }) => producer?.op.impure);
}

/** A dropout's mask is `noise >= rate`, or in older graphs `floor(keep + noise)`. */
function drawsMask({ op, operands, outputs }: Node): boolean {
  const isFloored = op === ops.Add && [...outputs[0].users].some((user) => user.op === ops.Floor);
  return (isFloored || op === ops.GreaterOrEqual) && operands.some(isNoise);
}

/** Whether it chooses a branch or is the rate of a dropout. Either could have any rank, and is meant as a scalar. */
function isSetting(param: Value): boolean {
  const derived = reachable([param], (value) =>
    [...value.users].flatMap(({ op, operands, outputs }) =>
      (op.elementwise || op === ops.Reshape) && isConstantApartFrom(operands, value) ? outputs : [],
    ),
  );
  return [...derived].some((value) =>
    [...value.users].some((user) => (user.op === ops.If ? user.operands[0] === value : drawsMask(user))),
  );
}

const describeChoice = ({ graph, inputs }: Model, input: number): string =>
  `from its use, the input '${inputs[input].name}' is taken to be ${formatType(graph.params[input].type, () => '?')}.`;

function withShapesFromUse(source: ImportedModel): ImportedModel {
  let model = source;
  for (const input of unranked(source)) {
    const shapes = shapesThatFit(model, input);
    const isScalar = shapes.some(({ length }) => length === 0) && isSetting(model.graph.params[input]);
    if (isScalar || shapes.length === 1) model = withInput(model, input, isScalar ? [] : shapes[0]);
  }
  return model;
}

/** For a model that cannot be imported without ranks. `readPartly` passes over what it cannot read, and says nothing. */
async function shapesToImportWith(readPartly: Reader, facts: InputFacts): Promise<InputFacts['shapes']> {
  const partial = await readPartly(facts);
  const shapes = { ...facts.shapes };
  for (const { name } of unranked(partial).map((input) => partial.inputs[input])) {
    const fitting = [];
    for (const rank of RANKS) {
      const open = range(rank).map(() => '?');
      const model = await readPartly({ ...facts, shapes: { ...shapes, [name]: open } }).catch(unlessUnfit);
      const input = model?.inputs.findIndex((port) => port.name === name) ?? -1;
      if (model && input >= 0) fitting.push(settledShape(model, input));
    }
    if (fitting.length === 1) shapes[name] = fitting[0].map((size) => (typeof size === 'number' ? size : '?'));
  }
  return shapes;
}

/** The same reader, which gives a rank to each input that has only one that it can have. */
export function withRanksFromUse(read: Reader, readPartly: Reader, notify: Notify): Reader {
  return async (facts) => {
    const found = new Set<string>();
    const imported = await read(facts).catch(async (error) => {
      const shapes = (needsFacts(error) && (await shapesToImportWith(readPartly, facts))) || {};
      for (const name of Object.keys(shapes)) if (!Object.hasOwn(facts.shapes ?? {}, name)) found.add(name);
      if (found.size === 0) throw error;
      return read({ ...facts, shapes });
    });
    const model = withShapesFromUse(imported);
    for (const input of unranked(imported)) found.add(model.inputs[input].name);
    for (const [i, { type }] of model.graph.params.entries())
      if (found.has(model.inputs[i].name) && !lacksRank(type)) notify('shape-chosen', describeChoice(model, i));
    return model;
  };
}

/** For a file that is to be written: an input that feeds a product may have any rank, and gets the likeliest. */
export function withLikeliestRanks(source: Model, notify: Notify): Model {
  let model = source;
  for (const input of unranked(source)) {
    const [shape] = shapesThatFit(model, input);
    if (!shape?.some((size) => typeof size === 'number')) continue;
    model = withInput(model, input, shape);
    notify('shape-chosen', `${describeChoice(model, input)} ${option('shapes')} gives another shape.`);
  }
  return model;
}

/** Fails where an input has no rank, with a shape that would fit. */
export function requireInputRanks(model: Model): void {
  const [input] = unranked(model);
  if (input === undefined) return;
  const { name } = model.inputs[input];
  const shapes = shapesThatFit(model, input);
  const example = shapes[0]?.map((size, axis) => (typeof size === 'number' ? size : SIZE_NAMES[axis])) ?? '…';
  const hint = [
    `Give its shape with ${option('shapes', { [name]: example })}: a number is fixed, and a word is symbolic.`,
  ];
  if (shapes.some(({ length }) => length === 0))
    hint.push(`Or fix a setting's value: ${option('pins', { [name]: 1 })}.`);
  fail('unknown-rank', `the rank of the input '${name}' is unknown`, { hint: hint.join(' ') });
}
