import fc from 'fast-check';
import { test } from 'vitest';
import { compileFor } from '../../src/api/specialize.ts';
import { compile } from '../../src/node/index.ts';
import { feedsOf, modelOf } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { expectRoundingOnly, RANDOM_SIZES, randomGraphs, searchOptions } from '../support/random-graphs.ts';

const options = { target: process.env.TEST_TARGET };

test('compiled graphs agree with onnxruntime', { timeout: 0 }, async () => {
  const agree = fc.asyncProperty(randomGraphs, async ({ build, args }) => {
    const model = modelOf(build());
    const [oracle, open] = [await onnxruntimeRunner(model, { optimize: false }), await compile(model, options)];
    for (const [i, feeds] of RANDOM_SIZES.map((sizes) => feedsOf(model, args(sizes))).entries()) {
      const expected = await oracle(feeds);
      for (const runner of i === 0 ? [open, await compileFor(model, feeds, options, compile)] : [open]) {
        const results = runner.run(feeds);
        for (const { name } of model.outputs) expectRoundingOnly(results[name], expected[name], name);
      }
    }
  });
  await fc.assert(agree, searchOptions(30));
});
