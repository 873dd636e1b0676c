// Layer and RMS normalisation, as PyTorch and Keras write them out.
import { range, sameItems } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import { isUsed, type Node, producerOf, type Value } from '../../ir/graph.ts';
import { staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { operandOrders, scalarValue, soleProducer, uniformValue, withConstant } from '../match.ts';
import { definePattern, type OperatorPattern } from './pattern.ts';

/** A mean over `axis` and all that follow. */
function trailingMean(value: Value | undefined): { x: Value; axis: number } | undefined {
  const mean = producerOf(value, ops.ReduceMean);
  if (!mean?.attrs.keepdims) return undefined;
  const x = mean.input(0);
  const axes = ops.reducedAxes(x.rank, mean.inputs[1]?.tensor, mean.attrs);
  return axes?.length && sameItems(axes, range(x.rank - axes[0], axes[0])) ? { x, axis: axes[0] } : undefined;
}

function baseOfSquare({ producer: node }: Value): Value | undefined {
  const isSquare =
    node?.op === ops.Mul ? node.input(0) === node.input(1) : node?.op === ops.Pow && scalarValue(node.input(1)) === 2;
  return isSquare ? node?.input(0) : undefined;
}

/** `sqrt(mean(x²) + epsilon)`. */
interface Deviation {
  readonly x: Value;
  readonly axis: number;
  readonly epsilon: number;
}

function deviationOf(value: Value | undefined): Deviation | undefined {
  for (const [variance, term] of operandOrders(producerOf(producerOf(value, ops.Sqrt)?.input(0), ops.Add))) {
    const mean = trailingMean(variance);
    const epsilon = scalarValue(term);
    const x = mean && baseOfSquare(mean.x);
    if (x && epsilon !== undefined && epsilon > 0) return { x, axis: mean.axis, epsilon };
  }
  return undefined;
}

/** Where the deviation is that of `x - mean(x)`, those two. */
function centring({ x: centred, axis }: Deviation): { x: Value; mean: Value } | undefined {
  const [x, mean] = producerOf(centred, ops.Sub)?.operands ?? [];
  const taken = trailingMean(mean);
  return taken?.x === x && taken?.axis === axis ? { x, mean } : undefined;
}

/** A constant in the shape of the normalised axes, which is the only one that older runtimes take. */
function parameter(constant: Tensor, x: Value, axis: number): Tensor | undefined {
  const dims = staticShape(x.shape.slice(axis));
  if (!dims || dims.includes(0)) return undefined;
  if (constant.size === 1) return Tensor.generate(x.dtype, dims, () => constant.item());
  const fits =
    sameItems(constant.dims.slice(-dims.length), dims) && constant.dims.slice(0, -dims.length).every((n) => n === 1);
  return fits ? constant.reshape(dims) : undefined;
}

const ONE = Tensor.scalar('float32', 1);

function normalized(
  b: Builder,
  op: typeof ops.LayerNormalization | typeof ops.RMSNormalization,
  x: Value,
  { axis, epsilon }: Deviation,
  gain = ONE,
) {
  const scale = parameter(gain, x, axis);
  return scale && b.node(op, [x, scale], { axis, epsilon }).output;
}

const layerNorm = definePattern(ops.LayerNormalization, [ops.Div], (node, b) => {
  const deviation = deviationOf(node.input(1));
  const centred = deviation?.x === node.input(0) ? centring(deviation) : undefined;
  return deviation && centred && normalized(b, ops.LayerNormalization, centred.x, deviation);
});

const rmsNorm = definePattern(ops.RMSNormalization, [ops.Div], (node, b) => {
  const deviation = deviationOf(node.input(1));
  return deviation?.x === node.input(0) ? normalized(b, ops.RMSNormalization, deviation.x, deviation) : undefined;
});

/** `gain / deviation`. */
function inverseOf({ producer: node }: Value): { gain: Tensor; deviation: Deviation } | undefined {
  const [gain, divisor] = node?.op === ops.Div ? [node.input(0).constant, node.input(1)] : [ONE, node?.inputs[0]];
  const deviation = node?.op === ops.Div || node?.op === ops.Reciprocal ? deviationOf(divisor) : undefined;
  return gain && deviation && { gain, deviation };
}

/** A value that is added or taken away. */
type Term = readonly [value: Value, sign: number];

function termsOf(value: Value, sign: number, depth: number): Term[] {
  const node = value.producer;
  if (depth === 0 || (node?.op !== ops.Add && node?.op !== ops.Sub)) return [[value, sign]];
  return [
    ...termsOf(node.input(0), sign, depth - 1),
    ...termsOf(node.input(1), node.op === ops.Add ? sign : -sign, depth - 1),
  ];
}

/** Whether a term is `-mean * inverse`. */
const isOffset = ([value, sign]: Term, mean: Value, inverse: Value): boolean =>
  operandOrders(producerOf(value, ops.Mul)).some(
    ([factor, other]) => other === inverse && (sign < 0 ? factor : producerOf(factor, ops.Neg)?.input(0)) === mean,
  );

/** Keras multiplies out: `x * inverse + (bias - mean * inverse)`. */
const expandedLayerNorm = definePattern(ops.LayerNormalization, [ops.Add, ops.Sub], (node, b) => {
  const terms = termsOf(node.output, 1, 2);
  for (const [product, sign] of terms) {
    for (const [x, inverse] of operandOrders(sign > 0 ? producerOf(product, ops.Mul) : undefined)) {
      const found = inverseOf(inverse);
      const centred = found && centring(found.deviation);
      const offset = centred?.x === x && terms.find((term) => isOffset(term, centred.mean, inverse));
      const result = found && offset && normalized(b, ops.LayerNormalization, x, found.deviation, found.gain);
      if (!result) continue;
      const rest = terms.toSpliced(terms.indexOf(offset), 1);
      rest.splice(
        rest.findIndex((term) => term[0] === product && term[1] > 0),
        1,
      );
      return rest.reduce((total, [term, side]) => b.op(side > 0 ? ops.Add : ops.Sub, [total, term]), result);
    }
  }
  return undefined;
});

/** A normalisation takes in the gain that follows it, and then the bias. */
const parametersInto = (
  op: typeof ops.LayerNormalization | typeof ops.RMSNormalization,
  roots: readonly (typeof ops.Add)[],
) =>
  definePattern(op, roots, (node, b) => {
    const { x: y, constant } = withConstant(node) ?? {};
    const norm: Node<{ axis: number }> | undefined = soleProducer(y, op);
    if (!norm || !constant || norm.output !== y || norm.inputs[2] || norm.outputs.slice(1).some(isUsed))
      return undefined;
    const [x, scale] = norm.operands;
    const taken = x.dtype === constant.dtype && parameter(constant, x, norm.attrs.axis);
    if (!taken || (node.op === ops.Mul && uniformValue(scale) !== 1)) return undefined;
    return b.copy(norm, node.op === ops.Mul ? [x, taken] : [x, scale, taken])[0];
  });

export const normalizationPatterns: readonly OperatorPattern[] = [
  layerNorm,
  expandedLayerNorm,
  rmsNorm,
  parametersInto(ops.LayerNormalization, [ops.Mul, ops.Add]),
  parametersInto(ops.RMSNormalization, [ops.Mul]),
];
