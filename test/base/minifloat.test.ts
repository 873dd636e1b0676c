import { describe, expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { DTYPES } from '../../src/base/dtype.ts';

// The bit patterns and the largest values are those of NumPy and ml_dtypes 0.7.
const SAMPLES = [0.3, -2.5, 1e-3, 460, 1e5, -0, Infinity, Number.NaN];
const FORMATS = [
  ['float16', [13517, 49408, 5145, 24368, 31744, 32768, 31744, 32256], 65504],
  ['bfloat16', [16026, 49184, 14979, 17382, 18371, 32768, 32640, 32704], 3.3895313892515355e38],
  ['float8e4m3fn', [42, 194, 1, 126, 127, 128, 127, 127], 448],
  ['float8e4m3fnuz', [50, 202, 1, 128, 128, 0, 128, 128], 240],
  ['float8e5m2', [53, 193, 20, 95, 124, 128, 124, 126], 57344],
  ['float8e5m2fnuz', [57, 197, 24, 99, 128, 0, 128, 128], 57344],
  ['float4e2m1', [1, 12, 0, 7, 7, 8, 7, 8], 6],
];

describe.each(FORMATS)('%s', (dtype, patterns, largest) => {
  const { bits, format } = DTYPES[dtype];
  const { encode, decode } = format;

  test('encodes as ml_dtypes does', () => {
    expect(SAMPLES.map((value) => encode(value))).toEqual(patterns);
  });

  test('saturates at its largest value', () => {
    expect([Infinity, -1e39].map((value) => decode(encode(value, true)))).toEqual([largest, -largest]);
  });

  test('every number survives a round trip', () => {
    expect(range(2 ** bits).filter((n) => !Number.isNaN(decode(n)) && encode(decode(n)) !== n)).toEqual([]);
  });

  test('a tie goes to the even pattern', () => {
    const wrong = range(encode(largest)).filter((n) => encode((decode(n) + decode(n + 1)) / 2) !== n + (n % 2));
    expect(wrong).toEqual([]);
  });
});
