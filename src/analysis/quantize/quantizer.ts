// A prepared model, and its forms with any of its layers quantised.
import { range } from '../../base/arrays.ts';
import { withLimits } from '../../base/limits.ts';
import type { Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import type { Model } from '../../ir/model.ts';
import * as ops from '../../ops/index.ts';
import { layersOf, planActivations, quantizeLayers } from '../../passes/quantize/index.ts';
import type { Layer } from '../../passes/quantize/layers.ts';
import type { Choice, RangeOf } from '../../passes/quantize/plan.ts';
import { preparation } from '../../passes/quantize/prepare.ts';
import { isRoundedByRuntime, type Recipe } from '../../passes/quantize/recipe.ts';
import { smooth, smoothable } from '../../passes/quantize/smoothing.ts';
import { Weights } from '../../passes/quantize/weights.ts';
import type { RunOptions } from '../../pipelines/options.ts';
import { transform } from '../../pipelines/pipeline.ts';
import { Rewriter } from '../../rewrite/rewriter.ts';
import { addSwitches, twinOf } from './probes.ts';
import { calibrate, channelPeaks } from './ranges.ts';
import type { Sample } from './samples.ts';

/** A layer is known by its position in `layers`. */
export class Quantizer<M extends Model> {
  /** With no layer quantised. */
  readonly exact: M;
  layers: readonly Layer[];
  readonly #recipe: Recipe;
  readonly #options: RunOptions;
  readonly #weights: Weights;
  #rangeOf: RangeOf = () => undefined;

  constructor(model: M, recipe: Recipe, options: RunOptions) {
    this.exact = { ...model, graph: transform(model, preparation(model, recipe), options).graph };
    this.#recipe = recipe;
    this.#options = options;
    const found = withLimits(options.limits, () => layersOf(this.exact, recipe));
    this.#weights = new Weights(found, recipe.type, recipe.consumer);
    this.layers = withLimits(options.limits, () => found.filter((layer) => this.#weights.takes(layer)));
  }

  async #smooth(samples: readonly Sample[]): Promise<void> {
    const byInput = smoothable(this.layers);
    const widths = new Map([...byInput].map(([x, [{ weights }]]) => [x, weights.dims[0]]));
    const peaks = await channelPeaks(this.exact, widths, samples, this.#options);
    withLimits(this.#options.limits, () => {
      for (const [x, each] of peaks) smooth(x, byInput.get(x) ?? [], each);
      this.layers = layersOf(this.exact, this.#recipe);
    });
  }

  async calibrate(samples: readonly Sample[]): Promise<void> {
    // Among integers, the outliers would be rounded before they could be shrunk.
    if (!this.#recipe.consumer.isIntegerOnly) await this.#smooth(samples);
    const wanted = new Map<Value, boolean>();
    // A plan that has every range asks for all that any other could.
    planActivations(this.exact, this.layers, this.#recipe, (value, dtype) => {
      if (!value.constant) wanted.set(value, wanted.get(value) || dtype !== 'int16');
      return [-1, 1];
    });
    this.#rangeOf = await calibrate(this.exact, wanted, samples, this.#options);
  }

  /** The model to ship. */
  quantized(kept: readonly number[]): M {
    return { ...this.#build(kept, 'shipped').twin, quantizedTo: this.#recipe.type };
  }

  /** The same, with any rounding spelt out that its runtime would do by itself. */
  asRun(kept: readonly number[]): M {
    return this.#build(kept, 'measured').twin;
  }

  get runsAsWritten(): boolean {
    return !isRoundedByRuntime(this.#recipe);
  }

  /** With an input that says which layers to round. So one compilation serves to try each. */
  switched(): Model {
    return this.#build([], 'switched').probed;
  }

  #build(kept: readonly number[], form: 'shipped' | 'measured' | 'switched') {
    const { signal, limits } = this.#options;
    return withLimits(limits, () => {
      const { twin, originals } = twinOf(this.exact);
      const copies = new Map([...originals].map(([copy, original]) => [original.producer, copy.producer]));
      const layers = range(this.layers.length)
        .filter((i) => !kept.includes(i))
        .map((i) => ({ ...this.layers[i], node: copies.get(this.layers[i].node) as Layer['node'] }));
      const rangeOf: RangeOf = (value, dtype) => this.#rangeOf(originals.get(value) ?? value, dtype);
      const { probed = twin, switches } = form === 'switched' ? addSwitches(twin, layers.length) : {};
      const choose: Choice = (b, x, { layer, round }) => {
        const isOn = b.op(ops.Gather, [switches?.get(b.region), layers.indexOf(layer)]);
        return b.op(ops.Where, [isOn, round(b, x), x]);
      };
      const isMeasured = form !== 'shipped';
      const how = { ...this.#recipe, isMeasured, rangeOf, weights: this.#weights, choose: switches && choose };
      quantizeLayers(twin, layers, how, new Rewriter({ signal }));
      inferRegion(
        twin.graph,
        twin.graph.params.map(({ type }) => type),
      );
      return { twin, probed };
    });
  }
}
