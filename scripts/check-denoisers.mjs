// Checks that GTCRN and DTLN gain as many decibels at 48 kHz as at 16, on a file and on a page's audio thread.
//
//   npm run script -- scripts/check-denoisers.mjs gtcrn_simple.onnx dtln_saved_model
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { seededStream } from '../src/base/random.ts';
import { decodeWav, encodeWav } from '../src/codec/media/wav.ts';
import { decodeNpz } from '../src/codec/npy.ts';
import { resampled } from '../src/runtime/sound/resampler.ts';
import { launchChromium, serveFolder } from './chromium.mjs';

const RATE = 16000;
const LEAST_GAIN = 4;
const MOST_LOSS = 0.3;

const [gtcrn, dtln] = process.argv.slice(2);
const states = ['conv', 'tra', 'inter'].flatMap((name) => ['--state', `${name}_cache=${name}_cache_out`]);
const MODELS = {
  GTCRN: [gtcrn, '--stft', '512:256', ...states],
  DTLN: [dtln, '--frame', 'input_1=512:128', '--overlap-add', 'conv1d_1=128'],
};

const folder = mkdtempSync(join(tmpdir(), 'unspool-denoisers-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
const unspool = (...args) =>
  execFileSync(process.execPath, ['dist/bin/unspool.js', ...args, '--sample-rate', `${RATE}`, '-q']);

const recorded = decodeNpz(readFileSync('test/fixtures/silero-speech.npz')).get('samples');
/** Both rates then hold the same sound, with nothing at the very edge of the band. */
const bandLimited = (samples) => resampled(resampled(samples, RATE, 14000), 14000, RATE);
const speech = bandLimited(Float32Array.from(recorded.data, (sample) => sample / 2 ** 16));
const random = seededStream(1);
const noisy = bandLimited(speech.map(() => 0.08 * (random() - 0.5))).map((noise, i) => speech[i] + noise);
const energyOf = (samples) => samples.reduce((total, sample) => total + sample ** 2, 0);

/** The signal-to-noise ratio, over that of the noisy sound. */
function gainOf(samples, rate) {
  const clean = resampled(speech, RATE, rate);
  const noiseIn = (sound) => energyOf(clean.map((sample, i) => sound[i] - sample));
  return 10 * Math.log10(noiseIn(resampled(noisy, RATE, rate)) / noiseIn(samples));
}

function onFile(model, rate) {
  const [input, output] = ['noisy.wav', 'clean.wav'].map((name) => join(folder, name));
  writeFileSync(input, encodeWav({ channels: [resampled(noisy, RATE, rate)], rate, isDeep: false }));
  unspool('run', ...model, '--input', input, '-o', output);
  return decodeWav(readFileSync(output)).channels[0];
}

async function inPage([name, rate, samples]) {
  const { createNode } = await import(`/${name}/model.mjs`);
  const context = new OfflineAudioContext(1, samples.length + rate / 4, rate);
  const buffer = context.createBuffer(1, samples.length, rate);
  buffer.copyToChannel(Float32Array.from(samples), 0);
  const source = new AudioBufferSourceNode(context, { buffer });
  const denoiser = await createNode(context);
  source.connect(denoiser).connect(context.destination);
  source.start();
  return [...(await context.startRendering()).getChannelData(0).subarray(Math.round(denoiser.latency * rate))];
}

const [browser, server] = await Promise.all([launchChromium(), serveFolder(folder)]);
try {
  const page = await browser.newPage();
  await page.goto(server.url);
  for (const [name, model] of Object.entries(MODELS)) {
    unspool('compile', ...model, '--worklet', '-o', join(folder, name));
    const ways = {
      'a file': (rate) => onFile(model, rate),
      'a page': (rate) => page.evaluate(inPage, [name, rate, [...resampled(noisy, RATE, rate)]]),
    };
    for (const [way, denoised] of Object.entries(ways)) {
      const own = gainOf(await denoised(RATE), RATE);
      const high = gainOf(await denoised(48000), 48000);
      console.log(`  ${name} on ${way} gains ${own.toFixed(2)} dB at 16 kHz, and ${high.toFixed(2)} dB at 48 kHz`);
      assert.ok(own > LEAST_GAIN && high > own - MOST_LOSS);
    }
  }
} finally {
  await Promise.all([browser.close(), server.close()]);
}
