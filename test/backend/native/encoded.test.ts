// Encoded weights and products of bytes, in each processor's C and in an addon with threads.
import { test } from 'vitest';
import { compile, toModule } from '../../../src/node/index.ts';
import { dequantized, halves, levels, nBits } from '../../compile/encodings.ts';
import { modelFrom } from '../../compile/support.ts';
import { buildDriver, isInstalled } from '../../support/c-driver.mjs';
import { argumentsFor, expectClose, feedsOf } from '../../support/graphs.ts';
import { scratchFolder } from '../../support/onnx.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';
import { describeWithCompiler } from './support.ts';

const MODEL = modelFrom(
  '%x: float32[N, 96]',
  `${dequantized('int8', [96, 45], [45], ', axis=1')} %bytes = MatMul(%x, %w)
   %h = Cast(${halves('float16', 96, 43)}, to="float32") %halves = MatMul(%x, %h)
   %floats = ${nBits(4, 44, 96, 32, { level: 0, zeros: true })}
   %blocks = ${nBits(4, 47, 96, 32)}
   %wide = ${nBits(8, 43, 96, 32, { zeros: true })}
   %q = QuantizeLinear(%x, float32[]{0.0078125}, uint8[]{128})
   %whole = MatMulInteger(%q, ${levels('uint8', 96, 21)}, uint8[]{128}, uint8[]{7})
   return %bytes, %halves, %floats, %blocks, %wide, %whole`,
);
const CALLS = [1, 0, 203].map((N) => feedsOf(MODEL, argumentsFor(MODEL.graph, { N })));

async function expectResults(results) {
  const oracle = await onnxruntimeRunner(MODEL, { optimize: false });
  for (const [i, outputs] of results.entries())
    for (const [k, want] of Object.values(await oracle(CALLS[i])).entries())
      expectClose(outputs[k], want, { atol: 2e-3, label: `call ${i}, output ${k}` });
}

const arm = (architecture) => ({
  compiler: 'aarch64-linux-gnu-gcc',
  options: ['-static', `-march=${architecture}`],
  emulator: 'qemu-aarch64',
});
const BUILDS = [
  ['scalar', 'scalar', {}],
  ['generic', 'generic', {}],
  ...(process.arch === 'x64' ? [['AVX2', 'avx2', { options: ['-march=x86-64-v3'] }]] : []),
  ['NEON', 'neon', arm('armv8-a')],
  ['NEON with dot products', 'neon', arm('armv8.2-a+dotprod')],
].filter(([, , { compiler, emulator }]) => [compiler, emulator].every((program) => !program || isInstalled(program)));

describeWithCompiler('narrow weights', () => {
  test.each(BUILDS)('in C for %s', async (_, cpu, build) => {
    const driver = buildDriver(await toModule(MODEL, { target: 'c', cpu }), scratchFolder()(), build);
    await expectResults(driver(CALLS.map(Object.values)).map(({ outputs }) => outputs));
  });

  test('in an addon with two threads', async () => {
    const runner = await compile(MODEL, { target: 'native', threads: 2 });
    await expectResults(CALLS.map((feeds) => Object.values(runner.run(feeds))));
    runner.dispose();
  });
});
