import { expect, onTestFinished, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { hasCompiler } from '../backend/native/support.ts';
import { Campaign } from './campaign.mjs';
import { describeFailure, shrunk } from './failures.mjs';
import { parseGraph, printGraph } from './graph/text.mjs';
import { RECIPES } from './recipes/index.mjs';
import { Sandbox } from './sandbox.mjs';

function openSandbox() {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.close());
  return sandbox;
}

test('a graph for each recipe agrees with onnxruntime in every form', { timeout: 0 }, async () => {
  const sandbox = openSandbox();
  const campaign = new Campaign(sandbox, async (found) => {
    if (!found.unjudged) expect.fail(describeFailure(await shrunk(sandbox, found)));
  });
  await campaign.run(range(RECIPES.length), hasCompiler ? 2 : 0);
  const { graphs, imported, wasm, written, native } = campaign.tally;
  expect(graphs.judged / RECIPES.length).toBeGreaterThan(0.97);
  for (const [{ right }, each] of [
    [imported, 1],
    [wasm, 2],
    [written, 5],
  ])
    expect(right / graphs.judged / each).toBeGreaterThan(0.85);
  if (hasCompiler) expect(native.right).toBeGreaterThan(10);
});

test('a seed always gives the same graph, which its text keeps', async () => {
  const [first, second] = [openSandbox(), openSandbox()];
  for (const seed of range(12).map((i) => 21 * i)) {
    const text = printGraph((await first.call('generate', seed)).value.graph);
    expect(printGraph((await second.call('generate', seed)).value.graph)).toBe(text);
    expect(printGraph(parseGraph(text))).toBe(text);
  }
});

test('a failure is shrunk to the node that causes it', async () => {
  const sandbox = openSandbox();
  const graph = parseGraph(`opset 18 (x: float32[N, 3]) {
    a = Tanh(x)
    b = Softmax(a)
    c = Add(b, x)
    return c, a
  }
  run x=float32[2, 3]{1, 2, 3, 4, 5, 6}`);
  // The simplest failure to cause at will is a refusal.
  const form = { kind: 'written', opset: 18, avoidOps: ['Tanh'] };
  const [verdict] = (await sandbox.call('check', graph, [form])).value;
  const { graph: small } = await shrunk(sandbox, { graph, form, verdict });
  expect(small.nodes.map(({ type }) => type)).toEqual(['Tanh']);
  expect(small.runs[0].x.dims).toEqual([1, 1]);
});

test('the sandbox outlives onnxruntime', async () => {
  const sandbox = openSandbox();
  const fatal = parseGraph('opset 18 () { y = RandomNormal(shape=[1], scale=0) return y } run');
  expect(await sandbox.call('check', fatal, [])).toEqual({ crash: 'SIGABRT' });
  expect((await sandbox.call('generate', 1)).value).toBeDefined();
});
