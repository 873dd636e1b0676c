// A few channels of a transformer's activations dwarf the rest, and would leave those few levels. As SmoothQuant does,
// this shrinks such channels and enlarges the weights that they meet, which leaves the products as they were.
import { groupBy } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import { Builder } from '../../ir/builder.ts';
import { eraseIfDead, setInputs } from '../../ir/edit.ts';
import type { Node, Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import type { Layer } from './layers.ts';

/** Only the channels above this quantile are outliers. Of the rest, any may be the largest on other inputs. */
const USUAL_SHARE = 0.9;
/** Below this ratio of the largest channel to the usual ones, there is too little to gain. */
const MIN_DISPARITY = 3;

/** The matrix products that have their weights to themselves, by their input. */
export function smoothable(layers: readonly Layer[]): Map<Value, Layer[]> {
  const sharing = groupBy(layers, ({ weights }) => weights);
  const suits = ({ kind, node, weights, perm }: Layer) =>
    kind === 'product' && node.op === ops.MatMul && !perm && sharing.get(weights)?.length === 1;
  return groupBy(layers.filter(suits), ({ node }) => node.input(0));
}

/** `peaks` has the largest magnitude of each channel of `x`. The layers are in order, and are changed in place. */
export function smooth(x: Value, layers: readonly Layer[], peaks: Float64Array): void {
  const sorted = peaks.toSorted();
  const [typical, most] = [Math.floor(USUAL_SHARE * sorted.length), sorted.length - 1].map((at) => sorted[at]);
  if (!(typical > 0 && most > MIN_DISPARITY * typical && most < Infinity)) return;
  // Weights and activations share the trouble evenly. No channel grows, since other inputs may have more in it.
  const factors = peaks.map((peak) => Math.sqrt(Math.max(peak / typical, 1)));
  const inverses = Tensor.generate('float32', [factors.length], (channel) => 1 / factors[channel]);
  const smoothed = new Builder(layers[0].node).op(ops.Mul, [x, inverses]);
  for (const { node, weights } of layers) {
    const numbers = weights.numbers();
    const [, columns] = weights.dims;
    const enlarged = Float32Array.from(numbers, (weight, at) => weight * factors[Math.floor(at / columns)]);
    const old = node.input(1).producer as Node | undefined;
    setInputs(node, [
      smoothed,
      new Builder(node).constant(new Tensor('float32', weights.dims, enlarged), node.input(1).name),
    ]);
    if (old) eraseIfDead(old);
  }
}
