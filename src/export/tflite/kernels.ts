// What the kernel of each builtin takes, in LiteRT and in TensorFlow Lite Micro.
import type { DType } from '../../base/dtype.ts';
import { type Call, constantOf, typeOf } from './calls.ts';

export interface Runtime {
  readonly name: string;
  readonly isMicro: boolean;
  /** Whether int64 is written as int32 throughout. */
  readonly narrows: boolean;
}

export const heldAs = (dtype: DType, { narrows }: Runtime): DType => (narrows && dtype === 'int64' ? 'int32' : dtype);

const LETTERS: Readonly<Record<string, DType>> = {
  '?': 'bool',
  b: 'int8',
  B: 'uint8',
  s: 'int16',
  S: 'uint16',
  i: 'int32',
  I: 'uint32',
  l: 'int64',
  h: 'float16',
  f: 'float32',
  d: 'float64',
};

/** The element types that it takes as they are, those that it takes as quantised, and the most axes of a result. */
type Support = readonly [plain: string, quantized?: string, rank?: number];

export interface Kernel {
  readonly liteRt: Support;
  readonly micro?: Support;
  /** The operands that hold its data, where that is not only the first. The first of these decides the types. */
  readonly data?: readonly number[] | 'all';
  /** Each element of a result is one of the data's, so all are quantised alike. */
  readonly picks?: boolean;
  /** It can end in a ReLU. */
  readonly activates?: boolean;
}

const MOVED = '?bBsilf';
const NUMBERS = 'bBsilf';
const NARROW = 'bBs';

const BINARY = { data: [0, 1] };
const ARITHMETIC = { ...BINARY, activates: true };
const picking = (liteRt: Support, micro?: Support, data?: Kernel['data']): Kernel => ({
  liteRt,
  micro,
  data,
  picks: true,
});

const ROWS: readonly (readonly [builtins: string, kernel: Kernel])[] = [
  ['ADD MUL', { ...ARITHMETIC, liteRt: ['ilf', NARROW, 6], micro: ['if', 'bs', 4] }],
  ['SUB', { ...ARITHMETIC, liteRt: ['ilf', NARROW, 5], micro: ['if', 'bs', 4] }],
  ['DIV', { ...ARITHMETIC, liteRt: ['if', '', 5], micro: ['f', '', 4] }],
  ['MAXIMUM MINIMUM', picking(['ilf', NARROW, 5], ['if', 'bs', 4], 'all')],
  ['SQUARED_DIFFERENCE', { ...BINARY, liteRt: ['f', 'b', 4], micro: ['f', 'b', 4] }],
  ['POW', { ...BINARY, liteRt: ['f', '', 4] }],
  ['FLOOR_MOD', { ...BINARY, liteRt: ['ilf', '', 4], micro: ['f', '', 4] }],
  ['PRELU', { ...BINARY, liteRt: ['f', 'bB', 4], micro: ['f', 'b', 4] }],
  ['EQUAL NOT_EQUAL', { liteRt: ['?ilf', '', 4], micro: ['?if', '', 4] }],
  ['LESS LESS_EQUAL GREATER GREATER_EQUAL', { liteRt: ['ilf', '', 4], micro: ['if', '', 4] }],
  ['LOGICAL_AND LOGICAL_OR', { liteRt: ['?', '', 4], micro: ['?', '', 4] }],
  ['LOGICAL_NOT', { liteRt: ['?'], micro: ['?'] }],
  ['BITWISE_XOR', { liteRt: ['bBsSiI', '', 4] }],
  ['SELECT_V2', picking([MOVED, NARROW, 5], ['bsf', 'bs', 5], [1, 2])],
  ['NEG', { liteRt: ['ilf'], micro: ['f'] }],
  ['ABS', { liteRt: ['if', 'bs'], micro: ['f', 'bs'] }],
  ['SIGN', { liteRt: ['if'] }],
  ['ATAN2', { liteRt: ['f'] }],
  ['CEIL FLOOR ROUND SIN COS LOG SQRT RSQRT SQUARE', { liteRt: ['f'], micro: ['f'] }],
  ['EXP', { liteRt: ['f', 'bs'], micro: ['f'] }],
  ['LOGISTIC TANH RELU RELU6 LEAKY_RELU SOFTMAX', { liteRt: ['f', NARROW], micro: ['f', 'bs'] }],
  ['RELU_N1_TO_1 RELU_0_TO_1', { liteRt: ['f', 'bB'] }],
  ['HARD_SWISH LOG_SOFTMAX', { liteRt: ['f', 'bB'], micro: ['f', 'b'] }],
  ['ELU', { liteRt: ['f', 'b'], micro: ['f', 'b'] }],
  ['GELU', { liteRt: ['f', 'bB'] }],
  ['CAST', { liteRt: ['?bBsSiIlhfd'], micro: ['?bsiIf'] }],
  ['QUANTIZE', { liteRt: ['f', NARROW], micro: ['f', NARROW] }],
  ['DEQUANTIZE', { liteRt: ['h', NARROW], micro: ['', NARROW] }],

  ['RESHAPE', picking(['?bBsSiIlhfd', NARROW], ['?bBsif', NARROW])],
  ['SQUEEZE EXPAND_DIMS', picking([MOVED, NARROW, 7])],
  ['TRANSPOSE', picking([MOVED, NARROW, 6], ['bsf', 'bs', 5])],
  ['CONCATENATION', picking([MOVED, NARROW, 6], ['?bsif', 'bs', 6], 'all')],
  ['SPLIT', picking([NUMBERS, NARROW, 6], ['bsif', 'bs', 5], [1])],
  ['SPLIT_V', picking([NUMBERS, NARROW, 6], ['bsif', 'bs', 5])],
  ['SLICE', picking([MOVED, NARROW, 5], ['?bsif', 'bs', 5])],
  ['STRIDED_SLICE', picking([MOVED, NARROW, 5], ['?bsif', 'bs', 4])],
  ['GATHER', picking([MOVED, NARROW], ['bf', 'b'])],
  ['DYNAMIC_UPDATE_SLICE', picking(['?bsilf', 'bs'], ['bsif', 'bs', 6], [0, 1])],
  ['PAD', picking(['ilf', NARROW, 5], ['if', 'bs', 4])],
  ['PADV2', picking([NUMBERS, NARROW, 5], ['bsif', 'bs', 4], [0, 2])],
  ['MIRROR_PAD', picking([NUMBERS, NARROW, 5], ['bf', 'b', 5])],
  ['TILE', picking(['?bBilf', 'bB'])],
  ['BROADCAST_TO', picking([MOVED, NARROW, 8], ['?bsif', 'bs', 5])],
  ['FILL', picking(['?bsilf', 'bs'], ['bsif', 'bs'], [1])],
  ['DEPTH_TO_SPACE SPACE_TO_DEPTH', picking(['bBilf', 'bB'], ['bf', 'b'])],
  ['SHAPE', { liteRt: ['?bBsSiIlhfd'] }],
  ['BROADCAST_ARGS RANGE', { liteRt: ['il'] }],
  ['RANDOM_UNIFORM RANDOM_STANDARD_NORMAL', { liteRt: ['i'] }],
  ['WHERE', { liteRt: ['?'] }],

  ['SUM', { liteRt: ['ilf', 'bs'], micro: ['f', 'bs', 5] }],
  ['MEAN', { liteRt: ['f', NARROW], micro: ['f', 'bs', 5] }],
  ['REDUCE_PROD CUMSUM', { liteRt: ['ilf'] }],
  ['REDUCE_MAX REDUCE_MIN', picking(['ilf', NARROW], ['f', 'b', 5])],
  ['ARG_MAX ARG_MIN', { liteRt: ['if'], micro: ['f'] }],
  ['TOPK_V2', { liteRt: ['ilf'] }],
  ['UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN', { liteRt: ['if'] }],

  ['CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED', { activates: true, liteRt: ['f', NARROW], micro: ['f', 'bs'] }],
  ['TRANSPOSE_CONV', { data: [2], activates: true, liteRt: ['f', NARROW], micro: ['f', 'bs'] }],
  ['CONV_3D', { activates: true, liteRt: ['f'] }],
  ['BATCH_MATMUL', { ...BINARY, liteRt: ['f', 'bs', 5], micro: ['f', 'b', 5] }],
  ['MAX_POOL_2D', picking(['f', NARROW], ['f', 'bs'])],
  ['AVERAGE_POOL_2D', { liteRt: ['f', NARROW], micro: ['f', 'bs'] }],
  ['RESIZE_BILINEAR', { liteRt: ['f', NARROW], micro: ['f', 'b'] }],
  ['RESIZE_NEAREST_NEIGHBOR', picking(['bBsf', NARROW], ['bsf', 'bs'])],
  ['UNIDIRECTIONAL_SEQUENCE_LSTM', { liteRt: ['f'], micro: ['f'] }],
  ['IF WHILE', { liteRt: ['?'], micro: ['?'] }],
];

export const KERNELS: Readonly<Record<string, Kernel>> = Object.fromEntries(
  ROWS.flatMap(([builtins, kernel]) => builtins.split(' ').map((builtin) => [builtin, kernel])),
);

export function dataPositions({ builtin, operands }: Call): readonly number[] {
  const { data = [0] } = KERNELS[builtin];
  return data === 'all' ? [...operands.keys()] : data;
}

const supportIn = (builtin: string, { isMicro }: Runtime): Support | undefined =>
  isMicro ? KERNELS[builtin].micro : KERNELS[builtin].liteRt;

const includes = (letters: string, dtype: DType): boolean => [...letters].some((letter) => LETTERS[letter] === dtype);

export const takes = (builtin: string, dtype: DType, runtime: Runtime): boolean =>
  includes(supportIn(builtin, runtime)?.[0] ?? '', heldAs(dtype, runtime));

export const takesQuantized = (builtin: string, dtype: DType, runtime: Runtime): boolean =>
  includes(supportIn(builtin, runtime)?.[1] ?? '', dtype);

export interface Shortfall {
  readonly reason: string;
  /** The element type that the kernel lacks, if that is what is wrong. */
  readonly dtype?: DType;
  /** It has too many axes. */
  readonly isRank?: boolean;
}

/** Why a runtime cannot make a call. */
export function shortfallOf(call: Call, runtime: Runtime): Shortfall | undefined {
  const { builtin, operands, types } = call;
  const support = supportIn(builtin, runtime);
  if (!support) return { reason: `${runtime.name} has no ${builtin}` };
  const data = operands[dataPositions(call)[0]] ?? operands[0];
  const given = data ? typeOf(data) : types[0];
  const converts = builtin.endsWith('QUANTIZE');
  const dtype = [given.dtype, ...(builtin === 'CAST' ? [types[0].dtype] : [])].find(
    (each) => !takes(builtin, each, runtime) && !(converts && takesQuantized(builtin, each, runtime)),
  );
  if (dtype) return { reason: `${runtime.name} has no ${builtin} for ${dtype}`, dtype };
  const [, , most = Infinity] = support;
  if ([given, ...types].some(({ shape = [] }) => shape.length > most))
    return { reason: `${builtin} takes at most ${most} axes`, isRank: true };
  if (runtime.isMicro && builtin === 'STRIDED_SLICE' && !operands.slice(1).every(constantOf))
    return { reason: `${runtime.name} needs the bounds of a slice to be constants` };
  return undefined;
}
