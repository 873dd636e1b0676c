// Graphs as text, and tensors for them.

import { expect } from 'vitest';
import { isFloat } from '../../src/base/dtype.ts';
import { seededStream } from '../../src/base/random.ts';
import { Tensor } from '../../src/base/tensor.ts';
import * as dim from '../../src/dim/index.ts';
import { interpret } from '../../src/interp/interpret.ts';
import { parseGraph } from '../../src/ir/parse.ts';
import { OPS } from '../../src/ops/registry.ts';
import { fromOutput, toOutput } from '../../src/pipelines/tensors.ts';
import { Rewriter } from '../../src/rewrite/rewriter.ts';

/** Seeded numbers in [0, 1). */
export const randomSource = (seed = 1) => seededStream(seed);

/** Floats in [-1, 1), integers in 0..2, or bools. */
export function randomTensor(dtype, dims, random = randomSource()) {
  const draw = isFloat(dtype) ? () => 2 * random() - 1 : () => Math.floor(random() * (dtype === 'bool' ? 2 : 3));
  return Tensor.generate(dtype, dims, draw);
}

/** Parses the text form, in which `random[3, 4]` stands for a seeded float32 constant. */
export function graph(text) {
  const random = randomSource(7);
  const expanded = text.replace(/random\[([\d, ]*)\]/g, (_, dims) => {
    const { data } = randomTensor('float32', JSON.parse(`[${dims}]`), random);
    return `float32[${dims}]{${data.join(',')}}`;
  });
  return parseGraph(expanded, OPS);
}

/** A graph as a model, whose inputs keep their names and whose outputs are `y0`, `y1` and so on. */
export function modelOf(text) {
  const region = typeof text === 'string' ? graph(text) : text;
  return {
    graph: region,
    inputs: region.params.map((param, i) => ({ name: param.name ?? `x${i}` })),
    outputs: region.results.map((_, i) => ({ name: `y${i}` })),
    source: { file: 'test', format: 'text' },
    metadata: new Map(),
    notices: [],
  };
}

/** A tensor for each parameter. Symbols take their sizes from `sizes`, or else 3. `given` overrides by name. */
export function argumentsFor(region, sizes = {}, given = {}) {
  const random = randomSource(3);
  return region.params.map((param) => {
    const dims = param.shape.map((extent) => dim.substitute(extent, (symbol) => sizes[dim.format(symbol)] ?? 3));
    return given[param.name] ?? randomTensor(param.dtype, dims, random);
  });
}

export const feedsOf = (model, tensors) =>
  Object.fromEntries(model.inputs.map(({ name }, i) => [name, toOutput(tensors[i])]));

const asTensor = (tensor) => (tensor instanceof Tensor ? tensor : fromOutput(tensor));

/** Compares our tensors or `{ type, data, dims }`: type and shape exactly, and floats within the tolerance. */
export function expectClose(actual, expected, { rtol = 1e-4, atol = 1e-5, label = 'tensor' } = {}) {
  const [got, want] = [asTensor(actual), asTensor(expected)];
  expect(`${got.dtype}[${got.dims}]`, label).toBe(`${want.dtype}[${want.dims}]`);
  const [a, b] = [got.values(), want.values()];
  const near = (x, y) => Number.isFinite(y) && Math.abs(x - y) <= atol + rtol * Math.abs(y);
  const tolerant = isFloat(want.dtype) || atol >= 1;
  for (let i = 0; i < want.size; i++) {
    const close = a[i] === b[i] || Object.is(a[i], b[i]) || (tolerant && near(Number(a[i]), Number(b[i])));
    if (!close) expect.fail(`${label}: element ${i} is ${a[i]}, expected ${b[i]}`);
  }
}

/** The operators of a graph in order, those in regions too, without constants. */
export const opsOf = (region) =>
  region
    .allNodes()
    .map((node) => node.op.name)
    .filter((name) => name !== 'Constant');

/** Runs passes on a graph, verifying after each rewrite, and checks that its results stay the same at each size. */
export function rewritten(text, passes, { sizes = [{}], given = {}, tolerance = {}, trace = undefined } = {}) {
  const [before, after] = [graph(text), graph(text)];
  new Rewriter({ verifyEach: true, trace }).run(after, [passes].flat());
  for (const size of sizes) {
    const args = argumentsFor(before, size, given);
    const [expected, actual] = [interpret(before, args), interpret(after, args)];
    for (const [i, result] of expected.entries())
      expectClose(actual[i], result, { ...tolerance, label: `result ${i}` });
  }
  return after;
}
