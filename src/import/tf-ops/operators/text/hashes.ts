// Hashing strings into buckets, and crossing features.
import { fail } from '../../../../base/errors.ts';
import type { Builder } from '../../../../ir/builder.ts';
import type { Value } from '../../../../ir/graph.ts';
import { sizeIn, sizeOf, vectorOf } from '../../../../ops/build/index.ts';
import * as ops from '../../../../ops/index.ts';
import type { Converter, Converters } from '../../converter.ts';
import { tally } from '../segments.ts';
import { asSparse, column, itemsAt, placesUpTo, type Runs, runsIn, runsOf } from './rows.ts';

const LARGEST_INT64 = 2n ** 63n - 1n;
/** What `tf.sparse.cross_hashed` starts from by default. */
export const CROSS_KEY = 0xdecafcaffe;

/** Attributes are read as floats, which do not hold every integer. */
const exactly = (n: number): bigint =>
  Number.isSafeInteger(n)
    ? BigInt(n)
    : fail('unsupported', `a key or a number of buckets as large as ${n} is not supported`);

const bucketOf = (b: Builder, hash: Value, buckets: bigint): Value =>
  ops.castTo(b, b.op(ops.Mod, [hash, buckets]), 'int64');

/** By FarmHash, or with a key by SipHash. */
export function hashToBucket(b: Builder, x: Value, buckets: number, key?: readonly number[]): Value {
  const attrs = key && { algorithm: 'sipHash' as const, key: key.map((half) => String(exactly(half))) };
  return bucketOf(b, b.op(ops.StringHash, [x], attrs), exactly(buckets));
}

/** TensorFlow's FingerprintCat64. */
function chained(b: Builder, first: Value, second: Value): Value {
  const factor = 0xc6a4a7935bd1e995n;
  const scaled = (x: Value) => b.op(ops.Mul, [x, factor]);
  const xor = (x: Value, y: Value | bigint) => b.op(ops.BitwiseXor, [x, y]);
  const mixed = (x: Value) => xor(x, b.op(ops.BitShift, [x, 47], { direction: 'RIGHT' }));
  return mixed(scaled(mixed(scaled(xor(xor(first, factor), scaled(mixed(scaled(second))))))));
}

/** An integer is its own hash. */
export function crossToBucket(b: Builder, features: readonly Value[], key: number, buckets: number): Value {
  const hashes = features.map((x) => (x.dtype === 'string' ? b.op(ops.StringHash, [x]) : ops.castTo(b, x, 'uint64')));
  const hash = hashes.reduce((all, one) => chained(b, all, one), b.scalar('uint64', exactly(key)));
  return bucketOf(b, hash, buckets > 0 ? exactly(buckets) : LARGEST_INT64);
}

/** Each way to take one item from each feature, in each row. The last feature varies fastest. */
function combinations(b: Builder, features: readonly Runs[]): { picks: Value[]; counts: Value } {
  const counts = features.map((feature) => feature.counts).reduce((all, one) => b.op(ops.Mul, [all, one]));
  let rest = placesUpTo(b, counts);
  const picks = features.toReversed().map((feature) => {
    const radix = column(b, b.op(ops.Max, [feature.counts, 1]));
    const digits = b.op(ops.Mod, [rest, radix]);
    rest = b.op(ops.Div, [rest, radix]);
    return itemsAt(b, feature, digits);
  });
  return { picks: picks.reverse(), counts };
}

const cross: Converter = ({ b, inputs, attrs }) => {
  attrs.ignore('sparse_types', 'dense_types', 'out_type', 'internal_type');
  const count = attrs.int('N');
  const sparse = inputs.slice(0, count).map((places, i) => {
    const rows = b.op(ops.Gather, [places, 0], { axis: 1 });
    return runsOf(b, inputs[count + i], tally(b, rows, sizeIn(b, inputs[2 * count + i], 0)));
  });
  const dense = inputs
    .slice(3 * count)
    .map((x) => runsIn(b, [x, b.op(ops.Expand, [sizeOf(b, x, 1), vectorOf(b, [sizeOf(b, x, 0)])])]));
  const { picks, counts } = combinations(b, [...sparse, ...dense]);
  const key = attrs.int('hash_key');
  const buckets = attrs.int('num_buckets');
  if (attrs.bool('hashed_output')) return asSparse(b, [crossToBucket(b, picks, key, buckets), counts]);
  const texts = picks.map((pick) => ops.castTo(b, pick, 'string'));
  return asSparse(b, [ops.joinEach(b, texts, '_X_'), counts]);
};

export const HASHES: Converters = {
  StringToHashBucket: ({ b, inputs, attrs }) =>
    bucketOf(b, b.op(ops.StringHash, inputs, { algorithm: 'murmurHash' }), exactly(attrs.int('num_buckets'))),
  StringToHashBucketFast: ({ b, inputs: [x], attrs }) => hashToBucket(b, x, attrs.int('num_buckets')),
  StringToHashBucketStrong: ({ b, inputs: [x], attrs }) =>
    hashToBucket(b, x, attrs.int('num_buckets'), attrs.ints('key')),
  SparseCross: cross,
};
