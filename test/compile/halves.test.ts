import { describe, expect, test } from 'vitest';
import { roundedToHalves } from '../../src/base/minifloat.ts';
import { compile } from '../../src/pipelines/compile.ts';
import { modelOf } from '../support/graphs.ts';
import { runInOnnxruntime } from '../support/onnxruntime.ts';

/** Every exponent, with the mantissas at and around a tie of either type. */
const MANTISSAS = [0x1000, 0x3000, 0x8000, 0x18000, 0x400000, 0x7ff000].flatMap((tie) => [tie - 1, tie, tie + 1]);
const PATTERNS = Int32Array.from({ length: 512 * 19 }, (_, i) => ((i % 512) << 23) | (MANTISSAS[i >> 9] ?? 0));
const x = { type: 'float32', data: new Float32Array(PATTERNS.buffer), dims: [PATTERNS.length] };

const roundTrip = (dtype) =>
  modelOf(`(%x: float32[N]) {
    %h = Cast(%x, to="${dtype}")
    %y = Cast(%h, to="float32")
    return %y
  }`);

describe.each(['float16', 'bfloat16'])("a float32 that is rounded to %s is onnxruntime's", (dtype) => {
  const expectRounded = async (data) => {
    const { y0 } = await runInOnnxruntime(roundTrip(dtype), { x });
    expect([...data]).toEqual([...y0.data]);
  };

  test('in compiled code', async () => expectRounded((await compile(roundTrip(dtype))).run({ x }).y0.data));

  test('in weights', () => expectRounded(roundedToHalves(x.data, dtype)));
});
