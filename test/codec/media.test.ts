// Sound and pictures, held to what SciPy and Pillow read from the same files.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { decodeJpeg, decodePng, encodeJpeg } from '../../src/codec/media/pictures.ts';
import { decodeWav, encodeWav } from '../../src/codec/media/wav.ts';
import { decodeNpz } from '../../src/codec/npy.ts';
import { tensorOfPicture } from '../../src/pipelines/data/pictures.ts';

const RECORDED = decodeNpz(readFileSync('test/fixtures/media.npz'));
const named = (pattern) =>
  [...RECORDED.keys()].flatMap((key) => /^file\/(.*)/.exec(key)?.[1].match(pattern)?.input ?? []);
const fileOf = (name) => RECORDED.get(`file/${name}`).data;

function expectWithin(made, wanted, most) {
  expect(made.dims).toEqual(wanted.dims);
  expect(Math.max(...made.data.map((x, i) => Math.abs(x - wanted.data[i])))).toBeLessThanOrEqual(most);
}

test.each(named(/wav$/))('%s', (name) => {
  const sound = decodeWav(fileOf(name));
  const data = [...sound.channels[0]].flatMap((left, i) => [left, sound.channels[1][i]]);
  expectWithin({ dims: [data.length / 2, 2], data }, RECORDED.get(`wanted/${name}`), 2 ** -23);
  expect(sound.rate).toBe(8000);
  expect(decodeWav(encodeWav(sound))).toEqual(sound);
});

// The values are those of G.711's tables.
test.each([
  ['A-law', 6, [-5504, -8, 5504, 32256]],
  ['µ-law', 7, [-32124, -716, 32124, 5372]],
])('%s', (_, encoding, levels) => {
  const bytes = fileOf('uint8.wav').with(20, encoding);
  bytes.set([0x00, 0, 0x55, 0, 0x80, 0, 0xaa], 44);
  expect([...decodeWav(bytes).channels[0].subarray(0, 4)]).toEqual(levels.map((level) => level / 2 ** 15));
});

test('a WAV file with no samples is refused', () =>
  expect(() => decodeWav(fileOf('int16.wav').slice(0, 44).fill(0, 40))).toThrow('holds no sound'));

test('sound that would clip is written as floats', () => {
  const channels = [Float32Array.of(0.25, 1.5)];
  expect(decodeWav(encodeWav({ channels, rate: 8000, isDeep: false })).channels).toEqual(channels);
});

test.each([
  ['int16.wav', decodeWav, /cut off/],
  ['RGB.png', decodePng, /cannot be read as PNG/],
  ['gray.jpg', decodeJpeg, /cannot be read as JPEG/],
])('%s is refused once it is cut off', (name, decode, message) =>
  expect(async () => decode(fileOf(name).subarray(0, -16))).rejects.toThrow(message),
);

const fitted = (pixels, dims, flags) =>
  tensorOfPicture(pixels, { name: 'x', type: 'float32', dims }, { pixelRange: [0, 255], ...flags });

test.each(named(/png$/))('%s', (name) =>
  expectWithin(fitted(decodePng(fileOf(name)), ['h', 'w', 3]), RECORDED.get(`wanted/${name}`), 1e-4),
);

test.each(named(/transparent/))('%s', (name) =>
  expectWithin(fitted(decodePng(fileOf(name)), ['h', 'w', 4]), RECORDED.get(`wanted/${name}`), 1e-4),
);

test('an interlaced PNG file of single bits is refused by name', () =>
  expect(() => decodePng(fileOf('1.png').with(28, 1))).toThrow('interlaced'));

// JPEG leaves a decoder's rounding open.
test.each(named(/jpg$/))('%s', async (name) =>
  expectWithin(await decodeJpeg(fileOf(name)), RECORDED.get(`wanted/${name}`), 3),
);

test.each(['orientation-1.jpg', 'gray.jpg'])('%s is written again', async (name) => {
  const wanted = RECORDED.get(`wanted/${name}`);
  const picture = fitted(wanted, ['h', 'w', name === 'gray.jpg' ? 1 : 3]);
  expectWithin(await decodeJpeg(encodeJpeg(picture)), wanted, 6);
});

// Pillow rounds to bytes after each axis.
test.each([
  ['stretched', [2, 3, 3], { resize: 'stretch' }],
  ['cropped', [8, 8, 3], { resize: 'crop' }],
  ['gray', [5, 7], { colors: 'gray' }],
])('a picture is %s as in Pillow', (name, dims, flags) =>
  expectWithin(fitted(decodePng(fileOf('RGB.png')), dims, flags), RECORDED.get(name), 1),
);
