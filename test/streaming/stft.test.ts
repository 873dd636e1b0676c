// Models of spectra as streams of samples, held to PyTorch's stft and istft.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { decodeNpz } from '../../src/codec/npy.ts';
import { compile } from '../../src/pipelines/compile.ts';
import { runThrough } from '../../src/pipelines/run-stream.ts';
import { toOutput } from '../../src/pipelines/tensors.ts';
import { modelFrom } from '../compile/support.ts';
import { expectClose } from '../support/graphs.ts';
import { loaded, part } from './support.ts';

const RECORDED = decodeNpz(readFileSync('test/fixtures/media.npz'));
const SIGNAL = RECORDED.get('signal');
const stft = { size: 16, hop: 8 };
const withStft = (params, nodes, options) => loaded(modelFrom(params, nodes), { stft, ...options });

const SUMMING = [
  '%x: float32[1, 9, 1, 2], %s: float32[1, 9, 1, 2]',
  '%n = Add(%x, %s) %y = Neg(%n) %z = Neg(%y) return %z, %n',
];
const summingBlocks = (frames) => [
  `%x: float32[1, 9, ${frames}, 2], %s: float32[1, 9, 1, 2]`,
  '%c = CumSum(%x, int64[]{2}) %y = Add(%c, %s) %n = Gather(%y, int64[1]{-1}, axis=2) return %y, %n',
];
const odd = { stft: { size: 17, hop: 5 } };
const [mask, spectrum] = [{ spectralOutput: 'mask' }, { spectralOutput: 'spectrum' }];

test.each([
  ['one frame', 'tanh', '%x: float32[1, 9, 1, 2]', 'Tanh(%x)'],
  ['parts first', 'tanh', '%x: float32[N, 2, 9]', 'Tanh(%x)'],
  ['no batch', 'tanh', '%x: float32[9, 2]', 'Tanh(%x)'],
  ['an output in another order', 'tanh', '%x: float32[1, 9, 2]', '%t = Tanh(%x) Transpose(%t, perm=[0, 2, 1])'],
  ['a whole sequence', 'tanh', '%x: float32[N, 2, T, 9]', 'Tanh(%x)'],
  ['a recurrence', 'running-sum', '%x: float32[N, 9, T, 2]', 'CumSum(%x, int64[]{2})'],
  ['time first', 'running-sum', '%x: float32[T, N, 9, 2]', 'CumSum(%x, int64[]{0})'],
  ['state by hand', 'running-sum', ...SUMMING, { states: { s: 'y1' } }],
  ['three frames in a call', 'running-sum', ...summingBlocks(3), { states: { s: 'y1' } }],
  ['two frames in a call', 'running-sum', ...summingBlocks(2), { states: { s: 'y1' }, timeAxes: { x: 2 } }],
  ['an odd size', 'tanh-odd', '%x: float32[1, 9, 2]', 'Tanh(%x)', odd],
  ['a sequence of an odd size', 'tanh-odd', '%x: float32[1, T, 9, 2]', 'Tanh(%x)', odd],
  ['Hann', 'tanh-hann', '%x: float32[1, 9, 2]', 'Tanh(%x)', { stft: { size: 16, hop: 4, window: 'hann' } }],
  ['Hamming', 'tanh-hamming', '%x: float32[1, T, 9, 2]', 'Tanh(%x)', { stft: { ...stft, window: 'hamming' } }],
  ['a complex mask', 'complex-mask', '%x: float32[1, 9, 2]', 'Tanh(%x)', mask],
  ['a mask of magnitudes', 'mask', '%x: float32[1, 1, 9]', 'Tanh(%x)', mask],
  ['magnitudes', 'magnitude', '%x: float32[N, T, 9]', 'Tanh(%x)', spectrum],
])('%s', async (_, recorded, params, nodes, options) => {
  const stream = (await compile(await withStft(params, nodes, options))).createStream();
  const { delay } = stream;
  const [, length] = SIGNAL.dims;
  const data = new Float32Array(length + delay);
  data.set(SIGNAL.data);
  const { y0 } = runThrough(stream, { x: { data, dims: [1, data.length] } }, [0.1, 0.15, 0.7]);
  expectClose(part(y0, 1, delay, delay + length), toOutput(RECORDED.get(`filtered/${recorded}`)));
});

test.each([
  ['%x: float32[1, 8, 2]', {}, /no input has an axis for the 9 bins/],
  ['%x: float32[1, 9]', {}, /a mask or a magnitude/],
  ['%x: float32[1, 5, 9, 2]', {}, /takes just 5 frames, and the model keeps no state/],
  ['%x: float32[1, 9, 2]', { stft: { size: 16, hop: 16 } }, /loses samples/],
  ['%x: float32[1, 9, 2]', { stft: { ...stft, window: 'han' } }, /no window 'han'/],
])('%s is refused under %j', (params, options, message) =>
  expect(withStft(params, 'Tanh(%x)', options)).rejects.toThrow(message),
);
