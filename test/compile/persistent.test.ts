// What the first call works out stays right, whatever becomes of that call or of the memory.
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { compile } from '../../src/node/index.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { argumentsFor, expectClose, feedsOf } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { dequantized } from './encodings.ts';
import { modelFrom } from './support.ts';

// The data decide how much memory the range takes, so it grows in the middle of a call.
const model = modelFrom(
  '%x: float32[N, 64], %row: int64[1], %length: int64[]',
  `${dequantized('int8', [64, 70], [70], ', axis=1')}
   %all = Range(int64[]{0}, %length, int64[]{1})
   %sums = CumSum(%all, int64[]{0})
   %last = Gather(%sums, int64[1]{-1})
   %p = MatMul(%x, %w)
   %y = Gather(%p, %row)
   return %y, %last`,
);
function feedsFor(N, row, length) {
  const given = { row: Tensor.vector('int64', [row]), length: Tensor.scalar('int64', length) };
  return feedsOf(model, argumentsFor(model.graph, { N }, given));
}

test.each([
  ['WebAssembly', {}],
  ['WebAssembly with threads, which moves to a larger memory', { threads: 2 }],
  ['an addon', { target: 'native' }],
])('decoded weights outlast a trap and growth in %s', async (_, options) => {
  expect(toProgram(model).headerBytes).toBeGreaterThan(4 * 64 * 70);
  const oracle = await onnxruntimeRunner(model, { optimize: false, opset: 23 });
  const ours = await compile(model, options);
  expect(() => ours.run(feedsFor(2, 5, 1))).toThrow('out of range');
  for (const feeds of [feedsFor(3, 2, 1), feedsFor(300, 7, options.threads ? 35e6 : 1e6), feedsFor(1, 0, 4)]) {
    const results = ours.run(feeds);
    const expected = await oracle({ ...feeds, length: feedsFor(1, 0, 1).length });
    expectClose(results.y0, expected.y0, { atol: 1e-4 });
  }
  ours.dispose();
});
