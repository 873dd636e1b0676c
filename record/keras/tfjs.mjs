// Records the cases in which TF.js differs from Keras: npm run script -- record/keras/tfjs.mjs FOLDER
// FOLDER is one in which `npm install @tensorflow/tfjs@4.22.0` has run. Build the package first.
import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { Tensor } from '../../src/base/tensor.ts';
import { encodeNpz } from '../../src/codec/npy.ts';

const tf = createRequire(resolve(process.argv[2], 'index.js'))('@tensorflow/tfjs');
const L = tf.layers;

const ids = tf.input({ shape: [null], name: 'ids', dtype: 'int32' });
const [h, image] = [tf.input({ shape: [3], name: 'h' }), tf.input({ shape: [3, 2, 2], name: 'image' })];
const words = L.embedding({ inputDim: 9, outputDim: 2, maskZero: true }).apply(ids);
const sequences = { units: 3, returnSequences: true };
const tower = tf.sequential({ layers: [L.dense({ units: 3, inputShape: [3] }), L.batchNormalization()] });
const outputs = [
  L.gru(sequences).apply(words),
  L.simpleRNN({ ...sequences, goBackwards: true }).apply(words),
  L.bidirectional({ layer: L.lstm(sequences), mergeMode: 'sum' }).apply(words),
  L.globalAveragePooling1d({}).apply(words),
  L.upSampling2d({ size: [2, 3], interpolation: 'bilinear' }).apply(image),
  L.separableConv2d({ filters: 3, kernelSize: 2, padding: 'same', activation: 'hardSigmoid' }).apply(image),
  L.conv2dTranspose({ filters: 1, kernelSize: 3, strides: 2, padding: 'same' }).apply(image),
  L.layerNormalization().apply(L.prelu().apply(tower.apply(tower.apply(h)))),
];
const model = tf.model({ inputs: [ids, h, image], outputs });
model.setWeights(
  model.weights.map(({ shape, name }, i) =>
    tf.randomUniform(shape, /variance/.test(name) ? 0.3 : -0.8, 0.8, 'float32', i + 1),
  ),
);

const steps = [
  [
    [0, 0, 3, 1, 2],
    [4, 0, 8, 0, 5],
    [6, 7, 0, 0, 0],
  ],
  [[1, 0, 2]],
];
const data = new Map();
for (const [set, rows] of steps.entries()) {
  const noise = (...shape) => tf.randomNormal([rows.length, ...shape], 0, 1, 'float32', set + 1);
  const feeds = [tf.tensor(rows, undefined, 'int32'), noise(3), noise(3, 2, 2)];
  const sides = { in: [model.inputNames, feeds], out: [model.outputNames, model.predict(feeds)] };
  for (const [side, [names, tensors]] of Object.entries(sides))
    for (const [i, tensor] of tensors.entries())
      data.set(`${set}/${side}/${names[i]}`, Tensor.of(tensor.dtype, tensor.shape, tensor.dataSync()));
}

const folder = new URL('../../test/fixtures/keras/tfjs_differences/', import.meta.url);
const write = (name, content) => writeFileSync(new URL(name, folder), content);
mkdirSync(folder, { recursive: true });
write('data.npz', encodeNpz(data));
write(
  'case.json',
  `${JSON.stringify({ model: 'model.json', oracle: `TF.js ${tf.version.tfjs}`, rtol: 1e-4, atol: 1e-5 })}\n`,
);
await model.save(
  tf.io.withSaveHandler(async ({ modelTopology, format, weightSpecs, weightData }) => {
    const bytes = new Uint8Array(weightData);
    const paths = ['group1-shard1of2.bin', 'group1-shard2of2.bin'];
    write(paths[0], bytes.subarray(0, 250));
    write(paths[1], bytes.subarray(250));
    write('model.json', JSON.stringify({ format, modelTopology, weightsManifest: [{ paths, weights: weightSpecs }] }));
  }),
);
