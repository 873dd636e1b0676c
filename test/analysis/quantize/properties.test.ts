// Seeded networks, quantised in each way for each consumer. onnxruntime gives the results in float32.
// Any 45 seeds in a row, as from `QUANTIZE_SEEDS=1-45`, try each kind of network in each way.
import { expect, test } from 'vitest';
import { quantized } from '../../../src/analysis/quantize/index.ts';
import { compile, toModule } from '../../../src/node/index.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';
import { networkFor } from './networks.ts';
import { errorIn, reported, runAll } from './support.ts';

/** With the most error, and the largest share of float32's size. */
const WAYS = [
  ['compiled', 'int8', true, 0.05, 0.36],
  ['onnx', 'int8', true, 0.05, 0.36],
  ['tflite', 'int8', true, 0.06, 0.36],
  ['compiled', 'int8', false, 0.03, 0.36],
  ['onnx', 'int8', false, 0.03, 0.36],
  ['compiled', 'int4', false, 0.3, 0.3],
  ['onnx', 'int4', false, 0.3, 0.3],
  ['compiled', 'float16', false, 0.002, 0.56],
  ['onnx', 'float16', false, 0.002, 0.56],
];

const [first, last] = (process.env.QUANTIZE_SEEDS ?? '1-9').split('-').map(Number);
const CASES = Array.from({ length: last - first + 1 }, (_, i) => [first + i, ...WAYS[(first + i) % WAYS.length]]);

test.each(CASES)(
  'seed %i for %s in %s, calibrated: %s',
  async (seed, consumer, quantize, isCalibrated, bound, share) => {
    const { model, inputs } = networkFor(seed);
    const calibrate = inputs(isCalibrated ? 24 : 1);
    const options = quantize === 'int8' && !isCalibrated ? { quantize, feeds: calibrate[0] } : { quantize, calibrate };
    const { made, report } = await reported(quantized, model, options, consumer);
    expect(report.bytes.after / report.bytes.before).toBeLessThan(share);

    const exact = await onnxruntimeRunner(model);
    const run = consumer === 'compiled' ? (await compile(made)).run : await onnxruntimeRunner(made);
    const [expected, actual] = [await runAll(exact, calibrate), await runAll(run, calibrate)];
    const held = inputs(4);
    const [wanted, found] = [await runAll(exact, held), await runAll(run, held)];
    for (const { name, relative } of report.outputs) {
      expect(errorIn(name, expected, actual) / relative).toBeCloseTo(1, 1);
      expect(errorIn(name, wanted, found)).toBeLessThan(bound);
    }
    expect(report.costliest[0].error).toBeGreaterThan(Math.max(...report.outputs.map(({ relative }) => relative)) / 6);

    if (consumer === 'onnx') {
      const fused = await runAll(await onnxruntimeRunner(made, {}, 'all'), held);
      for (const { name } of report.outputs) expect(errorIn(name, wanted, fused)).toBeLessThan(bound);
    } else if (consumer === 'compiled' && !model.graph.allNodes().some(({ op }) => op.name.startsWith('Conv'))) {
      // Small filters become float32 unless their inputs are bytes.
      expect((await toModule(made)).get('model.bin').length / report.bytes.before).toBeLessThan(share + 0.1);
    }
  },
);
