// Shows that converting takes time in proportion to the graph: npm run script -- bench/scaling.mjs [NODES…]
// Each graph is written as it is, and then read, simplified and written again.
import { Tensor } from '../src/base/tensor.ts';
import * as dim from '../src/dim/index.ts';
import { Builder } from '../src/ir/builder.ts';
import { setResults } from '../src/ir/edit.ts';
import { tensorType } from '../src/ir/types.ts';
import { load, toOnnx } from '../src/node/index.ts';
import * as ops from '../src/ops/index.ts';

const weights = (dims, seed) => Tensor.generate('float32', dims, (i) => Math.sin(seed + i));
const channelsFirst = (b, x) => b.op(ops.Transpose, [x], { perm: [0, 3, 1, 2] });
const channelsLast = (b, x) => b.op(ops.Transpose, [x], { perm: [0, 2, 3, 1] });

/** Each kind of graph repeats a block of so many nodes. */
const KINDS = {
  'a chain that stays': [2, (b, x) => b.op(ops.Sin, [b.op(ops.Tanh, [x])])],
  'a chain that cancels': [2, (b, x) => channelsLast(b, channelsFirst(b, x))],
  'one value read by all': [2, (b, x, i, input) => b.op(ops.Add, [x, b.op(ops.Mul, [input, weights([4], i)])])],
  'residual convolutions': [
    6,
    (b, x, i) => {
      const y = channelsLast(b, b.op(ops.Conv, [channelsFirst(b, x), weights([4, 4, 1, 1], i)]));
      return b.op(ops.Add, [x, b.op(ops.Relu, [b.op(ops.Add, [y, weights([4], i)])])]);
    },
  ],
  'shape arithmetic': [
    6,
    (b, x) => {
      const batch = b.op(ops.Unsqueeze, [b.op(ops.Gather, [b.op(ops.Shape, [x]), 0]), [0]]);
      return b.op(ops.Softmax, [b.op(ops.Reshape, [x, b.op(ops.Concat, [batch, [5, 6, 4]], { axis: 0 })])]);
    },
  ],
};

async function fileOf([blockSize, block], nodes) {
  const b = new Builder();
  const input = b.region.addParam(tensorType('float32', [dim.named('batch'), 5, 6, 4]));
  let x = input;
  for (let i = 0; i < nodes / blockSize; i++) x = block(b, x, i, input);
  setResults(b.region, [x]);
  const ports = { inputs: [{ name: 'x' }], outputs: [{ name: 'y' }] };
  const model = { graph: b.region, ...ports, source: { file: 'bench', format: 'onnx' }, metadata: new Map() };
  return (await toOnnx(model, { optimize: false })).bytes;
}

async function convert(bytes) {
  const start = process.cpuUsage();
  const { report } = await toOnnx(await load(bytes));
  const { user, system } = process.cpuUsage(start);
  return { left: report.nodes, microseconds: user + system };
}

const sizes = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [10_000, 100_000];
console.log('| Graph | Nodes | Left | CPU seconds | µs a node |\n| --- | ---: | ---: | ---: | ---: |');
for (const [name, kind] of Object.entries(KINDS)) {
  await convert(await fileOf(kind, 1000));
  for (const nodes of sizes) {
    const { left, microseconds } = await convert(await fileOf(kind, nodes));
    console.log(
      `| ${[name, nodes, left, (microseconds / 1e6).toFixed(2), Math.round(microseconds / nodes)].join(' | ')} |`,
    );
  }
}
