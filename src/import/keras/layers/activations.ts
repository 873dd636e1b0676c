// Activation functions, and the layers that are one.
import { range } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { isJsonObject } from '../../../codec/json.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import { countTo, relu6, sizeOf, square, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { KerasTensor } from '../arguments.ts';
import { isKerasModule } from '../builtins.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import { EXPORT_HINT, type Writer } from '../spec.ts';
import { floatType, policyOf } from '../types.ts';
import { multipliedBy } from './masks.ts';
import { intsOf, someAxes } from './settings.ts';

type Formula = (b: Builder, x: Value) => Value;

export interface Activation extends ops.Activation {
  /** Set where integers stay integers. The others take them as floats. */
  readonly takesIntegers?: boolean;
}

const formula = (apply: Formula): Activation => ({ apply });
const direct = (op: AnyOp) => formula((b, x) => b.node(op, [x]).output);

/** The entries from the largest down, their running sums, and the threshold that would keep each and those before it. */
function ranked(b: Builder, x: Value) {
  const [sorted] = b.ops(ops.TopK, [x, vectorOf(b, [sizeOf(b, x, -1)])]);
  const counts = ops.castTo(b, b.op(ops.Add, [countTo(b, sizeOf(b, x, -1)), 1]), x.dtype);
  const sums = b.op(ops.CumSum, [sorted, -1]);
  return { sorted, sums, thresholds: b.op(ops.Div, [b.op(ops.Sub, [sums, 1]), counts]) };
}

/** Before 3.16, Keras adds up the running sums in place of the entries. */
const OLD_SPARSEMAX = formula((b, x) => {
  const { sorted, sums, thresholds } = ranked(b, x);
  const support = b.op(ops.Greater, [sorted, thresholds]);
  const total = b.op(ops.ReduceSum, [multipliedBy(b, sums, support), [-1]]);
  const count = b.op(ops.ReduceSum, [ops.castTo(b, support, x.dtype), [-1]]);
  return b.op(ops.Relu, [b.op(ops.Sub, [x, b.op(ops.Div, [b.op(ops.Sub, [total, 1]), count])])]);
});

/** Projects onto the simplex: takes away the threshold above which the entries sum to 1. */
function sparsemax(b: Builder, x: Value): Value {
  const { thresholds } = ranked(b, x);
  return b.op(ops.Relu, [b.op(ops.Sub, [x, b.op(ops.ReduceMax, [thresholds, [-1]])])]);
}

const silu = formula((b, x) => b.op(ops.Mul, [x, b.op(ops.Sigmoid, [x])]));

export const ACTIVATIONS: Readonly<Record<string, Activation>> = {
  linear: ops.namedActivation('Affine'),
  relu: { ...ops.namedActivation('Relu'), takesIntegers: true },
  sigmoid: ops.namedActivation('Sigmoid'),
  tanh: ops.namedActivation('Tanh'),
  elu: ops.namedActivation('Elu'),
  softplus: ops.namedActivation('Softplus'),
  softsign: ops.namedActivation('Softsign'),
  leaky_relu: ops.namedActivation('LeakyRelu', 0.2),
  hard_sigmoid: ops.namedActivation('HardSigmoid', 1 / 6, 0.5),
  relu6: { apply: relu6, takesIntegers: true },
  selu: direct(ops.Selu),
  celu: direct(ops.Celu),
  gelu: direct(ops.Gelu),
  gelu_new: formula((b, x) => b.op(ops.Gelu, [x], { approximate: 'tanh' })),
  mish: direct(ops.Mish),
  exponential: direct(ops.Exp),
  softmax: direct(ops.Softmax),
  log_softmax: direct(ops.LogSoftmax),
  silu,
  swish: silu,
  hard_silu: direct(ops.HardSwish),
  hard_swish: direct(ops.HardSwish),
  hard_tanh: formula((b, x) => b.op(ops.Clip, [x, -1, 1])),
  hard_shrink: formula((b, x) => b.op(ops.Shrink, [x], { lambd: 0.5 })),
  soft_shrink: formula((b, x) => b.op(ops.Shrink, [x], { lambd: 0.5, bias: 0.5 })),
  tanh_shrink: formula((b, x) => b.op(ops.Sub, [x, b.op(ops.Tanh, [x])])),
  log_sigmoid: formula((b, x) => b.op(ops.Neg, [b.op(ops.Softplus, [b.op(ops.Neg, [x])])])),
  sparse_sigmoid: ops.namedActivation('HardSigmoid', 0.5, 0.5),
  sparse_plus: formula((b, x) => {
    const bend = square(b, b.op(ops.HardSigmoid, [x], { alpha: 0.5, beta: 0.5 }));
    return b.op(ops.Where, [b.op(ops.Less, [x, 1]), bend, x]);
  }),
  squareplus: formula((b, x) =>
    b.op(ops.Mul, [b.op(ops.Add, [x, b.op(ops.Sqrt, [b.op(ops.Add, [square(b, x), 4])])]), 0.5]),
  ),
  sparsemax: formula(sparsemax),
  glu: formula((b, x) => {
    const [value, gate] = b.ops(ops.Split, [x], { axis: -1, num_outputs: 2 });
    return b.op(ops.Mul, [value, b.op(ops.Sigmoid, [gate])]);
  }),
};

const OLD_HARD_SIGMOID = ops.namedActivation('HardSigmoid', 0.2, 0.5);

export function namedActivation(name: string, writer: Writer): Activation {
  if (name === 'hard_sigmoid' && !writer.since(3)) return OLD_HARD_SIGMOID;
  if (name === 'sparsemax' && writer.since(3) && !writer.since(3, 16)) return OLD_SPARSEMAX;
  // TensorFlow's own functions were saved under their inner names.
  const plain = name.replace(/_v2$/, '');
  if (Object.hasOwn(ACTIVATIONS, plain)) return ACTIVATIONS[plain];
  return fail('unsupported', `the activation '${name}' is custom, or not supported`, { hint: EXPORT_HINT });
}

/** The activations that neither TensorFlow nor its Keras had before some release. */
const FIRST_RELEASES: readonly (readonly [names: RegExp, major: number, minor: number])[] = [
  [/^gelu$/, 2, 4],
  [/^mish$/, 2, 13],
  [/^(celu|glu|squareplus|hard_(silu|swish|tanh)|\w+_shrink|sparse\w+)$/, 3, 0],
];

/** A file keeps only the name of a function. One that its Keras lacked was someone's own. */
function checkIsBuiltIn({ writer, context }: Call, name: string): void {
  const [, major, minor] = FIRST_RELEASES.find(([names]) => names.test(name)) ?? [];
  // Only TF.js has gelu_new.
  const isNewer = name === 'gelu_new' || (major !== undefined && !writer.since(major, minor));
  if (!isNewer || writer.isTfjs) return;
  const reason = `the activation '${name}' is custom, and may differ from the usual function of that name`;
  context.session.notify('assumed-activation', reason);
}

/** The activation that a setting holds: a name, a function or a layer. */
export function activationOf(call: Call, setting = 'activation', fallback = 'linear'): Activation {
  const given = call.config.raw(setting) ?? fallback;
  if (!isJsonObject(given)) {
    checkIsBuiltIn(call, String(given));
    return namedActivation(String(given), call.writer);
  }
  if (call.layer.parts.some(({ slot }) => slot === setting))
    return formula((_, x) => call.cast(call.part(setting, new KerasTensor(x)).run()[0]));
  const { class_name, config, module } = given;
  const isBuiltIn = module === undefined || isKerasModule(module);
  if (isBuiltIn && isJsonObject(config) && Object.hasOwn(PLAIN_LAYERS, String(class_name))) {
    const spec = { className: String(class_name), name: '', config, entry: given };
    const inner = call.part({ ...call.layer, spec, kind: ACTIVATION_LAYERS[spec.className], variables: [] }, []);
    const activation = PLAIN_LAYERS[spec.className](inner);
    inner.finish();
    call.resultType = policyOf(spec) ?? call.resultType;
    return activation;
  }
  const name = typeof config === 'string' ? config : String(class_name);
  return namedActivation(isBuiltIn ? name : `${module ?? 'custom'}.${name}`, call.writer);
}

export const activated = (call: Call, x: Value): Value => activationOf(call).apply(call.b, x);

const beyond = (b: Builder, x: Value, alpha: number) =>
  isFloat(x.dtype) ? b.op(ops.ThresholdedRelu, [x], { alpha }) : b.op(ops.Where, [b.op(ops.Greater, [x, alpha]), x, 0]);

function rectifier({ config }: Call): Activation {
  const saved = config.raw('max_value');
  const slope = config.float('negative_slope', 0);
  const threshold = config.float('threshold', 0);
  const most = saved === undefined ? undefined : config.float('max_value');
  if (threshold === 0 && most === undefined)
    return slope === 0 ? ACTIVATIONS.relu : ops.namedActivation('LeakyRelu', slope);
  const apply: Formula = (b, x) => {
    const above = threshold === 0 ? x : beyond(b, x, threshold);
    const kept = most === undefined ? above : b.op(ops.Clip, [above, 0, most]);
    if (slope === 0) return kept;
    return b.op(ops.Sub, [kept, b.op(ops.Mul, [b.op(ops.Relu, [b.op(ops.Sub, [threshold, x])]), slope])]);
  };
  return { apply, takesIntegers: true };
}

/** The layers without weights that may stand as another layer's activation. */
const PLAIN_LAYERS: Readonly<Record<string, (call: Call) => Activation>> = {
  Activation: (call) => activationOf(call),
  ReLU: rectifier,
  LeakyReLU({ config, writer }) {
    const slope = config.float('negative_slope', config.float('alpha', 0.3));
    return slope === 0 && !writer.since(3) ? ACTIVATIONS.relu : ops.namedActivation('LeakyRelu', slope);
  },
  ELU: ({ config }) => ops.namedActivation('Elu', config.float('alpha', 1)),
  ThresholdedReLU: ({ config }) => ops.namedActivation('ThresholdedRelu', config.float('theta', 1)),
};

const HIDDEN_SCORE = -1e9;

/** Keras's Softmax layer takes numbers above a half for true. */
const isShown = (b: Builder, mask: Value) => (mask.dtype === 'bool' ? mask : b.op(ops.Greater, [mask, 0.5]));

/** Pushes the scores that a mask hides far down, by replacing them or by adding to them. */
export function hideScores(b: Builder, scores: Value, mask: Value | undefined, replace: boolean): Value {
  if (!mask) return scores;
  if (replace) return b.op(ops.Where, [isShown(b, mask), scores, HIDDEN_SCORE]);
  const shifts =
    mask.dtype === 'bool'
      ? b.op(ops.Where, [mask, b.scalar(scores.dtype, 0), HIDDEN_SCORE])
      : b.op(ops.Mul, [b.op(ops.Sub, [1, ops.castTo(b, mask, scores.dtype)]), HIDDEN_SCORE]);
  return b.op(ops.Add, [scores, shifts]);
}

/** Whether Keras's Softmax layer replaces hidden scores. tf_keras has a `setting` for it. */
export const replacesScores = ({ config, writer }: Call, setting: string, mask: Value | undefined): boolean =>
  config.bool(setting, mask !== undefined && writer.since(3, 13));

/** From 3.10, Keras's Softmax layer applies the mask again, so that a row that is all hidden gives zeros. */
export function hideShares({ b, writer }: Call, shares: Value, mask: Value | undefined): Value {
  if (!mask || !writer.since(3, 10)) return shares;
  return multipliedBy(b, shares, mask.dtype !== 'bool' && writer.since(3, 13) ? isShown(b, mask) : mask);
}

export function softmaxOver(b: Builder, x: Value, axes: readonly number[], op = ops.Softmax): Value {
  if (someAxes(axes).length === 1) return b.op(op, [x], { axis: axes[0] });
  const shifted = b.op(ops.Sub, [x, b.op(ops.ReduceMax, [x, axes])]);
  const powers = b.op(ops.Exp, [shifted]);
  const total = b.op(ops.ReduceSum, [powers, axes]);
  return op === ops.Softmax ? b.op(ops.Div, [powers, total]) : b.op(ops.Sub, [shifted, b.op(ops.Log, [total])]);
}

/** The input of a layer that makes floats of integers whatever its policy. */
const asFloats = ({ b, x, writer }: Call) => ops.castTo(b, x, floatType(writer, x.dtype));

const asLayer = (activation: (call: Call) => Activation): LayerKind => ({
  keepsMask: true,
  call(call) {
    const chosen = activation(call);
    if (chosen === ACTIVATIONS.linear) return call.tensor;
    return chosen.apply(call.b, chosen.takesIntegers ? call.x : asFloats(call));
  },
});

export const ACTIVATION_LAYERS: LayerKinds = {
  ...Object.fromEntries(Object.entries(PLAIN_LAYERS).map(([name, activation]) => [name, asLayer(activation)])),
  PReLU: {
    variables: () => ({ alpha: true }),
    keepsMask: true,
    call(call) {
      call.config.ignore('shared_axes');
      const alpha = call.optional('alpha', range(call.x.rank - 1).fill(-1));
      if (alpha) return call.b.op(ops.PRelu, [call.real, alpha]);
      const start = call.layer.spec.config.alpha_initializer;
      if (isJsonObject(start) && start.class_name === 'Zeros') return call.b.op(ops.Relu, [call.real]);
      return fail('unsupported', 'the PReLU was saved before it had weights', {
        hint: 'Call the model once, and save it again.',
      });
    },
  },
  Softmax: {
    parameters: ['mask'],
    keepsMask: true,
    call(call) {
      const { b, givenMasks, config, layer, writer } = call;
      const [mask] = givenMasks;
      const x = mask && !isFloat(call.x.dtype) ? ops.castTo(b, call.x, 'float32') : asFloats(call);
      const scores = hideScores(b, x, mask, replacesScores(call, 'robust_masking', mask));
      const isAll = layer.spec.config.axis === null && writer.since(2, 14);
      const axes = isAll ? range(scores.rank) : intsOf(config, 'axis', [-1]);
      // Over a list of axes Keras takes this form, which differs where every score is hidden.
      const shares =
        mask && !isAll && axes.length > 1
          ? b.op(ops.Exp, [b.op(ops.Sub, [scores, b.op(ops.ReduceLogSumExp, [scores, axes])])])
          : softmaxOver(b, scores, axes);
      return hideShares(call, shares, mask);
    },
  },
};
