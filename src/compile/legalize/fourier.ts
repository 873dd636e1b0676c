// A Fourier transform of a known length as a few batched products of small matrices (Stockham's order), which
// run on the same register tiles as any other.
import { range } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { numberIn } from '../../ir/types.ts';
import { moveAxis, productOf, reshape, sizeOf, sizesOf, vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { decompose } from '../../rewrite/legalize.ts';
import { defineRule } from '../../rewrite/rule.ts';

/** Up to this length, one matrix is faster. */
const MAX_DIRECT_LENGTH = 128;
const MAX_RADIX = 8;
/** A stage's matrices hold four times its radix for each point, so a large prime factor is not worth it. */
const MAX_PRIME = 64;

function radicesOf(length: number): number[] | undefined {
  if (length === 1) return [];
  const candidates = [...range(MAX_RADIX - 1, 2).reverse(), ...range(MAX_PRIME - MAX_RADIX, MAX_RADIX + 1)];
  const radix = candidates.find((factor) => length % factor === 0);
  const rest = radix && radicesOf(length / radix);
  return rest ? [radix, ...rest] : undefined;
}

/** From `radix` interleaved transforms of length `done`, to one of them all: [done, radix * 2, 2 * radix]. */
function stageMatrices(dtype: Value['dtype'], done: number, radix: number, sign: number): Tensor {
  return Tensor.generate(dtype, [done, 2 * radix, 2 * radix], (at) => {
    const bin = Math.floor(at / (4 * radix * radix));
    const row = Math.floor(at / (2 * radix)) % (2 * radix);
    const column = at % (2 * radix);
    const to = row % 2;
    const from = Math.floor(column / radix);
    const angle = (sign * 2 * Math.PI * (column % radix) * (bin + done * (row >> 1))) / (done * radix);
    return to === from ? Math.cos(angle) : (to - from) * Math.sin(angle);
  });
}

/** `signal` is [2, length, lines], and the result [length, 2, lines]. */
function transform(b: Builder, signal: Value, radices: readonly number[], sign: number): Value {
  const length = Number(signal.shape[1]);
  const lines = sizeOf(b, signal, 2);
  let x = signal;
  let done = 1;
  for (const radix of radices) {
    const columns = b.op(ops.Mul, [lines, length / (done * radix)]);
    const mixed = b.op(ops.MatMul, [
      stageMatrices(x.dtype, done, radix, sign),
      reshape(b, x, [done, 2 * radix, columns]),
    ]);
    x = b.op(ops.Transpose, [reshape(b, mixed, [done, radix, 2, columns])], { perm: [1, 0, 2, 3] });
    done *= radix;
  }
  return reshape(b, x, [length, 2, lines]);
}

export const factorFourier = defineRule('factor-fourier', ops.DFT, (node, b) => {
  const x = node.input(0);
  const [, size, given] = node.inputs;
  const { inverse, onesided } = node.attrs;
  const axis = ops.signalAxis(x.rank, given?.tensor);
  if (axis === undefined) return undefined;
  const length = size ? numberIn(size.tensor) : ops.defaultSignalLength(x.shape[axis], node.attrs);
  const parts = x.shape[x.rank - 1];
  const bins = node.output.shape[axis];
  const resultParts = node.output.shape[x.rank - 1];
  if (typeof length !== 'number' || typeof parts !== 'number') return undefined;
  const radices = radicesOf(length);
  if (!radices || (length <= MAX_DIRECT_LENGTH && typeof x.shape[axis] === 'number'))
    return decompose.apply(node as Node, b);

  const lines = moveAxis(b, moveAxis(b, x, axis, 0), x.rank - 1, 0);
  const outer = sizesOf(b, lines, range(x.rank - 2, 2));
  const cut = b.op(ops.Slice, [
    reshape(b, lines, [parts, sizeOf(b, x, axis), productOf(b, outer)]),
    [0],
    [length],
    [1],
  ]);
  const missing = b.op(ops.Sub, [length, sizeOf(b, cut, 1)]);
  const padded = reshape(b, b.op(ops.Pad, [cut, vectorOf(b, [0, 0, 0, 2 - parts, missing, 0])]), [
    2,
    length,
    productOf(b, outer),
  ]);
  // Half a spectrum stands for its mirror image too.
  const weight = (bin: number) =>
    (!onesided || bin === 0 || 2 * bin === length ? 1 : 2 * bin < length ? 2 : 0) / length;
  const signal = inverse ? b.op(ops.Mul, [padded, Tensor.generate(x.dtype, [length, 1], weight)]) : padded;
  const kept = [Number(bins), Number(resultParts)];
  const spectrum = reshape(b, b.op(ops.Slice, [transform(b, signal, radices, inverse ? 1 : -1), [0, 0], kept]), [
    ...kept,
    ...outer,
  ]);
  return moveAxis(b, moveAxis(b, spectrum, 1, x.rank - 1), 0, axis);
});
