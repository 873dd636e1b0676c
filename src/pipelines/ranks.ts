// Inputs that a file gives no rank. Each rank is tried, and the types of the nodes say which fit.
//
//   x: float32[...] → Sub → Conv      Only rank 4 fits, and a guard on the Conv settles the channels.
import { range } from '../base/arrays.ts';
import { fail, isError } from '../base/errors.ts';
import type { Notify } from '../base/notices.ts';
import { option } from '../base/option-names.ts';
import * as dim from '../dim/index.ts';
import { isUsed } from '../ir/graph.ts';
import type { Model } from '../ir/model.ts';
import { formatType, lacksRank, type Shape, type Type, tensorType } from '../ir/types.ts';
import { forcedSizes } from '../passes/forced-sizes.ts';
import { isSetting } from '../passes/settings.ts';
import type { ImportedModel, Reader } from './import.ts';
import { type InputFacts, narrowInputs } from './specialize.ts';

/** The likeliest first. */
const RANKS = [2, 3, 4, 1, 5, 6, 0];
const SIZE_NAMES = ['N', 'A', 'B', 'C', 'D', 'E'];

const unranked = ({ graph }: Model): number[] =>
  range(graph.params.length).filter((i) => lacksRank(graph.params[i].type));

const countFixed = (shape: Shape): number => shape.filter((size) => typeof size === 'number').length;

function unlessUnfit(error: unknown): undefined {
  if (!isError(error, 'ill-typed', 'invalid-model', 'invalid-input', 'runtime')) throw error;
}

function withInput<M extends Model>(model: M, input: number, shape: Shape): M {
  const types: Type[] = model.graph.params.map(({ type }) => type);
  return narrowInputs(model, types.with(input, tensorType(types[input].dtype, shape)));
}

/** The model with one rank for an input. */
interface Trial {
  /** With the sizes that the graph allows one value for. */
  readonly shape: Shape;
  /** Whether the graph asks anything of its sizes. */
  readonly isGuarded: boolean;
  readonly isSetting: boolean;
}

function trialOf({ graph }: Model, input: number): Trial {
  const { shape } = graph.params[input];
  const sizes = forcedSizes(graph);
  const guarded = graph.nodes().flatMap(({ guards }) => guards.flatMap(({ left, right }) => [left, right]));
  return {
    shape: shape.map((size) => sizes.get(size) ?? size),
    isSetting: shape.length === 0 && isSetting(graph.params[input]),
    isGuarded:
      countFixed(shape) > 0 || guarded.flatMap(dim.symbolsOf).some((symbol) => shape.some((size) => size === symbol)),
  };
}

/** One for each rank that fits. */
function trialsOf(model: Model, input: number): Trial[] {
  return RANKS.flatMap((rank) => {
    const open = range(rank).map(() => dim.fresh());
    try {
      return [trialOf(withInput(model, input, open), input)];
    } catch (error) {
      return isError(error, 'unsupported') ? [] : (unlessUnfit(error) ?? []);
    }
  });
}

/**
 * A product takes any rank, and gets the lowest that has a batch. PyTorch's other layers take their input with a batch
 * or without, and get the former, unless it forces more sizes than a lower rank does.
 */
function likeliest(trials: readonly Trial[]): Shape | undefined {
  if (trials.some((trial) => trial.isSetting)) return [];
  const shapes = trials.map(({ shape }) => shape);
  const takesAny = shapes.some(({ length }) => length === Math.max(...RANKS));
  if (takesAny) return trials[0].isGuarded ? shapes[0] : undefined;
  return shapes.toSorted((a, b) => countFixed(a) - countFixed(b) || b.length - a.length)[0];
}

const describeChoice = (name: string, type: Type): string =>
  `from its use, the input '${name}' is taken to be ${formatType(type, () => '?')}.`;

const describeGuess = (name: string, type: Type): string =>
  `${describeChoice(name, type)} ${option('shapes')} gives another shape.`;

/** Gives a rank to each input that has only one that it can have. */
export function withRanksFromUse(source: ImportedModel, notify: Notify): ImportedModel {
  let model = source;
  for (const input of unranked(source)) {
    const trials = trialsOf(model, input);
    const certain = trials.length === 1 ? trials[0] : trials.find((trial) => trial.isSetting);
    if (!certain) continue;
    model = withInput(model, input, certain.shape);
    notify('shape-chosen', describeChoice(model.inputs[input].name, model.graph.params[input].type));
  }
  return model;
}

/** Where no data can tell: an input that may have several ranks gets the likeliest, as does an unused one. */
export function withLikeliestRanks<M extends Model>(source: M, notify: Notify): M {
  let model = source;
  for (const input of unranked(source)) {
    const trials = trialsOf(model, input);
    const shape = isUsed(model.graph.params[input]) ? likeliest(trials) : trials[0].shape;
    if (!shape) continue;
    model = withInput(model, input, shape);
    notify('shape-chosen', describeGuess(model.inputs[input].name, model.graph.params[input].type));
  }
  return model;
}

type Shapes = NonNullable<InputFacts['shapes']>;

/**
 * For the first of some inputs, one for each rank that fits them all.
 * Where the whole model can be read under some, only those count.
 */
async function importedTrials(readPartly: Reader, shapes: Shapes, names: readonly string[]): Promise<Trial[]> {
  const found: { trial: Trial; obstacles: number }[] = [];
  for (const rank of RANKS) {
    const open = Object.fromEntries(names.map((name) => [name, range(rank).map(() => '?')]));
    const model = await readPartly({ shapes: { ...shapes, ...open } }).catch(unlessUnfit);
    const input = model?.inputs.findIndex(({ name }) => name === names[0]) ?? -1;
    if (model && input >= 0) found.push({ trial: trialOf(model, input), obstacles: model.obstacles.length });
  }
  const isWhole = found.some(({ obstacles }) => obstacles === 0);
  return found.filter(({ obstacles }) => !isWhole || obstacles === 0).map(({ trial }) => trial);
}

/**
 * For a model that cannot be imported without ranks: the `given` shapes, and the likeliest for the other inputs.
 * `readPartly` passes over what it cannot read, and says nothing.
 */
export async function likeliestShapes(readPartly: Reader, given: Shapes, notify: Notify): Promise<Shapes> {
  const partial = await readPartly({ shapes: given });
  if (partial.obstacles.length === 0) return given;
  const inputs = unranked(partial);
  // Some can be tried only together, as an LSTM's two states.
  const groups = [...inputs.map((input) => [input]), ...(inputs.length > 1 ? [inputs] : [])];
  for (const group of groups) {
    const names = group.map((input) => partial.inputs[input].name);
    const shape = likeliest(await importedTrials(readPartly, given, names));
    if (!shape) continue;
    notify('shape-chosen', describeGuess(names[0], tensorType(partial.graph.params[group[0]].dtype, shape)));
    // More can be read with this one, which may tell of an input that was passed over.
    const sizes = shape.map((size) => (typeof size === 'number' ? size : '?'));
    return likeliestShapes(readPartly, { ...given, [names[0]]: sizes }, notify);
  }
  return given;
}

/** Fails where an input has no rank, with a shape that would fit. */
export function requireInputRanks(model: Model): void {
  const [input] = unranked(model);
  if (input === undefined) return;
  const { name } = model.inputs[input];
  const shapes = trialsOf(model, input).map(({ shape }) => shape);
  const example = shapes[0]?.map((size, axis) => (typeof size === 'number' ? size : SIZE_NAMES[axis])) ?? '…';
  const hint = [
    `Give its shape with ${option('shapes', { [name]: example })}: a number is fixed, and a word is symbolic.`,
  ];
  if (shapes.some(({ length }) => length === 0))
    hint.push(`Or fix a setting's value: ${option('pins', { [name]: 1 })}.`);
  fail('unknown-rank', `the rank of the input '${name}' is unknown`, { hint: hint.join(' ') });
}
