// The model compiled once, for all the feeds that keep to its declarations.

import { isError } from '../base/errors.ts';
import type { Feeds, Results } from '../pipelines/tensors.ts';
import type { PortInfo } from '../runtime/manifest.ts';
import type { CachingRunner } from '../runtime/runner.ts';
import type { Started } from './code.ts';
import type { Executable, Port } from './compiler/interface.ts';
import { namesHold, withScalars } from './ports.ts';

export class General {
  readonly #runner: Executable | CachingRunner;
  readonly #inputs: readonly Port[];
  /** The scalar inputs that must be fed as scalars. */
  readonly #strict: readonly string[];

  constructor({ runner, scalars }: Started, inputs: readonly Port[]) {
    this.#runner = runner;
    this.#inputs = inputs;
    this.#strict = scalars;
  }

  get outputs(): readonly PortInfo[] {
    return this.#runner.outputs ?? [];
  }

  /** Whether it can be fed results that are held. */
  get holds(): boolean {
    return 'hold' in this.#runner;
  }

  /** Gives nothing for feeds that need a variant. */
  run(given: Feeds): Results | undefined | Promise<Results | undefined> {
    const overrides = Object.keys(given).length > this.#inputs.length;
    if (overrides || this.#strict.some((name) => given[name].dims.length > 0)) return undefined;
    const feeds = withScalars(this.#inputs, given);
    try {
      const results = 'hold' in this.#runner ? (this.#runner.hold(feeds) as Results) : this.#runner.run(feeds);
      return results instanceof Promise ? results.catch((error) => this.#unlessNamesDiffer(error, feeds)) : results;
    } catch (error) {
      return this.#unlessNamesDiffer(error, feeds);
    }
  }

  #unlessNamesDiffer(error: unknown, feeds: Feeds): undefined {
    if (!isError(error, 'invalid-input') || namesHold(this.#inputs, feeds)) throw error;
  }

  dispose(): void {
    this.#runner.dispose();
  }
}
