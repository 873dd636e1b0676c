import { expect, test } from 'vitest';
import { fromByteString, fromText, toByteString, toText } from '../../src/base/byte-strings.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { decodeNpy, encodeNpy } from '../../src/codec/npy.ts';
import { load, runReference, toOnnx } from '../../src/node/index.ts';
import { modelOf } from '../support/graphs.ts';

const strings = (...data) => ({ type: 'string', data, dims: [data.length] });

test('every byte survives', () => {
  const bytes = Uint8Array.from({ length: 2 ** 17 }, (_, i) => i);
  expect(Buffer.from(fromByteString(toByteString(bytes))).equals(bytes)).toBe(true);
  expect(toText(fromText('\ufeffé𝄞'))).toBe('\ufeffé𝄞');
});

test('ONNX is written and read with the bytes that it had, in tensors and in attributes', async () => {
  const source = modelOf(`(%x: string[N]) {
    %words = Concat(%x, string[2]{"caf\\u00e9", "\\u00ef\\u00bb\\u00bfthe"}, axis=0)
    %parts, %counts = StringSplit(%words, delimiter="\\u00e9")
    return %counts
  }`);
  const { bytes } = await toOnnx(source, { opset: 20 });
  for (const hex of ['636166e9', 'efbbbf746865']) expect(Buffer.from(bytes).includes(hex, 0, 'hex')).toBe(true);
  // The UTF-8 of 'é' holds no byte E9, and that of '馬' starts with one.
  expect([...runReference(await load(bytes), { x: strings('café', 'a馬') }).y0.data]).toEqual([1n, 2n, 2n, 1n]);
});

test('strings are joined, split and ordered as bytes', () => {
  const model = modelOf(`(%x: string[N]) {
    %joined = StringConcat(string[]{"\\u00c3"}, string[]{"\\u00a9"})
    %parts, %counts = StringSplit(%x)
    %sorted, %first, %inverse, %often = Unique(%x)
    return %joined, %counts, %sorted
  }`);
  const { y0, y1, y2 } = runReference(model, { x: strings('𝄞', '\ufeffa', 'à b') });
  expect([y0.data, [...y1.data], y2.data]).toEqual([['é'], [1n, 1n, 2n], ['à b', '\ufeffa', '𝄞']]);
});

test('an output that is not UTF-8 is an error, and no replacement character', () => {
  const model = modelOf('(%x: string[1]) { %y = StringConcat(%x, string[]{"\\u00e9"})\n return %y }');
  expect(() => runReference(model, { x: strings('caf') })).toThrow(/"caf%E9".*not UTF-8/);
});

test("NumPy's bytes are kept, and its text is UTF-8", () => {
  const file = Buffer.from(encodeNpy(Tensor.vector('string', [fromText('é')])));
  expect(decodeNpy(file).data).toEqual(['\xc3\xa9']);
  expect(decodeNpy(Buffer.from(file.toString('latin1').replace('<U1', '|S4'), 'latin1')).data).toEqual(['\xe9']);
});
