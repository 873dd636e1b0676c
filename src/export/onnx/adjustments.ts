// Where an operator's ONNX form at some opset is not simply its own operands and attributes.

import { isFloat } from '../../base/dtype.ts';
import { normalizeAxes } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import { FORMER_HAMMING } from '../../codec/onnx/opsets.ts';
import type { Signature } from '../../codec/onnx/signatures.ts';
import * as dim from '../../dim/index.ts';
import { sameAttrs } from '../../ir/attrs.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { AttrsOfOp } from '../../ir/op.ts';
import { type Refusal, refuse } from '../../ir/op.ts';
import { lengthOf, numberIn, numbersIn, staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { isLastAxis } from '../common/forms.ts';
import type { Attribute } from './protos.ts';

/** A node as an opset has it: ONNX's operator, with its operands and attributes. */
export interface Spelling {
  readonly type: string;
  readonly signature: Signature;
  readonly inputs: (Value | Tensor | undefined)[];
  readonly attrs: Map<string, Attribute>;
}

/** Changes a spelling in place, or says why there is none. */
type Adjustment = (spelling: Spelling, node: Node, opset: number) => unknown;

/** The operators that had another name: that name, and the opset which ended it. */
const FORMER_NAMES = new Map<string, readonly [string, number]>([
  ['Resize', ['Upsample', 10]],
  ['ScatterElements', ['Scatter', 11]],
  ['While', ['Loop', Infinity]],
]);

export function typeAt({ op }: Pick<Node, 'op'>, opset: number): string {
  const former = FORMER_NAMES.get(op.name);
  return former && opset < former[1] ? former[0] : op.name;
}

/** Refuses the values of a string attribute that came with the opset given for each. */
const choicesSince =
  (name: string, since: Readonly<Record<string, number>>): Adjustment =>
  ({ type }, { attrs }, opset) =>
    opset < since[attrs[name] as string] && refuse(`${type} has no ${name} '${attrs[name]}'`);

const inOrder =
  (...adjustments: Adjustment[]): Adjustment =>
  (...args) =>
    adjustments.reduce<unknown>((outcome, adjust) => outcome || adjust(...args), undefined);

/** Before opset 11 an axis could not count from the end. `added` is for axes of the result. */
const forwardAxes =
  (position: number, added = false): Adjustment =>
  ({ inputs }, node, opset) => {
    const axes = numbersIn(node.inputs[position]?.tensor);
    const rank = node.input(0).tensor.shape?.length;
    if (opset >= 11 || !axes?.some((axis) => axis < 0)) return undefined;
    if (rank === undefined) return refuse('an axis that counts from the end needs a known rank');
    inputs[position] = Tensor.vector('int64', normalizeAxes(axes, rank + (added ? axes.length : 0)));
    return undefined;
  };

/** Before opset 11, ONNX's inference takes the axes of a Squeeze to be in order. */
const sortedAxes: Adjustment = ({ inputs }, _, opset) => {
  const axes = inputs[1] instanceof Tensor ? inputs[1] : inputs[1]?.constant;
  if (opset < 11 && axes) inputs[1] = Tensor.vector('int64', axes.numbers().toSorted());
};

const reduction = inOrder(({ attrs }, { inputs: [, axes] }, opset) => {
  if (opset < 18 && axes && lengthOf(axes.tensor)) attrs.delete('noop_with_empty_axes');
}, forwardAxes(1));

const lastAxisOnly: Adjustment = ({ type }, node, opset) =>
  opset < 13 && !isLastAxis(node) && refuse(`${type} works on the last axis only`);

/** Optional for ONNX, but many of its readers need it. */
const withKernelShape =
  (position: number): Adjustment =>
  ({ attrs }, node) => {
    const value = staticShape(node.input(position).tensor.shape?.slice(2));
    if (value) attrs.set('kernel_shape', { kind: 'ints', value });
  };

const recurrence: Adjustment = ({ type, attrs }, node) => {
  for (const name of ['allow_empty', 'activations', 'activation_alpha', 'activation_beta']) attrs.delete(name);
  const functions = ops.activationsOf((node as ops.RecurrentNode).attrs);
  const defaults = ops.CELL_FAMILIES[type as ops.CellKind].functions;
  if (functions.every(({ name }, i) => name === defaults[i % defaults.length])) return;
  attrs.set('activations', { kind: 'strings', value: functions.map(({ name }) => name) });
  for (const [i, constant] of (['alpha', 'beta'] as const).entries()) {
    const takers = functions.filter(({ name }) => ops.CELL_ACTIVATIONS[name].defaults.length > i);
    if (takers.length === 0) continue;
    // onnxruntime's RNN looks a constant up by direction. Repeating a lone one suits that and the standard too.
    const listed = type === 'RNN' && takers.length < functions.length ? [takers[0], takers[0]] : takers;
    attrs.set(`activation_${constant}`, { kind: 'floats', value: listed.map((each) => each[constant]) });
  }
};

const NOTHING = Tensor.vector('float32', []);

/** Upsample and the first Resize had one behaviour, and scales alone. */
function legacyResize({ type, inputs, attrs }: Spelling, node: Node, opset: number): Refusal | undefined {
  const { mode, coordinate_transformation_mode: coordinates, nearest_mode: rounding } = node.attrs;
  const scales = node.inputs[2];
  const factors = numbersIn(scales?.tensor);
  // Upsample cannot shrink. The first Resize rounds down where it enlarges, and up where it shrinks.
  const enlarges = factors?.every((factor) => factor >= 1);
  const shrinks = factors?.every((factor) => factor <= 1);
  const fits =
    opset < 10
      ? enlarges !== false && (mode === 'linear' || rounding === 'floor')
      : mode === 'linear' || (rounding === 'floor' && enlarges) || (rounding === 'ceil' && shrinks);
  if (!scales || mode === 'cubic' || coordinates !== 'asymmetric' || !fits)
    return refuse(`${type} only scales with asymmetric coordinates, linearly or by rounding down`);
  for (const name of ['coordinate_transformation_mode', 'nearest_mode', 'cubic_coeff_a']) attrs.delete(name);
  inputs.splice(1, 3, opset < 9 ? undefined : scales);
  if (opset >= 9) return undefined;
  if (!factors) return refuse(`${type} needs a constant for 'scales'`);
  attrs.set('scales', { kind: 'floats', value: factors });
  return undefined;
}

const resize: Adjustment = (spelling, node, opset) => {
  if (opset < 11) return legacyResize(spelling, node, opset);
  if (opset < 13) for (const position of [1, 2]) spelling.inputs[position] ??= NOTHING;
  const retired = opset >= 13 && node.attrs.coordinate_transformation_mode === 'tf_half_pixel_for_nn';
  return retired && refuse("Resize has no coordinate_transformation_mode 'tf_half_pixel_for_nn'");
};

/** Before opset 18 a Split makes only equal parts. From then on, onnxruntime makes no equal parts of an empty axis. */
export function needsSizes(node: Node, opset: number): boolean {
  const { axis, num_outputs: count, even } = node.attrs as AttrsOfOp<typeof ops.Split>;
  const length = node.input(0).tensor.shape?.[axis];
  if (node.inputs[1]) return false;
  if (opset >= 18) return (even || count === 1) && !dim.provedAtMost(1, length ?? 0);
  if (count === 1) return false;
  const isEqual = length === undefined ? undefined : dim.equal(dim.mod(length, count), 0);
  return !(isEqual ?? even);
}

const scatterReductions = choicesSince('reduction', { max: 18, min: 18, mean: 29 });
const REDUCTIONS = ['L1', 'L2', 'LogSum', 'LogSumExp', 'Max', 'Mean', 'Min', 'Prod', 'Sum', 'SumSquare'];

export const ADJUSTMENTS: ReadonlyMap<string, Adjustment> = new Map(
  Object.entries<Adjustment>({
    ...Object.fromEntries(REDUCTIONS.map((name) => [`Reduce${name}`, reduction])),
    Squeeze: inOrder(forwardAxes(1), sortedAxes),
    Unsqueeze: forwardAxes(1, true),
    Slice: inOrder(({ inputs }, node, opset) => {
      if (opset < 10 && numbersIn(node.inputs[4]?.tensor)?.every((step) => step === 1)) inputs[4] = undefined;
    }, forwardAxes(3)),
    Split({ attrs }, node, opset) {
      attrs.delete('even');
      if (opset < 18 || node.inputs[1]) attrs.delete('num_outputs');
      return needsSizes(node, opset) && refuse('Split needs the sizes of its parts');
    },
    Identity({ attrs }) {
      attrs.delete('opaque');
    },
    // The writer says it in another way.
    Reshape({ attrs }, _, opset) {
      if (opset < 14) attrs.delete('allowzero');
    },
    Clip(spelling, { inputs, output: { dtype } }, opset) {
      // ONNX would take the last finite number for a bound that is left out.
      for (const [i, open] of isFloat(dtype) ? [-Infinity, Infinity].entries() : [])
        spelling.inputs[i + 1] ??= Tensor.scalar(dtype, open);
      const [min = -Infinity, max = Infinity] = inputs.slice(1).map((bound) => numberIn(bound?.tensor));
      return opset < 11 && !(min <= max) && refuse('the bounds of a Clip cannot cross');
    },
    TopK: (_, node, opset) => opset < 10 && numberIn(node.input(1).tensor) === 0 && refuse('TopK needs a positive k'),
    STFT: (_, node) => node.input(0).tensor.shape?.length === 2 && refuse('STFT takes three axes'),
    Softmax: lastAxisOnly,
    LogSoftmax: lastAxisOnly,
    Hardmax: lastAxisOnly,
    Gemm({ inputs }, node, opset) {
      if (opset < 11) inputs[2] ??= Tensor.vector(node.output.dtype, [0]);
    },
    // ONNX's checker cannot expand it without them.
    MeanVarianceNormalization: ({ attrs }, node) =>
      attrs.set('axes', { kind: 'ints', value: node.attrs.axes as number[] }),
    Conv: withKernelShape(1),
    ConvTranspose: withKernelShape(1),
    ConvInteger: withKernelShape(1),
    QLinearConv: withKernelShape(3),
    Pad: choicesSince('mode', { wrap: 19 }),
    ScatterElements: scatterReductions,
    ScatterND: scatterReductions,
    Resize: inOrder(choicesSince('coordinate_transformation_mode', { half_pixel_symmetric: 19 }), resize),
    RNN: recurrence,
    GRU: recurrence,
    LSTM: recurrence,
    DFT({ inputs }, node, opset) {
      if (opset < 20) inputs[2] ??= Tensor.scalar('int64', node.input(0).tensor.shape ? node.input(0).rank - 2 : -2);
    },
    HammingWindow({ attrs }, node, opset) {
      if (opset >= 29) return undefined;
      attrs.delete('alpha');
      attrs.delete('beta');
      return !sameAttrs(FORMER_HAMMING, node.attrs) && refuse('HammingWindow has fixed coefficients');
    },
    Optional({ attrs }, { inputs: [content], output: { type } }) {
      attrs.clear();
      if (!content && type.kind === 'optional') attrs.set('type', { kind: 'opaque', value: type.content });
    },
    GridSample({ attrs }, node, opset) {
      if (opset >= 20) return undefined;
      if (node.attrs.mode === 'cubic') attrs.set('mode', { kind: 'string', value: 'bicubic' });
      return (node.input(0).tensor.shape?.length ?? 4) !== 4 && refuse('GridSample takes only images');
    },
    RoiAlign({ attrs }, node, opset) {
      const isOld = opset < 16 && node.attrs.coordinate_transformation_mode === 'output_half_pixel';
      if (isOld) attrs.delete('coordinate_transformation_mode');
      return opset < 16 && !isOld && refuse("RoiAlign has no coordinate_transformation_mode 'half_pixel'");
    },
  }),
);
