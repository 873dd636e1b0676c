// The model compiled once, for all the feeds that keep to its declarations.

import { isError } from '../base/errors.ts';
import { isObstacle } from '../base/obstacles.ts';
import type { Value } from '../ir/graph.ts';
import type { Model } from '../ir/model.ts';
import { Foreign, If, Range, Shape } from '../ops/index.ts';
import { compileStateless } from '../pipelines/compile.ts';
import { unlessFactsWouldHelp } from '../pipelines/specialize.ts';
import type { Feeds, Results } from '../pipelines/tensors.ts';
import type { PortInfo } from '../runtime/manifest.ts';
import type { Runner } from '../runtime/runner.ts';
import { namesHold, type Port, withScalars } from './ports.ts';
import type { Recipe } from './variants.ts';

/** Whether a scalar that is fed with dims `[1]` may give other results. onnxruntime takes it as it comes. */
function rankMatters(scalar: Value): boolean {
  const scalars = new Set([scalar]);
  for (const value of scalars) {
    for (const user of value.users) {
      if (user.op === If) {
        const captures = user.inputs.flatMap((input, i) => (input === value && i > 0 ? i - 1 : []));
        for (const { params } of user.regions) for (const i of captures) scalars.add(params[i]);
      } else if (user.op.elementwise) {
        if (!user.output.tensor.shape?.length) scalars.add(user.output);
      } else if (user.op !== Range && user.op !== Shape) {
        return true;
      }
    }
  }
  return false;
}

export class General {
  readonly #runner: Runner;
  readonly #inputs: readonly Port[];
  /** The scalar inputs that must be fed as scalars. */
  readonly #strict: readonly string[];

  constructor(runner: Runner, inputs: readonly Port[], model: Model) {
    this.#runner = runner;
    this.#inputs = inputs;
    this.#strict = inputs
      .filter(({ shape }, i) => shape?.length === 0 && rankMatters(model.graph.params[i]))
      .map(({ name }) => name);
  }

  get outputs(): readonly PortInfo[] {
    return this.#runner.outputs;
  }

  /** Gives nothing for feeds that need a variant. */
  run(given: Feeds): Results | undefined {
    const overrides = Object.keys(given).length > this.#inputs.length;
    if (overrides || this.#strict.some((name) => given[name].dims.length > 0)) return undefined;
    const feeds = withScalars(this.#inputs, given);
    try {
      return this.#runner.run(feeds);
    } catch (error) {
      if (isError(error, 'invalid-input') && !namesHold(this.#inputs, feeds)) return undefined;
      throw error;
    }
  }

  dispose(): void {
    this.#runner.dispose();
  }
}

/** Gives nothing where the model must wait for its feeds, and fails where no feeds would help. */
export async function compileGeneral({ inputs, readerFor, options }: Recipe): Promise<General | undefined> {
  const shapes = Object.fromEntries(inputs.flatMap(({ name, shape }) => (shape ? [[name, shape]] : [])));
  const model = await readerFor()({ shapes }).catch(unlessFactsWouldHelp);
  if (!model) return undefined;
  const runner = await compileStateless(model, options).catch((error) => {
    if (!isObstacle(error) || model.graph.allNodes().some((node) => node.is(Foreign))) throw error;
  });
  return runner ? new General(runner, inputs, model) : undefined;
}
