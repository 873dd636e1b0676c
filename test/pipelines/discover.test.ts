// What people give in place of a model's own file: some of it works, and the rest is named.
import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { load, runReference } from '../../src/node/index.ts';
import { expectCaseResults, readCase } from '../support/cases.ts';
import { scratchFolder } from '../support/onnx.ts';
import { tarOf } from '../support/tar.mjs';

const saved = readCase('tensorflow', 'assigned_variables');
const lite = readCase('tflite', 'composite');
const text = readCase('tensorflow', 'text_with_stripped_defaults');

const savedFiles = (prefix = '') =>
  Object.fromEntries(
    readdirSync(saved.path, { recursive: true })
      .filter((name) => !/\.(json|npz)$/.test(name) && statSync(join(saved.path, name)).isFile())
      .map((name) => [prefix + name, readFileSync(join(saved.path, name))]),
  );

/** Writes the files, and loads the one named. */
function open(files, name = Object.keys(files)[0], options = {}) {
  const at = scratchFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), content);
  }
  return load(at(name), options);
}

const windows = (path) => `\ufeff${readFileSync(path, 'utf8').replaceAll('\n', '\r\n')}`;

describe('a MediaPipe bundle, which starts with zeros and may hold another,', () => {
  const bundle = (members) => Buffer.concat([Buffer.alloc(2), zipSync(members, { level: 0 })]);
  // The offsets in its directory count the zeros too.
  function aligned(members) {
    const bytes = bundle(members);
    for (const [mark, field] of [
      ['PK\x01\x02', 42],
      ['PK\x05\x06', 16],
    ]) {
      const directory = 2 + bytes.readUInt32LE(bytes.length - 6);
      for (let at = bytes.indexOf(mark, directory); at >= 0; at = bytes.indexOf(mark, at + 1))
        bytes.writeUInt32LE(bytes.readUInt32LE(at + field) + 2, at + field);
    }
    return bytes;
  }
  const model = readFileSync(lite.path);
  const hands = aligned({ 'detector.tflite': model, 'geometry.binarypb': new Uint8Array(9) });
  const gestures = { 'g.task': aligned({ 'hands.task': hands, 'classifier.tflite': model }) };

  test('lists its models, and gives the one that is named or is alone', async () => {
    await expect(open(gestures)).rejects.toThrow(/`member`.*'hands.task\/detector.tflite', 'classifier.tflite'/);
    for (const chosen of [
      await open(gestures, 'g.task', { member: 'hands.task/detector.tflite' }),
      await open({ hands }),
    ])
      await expectCaseResults(lite, (feeds) => runReference(chosen, feeds));
  });

  test('has no other member, and nor has a plain model', async () => {
    await expect(open(gestures, 'g.task', { member: 'classifier' })).rejects.toThrow(/no model 'classifier'/);
    await expect(open({ model }, 'model', { member: 'a' })).rejects.toThrow(/is for an archive/);
  });
});

describe('a variation that works', () => {
  test.each([
    ['a zipped SavedModel', saved, () => ({ 'm.zip': zipSync({ ...savedFiles(), 'assets/a': new Uint8Array(1) }) })],
    [
      'one zipped in its folder',
      saved,
      () => ({ m: zipSync({ ...savedFiles('m/1/'), '__MACOSX/m/._1': new Uint8Array(1) }) }),
    ],
    ['a tarred one', saved, () => ({ 'm.tar': tarOf(savedFiles('./')) })],
    ['a gzipped tar with long names', saved, () => ({ 'm.tgz': gzipSync(tarOf(savedFiles(`${'long'.repeat(30)}/`))) })],
    ['saved_model.pb for its folder', saved, () => savedFiles('mý módel 模型/'), 'mý módel 模型/saved_model.pb'],
    ['a wrong extension', lite, () => ({ 'model.onnx': readFileSync(lite.path) })],
    ['the folder of one file', lite, () => ({ 'm/MODEL.TFLITE': readFileSync(lite.path), 'm/notes': 'none' }), 'm'],
    ['a gzipped file', lite, () => ({ 'm.gz': gzipSync(readFileSync(lite.path)) })],
    ['text with a byte-order mark and CRLF', text, () => ({ 'GRAPH.TXT': windows(text.path) })],
  ])('%s', async (_, recorded, files, name) => {
    const model = await open(files(), name, recorded.options);
    await expectCaseResults(recorded, (feeds) => runReference(model, feeds));
  });

  test('a TF.js graph from before they had signatures', async () => {
    const node = [
      { name: 'x', op: 'Placeholder', attr: { dtype: { type: 'DT_FLOAT' }, shape: { shape: {} } } },
      { name: 'y', op: 'Neg', input: ['x'] },
    ];
    const model = await open({ 'model.json': JSON.stringify({ modelTopology: { node }, weightsManifest: [] }) });
    expect(model.outputs).toEqual([{ name: 'y:0' }]);
  });

  test('JSON with a byte-order mark and CRLF', async () => {
    const [recorded, at] = [readCase('tensorflow', 'tfjs_graph'), scratchFolder()];
    cpSync(dirname(recorded.path), at(), { recursive: true });
    writeFileSync(
      at('model.json'),
      `\ufeff${JSON.stringify(JSON.parse(readFileSync(recorded.path, 'utf8')), null, '\r\n')}`,
    );
    const model = await load(at('model.json'));
    await expectCaseResults(recorded, (feeds) => runReference(model, feeds));
  });
});

const POINTER = 'version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n';
const SHARD = 'variables/variables.data-00000-of-00001';
const half = (bytes) => bytes.subarray(0, bytes.length >> 1);

test.each([
  [/Git LFS pointer.*git lfs pull/s, () => ({ 'm.onnx': POINTER })],
  [/'variables\/variables.data-00000-of-00001' is a Git LFS/, () => ({ ...savedFiles(), [SHARD]: POINTER }), '.'],
  [/'saved_model.pb' is a Git LFS/, () => ({ ...savedFiles(), 'saved_model.pb': POINTER }), '.'],
  [/is a web page/, () => ({ 'm.h5': '\n\n<!DOCTYPE html>\n<html lang="en">' })],
  [/PyTorch checkpoint.*torch\.export\.save\(/s, () => ({ 'm.pt': zipSync({ 'm/data.pkl': Uint8Array.of(128, 2) }) })],
  [/PyTorch checkpoint/, () => ({ 'old.pth': Buffer.from('80028a0a6cfc9c46f9206aa850192e80024de903', 'hex') })],
  [/safetensors/, () => ({ m: Buffer.from('\x90\x01\0\0\0\0\0\0{"w":{"dtype":"F32"', 'latin1') })],
  [/this is text in UTF-16\nSave it as UTF-8/, () => ({ 'm.pbtxt': Buffer.from(windows(text.path), 'utf16le') })],
  [/'model.json' is text in UTF-16/, () => ({ 'model.json': Buffer.from('\ufeff{"a": 1}', 'utf16le').swap16() }), '.'],
  [/JSON with a comment/, () => ({ 'model.json': '// version 2\n{"class_name": "Sequential"}' })],
  [/JSON is not valid UTF-8/, () => ({ 'm.json': Buffer.from('{"class_name": "é", "config": {}}', 'latin1') })],
  [/JSON is cut off or damaged: .* at line 3/, () => ({ 'm.json': '{"class_name": NaN,\n"config": {},\n}' })],
  [/a NumPy array/, () => ({ 'x.npy': Buffer.from('\x93NUMPY\x01\0', 'latin1') })],
  [/lacks its variables/, () => ({ 'saved_model.pb': savedFiles()['saved_model.pb'] })],
  [/holds one\nGive '.*up\/net\/1'/, () => savedFiles('up/net/1/'), 'up'],
  [/holds several\nGive one of '.*a', '.*b'/, () => ({ ...savedFiles('up/a/'), ...savedFiles('up/b/') }), 'up'],
  [/archive holds no model/, () => ({ 'm.zip': zipSync({ notes: new Uint8Array(3) }) })],
  [/cut off/, () => ({ 'm.zip': half(zipSync(savedFiles())) })],
  [/cut off/, () => ({ 'm.tar': half(tarOf(savedFiles())) })],
  [/cut off/, () => ({ 'm.tgz': half(gzipSync(tarOf(savedFiles()))) })],
  [/cut off/, () => ({ 'm.tflite': half(readFileSync(lite.path)) })],
  [/leaves the model's folder/, () => ({ 'm.tar': tarOf(savedFiles('../')) })],
  [/leaves the model's folder/, () => ({ 'm.zip': zipSync(savedFiles('/')) })],
])('a mistake is named: %s', (message, files, name) => expect(open(files(), name)).rejects.toThrow(message));

test('so is a pointer in place of the weights', () =>
  expect(load(saved.path, { weights: Buffer.from(POINTER) })).rejects.toThrow(/Git LFS pointer/));
