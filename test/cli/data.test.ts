// Sound, pictures, tables and JSON, on their way into a model and out of it.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { decodeCsv } from '../../src/codec/media/csv.ts';
import { decodePng } from '../../src/codec/media/pictures.ts';
import { decodeWav, encodeWav } from '../../src/codec/media/wav.ts';
import { decodeNpz } from '../../src/codec/npy.ts';
import { tensorOfListed } from '../../src/pipelines/data/json.ts';
import { tensorOfPicture } from '../../src/pipelines/data/pictures.ts';
import { soundOf, tensorOfSound } from '../../src/pipelines/data/sound.ts';
import { tensorOfTable } from '../../src/pipelines/data/tables.ts';
import { folderOf, shellIn } from '../support/files.ts';
import { onnxFile, onnxGraph } from '../support/onnx.ts';

const RECORDED = decodeNpz(readFileSync('test/fixtures/media.npz'));
const PNG = RECORDED.get('file/RGB.png').data;
const port = (dims, type = 'float32') => ({ name: 'x', type, dims });
const plain = (tensor) => [tensor.dims, [...tensor.values()]];

describe('a table', () => {
  const read = (text, dims, type, flags = {}) => plain(tensorOfTable(decodeCsv(text), port(dims, type), flags));

  test.each([
    '1,2\n3,4',
    '1,,2,\n3,,4,',
    'a,b\r\n1,2\r\n3,4\r\n',
    '1;2\n\n3;4\n;\n',
    '"1"\t 2\n3\t4e0',
    ',0,1\n0,1,2\n1,3,4\n',
  ])('%j', (text) =>
    expect(read(text, ['n', 2])).toEqual([
      [2, 2],
      [1, 2, 3, 4],
    ]),
  );

  test.each([
    ['1,2,3', [3], [3]],
    ['1\n2\n3', [1, 't'], [1, 3]],
    ['1\n2\n3', ['n', 1], [3, 1]],
    ['1,2\n3,4\n5,6', ['batch', 't', 2], [1, 3, 2]],
    ['7', [], []],
  ])('%j fits %j', (text, dims, fitted) => expect(read(text, dims)[0]).toEqual(fitted));

  test('its columns come first only where that is asked', () => {
    expect(() => read('1,2\n3,4\n5,6', [1, 2, 3])).toThrow('3 rows of 2 columns');
    expect(read('1,2\n3,4\n5,6', [1, 2, 3], 'float32', { layout: 'NCT' })).toEqual([
      [1, 2, 3],
      [1, 3, 5, 2, 4, 6],
    ]);
  });

  test('an empty string keeps its row', () =>
    expect(read('a\n""\n \nb\n""\n\n', ['n'], 'string')[1]).toEqual(['a', '', 'b', '']));

  test('an int64 keeps every digit', () => expect(read('9007199254740993', [1], 'int64')[1]).toEqual([2n ** 53n + 1n]));

  test.each([
    ['1,5;2\n3;4', "line 1: '1,5' is not a number"],
    ['1,x\n3,4', "line 1: 'x' is not a number"],
    ['1,2\n3,', "line 2: '' is not a number"],
    ['1,2\n,\n3,4', "line 2: '' is not a number"],
    ['1,2\n3', 'line 2'],
    ['0,1\n3,4', 'pandas'],
    ['', 'empty'],
  ])('%j is refused', (text, message) => expect(() => read(text, ['n', 2])).toThrow(message));
});

test.each([
  [300, 'uint8', 'does not fit uint8'],
  [1.5, 'int32', 'does not fit int32'],
  [2 ** 60, 'int64', 'more digits'],
  [null, 'float32', 'null'],
])('%j in JSON is no %s', (item, type, message) =>
  expect(() => tensorOfListed({ dims: [1], items: [item] }, type)).toThrow(message),
);

describe('sound', () => {
  const dimsFor = (dims, flags = {}) =>
    tensorOfSound({ channels: [new Float32Array(5)], rate: 8000 }, port(dims), flags).dims;

  test.each([
    [['t'], [5]],
    [
      ['a', 'b'],
      [1, 5],
    ],
    [
      ['a', 1, 'b'],
      [1, 1, 5],
    ],
    [
      ['batch', 'b', 1],
      [1, 5, 1],
    ],
  ])('fits %j', (dims, fitted) => expect(dimsFor(dims)).toEqual(fitted));

  test('is not cut to length where a model doubles the rate of a short one', () => {
    const heard = { channels: [new Float32Array(1000)], rate: 8000 };
    const made = [new Float32Array(2000)];
    expect(() => soundOf(made, heard, 0, {})).toThrow('gives 2,000 samples for 1,000');
    expect(soundOf(made, heard, 0, { outputRate: 16000 })).toMatchObject({ channels: made, rate: 16000 });
  });

  test('has no layout guessed where time may come first', () => {
    expect(() => dimsFor(['a', 'b', 1])).toThrow("`layout: 'TNC'`, or `layout: 'NTC'`");
    expect(dimsFor(['a', 'b', 1], { layout: 'TNC' })).toEqual([5, 1, 1]);
  });
});

describe('a picture', () => {
  const fitted = (dims, flags, type) => tensorOfPicture(decodePng(PNG), port(dims, type), flags);
  const levels = RECORDED.get('wanted/RGB.png').data;

  test('is scaled, reordered and laid out as the options say', () => {
    const flags = { pixelRange: [0, 1], pixelMean: [0.1, 0.2, 0.3], pixelStd: [0.5], colors: 'bgr' };
    const { dims, data } = fitted(['n', 3, 'h', 'w'], flags);
    expect(dims).toEqual([1, 3, 5, 7]);
    expect(data[1]).toBeCloseTo((levels[5] / 255 - 0.1) / 0.5, 6);
    expect(data[2 * 35]).toBeCloseTo((levels[0] / 255 - 0.3) / 0.5, 6);
  });

  test('goes to bytes as it is', () => expect([...fitted([1, 5, 7, 3], {}, 'uint8').data]).toEqual([...levels]));

  test.each([
    [[1, 5, 7, 3], {}, '`pixelRange: '],
    [[1, 8, 8, 3], { pixelRange: [0, 1] }, '`resize: '],
    [[1, 5, 7, 1], { pixelRange: [0, 1] }, "`colors: 'gray'`"],
    [['n', 'a', 'b', 'c'], { pixelRange: [0, 1] }, "`layout: 'NHWC'`, or `layout: 'NCHW'`"],
  ])('has nothing guessed for %j', (dims, flags, message) => expect(() => fitted(dims, flags)).toThrow(message));
});

describe('the command', () => {
  const negating = (type) => onnxFile(onnxGraph(`x: float32${type}`, ['y = Neg(x)'], 'y'));
  const fading = (hertz) =>
    new Float32Array(4801).map(
      (_, i) => Math.sin((2 * Math.PI * hertz * i) / 48000) * Math.sin((Math.PI * i) / 4800) ** 2,
    );
  const channels = [fading(440), fading(3000)];
  const FILES = {
    'spectra.onnx': negating('[1, 33, 2]'),
    'pictures.onnx': negating('[N, 3, H, W]'),
    'two.onnx': onnxFile(onnxGraph('a: float32[N, 1]; b: float32[N, 1]', ['d = Sub(a, b)', 's = Add(a, b)'], 'd; s')),
    'in.wav': encodeWav({ channels, rate: 48000, isDeep: true }),
    'in.png': PNG,
    'in.csv': '\ufeffid,b,a\nfirst,1,0.5\nsecond,2,NaN\n',
    'in.json': '{ "a": [[3], [4]], "b": { "data": [1, 1], "dims": [2, 1] } }',
    'out.json': '{ "d": [[2], [3]], "s": [[4], [5]] }',
  };
  function run(args, output) {
    const at = folderOf(FILES);
    expect(shellIn(at)(`unspool ${args} -q -o ${output}`)).toMatchObject({ status: 0, stderr: '' });
    return readFileSync(at(output));
  }

  test('gives each channel of sound back in its place, at its rate, and as long', () => {
    const made = decodeWav(run('run spectra.onnx --stft 64:32 --sample-rate 16000 --input in.wav', 'out.wav'));
    expect([made.rate, ...made.channels.map(({ length }) => length)]).toEqual([48000, 4801, 4801]);
    for (const [c, channel] of made.channels.entries())
      expect(Math.max(...channel.map((x, i) => Math.abs(x + channels[c][i])))).toBeLessThan(1e-3);
  });

  test('writes a picture', () => {
    const made = decodePng(run('run pictures.onnx --input in.png --pixel-range 0:1 --output-range 0:-1', 'out.png'));
    expect(plain(made)).toEqual(plain(RECORDED.get('wanted/RGB.png')));
  });

  test("feeds a table's columns to the inputs that they name", () =>
    expect(String(run('run two.onnx --input in.csv', 'out.csv'))).toBe('d,s\n-0.5,1.5\nNaN,NaN\n'));

  test('reads and writes JSON, and verifies against it', () => {
    expect(JSON.parse(run('run two.onnx --input in.json', 'made.json'))).toEqual(JSON.parse(FILES['out.json']));
    expect(shellIn(folderOf(FILES))('unspool verify two.onnx --input in.json --expect out.json').status).toBe(0);
  });
});
