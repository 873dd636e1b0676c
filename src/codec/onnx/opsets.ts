// What reading and writing both have to know of ONNX's history.

export const NEWEST_OPSET = 29;
export const OLDEST_WRITTEN_OPSET = 8;

/** The first opset of each IR version from 4 on. */
const IR_VERSION_STARTS = [9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28];

export const irVersionFor = (opset: number): number => 3 + IR_VERSION_STARTS.filter((first) => first <= opset).length;

export const isDefaultDomain = (domain: string | undefined): boolean => !domain || domain === 'ai.onnx';

/** An operand that was an attribute. `ints` became an int64 vector, and `float` a scalar of the data's type. */
export type FormerAttribute = readonly [position: number, name: string, kind: 'ints' | 'int' | 'int[1]' | 'float'];

interface Promotion {
  /** The first opset that has them as operands. */
  readonly since: number;
  readonly operands: readonly FormerAttribute[];
}

const promoted = (since: number, ...operands: FormerAttribute[]): Promotion => ({ since, operands });
const AXES: FormerAttribute = [1, 'axes', 'ints'];
const LATE_REDUCTIONS = ['L1', 'L2', 'LogSum', 'LogSumExp', 'Max', 'Mean', 'Min', 'Prod', 'SumSquare'];

const PROMOTIONS = new Map<string, Promotion>([
  ['Reshape', promoted(5, [1, 'shape', 'ints'])],
  ['Slice', promoted(10, [1, 'starts', 'ints'], [2, 'ends', 'ints'], [3, 'axes', 'ints'])],
  ['TopK', promoted(10, [1, 'k', 'int[1]'])],
  ['Clip', promoted(11, [1, 'min', 'float'], [2, 'max', 'float'])],
  ['Pad', promoted(11, [1, 'pads', 'ints'], [2, 'value', 'float'])],
  ['Dropout', promoted(12, [1, 'ratio', 'float'])],
  ['Split', promoted(13, [1, 'split', 'ints'])],
  ['Squeeze', promoted(13, AXES)],
  ['Unsqueeze', promoted(13, AXES)],
  ['ReduceSum', promoted(13, AXES)],
  ...LATE_REDUCTIONS.map((name) => [`Reduce${name}`, promoted(18, AXES)] as const),
  ['DFT', promoted(20, [2, 'axis', 'int'])],
]);

/** The operands of an operator that are still attributes at this opset. */
export function formerAttributes(type: string, opset: number): readonly FormerAttribute[] {
  const promotion = PROMOTIONS.get(type);
  return promotion && opset < promotion.since ? promotion.operands : [];
}

/** ONNX has no assertion, so one is written as a Gather that goes out of range, named with this and its message. */
export const ASSERTION_PREFIX = 'assertion: ';

/** The coefficients that HammingWindow had before opset 29 made them attributes. */
export const FORMER_HAMMING = { alpha: Math.fround(25 / 46), beta: Math.fround(21 / 46) };
