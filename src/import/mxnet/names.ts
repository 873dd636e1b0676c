// What operators are called, and which of their inputs count.
import type { Edge, SymbolNode } from '../../codec/mxnet/symbol.ts';

/** Other names, which older versions saved or which differ only in training. */
const ALIASES: Readonly<Record<string, readonly string[]>> = {
  BatchNorm: ['BatchNorm_v1'],
  BlockGrad: ['stop_gradient'],
  Cast: ['cast', 'amp_cast'],
  Concat: ['concat', '_rnn_param_concat'],
  Convolution: ['Convolution_v1'],
  Embedding: ['_contrib_SparseEmbedding'],
  Flatten: ['flatten'],
  Pad: ['pad'],
  Reshape: ['reshape'],
  SliceChannel: ['split'],
  SoftmaxOutput: ['Softmax'],
  SwapAxis: ['swapaxes'],
  _contrib_box_nms: ['_contrib_box_non_maximum_suppression'],
  _copy: ['identity'],
  _div_scalar: ['_DivScalar'],
  _maximum: ['_Maximum'],
  _maximum_scalar: ['_MaximumScalar'],
  _minimum: ['_Minimum'],
  _minimum_scalar: ['_MinimumScalar'],
  _minus_scalar: ['_MinusScalar'],
  _mul_scalar: ['_MulScalar'],
  _plus_scalar: ['_PlusScalar'],
  _power: ['_Power'],
  _power_scalar: ['_PowerScalar'],
  _random_normal: ['normal'],
  _random_uniform: ['uniform'],
  _rdiv_scalar: ['_RDivScalar'],
  _rminus_scalar: ['_RMinusScalar'],
  _rpower_scalar: ['_RPowerScalar'],
  _zeros: ['_zeros_without_dtype'],
  add_n: ['ElementWiseSum'],
  broadcast_add: ['broadcast_plus'],
  broadcast_axis: ['broadcast_axes'],
  broadcast_sub: ['broadcast_minus'],
  elemwise_add: ['_Plus', '_plus', '_add'],
  elemwise_div: ['_Div', '_div'],
  elemwise_mul: ['_Mul', '_mul'],
  elemwise_sub: ['_Minus', '_minus', '_sub'],
  max: ['max_axis'],
  min: ['min_axis'],
  pick: ['choose_element_0index'],
  reverse: ['flip'],
  round: ['_contrib_round_ste'],
  sign: ['_contrib_sign_ste'],
  slice: ['crop'],
  sum: ['sum_axis'],
};

export const USUAL_NAMES: ReadonlyMap<string, string> = new Map(
  Object.entries(ALIASES).flatMap(([name, others]) => others.map((other) => [other, name])),
);

export const nameOf = ({ op }: SymbolNode): string => USUAL_NAMES.get(op) ?? op;

const LOSS_HEADS = [
  'LinearRegressionOutput',
  'LogisticRegressionOutput',
  'MAERegressionOutput',
  'SVMOutput',
  'SoftmaxOutput',
] as const;

export type LossHead = (typeof LOSS_HEADS)[number];

/** The inputs that inference reads. Labels are not among them: a loss head does not read its own. */
export const operandsOf = (node: SymbolNode): readonly Edge[] =>
  LOSS_HEADS.includes(nameOf(node) as LossHead) ? node.inputs.slice(0, 1) : node.inputs;
