import { fail } from '../../../base/errors.ts';
import type { Edge, SymbolNode } from '../../../codec/mxnet/symbol.ts';
import type { Converter } from '../call.ts';
import { CONTROL } from './control.ts';
import { CREATION } from './creation.ts';
import { DETECTION } from './detection.ts';
import { BROADCASTING, ELEMENTWISE } from './elementwise.ts';
import { IMAGES } from './images.ts';
import { INDEXING } from './indexing.ts';
import { LAYERS } from './layers.ts';
import { LOSS_HEADS, NORMALIZATIONS } from './normalization.ts';
import { POOLS } from './pooling.ts';
import { PRODUCTS } from './products.ts';
import { RECURRENCES } from './recurrent.ts';
import { REDUCTIONS } from './reductions.ts';
import { SHAPES } from './shapes.ts';

const CONVERTERS: ReadonlyMap<string, Converter> = new Map(
  [
    BROADCASTING,
    CONTROL,
    CREATION,
    DETECTION,
    ELEMENTWISE,
    IMAGES,
    INDEXING,
    LAYERS,
    LOSS_HEADS,
    NORMALIZATIONS,
    POOLS,
    PRODUCTS,
    RECURRENCES,
    REDUCTIONS,
    SHAPES,
  ].flatMap((table) => Object.entries(table)),
);

/** Other names, which older versions saved. */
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
  slice: ['crop'],
  sum: ['sum_axis'],
};

const USUAL_NAMES: ReadonlyMap<string, string> = new Map(
  Object.entries(ALIASES).flatMap(([name, others]) => others.map((other) => [other, name])),
);

export const operatorsRead = (): string[] => [...CONVERTERS.keys(), ...USUAL_NAMES.keys()];

export const nameOf = ({ op }: SymbolNode): string => USUAL_NAMES.get(op) ?? op;

export const lookUp = (node: SymbolNode): Converter =>
  CONVERTERS.get(nameOf(node)) ?? fail('unsupported', `the operator ${node.op} is not supported`);

/** The inputs that inference reads. */
export const operandsOf = (node: SymbolNode): readonly Edge[] =>
  Object.hasOwn(LOSS_HEADS, nameOf(node)) ? node.inputs.slice(0, 1) : node.inputs;

/** Whether all its operands and its result have one shape. */
export const isElementwise = (node: SymbolNode): boolean => Object.hasOwn(ELEMENTWISE, nameOf(node));

export const keepsShape = (node: SymbolNode, position: number): boolean =>
  isElementwise(node) ||
  (position === 0 && (Object.hasOwn(NORMALIZATIONS, nameOf(node)) || nameOf(node) === 'LeakyReLU'));
