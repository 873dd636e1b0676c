// Table-driven operator tests. A row is the graph's parameters, and its nodes, of which the last is the one on trial.

import { describe, expect, test } from 'vitest';
import * as dim from '../../src/dim/index.ts';
import { interpret } from '../../src/interp/interpret.ts';
import { setResults } from '../../src/ir/edit.ts';
import { compile } from '../../src/pipelines/compile.ts';
import { toOnnx } from '../../src/pipelines/convert.ts';
import { tryToLegalize } from '../../src/rewrite/legalize.ts';
import { Rewriter } from '../../src/rewrite/rewriter.ts';
import { argumentsFor, expectClose, feedsOf, graph, modelOf } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';

const SIZES = [
  { N: 3, T: 4 },
  { N: 6, T: 7 },
];

export function graphOf(params, nodes) {
  const region = graph(`(${params}) { ${nodes} return }`);
  setResults(region, region.nodes().at(-1).outputs);
  return region;
}

/** The results of nodes whose operands are all literals. */
export const resultsOf = (nodes) => interpret(graphOf('', nodes), []);

/** The graph with every operator decomposed that can be, while its sizes are still symbols. */
export function decomposed(region) {
  tryToLegalize(region, new Rewriter(), { task: 'decompose', objection: () => ({ reason: '' }) });
  return region;
}

/** For what onnxruntime cannot run. */
export function expectValues(nodes, expected) {
  for (const region of [graphOf('', nodes), decomposed(graphOf('', nodes))])
    expect([...interpret(region, [])[0].values()]).toEqual(expected);
}

function expectInferred(region, results, sizes) {
  for (const [i, { type }] of region.results.entries()) {
    const { type: dtype, dims } = results[i];
    const shape = type.shape?.map((extent) => dim.substitute(extent, (symbol) => sizes[dim.format(symbol)]));
    const settled = shape?.map((extent, axis) => (typeof extent === 'number' ? extent : dims[axis]));
    expect([type.dtype, settled ?? dims]).toEqual([dtype, dims]);
  }
}

async function oracleFor(region, isStandard) {
  const model = modelOf(region);
  const { bytes, report } = await toOnnx(model, { opset: 26, optimize: false });
  // Were it folded or decomposed on the way, we would be judging ourselves.
  if (isStandard)
    expect(Object.keys(report.operators), 'one that ONNX lacks takes describeOwnRows').toContain(
      region.nodes().at(-1).op.name,
    );
  const run = await onnxruntimeRunner(bytes);
  return async (args) => {
    const results = await run(feedsOf(model, args));
    return model.outputs.map(({ name }) => results[name]);
  };
}

/** Holds evaluation, decomposition, compiled code and the shape rule, at known and at unknown ranks, to what onnxruntime gives. */
export function describeRows(title, rows, isStandard = true) {
  describe(title, () => {
    test.each(rows.map(([params, nodes, tolerance]) => [nodes, params, tolerance]))(
      '%s on (%s)',
      async (nodes, params, tolerance) => {
        const unranked = params.replace(/(float\d+)\[[^\]]*\]/g, '$1[...]');
        const forms = [graphOf(params, nodes), decomposed(graphOf(params, nodes)), graphOf(unranked, nodes)];
        const oracle = await oracleFor(forms[0], isStandard);
        const model = modelOf(forms[0]);
        const runner = /Sequence|Optional/.test(params + nodes) ? undefined : await compile(model);
        for (const sizes of SIZES) {
          const args = argumentsFor(forms[0], sizes);
          const expected = await oracle(args);
          for (const [i, result] of Object.values(runner?.run(feedsOf(model, args)) ?? {}).entries())
            expectClose(result, expected[i], { ...tolerance, label: `compiled, result ${i}` });
          for (const [form, region] of forms.entries()) {
            expectInferred(region, expected, sizes);
            for (const [i, result] of interpret(region, args).entries())
              expectClose(result, expected[i], { ...tolerance, label: `form ${form}, result ${i}` });
          }
        }
      },
    );
  });
}

/** The same for an operator that ONNX lacks. onnxruntime runs its decomposition, to which the other forms are held. */
export const describeOwnRows = (title, rows) => describeRows(title, rows, false);
