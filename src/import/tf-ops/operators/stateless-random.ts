// The operators whose numbers follow from their operands alone. On a CPU, TensorFlow takes them from Philox 4×32-10.
import { range } from '../../../base/arrays.ts';
import { DTYPES, type DType, isInteger } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder, Input } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { countTo, int64, over, plus, reshape, sliceAxis, stack, toSize } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumber } from '../../common/values.ts';
import type { Call, Converter, Converters } from '../converter.ts';

const ROUNDS = 10;
const MULTIPLIERS = [0xd2511f53, 0xcd9e8d57];
const KEY_STEPS = [0x9e3779b9, 0xbb67ae85];
const SCRAMBLING_KEY = 0x02461e293ec8f720n;
const PHILOX = 1;
const AUTOMATIC = 3;
const MANTISSA_BITS: Partial<Record<DType, number>> = { bfloat16: 7, float16: 10, float32: 23, float64: 52 };

/** All are uint64 scalars. */
interface Generator {
  readonly key: Value;
  readonly counter: readonly [low: Value, high: Value];
}

const lowBits = (b: Builder, x: Value, count = 32): Value => b.op(ops.BitwiseAnd, [x, 2 ** count - 1]);
const highWord = (b: Builder, x: Value): Value => b.op(ops.BitShift, [x, 32], { direction: 'RIGHT' });
const wordsOf = (b: Builder, x: Value): Value[] => [lowBits(b, x), highWord(b, x)];
const joinWords = (b: Builder, low: Value, high: Value): Value =>
  b.op(ops.BitwiseOr, [low, b.op(ops.BitShift, [high, 32], { direction: 'LEFT' })]);
const element = (b: Builder, x: Value, index: number): Value => ops.castTo(b, b.op(ops.Gather, [x, index]), 'uint64');

/** The four 32-bit words of a block, each in a uint64. */
function philox(b: Builder, { key, counter }: Generator): Value[] {
  const xor = (...terms: Value[]) => terms.reduce((x, y) => b.op(ops.BitwiseXor, [x, y]));
  let keys = wordsOf(b, key);
  let words = counter.flatMap((half) => wordsOf(b, half));
  for (const _ of range(ROUNDS)) {
    const [first, second] = MULTIPLIERS.map((factor, i) => wordsOf(b, b.op(ops.Mul, [words[2 * i], factor])));
    words = [xor(second[1], words[1], keys[0]), second[0], xor(first[1], words[3], keys[1]), first[0]];
    keys = keys.map((word, i) => lowBits(b, b.op(ops.Add, [word, KEY_STEPS[i]])));
  }
  return words;
}

function seeded({ b, attrs }: Call, seed: Value): Generator {
  attrs.ignore('Tseed');
  const counter = [element(b, seed, 0), element(b, seed, 1)] as const;
  const words = philox(b, { key: b.scalar('uint64', SCRAMBLING_KEY), counter });
  return { key: joinWords(b, words[0], words[1]), counter: [b.scalar('uint64', 0), joinWords(b, words[2], words[3])] };
}

function keyed({ b }: Call, [key, counter, algorithm]: readonly Value[]): Generator {
  if (![PHILOX, AUTOMATIC].includes(requireNumber(algorithm, 'the algorithm')))
    fail('unsupported', 'only the algorithm Philox is supported');
  return { key: element(b, key, 0), counter: [element(b, counter, 0), element(b, counter, 1)] };
}

/** Makes a block's words into its numbers: two where `dtype` has 64 bits, and otherwise four. */
type Distribution = (b: Builder, words: readonly Value[], dtype: DType, bounds: readonly Value[]) => Value[];

const isWide = (dtype: DType): boolean => DTYPES[dtype].bits === 64;

const uniform: Distribution = (b, words, dtype) => {
  const bits = MANTISSA_BITS[dtype] ?? fail('ill-typed', `${dtype} is no type of float`);
  const whole = isWide(dtype) ? [0, 2].map((i) => joinWords(b, words[i + 1], words[i])) : words;
  return whole.map((word) => b.op(ops.Mul, [ops.castTo(b, lowBits(b, word, bits), dtype), 2 ** -bits]));
};

/** The Box–Muller transform. */
const normal: Distribution = (b, words, dtype) => {
  const mul = (x: Value, y: Input) => b.op(ops.Mul, [x, y]);
  const shares = uniform(b, words, isWide(dtype) ? 'float64' : 'float32', []);
  return range(shares.length / 2).flatMap((i) => {
    const radius = b.op(ops.Sqrt, [mul(b.op(ops.Log, [b.op(ops.Max, [shares[2 * i], 1e-7])]), -2)]);
    const angle = mul(shares[2 * i + 1], 2 * Math.PI);
    return [ops.Sin, ops.Cos].map((op) => ops.castTo(b, mul(b.op(op, [angle]), radius), dtype));
  });
};

/** Without bounds, over the whole of the type. */
const integers: Distribution = (b, words, dtype, bounds) => {
  if (!isInteger(dtype)) fail('ill-typed', `${dtype} is no type of integer`);
  const whole = isWide(dtype) ? [0, 2].map((i) => joinWords(b, words[i], words[i + 1])) : words;
  const [low, high] = bounds.map((bound) => ops.castTo(b, bound, 'uint64'));
  const bounded = (word: Value) => b.op(ops.Add, [b.op(ops.Mod, [word, b.op(ops.Sub, [high, low])]), low]);
  return whole.map((word) => ops.castTo(b, low ? bounded(word) : word, dtype));
};

/** The second version takes a key, a counter and an algorithm where the first takes a seed. */
const drawing =
  (distribution: Distribution, usualType: DType): Converter =>
  (call) => {
    const { op, b, attrs } = call;
    const [shape, ...rest] = call.inputs;
    const isKeyed = op.endsWith('V2');
    const { key, counter } = isKeyed ? keyed(call, rest) : seeded(call, rest[0]);
    const bounds = rest.slice(isKeyed ? 3 : 1);
    const dtype = attrs.dtype('dtype', bounds[0]?.dtype ?? usualType);
    const size = toSize(b, b.op(ops.ReduceProd, [int64(b, shape)], { keepdims: false }));
    const perBlock = isWide(dtype) ? 2 : 4;
    const blocks = countTo(b, over(b, plus(b, size, perBlock - 1), perBlock));
    const low = b.op(ops.Add, [ops.castTo(b, blocks, 'uint64'), counter[0]]);
    const carry = ops.castTo(b, b.op(ops.Less, [low, counter[0]]), 'uint64');
    const words = philox(b, { key, counter: [low, b.op(ops.Add, [carry, counter[1]])] });
    const numbers = reshape(b, stack(b, distribution(b, words, dtype, bounds), 1), [-1]);
    return reshape(b, sliceAxis(b, numbers, 0, 0, size), shape);
  };

const keyAndCounter: Converter = (call) => {
  const { key, counter } = seeded(call, call.inputs[0]);
  return [stack(call.b, [key], 0), stack(call.b, counter, 0), call.b.scalar('int32', PHILOX)];
};

const versions = (name: string, converter: Converter) => ({ [name]: converter, [`${name}V2`]: converter });

export const STATELESS_RANDOM: Converters = {
  ...versions('StatelessRandomUniform', drawing(uniform, 'float32')),
  ...versions('StatelessRandomNormal', drawing(normal, 'float32')),
  ...versions('StatelessRandomUniformInt', drawing(integers, 'int32')),
  ...versions('StatelessRandomUniformFullInt', drawing(integers, 'uint64')),
  StatelessRandomGetKeyCounter: keyAndCounter,
  StatelessRandomGetKeyCounterAlg: keyAndCounter,
  StatelessRandomGetAlg: ({ b }) => b.scalar('int32', PHILOX),
};
