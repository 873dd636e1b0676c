// unspool/ort/native, and modules that were compiled ahead, beside onnxruntime.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as theirs from 'onnxruntime-node';
import { expect, test, vi } from 'vitest';
import { load, toModule } from '../../src/node/index.ts';
import * as native from '../../src/ort/native.ts';
import * as ort from '../../src/ort/node.ts';
import { describeWithCompiler } from '../backend/native/support.ts';
import { expectClose, randomTensor } from '../support/graphs.ts';
import { onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';
import { floats, tensors, useScratchCache } from './support.ts';

useScratchCache();

const MODEL = onnxFile(
  onnxGraph('x: float32[N, 30]; gain: float32[]', ['p = MatMul(x, w)', 'y = Mul(p, gain)'], 'y: float32[N, 20]', {
    w: randomTensor('float32', [30, 20]),
  }),
);

async function expectLikeOnnxruntime(session) {
  const their = await theirs.InferenceSession.create(MODEL);
  expect([session.inputMetadata, session.outputMetadata]).toEqual([their.inputMetadata, their.outputMetadata]);
  for (const rows of [1, 9]) {
    const feeds = { x: floats(rows, 30), gain: floats(1) };
    expectClose((await session.run(tensors(ort, feeds))).y, (await their.run(tensors(theirs, feeds))).y);
  }
  await session.release();
}

describeWithCompiler('unspool/ort/native', () => {
  test('it runs no WebAssembly, and a later session needs no C compiler', async () => {
    const instantiate = vi.spyOn(WebAssembly, 'instantiate');
    await expectLikeOnnxruntime(await native.InferenceSession.create(MODEL));
    rmSync(join(process.env.XDG_CACHE_HOME, 'unspool', 'addons'), { recursive: true });
    vi.stubEnv('PATH', '');
    await expectLikeOnnxruntime(await native.InferenceSession.create(MODEL));
    expect(instantiate).not.toHaveBeenCalled();
    instantiate.mockRestore();
  });
});

test('without a C compiler it refuses, and hands over to no other engine', async () => {
  vi.stubEnv('CC', scratchFolder()('absent'));
  await expect(native.InferenceSession.create(MODEL)).rejects.toThrow(/needs a C compiler[\s\S]*import unspool\/ort/);
});

test('a module that was compiled ahead opens, loaded or not, and its path is never run', async () => {
  const at = scratchFolder();
  for (const [name, content] of await toModule(await load(MODEL))) writeFileSync(at(name), content);
  const module = await import(pathToFileURL(at('model.mjs')).href);
  await expectLikeOnnxruntime(await ort.InferenceSession.create(module));
  await expectLikeOnnxruntime(await ort.InferenceSession.create(await module.load()));
  for (const path of [at(), at('model.mjs')])
    await expect(ort.InferenceSession.create(path)).rejects.toThrow('import its model.mjs');
});
