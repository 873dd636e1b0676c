// How far quantising moves a model's outputs, and which layers answer for it.
import { range } from '../../base/arrays.ts';
import { type Model, ownPorts } from '../../ir/model.ts';
import type { RunOptions } from '../../pipelines/options.ts';
import type { Results } from '../../pipelines/tensors.ts';
import { errorsBetween, firstAccepted, type OutputError, seededFeeds } from '../output-error.ts';
import { PROBE } from './probes.ts';
import { type Extras, type FurtherRounding, type Run, running, stateless } from './runs.ts';
import type { Sample } from './samples.ts';

/** The error of the output that suffers most. A changed shape, or a NaN, is beyond any bound. */
export const worstOf = (errors: readonly OutputError[]): number =>
  Math.max(0, ...errors.map(({ relative = Number.NaN }) => (Number.isNaN(relative) ? Infinity : relative)));

export interface Cost {
  readonly layer: number;
  readonly error: number;
}

/** Trying the layers takes about this many runs, so that its time grows only as that of one run does. */
const RUNS = 48;
/** Where there are more layers, they are tried in groups, and then those of this many groups one by one. */
const GROUPS_OPENED = 3;

const costliestFirst = <T extends { readonly error: number }>(costs: readonly T[]): T[] =>
  costs.toSorted((a, b) => Number(b.error > a.error) - Number(b.error < a.error));

/** What a model gives on some samples, to hold its quantised forms to. */
export class Yardstick {
  readonly #model: Model;
  readonly #names: readonly string[];
  readonly #samples: readonly Sample[];
  readonly #expected: readonly Results[][];
  readonly #options: RunOptions;

  private constructor(
    model: Model,
    names: readonly string[],
    samples: readonly Sample[],
    expected: Results[][],
    options: RunOptions,
  ) {
    this.#model = model;
    this.#names = names;
    this.#samples = samples;
    this.#expected = expected;
    this.#options = options;
  }

  /** Without samples, it takes one seeded call. */
  static async of(source: Model, samples: readonly Sample[] | undefined, options: RunOptions): Promise<Yardstick> {
    const isState = (output: number) => source.stream?.states.some((state) => state.output === output);
    const names = ownPorts(source, source.outputs).flatMap(({ name }, i) => (isState(i) ? [] : name));
    const model = samples ? source : stateless(source);
    return running(model, model, options, (run) => {
      const on = async (chosen: readonly Sample[]) =>
        new Yardstick(model, names, chosen, await resultsOf(run, chosen, options, 'running in float32'), options);
      return samples ? on(samples) : firstAccepted(seededFeeds(source), (feeds) => on([[feeds]]));
    });
  }

  errorsOf(variant: Model, stage: string, rounding: FurtherRounding): Promise<OutputError[]> {
    const measure = async (run: Run) => {
      const results = await resultsOf(run, this.#samples, this.#options, stage);
      return errorsBetween(this.#names, this.#expected.flat(), results.flat());
    };
    return running(this.#model, variant, this.#options, measure, rounding);
  }

  /** The error with one layer alone quantised, the greatest first. Unless it `isThorough`, some may be left out. */
  costs(switched: Model, count: number, isThorough: boolean): Promise<Cost[]> {
    const total = this.#samples.length;
    const taken = Math.min(Math.max(Math.floor(((isThorough ? 4 : 1) * RUNS) / count), 1), total);
    const chosen = range(taken).map((i) => Math.floor((i * total) / taken));
    const size = isThorough ? 1 : Math.ceil(count / RUNS);
    return running(this.#model, switched, this.#options, async (run) => {
      const tryEach = async (groups: readonly number[][]) => {
        const costs = [];
        for (const [done, layers] of groups.entries()) {
          this.#options.onProgress?.({ stage: 'trying each layer', done, total: groups.length });
          const data = Uint8Array.from(range(count), (layer) => Number(layers.includes(layer)));
          const feeds = { [PROBE]: { type: 'bool' as const, dims: [count], data } };
          const results = await resultsOf(
            run,
            chosen.map((i) => this.#samples[i]),
            {},
            '',
            { feeds },
          );
          const errors = errorsBetween(
            this.#names,
            chosen.flatMap((i) => this.#expected[i]),
            results.flat(),
          );
          costs.push({ layers, error: worstOf(errors) });
        }
        return costliestFirst(costs);
      };
      const groups = await tryEach(
        range(Math.ceil(count / size)).map((i) => range(count).slice(i * size, (i + 1) * size)),
      );
      const opened = groups.slice(0, GROUPS_OPENED).flatMap(({ layers }) => layers.map((layer) => [layer]));
      return (size > 1 ? await tryEach(opened) : groups).map(({ layers: [layer], error }) => ({ layer, error }));
    });
  }
}

async function resultsOf(
  run: Run,
  samples: readonly Sample[],
  { onProgress }: RunOptions,
  stage: string,
  extras?: Extras,
) {
  const all: Results[][] = [];
  for (const [done, sample] of samples.entries()) {
    onProgress?.({ stage, done, total: samples.length });
    all.push(await run(sample, extras));
  }
  return all;
}
