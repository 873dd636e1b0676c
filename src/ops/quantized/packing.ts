// Small codes packed into words, least significant first.
import { range } from '../../base/arrays.ts';
import { DTYPES, type DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { aroundAxis } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';

const PACKING_ATTRS = {
  axis: attr.axis(-1),
  bits: attr.optional(attr.int()),
  radix: attr.optional(attr.int()),
  group_size: attr.optional(attr.int()),
};

/** Each group of `digits` codes is one number in base `radix`, which takes `width` bits. */
function layoutOf({ bits, radix: base, group_size }: AttrsOf<typeof PACKING_ATTRS>, word: DType) {
  const [radix = 0, digits = 0] = bits === undefined ? [base, group_size] : (base ?? group_size) ? [] : [2 ** bits, 1];
  if (radix < 2 || radix > 256 || digits < 1 || radix ** digits >= 2 ** 63)
    fail('ill-typed', 'packing needs either bits from 1 to 8, or a radix and a group size that fit 63 bits');
  if (word !== 'uint8' && word !== 'uint32') fail('ill-typed', `codes cannot be packed in ${word}`);
  const width = (BigInt(radix) ** BigInt(digits) - 1n).toString(2).length;
  const wordBits = DTYPES[word].bits;
  const wordsFor = (count: dim.Dim) => dim.ceilDiv(dim.mul(dim.ceilDiv(count, digits), width), wordBits);
  return { radix: BigInt(radix), digits, width, wordBits, wordsFor };
}

/** Makes each line along an axis of the result from the same line of `x`. */
function mapLines(x: Tensor, axis: number, dtype: DType, dims: readonly number[], map: (line: number[]) => bigint[]) {
  const [outer, length, inner] = aroundAxis(x.dims, axis);
  const values = x.numbers();
  const lines = range(outer * inner).map((line) =>
    map(range(length, Math.floor(line / inner) * length).map((i) => values[i * inner + (line % inner)])),
  );
  return Tensor.generate(dtype, dims, (position) => {
    const step = Math.floor(position / inner);
    return lines[Math.floor(step / dims[axis]) * inner + (position % inner)][step % dims[axis]];
  });
}

/** Cuts a stream of fields of `from` bits into fields of `to` bits. The last is padded with zeros. */
function regroup(fields: readonly bigint[], from: number, to: number): bigint[] {
  const cut: bigint[] = [];
  let pending = 0n;
  let held = 0;
  for (const field of fields) {
    pending |= field << BigInt(held);
    for (held += from; held >= to; held -= to, pending >>= BigInt(to)) cut.push(BigInt.asUintN(to, pending));
  }
  return held > 0 ? [...cut, pending] : cut;
}

export const Pack = defineOp({
  name: 'Pack',
  inputs: ['codes'],
  attrs: { ...PACKING_ATTRS, output_type: attr.dtype('uint8') },
  infer([{ shape }], attrs) {
    const { wordsFor } = layoutOf(attrs, attrs.output_type);
    return tensorType(attrs.output_type, shape?.with(attrs.axis, wordsFor(shape[attrs.axis])));
  },
  evaluate([codes], attrs, { dims }) {
    const { radix, digits, width, wordBits } = layoutOf(attrs, attrs.output_type);
    return mapLines(codes, attrs.axis, attrs.output_type, dims(), (line) => {
      if (line.some((code) => code >= radix)) fail('runtime', `a code is not below ${radix}`);
      const groups = range(Math.ceil(line.length / digits)).map((i) =>
        line.slice(i * digits, (i + 1) * digits).reduceRight((high, code) => high * radix + BigInt(code), 0n),
      );
      return regroup(groups, width, wordBits);
    });
  },
});

export const Unpack = defineOp({
  name: 'Unpack',
  inputs: ['words', 'count:int64'],
  attrs: PACKING_ATTRS,
  infer([{ dtype, shape }, given], attrs, context) {
    const count = given.contents?.[0] ?? context.fresh();
    context.requireAtMost(0, count, 'the number of codes is negative');
    if (shape) context.agree(shape[attrs.axis], layoutOf(attrs, dtype).wordsFor(count), 'the words given and needed');
    return tensorType('uint8', shape?.with(attrs.axis, count));
  },
  evaluate([words], attrs, { dims }) {
    const { radix, digits, width, wordBits } = layoutOf(attrs, words.dtype);
    return mapLines(words, attrs.axis, 'uint8', dims(), (line) =>
      regroup(line.map(BigInt), wordBits, width).flatMap((group) =>
        range(digits).map((i) => (group / radix ** BigInt(i)) % radix),
      ),
    );
  },
});
