// A decoder's caches under unspool/ort: they stay in the model, and each tensor still has the value of onnxruntime's.
import { writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import * as theirs from 'onnxruntime-node';
import { afterEach, expect, test, vi } from 'vitest';
import { load, toModule } from '../../src/node/index.ts';
import * as ours from '../../src/ort/node.ts';
import { Cache } from '../../src/runtime/state/cache.ts';
import { expectClose } from '../support/graphs.ts';
import { node, onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';

const DECODER = onnxFile(
  onnxGraph(
    'x: float32[2, T, 4]; past: float32[2, P, 4]; memory: float32[M, 4]',
    [
      node('present = Concat(past, x)', { axis: 1 }),
      'encoded = Neg(memory)',
      'seen = ReduceMean(present)',
      'known = ReduceMean(memory)',
      'y = Add(seen, known)',
    ],
    'y; present: float32[2, Q, 4]; encoded: float32[M, 4]',
  ),
);

/** What a program does with a session. It gives the tensors to compare. */
async function decoding(ort, program, source = DECODER) {
  const session = await ort.InferenceSession.create(source);
  const filled = (dims, seed) =>
    new ort.Tensor(
      Float32Array.from({ length: dims.reduce((a, b) => a * b) }, (_, i) => (i + seed) % 7),
      dims,
    );
  let steps = 0;
  const step = (past, memory) => session.run({ x: filled([2, 1, 4], ++steps), past, memory });
  const first = await step(filled([2, 30, 4], 0), filled([2000, 4], 0));
  return program({ step, first, session, ort });
}

afterEach(() => vi.restoreAllMocks());

test.each(
  Object.entries({
    async 'keeps every step, and reads them after the session is released'({ step, first, session }) {
      const all = [first];
      for (let i = 0; i < 40; i++) all.push(await step(all[i].present, first.encoded));
      await session.release();
      return all.flatMap(Object.values);
    },
    async 'feeds one tensor twice'({ step, first }) {
      const beams = [await step(first.present, first.encoded), await step(first.present, first.encoded)];
      for (const { present } of [...beams]) beams.push(await step(present, first.encoded));
      return [first, ...beams].flatMap(Object.values);
    },
    async 'writes to what it feeds back'({ step, first }) {
      const second = await step(first.present, first.encoded);
      second.present.data.fill(9, 0, 50);
      first.encoded.data.fill(5, 0, 900);
      const third = await step(second.present, first.encoded);
      first.present.data.fill(3);
      return [first, second, third, await step(third.present, first.encoded)].flatMap(Object.values);
    },
    async 'copies, reshapes and disposes of tensors'({ step, first, ort }) {
      const second = await step(first.present, first.encoded);
      first.present.dispose();
      const { cpuData, dims } = { ...second.present };
      const third = await step(new ort.Tensor(cpuData, dims), second.encoded.reshape([2000, 4]));
      return [second, third].flatMap(Object.values);
    },
  }),
)('a program that %s gets what onnxruntime gives', async (_, program) => {
  const got = await decoding(ours, program);
  const want = await decoding(theirs, program);
  for (const [i, tensor] of want.entries()) expectClose(got[i], tensor);
});

test('what is fed back unread is never copied out, and seldom moved', () =>
  decoding(ours, async ({ step, first }) => {
    const reads = vi.spyOn(Cache.prototype, 'read');
    const moves = vi.spyOn(Cache.prototype, 'moveTo');
    let { present } = first;
    for (let i = 0; i < 200; i++) {
      expect(present.cpuData).toBeUndefined();
      ({ present } = await step(present, first.encoded));
    }
    expect(reads).not.toHaveBeenCalled();
    expect(moves.mock.calls.length).toBeLessThan(8);
    expect(inspect(present)).toContain('Float32Array(1848)');
  }));

test('a module that was compiled ahead holds its caches too', async () => {
  const at = scratchFolder();
  for (const [name, content] of await toModule(await load(DECODER))) writeFileSync(at(name), content);
  async function program({ step, first }) {
    const second = await step(first.present, first.encoded);
    const wasUnread = first.present.cpuData === undefined;
    return { wasUnread, tensors: [first, second].flatMap(Object.values) };
  }
  const got = await decoding(ours, program, await import(pathToFileURL(at('model.mjs')).href));
  const want = await decoding(theirs, program);
  expect(got.wasUnread).toBe(true);
  for (const [i, tensor] of want.tensors.entries()) expectClose(got.tensors[i], tensor);
});
