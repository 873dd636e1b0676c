// Chooses the calls for a legal graph. A node's own spelling is always right. Where one call can do the work of several
// nodes, that is chosen: a layer with its activation, or an integer kernel for a float operator between conversions.
import { getOrInsert } from '../../base/arrays.ts';
import { assert } from '../../base/errors.ts';
import { hasEffect, type Node, type Region, Value } from '../../ir/graph.ts';
import { Refusal } from '../../ir/op.ts';
import { type Operand, partsOf, Quantized, Result } from './calls.ts';
import { IntegerKernels, withRescaledParts } from './integers.ts';
import { KERNELS, type Runtime } from './kernels.ts';
import { withQuantizedWeights } from './quantized-products.ts';
import { spell } from './spelling/index.ts';

const ACTIVATIONS: Readonly<Record<string, number | undefined>> = { RELU: 1, RELU_N1_TO_1: 2, RELU6: 3 };

export interface SelectionOptions {
  readonly runtime: Runtime;
  /** Whether a layer that reads these quantised weights may quantise its input on the fly, and multiply integers. */
  isDynamicRange(weights: Node): boolean;
}

export class Selection {
  readonly #options: SelectionOptions;
  readonly #floats = new Map<Node, readonly Operand[]>();
  readonly #integers: IntegerKernels;

  constructor(options: SelectionOptions) {
    this.#options = options;
    this.#integers = new IntegerKernels(options.runtime, (value) => this.#inFloats(value));
  }

  /** The nodes of a region that are to be written, in order, each with the operands that stand for its results. */
  within(region: Region): (readonly [Node, readonly Operand[]])[] {
    const needed = new Set(region.results);
    const chosen = region
      .nodes()
      .reverse()
      .flatMap((node) => {
        if (!hasEffect(node) && !node.outputs.some((output) => needed.has(output) && !output.constant)) return [];
        const results = this.#spelled(node).map((result) => this.#withIntegers(result));
        for (const value of partsOf(results).values) needed.add(value);
        return [[node, results] as const];
      });
    const isWanted = (node: Node) => (_: Operand, i: number) => hasEffect(node) || needed.has(node.outputs[i]);
    return chosen
      .reverse()
      .map(([node, results]) => [node, results.slice(0, results.findLastIndex(isWanted(node)) + 1)]);
  }

  #spelled(node: Node): readonly Operand[] {
    return getOrInsert(this.#floats, node, () => {
      const results = spell(node, this.#options.runtime);
      assert(!(results instanceof Refusal), `${node.op.name} was not legalised`);
      return results.map((result) => this.#activated(result) ?? result);
    });
  }

  #inFloats(value: Value): Operand | undefined {
    const { producer } = value;
    return producer && !value.constant ? this.#spelled(producer)[producer.outputs.indexOf(value)] : undefined;
  }

  #activated(result: Operand): Result | undefined {
    if (!(result instanceof Result)) return undefined;
    const activation = ACTIVATIONS[result.call.builtin];
    const [x] = result.call.operands;
    const layer = activation && x instanceof Value && x.users.size === 1 ? this.#inFloats(x) : undefined;
    if (!(layer instanceof Result)) return undefined;
    const { builtin, settings } = layer.call;
    if (!KERNELS[builtin].activates || !settings || settings.value.activation) return undefined;
    return new Result({ ...layer.call, settings: { ...settings, value: { ...settings.value, activation } } });
  }

  #withIntegers(result: Operand): Operand {
    if (result instanceof Quantized) return this.#integers.quantized(result) ?? result;
    if (!(result instanceof Result) || this.#options.runtime.isMicro) return result;
    const call = withQuantizedWeights(result.call, this.#options.isDynamicRange);
    return call ? new Result(call) : (withRescaledParts(result) ?? result);
  }
}
