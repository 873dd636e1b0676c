// The model compiled once, for all the feeds that keep to its declarations.

import { isError } from '../base/errors.ts';
import type { Feeds, Results } from '../pipelines/tensors.ts';
import type { PortInfo } from '../runtime/manifest.ts';
import type { CachingRunner, Runner } from '../runtime/runner.ts';
import type { Started } from './code.ts';
import type { Port } from './compiler/interface.ts';
import { namesHold, withScalars } from './ports.ts';

export class General {
  readonly #runner: Runner | CachingRunner;
  readonly #inputs: readonly Port[];
  /** The scalar inputs that must be fed as scalars. */
  readonly #strict: readonly string[];

  constructor({ runner, scalars }: Started, inputs: readonly Port[]) {
    this.#runner = runner;
    this.#inputs = inputs;
    this.#strict = scalars;
  }

  get outputs(): readonly PortInfo[] {
    return this.#runner.outputs;
  }

  /** Whether it can be fed results that are held. */
  get holds(): boolean {
    return 'hold' in this.#runner;
  }

  /** Gives nothing for feeds that need a variant. */
  run(given: Feeds): Results | undefined {
    const overrides = Object.keys(given).length > this.#inputs.length;
    if (overrides || this.#strict.some((name) => given[name].dims.length > 0)) return undefined;
    const feeds = withScalars(this.#inputs, given);
    try {
      return 'hold' in this.#runner ? (this.#runner.hold(feeds) as Results) : this.#runner.run(feeds);
    } catch (error) {
      if (isError(error, 'invalid-input') && !namesHold(this.#inputs, feeds)) return undefined;
      throw error;
    }
  }

  dispose(): void {
    this.#runner.dispose();
  }
}
