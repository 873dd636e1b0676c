// Holds compiled code to onnxruntime, with sizes both left open and fixed ahead.
import { describe, expect, test } from 'vitest';
import { wasmEmitter } from '../../src/backend/wasm/backend.ts';
import { startWasm } from '../../src/backend/wasm/build.ts';
import { setResults } from '../../src/ir/edit.ts';
import { blocksOf } from '../../src/loop-ir/code.ts';
import { compile } from '../../src/node/index.ts';
import { build, compiledModel, toProgram } from '../../src/pipelines/compile.ts';
import { compileFor } from '../../src/pipelines/compile-for.ts';
import { argumentsFor, expectClose, feedsOf, graph, modelOf } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';

/** Around the edges of a vector and of a tile. Growing and then shrinking shows what a call leaves behind. */
const SIZES = [
  { N: 3, T: 9 },
  { N: 13, T: 21 },
  { N: 1, T: 4 },
];

/** Without a `return`, the results are those of the last node. */
export function modelFrom(params, nodes) {
  const returns = /return [^{}]*$/.test(nodes);
  const region = graph(`(${params}) { ${nodes} ${returns ? '' : 'return'} }`);
  if (!returns) setResults(region, region.nodes().at(-1).outputs);
  return modelOf(region);
}

export const kernelsIn = (block) =>
  block.flatMap((statement) => (statement.kind === 'kernel' ? statement : blocksOf(statement).flatMap(kernelsIn)));

async function compileOn(machine, model, options) {
  if (!machine || options.target) return compile(model, options);
  const emitter = wasmEmitter(options);
  const built = build(model, { ...emitter, machine: { ...emitter.machine, ...machine } }, options);
  return compiledModel(built.manifest, await startWasm(built));
}

/**
 * `takes` says of a kernel whether it takes the path that the row is about. `machine` has changes to WebAssembly's, which
 * the first of the fixed sizes goes without.
 */
async function expectCompiled(
  params,
  nodes,
  { sizes = SIZES, given = {}, options = {}, takes, machine, ...tolerance } = {},
) {
  // `TEST_TARGET=native npm test` runs all of these as addons, and `webgpu` as shaders. Each takes some minutes.
  options = { target: process.env.TEST_TARGET, ...options };
  if (options.target === 'webgpu') options.threads = undefined;
  const model = modelFrom(params, nodes);
  const oracle = await onnxruntimeRunner(model, { optimize: false, opset: 23 });
  const open = await compileOn(machine, model, options);
  const kernels = kernelsIn(toProgram(model, { threads: options.threads }).run);
  if (takes) expect(kernels.some(takes), 'a kernel takes the path that is tested').toBe(true);
  for (const [i, size] of sizes.entries()) {
    const feeds = feedsOf(model, argumentsFor(model.graph, size, typeof given === 'function' ? given(size) : given));
    const expected = await oracle(feeds);
    const fixed = () => compileFor(model, feeds, (each) => compileOn(i > 0 && machine, each, options));
    for (const runner of i < 2 ? [open, await fixed()] : [open]) {
      const results = await runner.run(feeds);
      const label = `${runner === open ? 'open' : 'fixed'} at ${JSON.stringify(size)}`;
      for (const { name } of model.outputs) expectClose(results[name], expected[name], { ...tolerance, label });
      if (runner !== open) runner.dispose();
    }
  }
  open.dispose();
}

export function describeCompiled(title, rows) {
  describe(title, () => {
    for (const [params, nodes, settings] of rows)
      test(`${nodes.replace(/\s+/g, ' ').slice(0, 110)} on (${params})`, () => expectCompiled(params, nodes, settings));
  });
}
