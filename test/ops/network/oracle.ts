// Holds one operator to onnxruntime: its shape rule, its evaluation, and its decomposition at symbolic sizes.

import { expect, test } from 'vitest';
import * as dim from '../../../src/dim/index.ts';
import { interpret } from '../../../src/interp/interpret.ts';
import { compile } from '../../../src/pipelines/compile.ts';
import { toOnnx } from '../../../src/pipelines/convert.ts';
import { decompose } from '../../../src/rewrite/legalize.ts';
import { Rewriter } from '../../../src/rewrite/rewriter.ts';
import { argumentsFor, expectClose, feedsOf, graph, modelOf, opsOf } from '../../support/graphs.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';

const SIZES = [
  { N: 2, C: 3, D: 4, H: 7, W: 10 },
  { N: 1, C: 2, D: 5, H: 12, W: 9 },
];

function expectInferred(value, tensor, sizes) {
  expect([value.dtype, value.rank]).toEqual([tensor.dtype, tensor.rank]);
  for (const [axis, extent] of value.shape.entries()) {
    const size = dim.substitute(extent, (symbol) => sizes[dim.format(symbol)]);
    if (typeof size === 'number') expect(size, `axis ${axis}`).toBe(tensor.dims[axis]);
  }
}

/** Rows are `[parameters, call, options]`. `whole` says that the operator has no decomposition in this case. */
export function testAgainstOnnxruntime(rows) {
  for (const [params, call, { results = 1, whole = false, given = {}, opset = 24, ...tolerance } = {}] of rows) {
    const names = Array.from({ length: results }, (_, i) => `%y${i}`).join(', ');
    const text = `(${params}) { ${names} = ${call} return ${names} }`;
    const [name] = call.split('(');
    test(`${call} of ${params}`, async () => {
      const [original, expanded, model] = [graph(text), graph(text), modelOf(text)];
      const rewriter = new Rewriter({ verifyEach: true });
      rewriter.sweep(expanded, (node) => node.op.name === name && rewriter.attempt(decompose, node));
      expect(opsOf(expanded).includes(name)).toBe(whole);
      const { bytes } = await toOnnx(model, { opset, optimize: false });
      // The oracle has to run its own kernel, and not our decomposition.
      expect(Buffer.from(bytes).includes(`"${String.fromCharCode(name.length)}${name}`)).toBe(true);
      const run = await onnxruntimeRunner(bytes);
      const compiled = /int[24]|float[48]/.test(text) ? undefined : await compile(model);
      for (const sizes of SIZES) {
        const args = argumentsFor(original, sizes, given);
        const expected = await run(feedsOf(model, args));
        for (const [key, result] of Object.entries(compiled?.run(feedsOf(model, args)) ?? {}))
          expectClose(result, expected[key], { ...tolerance, label: `compiled ${key}` });
        for (const region of [original, expanded]) {
          for (const [i, result] of interpret(region, args).entries()) {
            const label = `${region === original ? 'evaluated' : 'decomposed'} result ${i}`;
            expectClose(result, expected[`y${i}`], { ...tolerance, label });
            expectInferred(region.results[i], result, sizes);
          }
        }
      }
      expect(() => graph(text.replace(/(%x: \w+)\[[^\]]*\]/, '$1[...]'))).not.toThrow();
    });
  }
}

export const IMAGE = '%x: float32[N, C, H, W]';
