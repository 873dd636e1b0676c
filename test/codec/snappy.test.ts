import { expect, test } from 'vitest';
import { uncompress } from '../../src/codec/tensorflow/snappy.ts';

// What the snappy library makes of TEXT.
const LINE = 'The quick brown fox jumps over a lazy dog, 0123456789 times: ZYXWVUTSRQ.';
const TEXT = `${LINE}${'ab'.repeat(150)}quick bro!${LINE}`;
const PACKED = Buffer.from(
  'xgPwT1RoZSBxdWljayBicm93biBmb3gganVtcHMgb3ZlciBhIGxhenkgZG9nLCAwMTIzNDU2Nzg5IHRpbWVzOiBaWVhXVlVUU1JRLmFiYWJhYmFi/gYA/gYA/gYA/gYAjgYANXAAIf5+ATF+',
  'base64',
);

test('literals, and copies that overlap themselves or reach far back', () => {
  expect(Buffer.from(uncompress(PACKED, 'it')).toString()).toBe(TEXT);
});

test('a block that is cut off, or copies from before its start, is damaged', () => {
  for (const packed of [
    PACKED.subarray(0, -3),
    Uint8Array.of(8, 0, 97, 0b01101, 2),
    Uint8Array.of(8, 0, 97, 0b01101, 0),
  ])
    expect(() => uncompress(packed, 'it')).toThrow(expect.objectContaining({ code: 'invalid-model' }));
});
