// Tiles that only C takes, or that it takes with masks and wider vectors. Without options for a processor, the wide
// layouts build in their plain form.
import { test } from 'vitest';
import { toModule } from '../../../src/node/index.ts';
import { modelFrom } from '../../compile/support.ts';
import { buildDriver } from '../../support/c-driver.mjs';
import { argumentsFor, expectClose, feedsOf } from '../../support/graphs.ts';
import { scratchFolder } from '../../support/onnx.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';
import { describeWithCompiler } from './support.ts';

const MODELS = {
  transpositions: modelFrom(
    '%x: float32[2, N, T], %i: int32[N, T]',
    `%copy = Transpose(%x, perm=[2, 0, 1]) %t = Transpose(%x, perm=[0, 2, 1]) %computed = Tanh(%t)
     %whole = Transpose(%i, perm=[1, 0]) return %copy, %computed, %whole`,
  ),
  'convolutions with long epilogues': modelFrom(
    '%x: float32[1, 34, N, T]',
    `%a = Conv(%x, random[37, 34, 3, 3], pads=[1, 1, 1, 1]) %b = Tanh(%a)
     %c = Conv(%b, random[37, 1, 3, 3], group=37, pads=[1, 1, 1, 1]) %d = Tanh(%c)
     %e = Conv(%d, random[37, 37, 1, 1]) Tanh(%e)`,
  ),
};
/** With tiles that overlap, that come out even, and that are too large. */
const SIZES = [
  { N: 19, T: 37 },
  { N: 16, T: 32 },
  { N: 3, T: 20 },
  { N: 1, T: 2 },
];

describeWithCompiler('tiles in C', () => {
  for (const cpu of ['generic', 'avx512'])
    test.each(Object.keys(MODELS))(`%s, for ${cpu}`, async (name) => {
      const model = MODELS[name];
      const oracle = await onnxruntimeRunner(model, { optimize: false });
      const calls = SIZES.map((size) => feedsOf(model, argumentsFor(model.graph, size)));
      const driver = buildDriver(await toModule(model, { target: 'c', cpu }), scratchFolder()(), { options: ['-O0'] });
      for (const [i, { outputs }] of driver(calls.map(Object.values)).entries())
        for (const [k, want] of Object.values(await oracle(calls[i])).entries())
          expectClose(outputs[k], want, { atol: 2e-4, label: `call ${i}, output ${k}` });
    });
});
