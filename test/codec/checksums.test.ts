// A flipped bit is refused wherever a format has a checksum for it.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import * as zlib from 'node:zlib';
import fc from 'fast-check';
import { zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { headOf, readAll, sourceOf } from '../../src/base/bytes.ts';
import { memoryFolder } from '../../src/base/files.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { crc32, portableCrc32 } from '../../src/codec/checksums.ts';
import { gunzip, unzlib } from '../../src/codec/deflate.ts';
import { openHdf5 } from '../../src/codec/hdf5/index.ts';
import { decodeNpz, encodeNpy } from '../../src/codec/npy.ts';
import { sha1 } from '../../src/codec/onnx/sha1.ts';
import { tarMembers } from '../../src/codec/tar.ts';
import { Bundle } from '../../src/codec/tensorflow/bundle.ts';
import { zipMembers } from '../../src/codec/zip.ts';
import { load, runReference, toOnnx } from '../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../support/cases.ts';
import { filesIn } from '../support/files.ts';
import { externalTensor, onnxFile, onnxGraph } from '../support/onnx.ts';
import { tarOf } from '../support/tar.mjs';

const FAILS = /fails its checksum/;
const convert = async (source) => toOnnx(await load(source));

/** With one bit changed: at an offset, or `after` so many bytes from the start of some that it holds. */
function flipped(original, where, after = 0) {
  const bytes = Buffer.from(original);
  const at = typeof where === 'number' ? where : bytes.indexOf(where);
  expect(at).toBeGreaterThanOrEqual(0);
  bytes[at + after] ^= 1;
  return bytes;
}

test("the sums are those of Node's own", () => {
  const property = fc.property(fc.uint8Array({ maxLength: 200, size: 'max' }), fc.nat(200), (bytes, cut) => {
    expect(portableCrc32(bytes.subarray(cut), portableCrc32(bytes.subarray(0, cut)))).toBe(zlib.crc32(bytes));
    expect(sha1(sourceOf(bytes))).toBe(createHash('sha1').update(bytes).digest('hex'));
    expect(unzlib(zlib.deflateSync(bytes), 'it')).toEqual(bytes);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
  const large = Buffer.alloc(600_001, 255);
  expect(crc32(large)).toBe(portableCrc32(large));
  expect(sha1(sourceOf(large))).toBe(createHash('sha1').update(large).digest('hex'));
  expect(large.equals(unzlib(zlib.deflateSync(large), 'it'))).toBe(true);
});

describe('archives', () => {
  const lite = readFileSync(readCase('tflite', 'composite').path);
  const noise = Buffer.concat(Array.from({ length: 40 }, (_, i) => createHash('sha512').update(`${i}`).digest()));

  // Deflate leaves noise as it is, so the damage is to the data and not to its coding.
  test.each([0, 6])('a member of a zip archive, or of an .npz file, at level %d', (level) => {
    const archive = zipSync({ '/x.npy': encodeNpy(Tensor.vector('uint8', noise)) }, { level });
    expect([...decodeNpz(archive).get('/x').data]).toEqual([...noise]);
    const damaged = flipped(archive, archive.length >> 1);
    expect(() => readAll(zipMembers(sourceOf(damaged)).get('/x.npy'))).toThrow(FAILS);
    expect(() => decodeNpz(damaged)).toThrow(
      expect.objectContaining({ code: 'invalid-input', message: expect.stringMatching(FAILS) }),
    );
  });

  test('a stored member is read only when it is used, in pieces, and summed once', () => {
    const size = 2 ** 22;
    const archive = sourceOf(zipSync({ a: new Uint8Array(size) }, { level: 0 }));
    const reads = [];
    const read = (offset, length) => {
      reads.push(length);
      return archive.read(offset, length);
    };
    const total = () => reads.reduce((a, b) => a + b);
    const member = zipMembers({ size: archive.size, read }).get('a');
    headOf(member, 4096);
    expect(total()).toBeLessThan(size / 16);
    for (const offset of [0, 1000, size - 8]) member.read(offset, 8);
    expect(total()).toBeGreaterThan(size);
    expect(total()).toBeLessThan(size * 1.1);
    expect(Math.max(...reads)).toBeLessThan(size / 8);
  });

  test('the weights of a .keras file', async () => {
    const files = filesIn(fixture('keras', 'k3.16_sharded', 'model'));
    const shard = files['model_00001.weights.h5'];
    const archive = zipSync(files, { level: 0 });
    await convert(archive);
    await expect(convert(flipped(archive, shard, shard.length - 1))).rejects.toThrow(/'model_00001.weights.h5' fails/);
  });

  test('damage that hides the format of a model', () =>
    expect(load(flipped(zipSync({ m: lite }, { level: 0 }), 'TFL3'))).rejects.toThrow(FAILS));

  test('damage does not leave another model as the only one', async () => {
    const archive = Buffer.from(zipSync({ 'a.tflite': lite, 'b.tflite': lite }, { level: 6 }));
    // No deflated block is of this kind.
    archive[archive.indexOf('a.tflite') + 'a.tflite'.length] |= 6;
    await expect(load(archive)).rejects.toThrow(/'a.tflite' is damaged/);
  });

  test('every member of a gzip file, and its length', async () => {
    const member = zlib.gzipSync(noise);
    const file = Buffer.concat([member, member]);
    expect(Buffer.from(await gunzip(sourceOf(Buffer.concat([file, Buffer.alloc(512)]))))).toEqual(
      Buffer.concat([noise, noise]),
    );
    for (const at of [100, member.length + 100, file.length - 1])
      await expect(gunzip(sourceOf(flipped(file, at)))).rejects.toThrow(/gzip file is damaged/);
    await expect(load(flipped(zlib.gzipSync(lite, { level: 0 }), 200))).rejects.toThrow(/gzip file is damaged/);
  });

  test('each header of a tar archive', () => {
    const archive = tarOf({ first: noise, second: noise });
    for (const damaged of [
      flipped(archive, 'first'),
      flipped(archive, 'second', 134),
      Buffer.from(archive).fill(0, 0, 1),
    ])
      expect(() => tarMembers(sourceOf(damaged))).toThrow(FAILS);
  });

  test("zlib's wrapping", () => expect(() => unzlib(flipped(zlib.deflateSync(noise), 100), 'it')).toThrow(FAILS));
});

describe('HDF5', () => {
  const repacked = (name) => zlib.gunzipSync(readFileSync(fixture('hdf5-models', `${name}.h5.gz`)));

  test.each(['fletcher', 'deflated'])('a sound model reads: %s', async (name) => {
    const model = await load(repacked(name));
    await expectCaseResults(readCase('keras', 'k2.22_cudnn'), (feeds) => runReference(model, feeds));
  });

  test.each(['\x1a\n', 'OHDR', 'OCHK', 'BTHD', 'BTLF', 'FRHP', 'FHDB'])('the structure %j', (signature) =>
    expect(load(flipped(repacked('fletcher'), signature, 14))).rejects.toThrow(FAILS),
  );

  test.each(['FHIB', 'BTIN'])('the structure %j, which only a large group has', (signature) => {
    const file = zlib.gunzipSync(readFileSync(fixture('hdf5', 'latest.h5.gz')));
    const root = openHdf5(sourceOf(flipped(file, file.lastIndexOf(signature) + 14)));
    expect(() => [root.datasets(() => true), root.attribute('n1')]).toThrow(FAILS);
  });

  test.each(['fletcher', 'deflated'])('a chunk: %s', async (name) => {
    const file = repacked(name);
    // The first key of the first tree of chunks, for a dataset of rank 1 or 2, has the size and then the address.
    const key = file.indexOf('TREE\x01') + 24;
    const address = [24, 32].map((offset) => file.readUInt32LE(key + offset)).find(Boolean);
    await expect(convert(flipped(file, address + file.readUInt32LE(key) - 1))).rejects.toThrow(
      /chunk .* fails its checksum/,
    );
  });
});

describe("TensorFlow's bundle", () => {
  const [INDEX, DATA] = ['variables.index', 'variables.data-00000-of-00001'];
  const files = filesIn(fixture('tensorflow', 'functions', 'variables'));
  const open = (changed) => {
    const sources = Object.entries({ ...files, ...changed }).map(([name, bytes]) => [name, sourceOf(bytes)]);
    return Bundle.open(memoryFolder(new Map(sources)), 'variables');
  };

  test('a string', async () => {
    const key = '_CHECKPOINTABLE_OBJECT_GRAPH';
    expect((await open()).strings(key)).toHaveLength(1);
    const damaged = await open({ [DATA]: flipped(files[DATA], 'VARIABLE_VALUE') });
    expect(() => damaged.strings(key)).toThrow(FAILS);
  });

  test('every block of the index', async () => {
    const footer = 48;
    for (let at = 0; at < files[INDEX].length - footer; at++)
      await expect(open({ [INDEX]: flipped(files[INDEX], at) })).rejects.toThrow(FAILS);
  });
});

test("ONNX's external data", async () => {
  const w = Buffer.from(Float32Array.of(1, 2, 3).buffer);
  const checksum = createHash('sha1').update(w).digest('hex');
  const tensor = externalTensor([2], { location: 'w', offset: 4, checksum });
  const model = onnxFile(onnxGraph('x: float32[2]', ['y = Add(x, w)'], 'y', { w: tensor }));
  await convert({ 'm.onnx': model, w });
  await expect(convert({ 'm.onnx': model, w: flipped(w, 5) })).rejects.toThrow(/'w' fails its checksum/);
});
