// Resampling, and a stream on the audio thread. Tones have a known value at every moment, and so at every rate.
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toModule } from '../../src/analysis/measured.ts';
import { resampled } from '../../src/runtime/sound/resampler.ts';
import { modelFrom } from '../compile/support.ts';
import { loaded } from '../streaming/support.ts';

const RATES = [8000, 11025, 16000, 22050, 44100, 48000];
const tone = (hertz, rate, length, start = 0) =>
  new Float32Array(length).map((_, i) => Math.sin((2 * Math.PI * hertz * (start + i)) / rate));
/** The filters ring where a tone starts and stops. */
const EDGE = 500;
const largestError = (made, wanted, from = EDGE) =>
  Math.max(...made.map((x, i) => Math.abs(x - wanted[i])).subarray(from, -EDGE));

test('a tone in the band stays as it is, and is not shifted', () => {
  const rate = fc.constantFrom(...RATES);
  const property = fc.property(rate, rate, fc.double({ min: 0.01, max: 0.44, noNaN: true }), (from, to, share) => {
    const hertz = share * Math.min(from, to);
    const made = resampled(tone(hertz, from, Math.floor(from / 5)), from, to);
    expect(largestError(made, tone(hertz, to, made.length))).toBeLessThan(1e-3);
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test.each([8400, 12000, 23000])('%d Hz does not fold into the band of 16 kHz', (hertz) =>
  expect(largestError(resampled(tone(hertz, 48000, 9600), 48000, 16000), new Float32Array(3200))).toBeLessThan(1e-3),
);

/** Runs the processor's file as an audio thread would, on a tone. */
async function played(model, deviceRate, blocks = 60) {
  const files = await toModule(model, { worklet: true, sampleRate: 16000 });
  const messages = [];
  class AudioWorkletProcessor {
    port = { postMessage: (message) => messages.push(message) };
  }
  const classes = [];
  const scope = { AudioWorkletProcessor, sampleRate: deviceRate, registerProcessor: (_, made) => classes.push(made) };
  runInNewContext(files.get('model.processor.mjs').replace(/^export .*$/m, ''), scope);
  const processorOptions = {
    binary: files.get('model.wasm'),
    weights: files.get('model.bin').subarray(0, -4),
    channels: 1,
  };
  const processor = new classes[0]({ processorOptions });
  const output = new Float32Array(128 * blocks);
  for (let at = 0; at < output.length; at += 128)
    processor.process([[tone(440, deviceRate, 128, at)]], [[output.subarray(at, at + 128)]]);
  const [{ latency }, ...reports] = messages;
  return { output, lag: latency * deviceRate, reports };
}

const streamOf = (params, nodes, options) => loaded(modelFrom(params, nodes), { stream: true, ...options });
const AHEAD = '%c = Conv(%x, float32[1, 1, 5]{0, 0, -1, 0, 0}, pads=[2, 2])';
const NEGATING = {
  'a sample at a time': await streamOf('%x: float32[N, T, 1]', 'Neg(%x)'),
  'one that looks ahead': await streamOf('%x: float32[1, 1, T]', AHEAD),
  frames: await streamOf('%x: float32[1, 81, 2]', 'Neg(%x)', { stft: { size: 160, hop: 80 } }),
};

test.each(Object.keys(NEGATING).flatMap((name) => [16000, 44100, 48000].map((rate) => [name, rate])))(
  'a worklet plays %s at %d Hz with no gap, and as late as it says',
  async (name, rate) => {
    const { output, lag } = await played(NEGATING[name], rate);
    const wanted = tone(-440, rate, output.length, -lag);
    expect(largestError(output, wanted, Math.ceil(lag) + EDGE)).toBeLessThan(1e-3);
  },
);

test("a causal model at the device's rate adds no lag", async () =>
  expect((await played(NEGATING['a sample at a time'], 16000, 1)).lag).toBe(0));

test('what is not sound is reported', async () => {
  const nodes = '%s = Mul(%x, %x) ReduceMean(%s, int64[1]{1})';
  const meter = await streamOf('%x: float32[1, 400]', nodes, { frames: { x: { size: 400, hop: 400 } } });
  const powers = (await played(meter, 48000)).reports.map(({ results }) => results.y0.data[0]);
  expect(powers).toHaveLength(6);
  for (const power of powers.slice(1)) expect(power).toBeCloseTo(0.5, 3);
});

test.each([
  [modelFrom('%x: float32[1, T]', 'Neg(%x)'), 16000, /goes with `stream`/],
  [NEGATING.frames, undefined, /must know the rate/],
  [await streamOf('%x: float32[1, T, 9]', 'Neg(%x)'), 16000, /a worklet feeds samples/],
])('a model that cannot be one is refused (%#)', (model, sampleRate, message) =>
  expect(toModule(model, { worklet: true, sampleRate })).rejects.toThrow(message),
);
