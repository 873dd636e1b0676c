// Holds what each operator says of its axes to the interpreter: slicing along a mapped axis commutes with it.
import { expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { seededStream } from '../../src/base/random.ts';
import { interpret } from '../../src/interp/interpret.ts';
import { Builder } from '../../src/ir/builder.ts';
import { setResults } from '../../src/ir/edit.ts';
import { sliceAxis } from '../../src/ops/build/index.ts';
import * as ops from '../../src/ops/index.ts';
import { OPS } from '../../src/ops/registry.ts';
import { carriedAxis, sourceAxes } from '../../src/passes/axes.ts';
import { argumentsFor, expectClose } from '../support/graphs.ts';
import { graphOf } from './table.ts';

const SEEDS = 12;
const each = (names, row) => Object.fromEntries(names.split(' ').map((name) => [name, row]));
const float = (...dims) => `float32[${dims}]`;

/** For each operator, the types of its fed operands and the rest of its call, given a shape of four axes. */
const CALLS = {
  ...each('Identity GlobalMaxPool GlobalAveragePool GlobalLpPool', ({ x }) => [[x]]),
  ...each('SwiGLU GeGLU', ({ x }) => [[x, x]]),
  ...each('Softmax LogSoftmax Hardmax LpNormalization LogCumSumExp', ({ x, axis }) => [[x], `axis=${axis}`]),
  ...each('ArgMax ArgMin', ({ x, axis, pick }) => [[x], `axis=${axis}, keepdims=${pick(true, false)}`]),
  ...each('CumSum CumProd', ({ x, axis }) => [[x], `int64[]{${axis}}`]),
  ...each(ops.REDUCTIONS.map(({ name }) => name).join(' '), ({ x, axis, pick }) => [
    [x],
    `int64[2]{${axis}, ${(axis + pick(5, 6)) % 4}}, keepdims=${pick(true, false)}`,
  ]),
  ...each('LayerNormalization RMSNormalization', ({ x, dims, axis, pick }) => [
    [x, float(...dims.slice(pick(1, 2, 3)))],
    `axis=${axis}`,
  ]),
  ...each('MaxPool AveragePool LpPool', ({ x }) => [[x], 'kernel_shape=[2, 2]']),
  ...each('QuantizeLinear DequantizeLinear', ({ name, dims, axis, pick }) => {
    const x = `${name === 'QuantizeLinear' ? 'float32' : 'int8'}[${dims}]`;
    const blocks = dims.with(axis, Math.ceil(dims.at(axis) / 2));
    return pick(
      [[x, float()]],
      [[x, float()], 'axis=7, block_size=2'],
      [[x, float()], `int8[${dims.at(axis)}]{${range(dims.at(axis))}}, axis=${axis}`],
      [[x, float(dims.at(axis))], `axis=${axis}`],
      [[x, float(...blocks)], `axis=${axis}, block_size=2`],
    );
  }),
  Add: ({ x, dims, pick }) => [[x, float(...dims.slice(pick(0, 1, 3)).with(0, 1))]],
  TopK: ({ x, axis }) => [[x], `int64[1]{2}, axis=${axis}`],
  Split: ({ x, axis }) => [[x], `axis=${axis}, num_outputs=2`],
  Concat: ({ x, axis }) => [[x, x], `axis=${axis}`],
  Transpose: ({ x, pick }) => [[x], pick('', 'perm=[1, 2, 3, 0]', 'perm=[2, 0, 1, 3]')],
  Squeeze: ({ dims, axis, pick }) => [[float(...dims.with(axis, 1))], pick('', `int64[1]{${axis}}`)],
  Unsqueeze: ({ x, axis }) => [[x], `int64[1]{${axis}}`],
  Tile: ({ x, axis }) => [[x], `int64[4]{${[1, 1, 1, 1].with(axis, 2)}}`],
  Gather: ({ x, axis, pick }) => [[x], `${pick('int64[]{1}', 'int64[2, 3]{1, 0, 1, 0, 0, 1}')}, axis=${axis}`],
  ScatterND: ({ x, dims, pick }) =>
    pick(
      [[x], `int64[2, 1]{2, 0}, random[2, ${dims.slice(1)}]`],
      [[x], `int64[2, 1, 2]{2, 0, 1, 1}, random[2, 1, ${dims.slice(2)}], reduction="add"`],
    ),
  MatMul: ({ dims: [batch, m, k, n], pick }) => [
    [pick(float(k), float(m, k), float(batch, m, k)), pick(float(k), float(k, n), float(batch, k, n))],
  ],
  Conv: ({ x, dims }) => [[x, float(3, dims[1], 2, 2)]],
  ConvTranspose: ({ x, dims }) => [[x, float(dims[1], 3, 2, 2)]],
  BatchNormalization: ({ x, dims: [, c] }) => [[x, float(c), float(c), float(c)], `float32[${c}]{${range(c, 1)}}`],
  InstanceNormalization: ({ x, dims: [, c] }) => [[x, float(c), float(c)]],
  GroupNormalization: ({ x, dims: [, c] }) => [[x, float(c), float(c)], 'num_groups=1'],
  DFT: ({ dims, pick }) => [[float(...dims.with(3, 2))], `int64[]{4}, int64[]{${pick(0, 1, -2)}}`],
  STFT: ({ dims }) => [[float(dims[0], 8, 1)], 'int64[]{2}, float32[4]{1, 2, 2, 1}'],
};

function randomNode(name, next) {
  const pick = (...choices) => choices[Math.floor(next() * choices.length)];
  const dims = range(4).map(() => pick(3, 4, 5));
  const [types, rest] = CALLS[name]({ name, dims, x: float(...dims), axis: pick(0, 1, 2, 3, -1, -3), pick });
  const operands = [...types.map((_, i) => `%x${i}`), ...(rest ? [rest] : [])];
  const region = graphOf(types.map((type, i) => `%x${i}: ${type}`).join(', '), `${name}(${operands.join(', ')})`);
  return { region, node: region.nodes().at(-1) };
}

/** The results from operands that are cut along the axes that map to `axis`, and the results that are cut themselves. */
function bothWays(region, node, axis, start) {
  const b = new Builder();
  const fed = argumentsFor(region);
  const whole = node.inputs.map((input) => input && b.constant(input.constant ?? fed[region.params.indexOf(input)]));
  const cut = (x, along) => sliceAxis(b, x, along, start, start + 2);
  const parts = whole.map((x, i) => {
    const along = x?.shape.findIndex((extent, own) => extent > 1 && carriedAxis(node, i, own) === axis) ?? -1;
    return along < 0 ? x : cut(x, along);
  });
  if (parts.every((part, i) => part === whole[i])) return [];
  const used = (outputs) => outputs.slice(0, region.results.length);
  const results = [used(b.copy(node, parts)), used(b.copy(node, whole)).map((y) => cut(y, axis))];
  return results.map((values) => {
    setResults(b.region, values);
    return interpret(b.region, []);
  });
}

test('every operator that maps its axes is tried', () => {
  const claiming = [...OPS.values()].filter((op) => op.mapAxis || op.alongAxis).map(({ name }) => name);
  expect(claiming.filter((name) => !(name in CALLS))).toEqual([]);
});

test.each(Object.keys(CALLS))('slicing along a mapped axis commutes with %s', (name) => {
  let compared = 0;
  for (const seed of range(SEEDS)) {
    const next = seededStream(seed);
    const { region, node } = randomNode(name, next);
    // What is claimed depends on which results are used.
    if (seed % 2) setResults(region, [node.output]);
    for (const [axis, extent] of node.output.shape.entries()) {
      const [ofParts = [], ofWhole] = bothWays(region, node, axis, Math.floor(next() * (extent - 1)));
      for (const [i, result] of ofParts.entries())
        expectClose(result, ofWhole[i], { label: `seed ${seed}, axis ${axis}, result ${i}` });
      compared += ofParts.length;
    }
  }
  expect(compared).toBeGreaterThan(0);
});

test('axes that are fed say nothing of where the others go', () => {
  for (const op of ['Squeeze', 'Unsqueeze']) {
    const node = graphOf('%x: float32[1, 5, 1], %axes: int64[1]', `${op}(%x, %axes)`).nodes().at(-1);
    expect([carriedAxis(node, 0, 1), sourceAxes(node)]).toEqual([undefined, undefined]);
  }
});

test('the axis of a list of axes goes nowhere', () => {
  for (const op of ['Squeeze', 'Unsqueeze', 'ReduceSum']) {
    const node = graphOf('%x: float32[1, 5, 1]', `${op}(%x, int64[2]{0, 2})`).nodes().at(-1);
    expect(carriedAxis(node, 1, 0)).toBeUndefined();
  }
});
