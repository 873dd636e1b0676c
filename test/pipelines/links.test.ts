// No link leads out of a model's folder, in any format, and caches that are made of links still read.
import { dirname } from 'node:path';
import { zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { load, toOnnx } from '../../src/node/index.ts';
import { fixture } from '../support/cases.ts';
import { filesIn, folderOf, under } from '../support/files.ts';
import { externalTensor, onnxFile, onnxGraph } from '../support/onnx.ts';
import { tarOf } from '../support/tar.mjs';

const LEAVES = /leaves the model's folder, through a link/;
const recorded = (...path) => filesIn(fixture(...path));
const vocabulary = recorded('tensorflow', 'vocabulary_file');
const external = {
  'm.onnx': onnxFile(
    onnxGraph('x: float32[2]', ['y = Add(x, w)'], 'y', { w: externalTensor([2], { location: 'sub/w' }) }),
  ),
  'sub/w': Buffer.from(Float32Array.of(1, 2).buffer),
};

/** Each model's files, its own file among them, and those others that it reads. */
const MODELS = {
  'TF.js graph': [recorded('tensorflow', 'tfjs_graph'), 'model.json', 'shard1.bin'],
  'TF.js layers': [recorded('keras', 'tfjs_differences'), 'model.json', 'group1-shard1of2.bin'],
  SavedModel: [
    vocabulary,
    'saved_model.pb',
    'assets/vocabulary.txt',
    'variables/variables.index',
    'variables/variables.data-00000-of-00001',
  ],
  checkpoint: [
    recorded('tensorflow', 'training_checkpoint'),
    'checkpoint',
    'model-2.meta',
    'model-2.data-00001-of-00002',
  ],
  'unzipped Keras': [
    recorded('keras', 'k3.16_sharded', 'model'),
    'config.json',
    'model.weights.json',
    'model_00001.weights.h5',
  ],
  MXNet: [recorded('mxnet', 'fused_gru'), 'model-symbol.json', 'model-0000.params'],
  ONNX: [external, 'm.onnx', 'sub/w'],
};

const converted = async (source, options) => Buffer.from((await toOnnx(await load(source, options))).bytes);

/** The files as links in `folder`, to the places that `placeOf` gives. */
function linked(files, folder, placeOf) {
  const entries = Object.entries(files).flatMap(([name, content], i) => [
    [placeOf(i, name), content],
    [`${folder}/${name}`, { linkTo: placeOf(i, name) }],
  ]);
  return Object.fromEntries(entries);
}

describe.each(Object.keys(MODELS))('%s', (kind) => {
  const [files, main, ...parts] = MODELS[kind];
  const expectReads = async (...sources) => {
    const plain = await converted(folderOf(files)(main));
    for (const source of sources) expect((await converted(source)).equals(plain)).toBe(true);
  };

  test.each(parts)('%s may not be a link out', async (part) => {
    // The second is a neighbour whose name starts alike, and the third only looks like a cache.
    for (const outside of ['private', 'm-private/file', 'blobs/1']) {
      const at = folderOf({ ...under('m', { ...files, [part]: { linkTo: outside } }), [outside]: files[part] });
      for (const source of [at('m', main), at('m')]) await expect(load(source)).rejects.toThrow(LEAVES);
    }
  });

  test('nor may its own file, where the folder is given', async () => {
    const at = folderOf({ ...under('m', { ...files, [main]: { linkTo: 'private' } }), private: files[main] });
    await expect(load(at('m'))).rejects.toThrow(LEAVES);
  });

  test("a link in place of its own file does not open the rest of the target's folder", async () => {
    const links = { [main]: { linkTo: 'home/decoy' }, [parts[0]]: { linkTo: 'home/private' } };
    const at = folderOf({
      ...under('m', { ...files, ...links }),
      'home/decoy': files[main],
      'home/private': files[parts[0]],
    });
    await expect(load(at('m', main))).rejects.toThrow(LEAVES);
  });

  test('links within the folder, and to it, are followed', async () => {
    const at = folderOf({ ...linked(files, 'm', (i) => `m/.store/${i}`), latest: { linkTo: 'm' } });
    await expectReads(at('m', main), at('latest', main), at('latest'));
  });

  test('a file that the user names brings those beside its target', async () => {
    const at = folderOf(linked(files, 'm', (_, name) => `real/${name}`));
    await expectReads(at('m', main));
  });

  test.each([
    ['hub/models--a--b/snapshots/1f', (i) => `hub/models--a--b/blobs/${i}`, { 'm.out': 'added' }],
    ['hub/models--a--b/snapshots/1f/deep/er', (i) => `hub/models--a--b/blobs/${i}`, {}],
    ['hub/models--a--b/snapshots/1f', (i) => (i % 2 ? `hub/blobs/0${i}/${i}` : `hub/models--a--b/blobs/${i}`), {}],
    ['snapshot/deep', (i) => `blobs/${i}`, {}],
  ])("Hugging Face's cache reads: %s", async (folder, placeOf, added) => {
    const at = folderOf({ ...linked(files, folder, placeOf), ...under(folder, added) });
    await expectReads(at(folder, main), at(folder));
  });

  test("a snapshot may not link into another repository's blobs", async () => {
    const at = folderOf(linked(files, 'hub/models--a--b/snapshots/1f', (i) => `hub/models--c--d/blobs/${i}`));
    await expect(load(at('hub/models--a--b/snapshots/1f', main))).rejects.toThrow(LEAVES);
  });
});

test.each(['variables', 'assets'])('the subfolder %s may not be a link out', async (folder) => {
  const placed = Object.entries(vocabulary).map(([name, bytes]) => [
    dirname(name) === folder ? name : `m/${name}`,
    bytes,
  ]);
  const at = folderOf({ ...Object.fromEntries(placed), [`m/${folder}`]: { linkTo: folder } });
  await expect(load(at('m'))).rejects.toThrow(LEAVES);
});

test('the weights that the user names may lie anywhere, and their folder is held to the same rule', async () => {
  const at = folderOf({
    'm/m.onnx': external['m.onnx'],
    'weights/sub/w': { linkTo: 'private' },
    private: external['sub/w'],
  });
  await expect(load(at('m/m.onnx'), { weights: at('weights') })).rejects.toThrow(LEAVES);
  expect(await converted(at('m/m.onnx'), { weights: at('weights/sub/w') })).toEqual(await converted(external));
});

test('a link that the model does not use is passed over', async () => {
  const at = folderOf({
    'm/net': external['m.onnx'],
    'm/sub/w': external['sub/w'],
    'm/data': { linkTo: 'home' },
    'home/a': 'a',
  });
  expect(await converted(at('m'))).toEqual(await converted(external));
});

test('a link in an archive is neither followed, nor taken for the text that it holds', async () => {
  const asset = 'assets/vocabulary.txt';
  const zipLink = [Buffer.from('/etc/passwd'), { os: 3, attrs: 0o120777 << 16 }];
  for (const archive of [
    tarOf({ ...vocabulary, [asset]: { linkTo: '/etc/passwd' } }),
    zipSync({ ...vocabulary, [asset]: zipLink }),
  ])
    await expect(load(archive)).rejects.toThrow(/'assets\/vocabulary.txt' is a link/);
});
