// Runs a model that cannot be compiled once for all its feeds, by compiling it for as little of them as will do.

import { isInteger } from '../base/dtype.ts';
import { isError, UnspoolError } from '../base/errors.ts';
import type { Notify } from '../base/notices.ts';
import { isObstacle, needsFacts } from '../base/obstacles.ts';
import { MAX_CONTENTS } from '../ir/types.ts';
import type { Feeds, Results } from '../pipelines/tensors.ts';
import type { InputTensor } from '../runtime/tensors.ts';
import { Turns } from '../runtime/turns.ts';
import type { ModelCode } from './code.ts';
import { type EmitOptions, type Executable, isRefused, type Port, type Variant } from './compiler/interface.ts';
import { copyOf, type Signature, withScalars } from './ports.ts';

interface Recipe extends Signature {
  readonly code: ModelCode;
  readonly options: EmitOptions;
  readonly notify: Notify;
  /** Not where only a GPU was asked for. */
  readonly mayInterpret: boolean;
}

/** What is taken from the feeds, besides their ranks. */
interface Plan {
  readonly sizes: boolean;
  /** The inputs that become constants. */
  readonly pinned: readonly string[];
  readonly interpreted?: boolean;
}

const RANKS_ONLY: Plan = { sizes: false, pinned: [] };
const CACHE_SIZE = 8;

/** From the plan that serves the most feeds to the one that serves the fewest. */
function plansFor(feeds: Feeds): Plan[] {
  const small = (wanted: (tensor: InputTensor) => boolean) =>
    Object.keys(feeds).filter((name) => feeds[name].data.length <= MAX_CONTENTS && wanted(feeds[name]));
  const integers = small(({ type = 'bool' }) => type === 'bool' || isInteger(type));
  const numbers = small(({ type }) => type !== 'string');
  return [
    RANKS_ONLY,
    { sizes: true, pinned: [] },
    { sizes: false, pinned: integers },
    { sizes: true, pinned: integers },
    { sizes: true, pinned: numbers },
  ];
}

function keyOf({ sizes, pinned, interpreted }: Plan, feeds: Feeds): string {
  const facts = Object.entries(feeds).map(([name, { data, dims }]) => {
    if (!pinned.includes(name)) return sizes ? `[${dims}]` : dims.length;
    const values = Array.from(data as ArrayLike<unknown>, (value) => (Object.is(value, -0) ? '-0' : value));
    return `[${dims}]{${values}}`;
  });
  return JSON.stringify([interpreted, Object.keys(feeds), facts]);
}

export class Variants {
  readonly #recipe: Recipe;
  /** The least recently used comes first. */
  readonly #cache = new Map<string, Executable>();
  #plan: Plan | undefined;
  /** Set once a scalar that was fed with dims has proved to fit only as a scalar. */
  #needsScalars = false;
  /** Calls take turns, so that none compiles what another is compiling, or disposes of what another needs. */
  readonly #turns = new Turns();

  constructor(recipe: Recipe) {
    this.#recipe = recipe;
  }

  run(given: Feeds): Promise<Results> {
    // The caller may reuse its arrays while this waits, and a variant must match the key that it is kept under.
    const feeds = copyOf(given);
    const scalars = withScalars(this.#recipe.inputs, feeds);
    const runOn = async (these: Feeds) => (await this.#executableFor(these)).run(these);
    return this.#turns.take(async () => {
      try {
        return await runOn(this.#needsScalars ? scalars : feeds);
      } catch (error) {
        if (this.#needsScalars || scalars === feeds || !isError(error, 'ill-typed')) throw error;
        const results = await runOn(scalars);
        this.#needsScalars = true;
        return results;
      }
    });
  }

  dispose(): Promise<void> {
    return this.#turns.take(async () => {
      this.#shrinkTo(0);
      await this.#recipe.code.close();
    });
  }

  #shrinkTo(size: number): void {
    for (const [key, executable] of this.#cache) {
      if (this.#cache.size <= size) return;
      executable.dispose();
      this.#cache.delete(key);
    }
  }

  async #executableFor(feeds: Feeds): Promise<Executable> {
    const last = this.#plan;
    const asBefore = last && (this.#cache.get(keyOf(last, feeds)) ?? (await this.#attempt(last, feeds)));
    const [plan, executable] =
      last && asBefore && !(asBefore instanceof Error) ? [last, asBefore] : await this.#search(feeds);
    const key = keyOf(plan, feeds);
    this.#plan = plan;
    if (this.#cache.get(key) !== executable) this.#cache.get(key)?.dispose();
    this.#cache.delete(key);
    this.#cache.set(key, executable);
    this.#shrinkTo(CACHE_SIZE);
    return executable;
  }

  async #search(feeds: Feeds): Promise<[Plan, Executable]> {
    const compiled = plansFor(feeds);
    const tried = new Set<string>();
    let obstacle: UnspoolError | undefined;
    const interpreted = this.#recipe.mayInterpret ? compiled.map((each) => ({ ...each, interpreted: true })) : [];
    for (const plan of [...compiled, ...interpreted]) {
      // An operator that cannot be compiled might fold away on pinned feeds, only to be compiled anew on each call.
      if (tried.has(keyOf(plan, feeds)) || (plan.pinned.length > 0 && !needsFacts(obstacle))) continue;
      tried.add(keyOf(plan, feeds));
      const outcome = await this.#attempt(plan, feeds);
      if (outcome instanceof Error) {
        obstacle = outcome;
        continue;
      }
      if (plan.interpreted)
        this.#recipe.notify('interpreted', `the model will be interpreted, which is slow: ${obstacle?.reason}`);
      return this.#unpin(plan, outcome, feeds);
    }
    throw obstacle;
  }

  /** Frees each input that need not be pinned, such as tokens, which change with every call. */
  async #unpin(plan: Plan, executable: Executable, feeds: Feeds): Promise<[Plan, Executable]> {
    let best: [Plan, Executable] = [plan, executable];
    for (const name of plan.pinned) {
      const freer = { ...plan, pinned: best[0].pinned.filter((other) => other !== name) };
      const outcome = freer.pinned.length > 0 ? await this.#attempt(freer, feeds) : undefined;
      if (!outcome || outcome instanceof Error) continue;
      best[1].dispose();
      best = [freer, outcome];
    }
    return best;
  }

  #variantFor({ sizes, pinned }: Plan, feeds: Feeds): Variant {
    const { defaults } = this.#recipe;
    const overridden = Object.keys(feeds).flatMap((name): Port | Port[] => defaults.get(name) ?? []);
    const inputs = [...this.#recipe.inputs, ...overridden];
    // Each open size is given a name of its own, whatever the file calls it.
    const shapesWhere = (isFixed: (name: string) => boolean) =>
      Object.fromEntries(
        inputs.map(({ name, shape }, i) => [
          name,
          feeds[name].dims.map((extent, axis) =>
            isFixed(name) || typeof shape?.[axis] === 'number' ? extent : `size${i}_${axis}`,
          ),
        ]),
      );
    const pins = inputs.filter(({ name }) => pinned.includes(name));
    return {
      ranks: shapesWhere(() => false),
      shapes: shapesWhere((name) => sizes || pinned.includes(name)),
      pins: Object.fromEntries(pins.map(({ name, type }) => [name, { ...feeds[name], type }])),
    };
  }

  async #attempt(plan: Plan, feeds: Feeds): Promise<Executable | UnspoolError> {
    const { code, options } = this.#recipe;
    const variant = this.#variantFor(plan, feeds);
    if (plan.interpreted)
      return code.interpreter(options, variant).catch((error) => (isObstacle(error) ? error : Promise.reject(error)));
    const outcome = await code.variant(options, variant);
    return isRefused(outcome) ? new UnspoolError(outcome.code, outcome.reason) : outcome.runner;
  }
}
