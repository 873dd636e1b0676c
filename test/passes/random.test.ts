import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import * as dim from '../../src/dim/index.ts';
import { interpret } from '../../src/interp/interpret.ts';
import { fuse } from '../../src/passes/fusion/index.ts';
import { simplify } from '../../src/passes/simplify.ts';
import { Rewriter } from '../../src/rewrite/rewriter.ts';
import { feedsOf, modelOf } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { expectRoundingOnly, RANDOM_SIZES, randomGraphs, searchOptions } from '../support/random-graphs.ts';

const NO_TIMEOUT = 0;

test('inferred shapes and contents are the evaluated ones', { timeout: NO_TIMEOUT }, () => {
  const agree = fc.property(randomGraphs, fc.constantFrom(...RANDOM_SIZES), ({ build, args }, sizes) => {
    const at = (extent) => dim.substitute(extent, (symbol) => sizes[dim.format(symbol)] ?? symbol);
    const check = (inferred, actual) => {
      const known = inferred.map((extent, i) =>
        extent !== undefined && typeof at(extent) === 'number' ? at(extent) : actual[i],
      );
      if (known.join() !== actual.join()) expect(known).toEqual(actual);
    };
    interpret(build(), args(sizes), {
      observe({ tensor: { dtype, shape, contents } }, datum) {
        check([...shape], datum.dims);
        if (contents) check(contents, Array.from(datum.values(), Number));
        if (dtype !== datum.dtype) expect(dtype).toBe(datum.dtype);
      },
    });
  });
  fc.assert(agree, searchOptions(100));
});

test('simplified graphs agree with onnxruntime on the originals', { timeout: NO_TIMEOUT }, async () => {
  const agree = fc.asyncProperty(randomGraphs, fc.constantFrom(13, 18, 23), async ({ build, args }, opset) => {
    const model = modelOf(build());
    const original = await onnxruntimeRunner(model, { optimize: false });
    const simplified = await onnxruntimeRunner(model, { opset, rewrites: { verifyEach: true } });
    for (const feeds of RANDOM_SIZES.map((sizes) => feedsOf(model, args(sizes)))) {
      const [expected, actual] = [await original(feeds), await simplified(feeds)];
      for (const { name } of model.outputs) expectRoundingOnly(actual[name], expected[name], name);
    }
  });
  await fc.assert(agree, searchOptions(60));
});

function unlessFailing(run) {
  try {
    return run();
  } catch {
    return fc.pre(false);
  }
}

const withNaN = (x) =>
  x.dtype === 'bool' ? x : Tensor.generate(x.dtype, x.dims, (i) => (i === 1 ? Number.NaN : x.data[i]));

test.each([
  ['an empty batch', (args) => args({ B: 0, T: 2 })],
  ['a NaN', (args) => args({ B: 2, T: 3 }).map(withNaN)],
])('simplified graphs do as the originals with %s', { timeout: NO_TIMEOUT }, (_, choose) => {
  const agree = fc.property(randomGraphs, ({ build, args }) => {
    const [graph, given] = [build(), choose(args)];
    const expected = unlessFailing(() => interpret(graph, given));
    new Rewriter().run(graph, [simplify, fuse(() => true)]);
    for (const [i, actual] of interpret(graph, given).entries()) expectRoundingOnly(actual, expected[i], `result ${i}`);
  });
  fc.assert(agree, searchOptions(40));
});
