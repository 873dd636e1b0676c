// One network, a stack of dense layers, in each format. A writer gives files by name, the model's own first.
import { spawnSync } from 'node:child_process';
import { zipSync } from 'fflate';
import { range } from '../../src/base/arrays.ts';
import { crc32c } from '../../src/codec/checksums.ts';
import { masked } from '../../src/codec/tensorflow/crc-mask.ts';
import { flatbuffer, int32s, int64s, protobuf, sortedTable } from './encodings.mjs';

const WIDTH = 64;

export function network(depth) {
  const weight = (name, dims, seed) => {
    const values = Float32Array.from({ length: WIDTH ** dims.length }, (_, i) => Math.sin(seed + i * i) / 8);
    return { name, dims, bytes: Buffer.from(values.buffer) };
  };
  const layers = range(depth).map((i) => ({
    i,
    x: `x${i}`,
    y: `x${i + 1}`,
    w: weight(`x${i + 1}/kernel`, [WIDTH, WIDTH], i),
    b: weight(`x${i + 1}/bias`, [WIDTH], i + 0.5),
  }));
  return { layers, weights: layers.flatMap(({ w, b }) => [w, b]), last: `x${depth}` };
}

const joined = (weights) => Buffer.concat(weights.map(({ bytes }) => bytes));

/** Each node as its name, operator and inputs. */
const nodesOf = ({ layers }, [product, sum, activation]) =>
  layers.flatMap(({ i, x, y, w, b }) => [
    [`p${i}`, product, [x, w.name]],
    [`s${i}`, sum, [`p${i}`, b.name]],
    [y, activation, [`s${i}`]],
  ]);

function onnx(net) {
  const port = (name) => ({ 1: name, 2: { 1: { 1: 1, 2: { 1: [{ 1: 1 }, { 1: WIDTH }] } } } });
  const nodes = nodesOf(net, ['MatMul', 'Add', 'Relu']).map(([name, op, inputs]) => ({ 1: inputs, 2: name, 4: op }));
  const weights = net.weights.map(({ name, dims, bytes }) => ({ 1: dims, 2: 1, 8: name, 9: bytes }));
  return { model: protobuf({ 1: 8, 7: { 1: nodes, 5: weights, 11: port('x0'), 12: port(net.last) }, 8: { 2: 18 } }) };
}

const TF_OPS = ['MatMul', 'BiasAdd', 'Relu'];
const tfShape = (dims) => ({ 2: dims.map((size) => ({ 1: size })) });
const tfNode = (name, op, attrs) => ({
  1: name,
  2: op,
  5: Object.entries({ dtype: { 6: 1 }, ...attrs }).map(([key, value]) => ({ 1: key, 2: value })),
});

const graphDef = (net, weightNode) => ({
  1: [
    tfNode('x0', 'Placeholder', { shape: { 7: tfShape([1, WIDTH]) } }),
    ...net.weights.map(weightNode),
    ...nodesOf(net, TF_OPS).map(([name, op, inputs]) => ({ 1: name, 2: op, 3: inputs })),
  ],
});
const constant = ({ name, dims, bytes }) =>
  tfNode(name, 'Const', { value: { 8: { 1: 1, 2: tfShape(dims), 4: bytes } } });
const variable = ({ name, dims }) => tfNode(name, 'VariableV2', { shape: { 7: tfShape(dims) } });
const metaGraph = (net) => ({ 1: { 4: 'serve' }, 2: graphDef(net, variable) });

function bundle(prefix, { weights }) {
  const sorted = weights.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  let end = 0;
  const entries = sorted.map(({ name, dims, bytes }) => {
    end += bytes.length;
    const checksum = { fixed32: masked(crc32c(bytes)) };
    return [name, protobuf({ 1: 1, 2: tfShape(dims), 4: end - bytes.length, 5: bytes.length, 6: checksum })];
  });
  const index = sortedTable([['', protobuf({ 1: 1 })], ...entries]);
  return { [`${prefix}.index`]: index, [`${prefix}.data-00000-of-00001`]: joined(sorted) };
}

function graphText(net) {
  const shape = (dims) => `{ ${dims.map((size) => `dim { size: ${size} }`).join(' ')} }`;
  const typed = (name, op, key, value) =>
    `node { name: "${name}" op: "${op}" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "${key}" value { ${value} } } }`;
  const content = (bytes) => bytes.toString('hex').replace(/../g, '\\x$&');
  const lines = [
    typed('x0', 'Placeholder', 'shape', `shape ${shape([1, WIDTH])}`),
    ...net.weights.map(({ name, dims, bytes }) =>
      typed(
        name,
        'Const',
        'value',
        `tensor { dtype: DT_FLOAT tensor_shape ${shape(dims)} tensor_content: "${content(bytes)}" }`,
      ),
    ),
    ...nodesOf(net, TF_OPS).map(
      ([name, op, inputs]) => `node { name: "${name}" op: "${op}" input: ${JSON.stringify(inputs)} }`,
    ),
  ];
  return { model: lines.join('\n') };
}

function tfjs(modelTopology, { weights }) {
  const specs = weights.map(({ name, dims }) => ({ name, shape: dims, dtype: 'float32' }));
  const json = { modelTopology, weightsManifest: [{ paths: ['weights.bin'], weights: specs }] };
  return { 'model.json': JSON.stringify(json), 'weights.bin': joined(weights) };
}

function tfjsGraph(net) {
  const [shape, dtype] = [(dims) => ({ dim: dims.map((size) => ({ size })) }), { type: 'DT_FLOAT' }];
  const tensor = (dims) => ({ tensor: { dtype: 'DT_FLOAT', tensorShape: shape(dims) } });
  const node = [
    { name: 'x0', op: 'Placeholder', attr: { dtype, shape: { shape: shape([1, WIDTH]) } } },
    ...net.weights.map(({ name, dims }) => ({ name, op: 'Const', attr: { dtype, value: tensor(dims) } })),
    ...nodesOf(net, TF_OPS).map(([name, op, input]) => ({ name, op, input })),
  ];
  return tfjs({ node }, net);
}

function architecture({ layers, last }) {
  const layer = (kind, name, config, from) => ({
    class_name: kind,
    name,
    config: { name, ...config },
    inbound_nodes: from,
  });
  const all = [
    layer('InputLayer', 'x0', { batch_input_shape: [1, WIDTH], dtype: 'float32' }, []),
    ...layers.map(({ x, y }) => layer('Dense', y, { units: WIDTH, activation: 'relu' }, [[[x, 0, 0, {}]]])),
  ];
  const config = { name: 'stack', layers: all, input_layers: [['x0', 0, 0]], output_layers: [[last, 0, 0]] };
  return { class_name: 'Functional', config };
}

const H5PY = `
import h5py, io, json, numpy, sys
attributes, datasets = json.load(sys.stdin)
buffer, random = io.BytesIO(), numpy.random.default_rng(0)
with h5py.File(buffer, "w") as file:
    for path, dims in datasets:
        file[path] = random.standard_normal(dims, "float32")
    for path, name, value in attributes:
        file[path].attrs[name] = value
sys.stdout.buffer.write(buffer.getvalue())`;

function hdf5(attributes, datasets) {
  const input = JSON.stringify([attributes, datasets]);
  const { status, stdout } = spawnSync(process.env.PYTHON ?? 'python3', ['-c', H5PY], { input, maxBuffer: Infinity });
  return status === 0 ? stdout : undefined;
}

function kerasH5(net) {
  const attributes = [
    ['/', 'model_config', JSON.stringify(architecture(net))],
    ['model_weights', 'layer_names', net.layers.map(({ y }) => y)],
    ...net.layers.map(({ y, w, b }) => [`model_weights/${y}`, 'weight_names', [w.name, b.name]]),
  ];
  const datasets = net.weights.map(({ name, dims }) => [`model_weights/${name.split('/')[0]}/${name}`, dims]);
  const model = hdf5(attributes, datasets);
  return model && { model };
}

function kerasArchive(net) {
  const group = (i) => `layers/dense${i > 0 ? `_${i}` : ''}/vars`;
  const weights = hdf5(
    [],
    net.layers.flatMap(({ i, w, b }) => [w, b].map(({ dims }, k) => [`${group(i)}/${k}`, dims])),
  );
  const json = (value) => Buffer.from(JSON.stringify(value));
  const parts = { 'metadata.json': json({ keras_version: '2.15.0' }), 'config.json': json(architecture(net)) };
  return weights && { model: zipSync({ ...parts, 'model.weights.h5': weights }, { level: 0 }) };
}

function tflite({ layers, weights }) {
  const [FULLY_CONNECTED, ITS_OPTIONS, RELU] = [9, 8, 1];
  const tensors = [
    ...range(layers.length + 1).map((i) => ({ 0: [1, WIDTH], 3: `x${i}` })),
    ...weights.map(({ name, dims }, k) => ({ 0: dims, 2: k + 1, 3: name })),
  ];
  const first = layers.length + 1;
  const operators = layers.map(({ i }) => ({
    1: [i, first + 2 * i, first + 2 * i + 1],
    2: [i + 1],
    3: ITS_OPTIONS,
    4: { 0: RELU },
  }));
  const graph = { 0: tensors, 1: [0], 2: [layers.length], 3: operators };
  const buffers = [{}, ...weights.map(({ bytes }) => ({ 0: bytes }))];
  return { model: flatbuffer('TFL3', { 0: 3, 1: [{ 0: FULLY_CONNECTED }], 2: [graph], 4: buffers }) };
}

function cntk(net) {
  const entries = (object) => Object.entries(object).map(([key, value]) => ({ 1: key, 2: entry(value) }));
  const entry = (value) => {
    if (typeof value !== 'object') return typeof value === 'number' ? { 5: value } : { 8: value };
    return Array.isArray(value) ? { 11: { 1: value.map(entry) } } : (value.raw ?? { 12: { 2: entries(value) } });
  };
  const declared = (uid, kind, dims) => ({
    uid,
    kind,
    data_type: 1,
    shape: { raw: { 9: { 1: dims } } },
    dynamic_axis: [],
  });
  const inputs = [
    declared('x0', 0, [WIDTH]),
    ...net.weights.map(({ name, dims, bytes }) => ({
      ...declared(name, 2, dims),
      value: { raw: { 13: { 1: 1, 3: { 1: dims }, 4: { 1: bytes } } } },
    })),
  ];
  const [TIMES, PLUS, RELU] = [31, 19, 3];
  const functions = nodesOf(net, [TIMES, PLUS, RELU]).map(([uid, op, operands]) => ({
    uid,
    op,
    inputs: operands.toReversed().map((name) => (name === 'x0' || name.includes('/') ? name : `${name}_Output_0`)),
    attributes: op === TIMES ? { outputRank: 1, inferInputRankToMap: { raw: { 4: -1 } } } : {},
  }));
  const top = { type: 'CompositeFunction', root: net.last, inputs, primitive_functions: functions };
  return { model: protobuf({ 1: 1, 2: entries(top) }) };
}

function mxnet({ layers, weights }) {
  const node = (op, name, attrs, ...inputs) => ({ op, name, attrs, inputs: inputs.map((at) => [at, 0, 0]) });
  const nodes = [
    node('null', 'x0', { __shape__: `(1, ${WIDTH})` }),
    ...layers.flatMap(({ i, y, w, b }) => [
      node('null', w.name),
      node('null', b.name),
      node('FullyConnected', `s${i}`, { num_hidden: String(WIDTH) }, 4 * i, 4 * i + 1, 4 * i + 2),
      node('Activation', y, { act_type: 'relu' }, 4 * i + 3),
    ]),
  ];
  const arg_nodes = range(nodes.length).filter((at) => nodes[at].op === 'null');
  const [LIST, ARRAY] = [0x112, 0xf993fac9];
  const params = Buffer.concat([
    int64s(LIST, 0, weights.length),
    ...weights.flatMap(({ dims, bytes }) => [int32s(ARRAY, 0, dims.length), int64s(...dims), int32s(1, 0, 0), bytes]),
    int64s(weights.length),
    ...weights.flatMap(({ name }) => [int64s(name.length + 4), Buffer.from(`arg:${name}`)]),
  ]);
  return {
    'm-symbol.json': JSON.stringify({ nodes, arg_nodes, heads: [[nodes.length - 1, 0, 0]] }),
    'm-0000.params': params,
  };
}

/** Those that write HDF5 give nothing without Python and h5py. */
export const WRITERS = {
  onnx,
  graphdef: (net) => ({ model: protobuf(graphDef(net, constant)) }),
  'graphdef-text': graphText,
  checkpoint: (net) => ({ 'model.meta': protobuf(metaGraph(net)), ...bundle('model', net) }),
  savedmodel: (net) => ({
    'saved_model.pb': protobuf({ 1: 1, 2: metaGraph(net) }),
    ...bundle('variables/variables', net),
  }),
  'tfjs-graph': tfjsGraph,
  'tfjs-layers': (net) => tfjs(architecture(net), net),
  'keras-h5': kerasH5,
  'keras-v3': kerasArchive,
  tflite,
  cntk,
  mxnet,
};
