// unspool/ort in Chromium, as it is bundled.
import { copyFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';
import { openFolder } from './support.ts';

test('a page that has no room for another session says what to do, and that works', async () => {
  const at = scratchFolder();
  copyFileSync('dist/ort/bundle/web.js', at('ort.js'));
  writeFileSync(at('index.html'), '<!doctype html><title>Sessions</title>');
  writeFileSync(at('m.onnx'), onnxFile(onnxGraph('x: float32[N]', ['y = Neg(x)'], 'y')));
  const outcome = await (await openFolder(at())).evaluate(`(async () => {
    const { InferenceSession, Tensor } = await import('./ort.js');
    const bytes = await (await fetch('m.onnx')).arrayBuffer();
    const sessions = [];
    let refusal;
    while (!refusal && sessions.length < 1000)
      await InferenceSession.create(bytes).then((session) => sessions.push(session), (error) => (refusal = error));
    for (const session of sessions) await session.release();
    const { y } = await (await InferenceSession.create(bytes)).run({ x: new Tensor('float32', [2]) });
    return { code: refusal?.code, message: refusal?.message, y: y.data[0] };
  })()`);
  expect(outcome).toEqual({ code: 'limit', message: expect.stringMatching(/about 120: release/), y: -2 });
});
