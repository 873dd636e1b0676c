// Quantised models give the very integers of TFLite's reference kernels.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { sourceOf } from '../../../src/base/bytes.ts';
import { TfliteFile } from '../../../src/codec/tflite/file.ts';
import { compile, load, runReference, toModule, toOnnx } from '../../../src/node/index.ts';
import { describeWithCompiler } from '../../backend/native/support.ts';
import { buildDriver, isInstalled } from '../../support/c-driver.mjs';
import { expectCaseResults, fixture, readCase } from '../../support/cases.ts';
import { hasCortexM4, runOnCortexM4 } from '../../support/cortex-m4.mjs';
import { scratchFolder } from '../../support/onnx.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';

const FAMILY = 'tflite-integers';
const NAMES = readdirSync(fixture(FAMILY));

/** QDQ rounds once. Its functions are finer than TFLite's tables, and its Resize than coordinates of ten bits. */
const STEPS_IN_ONNX = { functions_int16: 4, reductions_int16: 64, lstm: 2 };
const stepsInOnnx = (name) => Object.entries(STEPS_IN_ONNX).find(([part]) => name.includes(part))?.[1] ?? 1;

describe.each(NAMES)('%s', (name) => {
  const recorded = readCase(FAMILY, name);

  test('in the interpreter', async () => {
    const model = await load(recorded.path);
    await expectCaseResults(recorded, (feeds) => runReference(model, feeds));
  });

  // Rounding in float32 could move one result in some tens of thousands, and moves none of these.
  test('in WebAssembly', async () => {
    const runner = await compile(await load(recorded.path));
    await expectCaseResults(recorded, (feeds) => runner.run(feeds));
  });

  test('is written as QDQ, which is near', async () => {
    const { bytes, report } = await toOnnx(await load(recorded.path), { opset: 21 });
    expect(Object.keys(report.operators).filter((type) => /Integer|BitShift/.test(type))).toEqual([]);
    expect(report.operators).toHaveProperty('DequantizeLinear');
    await expectCaseResults({ ...recorded, atol: stepsInOnnx(name) }, await onnxruntimeRunner(bytes));
  });
});

/** Without its options, the code for a processor is plain loops. */
const BUILDS = [
  { cpu: 'scalar' },
  { cpu: 'avx2', options: process.arch === 'x64' ? ['-march=native'] : [] },
  { cpu: 'avx512', options: process.arch === 'x64' ? ['-march=native'] : [] },
  { cpu: 'neon', compiler: 'aarch64-linux-gnu-gcc', options: ['-static'], emulator: 'qemu-aarch64' },
].filter(({ compiler, emulator }) => [compiler, emulator].every((program) => !program || isInstalled(program)));

describeWithCompiler('in C', () => {
  // Each build takes a share of the cases.
  test.each(NAMES.map((name, i) => [name, BUILDS[(i + (i >> 2)) % BUILDS.length].cpu]))(
    '%s for %s',
    async (name, cpu) => {
      const recorded = readCase(FAMILY, name);
      const model = await load(recorded.path);
      const build = BUILDS.find((each) => each.cpu === cpu);
      const call = buildDriver(await toModule(model, { target: 'c', cpu }), scratchFolder()(), build);
      await expectCaseResults(recorded, (feeds) => {
        const [{ outputs }] = call([model.inputs.flatMap((port) => feeds[port.name] ?? [])]);
        return Object.fromEntries(outputs.map((output, i) => [model.outputs[i].name, output]));
      });
    },
  );
});

test("an LSTM's ONNX rounds only what it keeps", async () => {
  const { report } = await toOnnx(await load(readCase(FAMILY, 'lstm_between_layers').path));
  expect(report.operators.Round).toBe(1);
});

test('convolutions stream, and give the same integers', async () => {
  const { path, sets } = readCase(FAMILY, 'keyword_spotter');
  const [{ features }] = sets.map((set) => set.in);
  const { tensors, operators } = new TfliteFile(sourceOf(readFileSync(path))).subgraph(0);
  const outputs = [tensors[operators[3].outputs[0]].name];
  const whole = runReference(await load(path, { outputs }), { features })[outputs[0]];
  const model = await load(path, { outputs, shapes: { features: [1, 'T', 10, 1] }, stream: true });
  expect(Object.keys((await toOnnx(model)).report.operators)).not.toContain('ConvInteger');
  const stream = (await compile(model)).createStream();
  const parts = [stream.push({ features }), stream.flush()];
  expect(parts.flatMap((part) => [...part[outputs[0]].data])).toEqual([...whole.data]);
});

test('with lengths, each row of a padded batch gives what it would alone, to a step', async () => {
  const { path, sets } = readCase(FAMILY, 'lstm_between_layers');
  const { x } = sets[0].in;
  const [batch, steps, width] = x.dims;
  const options = { shapes: { x: [batch, 'T', width] }, resetState: true };
  const plain = await load(path, options);
  const lengths = Int32Array.of(3, 8);
  const padded = runReference(await load(path, { ...options, lengths: 'lengths' }), {
    x,
    lengths: { type: 'int32', dims: [batch], data: lengths },
  });
  for (const [row, length] of lengths.entries()) {
    const data = x.data.filter((_, i) => i % (steps * width) < length * width);
    const alone = runReference(plain, { x: { ...x, dims: [batch, length, width], data } });
    const rowOf = ({ dims, data }) => [...data.subarray(row * dims[1], (row + 1) * dims[1])];
    for (const [name, result] of Object.entries(alone)) {
      const errors = rowOf(result).map((value, i) => Math.abs(value - rowOf(padded[name])[i]));
      expect(Math.max(...errors)).toBeLessThanOrEqual(1);
    }
  }
});

describe('a keyword spotter, as C', () => {
  const { path, sets } = readCase(FAMILY, 'keyword_spotter');
  const library = async () => toModule(await load(path), { target: 'c', cpu: 'scalar' });

  test('has its scales and zero points in the header', async () => {
    const header = (await library()).get('model.h');
    expect(header).toMatch(/^#define MODEL_INPUT_FEATURES_SCALE 0\.0078\d+f$/m);
    expect(header).toMatch(/^#define MODEL_OUTPUT_IDENTITY_SCALE 0\.00390625f$/m);
    expect(header).toMatch(/^#define MODEL_OUTPUT_IDENTITY_ZERO_POINT \(-128\)$/m);
  });

  /** What TensorFlow Lite Micro's arena takes for it. */
  const MICRO_ARENA = 24_224;

  test.skipIf(!hasCortexM4()).each(['-Os', '-O2'])('fits a Cortex-M4, built with %s', async (level) => {
    const [{ in: feeds, out }] = sets;
    const call = { input: 'features', output: 'identity', feed: feeds.features, outputBytes: 12 };
    const { bytes, flash, ram, instructions } = runOnCortexM4(await library(), scratchFolder()(), call, [level]);
    expect(new Int8Array(bytes.buffer)).toEqual(out.Identity.data);
    expect(flash).toBeLessThan(statSync(path).size);
    expect(ram).toBeLessThan(MICRO_ARENA);
    expect(instructions).toBeLessThan(4e6);
  });
});
