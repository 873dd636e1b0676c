import { expect, test } from 'vitest';
import { obstaclesAt, Unread } from '../../src/import/common/unread.ts';
import { inspect, load } from '../../src/node/index.ts';
import { modelOf, randomTensor } from '../support/graphs.ts';
import { onnxFile, onnxGraph } from '../support/onnx.ts';

const inspected = (text, options) => inspect({ ...modelOf(text), obstacles: [] }, options);

test('it counts parameters, and multiply-adds as a formula', () => {
  const report = inspected(`(%x: float32[N, 4, T]) {
    %c = Conv(%x, random[6, 2, 3], random[6], group=2, pads=[2, 0])
    %steps = Transpose(%c, perm=[2, 0, 1])
    %y, %h = GRU(%steps, random[1, 15, 6], random[1, 15, 5], hidden_size=5)
    %out = MatMul(%y, random[5, 2])
    return %out
  }`);
  expect(report.weights).toEqual({ parameters: 217, bytes: 868, types: { float32: 217 } });
  // At each position: 6*2*3 for the convolution, 15*(6 + 5) for the cell, and 5*2.
  expect(report.multiplyAdds).toEqual({ formula: '211*N*T', atUnitSizes: 211, isPartial: false });
  expect(report.outputs).toMatchObject([{ dims: ['T', 1, 'N', 2] }]);
  expect(report.recurrences).toMatchObject([{ form: 'GRU', detail: '5 units, forward' }]);
  expect(report.obstacles).toEqual({ read: [], convert: [], compile: [], stream: [] });
});

test('each target has its own obstacles, under the options given', () => {
  const text =
    '(%x: float32[N], %s: string[N]) { %y = Erf(%x) %t = StringConcat(%s, %s) %u, %i, %j, %k = Unique(%t) return %y, %u }';
  const opsIn = (obstacles) => obstacles.map(({ node }) => node?.op);
  const { convert, compile } = inspected(text, { opset: 8 }).obstacles;
  expect([opsIn(convert), opsIn(compile)]).toEqual([['Erf', 'StringConcat', 'Unique'], ['Unique']]);
  expect(inspected(text, { opset: 20 }).obstacles.convert).toEqual([]);
});

test('a SavedModel has signatures, numbered sizes, and a reason not to stream', async () => {
  expect(inspect(await load('examples/dates/saved_model'))).toMatchObject({
    signatures: { names: ['serving_default'], chosen: 'serving_default' },
    inputs: [{ name: 'text', type: 'int32[?1, ?2]' }],
    recurrences: [{ form: 'LSTM' }],
    obstacles: { stream: [{ reason: expect.stringMatching(/backwards/) }] },
  });
});

const keras = (...layers) => ({
  class_name: 'Sequential',
  keras_version: '2.4.0',
  config: {
    name: 'model',
    layers: [
      { class_name: 'InputLayer', config: { name: 'x', batch_input_shape: [null, 3], dtype: 'float32' } },
      ...layers.map(([name, class_name]) => ({ class_name, config: { name, axis: -1 } })),
    ],
  },
});
const tensorflow = (...nodes) =>
  `node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }\n${nodes
    .map(([name, op], i) => `node { name: "${name}" op: "${op}" input: "${nodes[i - 1]?.[0] ?? 'x'}" }`)
    .join('\n')}`;
const CHAIN = [
  ['before', 'Softmax'],
  ['odd', 'Mystery'],
  ['after', 'Softmax'],
  ['odder', 'Riddle'],
  ['y', 'Softmax'],
];
const encoded = (text) => new TextEncoder().encode(text);
const onnxNodes = CHAIN.map(([name, op], i) => `${name} = ${op}(${CHAIN[i - 1]?.[0] ?? 'x'})`);
const mxnet = {
  nodes: [['x', 'null'], ...CHAIN].map(([name, op], i) => ({
    name,
    op: op.replace('Softmax', 'softmax'),
    inputs: i === 0 ? [] : [[i - 1, 0, 0]],
  })),
  arg_nodes: [0],
  heads: [[CHAIN.length, 0, 0]],
};
const tfjs = { format: 'layers-model', modelTopology: keras(...CHAIN), weightsManifest: [] };

test.each([
  ['ONNX', onnxFile(onnxGraph('x: float32[N, 3]', onnxNodes, 'y', { unused: randomTensor('float32', [2]) })), {}],
  ['TensorFlow', encoded(tensorflow(...CHAIN)), { shapes: { x: ['N', 3] } }],
  ['MXNet', encoded(JSON.stringify(mxnet)), { shapes: { x: ['N', 3] } }],
  ['Keras', encoded(JSON.stringify(tfjs)), {}],
])('%s that cannot be converted keeps its graph, with the nodes that block it marked', async (_, file, options) => {
  await expect(load(file, options)).rejects.toMatchObject({ code: 'unsupported' });
  const model = await load(file, { ...options, keepBlocked: true });
  const chain = [];
  for (let node = model.graph.results[0].producer; node?.is(Unread); node = node.input(0).producer)
    chain.unshift([node.sources[0].name, obstaclesAt(node).length, node.input(0).producer.sources[0].name]);
  expect(chain).toEqual([
    ['odd', 1, 'before'],
    ['after', 0, 'odd'],
    ['odder', 1, 'after'],
    ['y', 0, 'odder'],
  ]);
  expect(inspect(model)).toMatchObject({
    outputs: [{ name: expect.stringMatching(/^y/) }],
    operators: { source: { Mystery: 1, Riddle: 1 } },
    obstacles: { read: [{ node: { name: 'odd' } }, { node: { name: 'odder' } }], convert: [], compile: [] },
    behindObstacles: [{ name: 'after' }, { name: 'y' }],
    multiplyAdds: { isPartial: true },
  });
});
