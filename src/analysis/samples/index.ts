// Seeded inputs for a model, at sizes that it accepts and with valid values for ids and lengths.
import { getOrInsert, product } from '../../base/arrays.ts';
import { DTYPES, isFloat, limitsOf } from '../../base/dtype.ts';
import { fail, isError, locate } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { type Stream, seededStream } from '../../base/random.ts';
import { type Scalar, Tensor } from '../../base/tensor.ts';
import { suggestNames } from '../../base/text.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { cloneRegion } from '../../ir/edit.ts';
import type { Region, Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import { type Model, ownPorts } from '../../ir/model.ts';
import { formatType, type Shape, shapeOf, staticShape, type Type, tensorType } from '../../ir/types.ts';
import type { AssumingModel } from '../../passes/assumptions.ts';
import { forcedSizes } from '../../passes/forced-sizes.ts';
import { requireInputRanks } from '../../pipelines/ranks.ts';
import { type Results, toOutput } from '../../pipelines/tensors.ts';
import { demandsOn } from './values.ts';

export interface SampleOptions {
  readonly seed?: number;
  /** Sizes for dynamic dimensions, by name. The others are chosen. */
  readonly sizes?: Readonly<Record<string, number>>;
  /** Which choice of sizes: 0 has a batch of one, and each later one differs from the last in every dimension. */
  readonly variant?: number;
}

interface CandidateOptions extends SampleOptions {
  /** The size to start from for dimensions other than the batch. Larger ones are tried if the model refuses it. */
  readonly extent?: number;
  /** For a model that fails on the usual values: floats are positive, and integers of no known use are 0. */
  readonly cautious?: boolean;
}

/** Strided and windowed models accept only inputs that are long enough, or whose lengths divide well. */
const EXTENTS = [5, 8, 16, 32, 64, 128, 256, 512, 1024, 4096, 16384];
const MAX_ELEMENTS = 2 ** 24;
const WORDS = ['the', 'a', 'quick', 'Brown', 'fox', '7'];

function shapesOf(model: Model): Shape[] {
  requireInputRanks(model);
  return model.graph.params.map(({ type }, i) => {
    const { name } = model.inputs[i];
    if (type.kind !== 'tensor') fail('unsupported', `the input '${name}' is ${formatType(type)}, and not a tensor`);
    return shapeOf(type);
  });
}

/** The sizes that the user gives, and those that the graph allows only one value for. */
function settledSizes({ graph }: Model, symbols: readonly Dim[], given: SampleOptions['sizes'] = {}) {
  const sizes = forcedSizes(graph);
  const names = symbols.flatMap((symbol) => dim.asSymbol(symbol)?.name ?? []);
  for (const [name, size] of Object.entries(given)) {
    if (!names.includes(name))
      fail('unknown-name', `the model has no dimension '${name}'`, { hint: suggestNames(name, new Set(names)) });
    sizes.set(dim.named(name), size);
  }
  return sizes;
}

/** The axis where a symbol first appears, unless its name says that the batch and time have changed places. */
function placeOf(symbol: Dim, axis: number): number {
  const name = dim.asSymbol(symbol)?.name ?? '';
  return /batch|^B$/i.test(name) ? 0 : /time|seq|step|len|^[TSL]$/i.test(name) ? Math.max(axis, 1) : axis;
}

/** Ways to size a symbol, from its place. Unequal sizes show the most, so they come first. */
function* sizings({
  variant = 0,
  extent = EXTENTS[0],
}: CandidateOptions): Generator<(axis: number, isLast: boolean) => number> {
  const batch = variant + 1;
  for (const base of [extent, ...EXTENTS.filter((larger) => larger > extent)]) {
    const size = base + variant * (base < EXTENTS[1] ? 2 : base / 2);
    if (base < EXTENTS[1]) yield (axis) => (axis === 0 ? batch : Math.ceil(size) + axis - 1);
    yield (axis) => (axis === 0 ? batch : Math.ceil(size));
    if (batch > 1) yield (axis) => (axis === 0 ? 1 : Math.ceil(size));
    yield (axis) => (axis === 1 ? batch : Math.ceil(size));
    // A state's batch may lie on any axis, and a signal's samples lie on the last.
    yield (axis, isLast) => (isLast && axis > 0 ? Math.ceil(size) : batch);
    yield () => Math.ceil(size);
  }
  yield () => 1;
}

const isEmpty = (type: Type): boolean => type.kind === 'tensor' && Boolean(type.shape?.includes(0));

/** The graph at these shapes, unless it refuses them or they leave some result empty. */
function typedFor(model: Model, shapes: readonly (readonly number[])[], mayBeEmpty: boolean): Region | undefined {
  const graph = cloneRegion(model.graph);
  try {
    const types = graph.params.map(({ dtype }, i) => tensorType(dtype, shapes[i]));
    const results = inferRegion(graph, types) ?? [];
    const isEmptied = (type: Type, i: number) => isEmpty(type) && !isEmpty(model.graph.results[i].type);
    return !mayBeEmpty && results.some(isEmptied) ? undefined : graph;
  } catch (error) {
    if (isError(error, 'ill-typed', 'runtime')) return undefined;
    throw error;
  }
}

/** The time axis that a vector of this many rows would give the lengths along, were it lengths. */
function likelySteps(rows: number | undefined, shapes: readonly (readonly number[])[]): number {
  const steps = shapes.flatMap(([a, b]) => (b === undefined ? [] : a === rows ? b : b === rows ? a : []));
  return steps.length > 0 ? Math.max(Math.min(...steps), 1) : 1;
}

function drawFor(
  input: Value,
  model: AssumingModel,
  shapes: readonly (readonly number[])[],
  next: Stream,
  { cautious, variant = 0 }: CandidateOptions,
) {
  const { dtype, shape } = input.tensor;
  const between = (low: number, high: number) => low + Math.floor(next() * (high - low + 1));
  if (dtype === 'string') return () => WORDS[between(0, WORDS.length - 1)];
  // A switch takes turns, and starts off, as `is_training` has to be for a model to draw nothing at random.
  if (dtype === 'bool' && input.rank === 0) return () => (cautious ? 0 : variant % 2);
  if (dtype === 'bool') return () => Number(model.assumeRightPadded || next() < 0.7);
  const demands = demandsOn(input);
  const limit = (kind: string) =>
    Math.min(...demands.flatMap((demand) => (demand.kind === kind && 'limit' in demand ? demand.limit : [])));
  const [least, greatest] = limitsOf(dtype).map(Number);
  const lengthsTo = (steps: number) => (i: number) => (i === 0 ? steps : between(1, steps));
  const lastId = Math.min(limit('index') - 1, greatest);
  // Id 0 is padding, which has been promised to lie only at the end.
  if (limit('index') < Infinity) return () => between(model.assumeRightPadded && lastId > 0 ? 1 : 0, lastId);
  if (limit('length') < Infinity) return lengthsTo(Math.min(limit('length'), greatest));
  if (limit('parts') < Infinity)
    return (i: number) => Math.floor((limit('parts') + i) / product(staticShape(shape) ?? []));
  if (isFloat(dtype))
    return cautious || demands.some(({ kind }) => kind === 'positive') ? () => 0.1 + next() : () => 2 * next() - 1;
  const choices = demands.flatMap((demand) => (demand.kind === 'choice' ? demand.value : []));
  if (choices.length > 0 && input.rank === 0) return () => choices[between(0, choices.length - 1)];
  if (cautious) return () => 0;
  // Narrow integers are pixels or quantised numbers, and a wide matrix is most often a mask.
  if (DTYPES[dtype].bits <= 16) return () => between(least, greatest);
  if (input.rank === 1) return lengthsTo(likelySteps(staticShape(shape)?.[0], shapes));
  if (input.rank === 0) return () => between(1, 3);
  // Under a causal mask, the first position of a row has only itself to attend to.
  return (i: number) => Number(i % Number(input.shape.at(-1)) === 0 || next() < 0.8);
}

/**
 * Feeds at ever larger sizes, each of which the model's types accept. Only running can show that a branch which
 * depends on the data accepts them too, so a caller that meets an error may take the next.
 */
export function* candidateFeeds(model: Model, options: CandidateOptions = {}): Generator<Results> {
  const declared = shapesOf(model);
  const settled = settledSizes(model, declared.flat().flatMap(dim.symbolsOf), options.sizes);
  const isFixed = declared.flat().every((extent) => dim.symbolsOf(extent).every((symbol) => settled.has(symbol)));
  const tried = new Set<string>();
  for (const sizeAt of sizings(options)) {
    const sizes = new Map(settled);
    const sized = (extent: Dim, axis: number, { length }: Shape) =>
      Number(
        dim.substitute(extent, (symbol) =>
          getOrInsert(sizes, symbol, () => sizeAt(placeOf(symbol, axis), axis === length - 1)),
        ),
      );
    const shapes = declared.map((shape) => shape.map(sized));
    const key = JSON.stringify(shapes);
    if (tried.has(key) || (!isFixed && shapes.some((dims) => product(dims) > MAX_ELEMENTS))) continue;
    tried.add(key);
    const graph = typedFor(model, shapes, isFixed);
    if (!graph) continue;
    const next = seededStream((options.seed ?? 0) + (options.variant ?? 0) / 64);
    const feeds = ownPorts(model, graph.params).map((input, i) => {
      const draw: (position: number) => Scalar = drawFor(input, model, shapes, next, options);
      return [model.inputs[i].name, toOutput(Tensor.generate(input.dtype, shapes[i], draw))];
    });
    yield Object.fromEntries(feeds);
  }
}

export const SAMPLE_HINT = `Give sizes with ${option('dims')} or ${option('shapes')}, values with ${option('pins')}, or whole inputs with ${option('feeds')}.`;

/** Inputs for a model, by name. The same options always give the same ones. */
export function sampleFeeds(model: Model, options: SampleOptions = {}): Results {
  try {
    const [feeds] = candidateFeeds(model, options);
    return feeds ?? fail('invalid-input', 'no sizes were found that the model accepts', { hint: SAMPLE_HINT });
  } catch (error) {
    throw locate(error, { file: model.source.file });
  }
}
