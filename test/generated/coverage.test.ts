import { expect, onTestFinished, test } from 'vitest';
import { DTYPES } from '../../src/base/dtype.ts';
import { operatorsRead } from '../../src/import/onnx/graph.ts';
import { allNodes, typesIn } from './graph/graph.mjs';
import { Sandbox } from './sandbox.mjs';

/** What onnxruntime cannot judge, by the reason. test/ops and ONNX's conformance cases have these. */
const UNJUDGED = {
  'they came after the newest opset that it reads': 'Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp Pack SwiGLU Unpack',
  'it has no kernel for them': 'ConstantFill GivenTensorFill',
  'it draws the opposite: see faults.mjs': 'Bernoulli',
  'its build for processors cannot cast to this type, or from it': 'float4e2m1',
};
const MAX_SEEDS = 3000;

test('the first seeds hold every operator and element type that is read', { timeout: 0 }, async () => {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.close());
  const unjudged = Object.values(UNJUDGED).flatMap((names) => names.split(' '));
  const missing = new Set([...operatorsRead(), ...Object.keys(DTYPES).filter((dtype) => dtype !== 'unknown')]);
  for (let seed = 0; seed < MAX_SEEDS && missing.size > unjudged.length; seed++) {
    const graph = (await sandbox.call('generate', seed)).value?.graph;
    const names = graph ? [...allNodes(graph).map(({ type }) => type), ...typesIn(graph)] : [];
    const isJudged = names.some((name) => missing.has(name)) && (await sandbox.call('check', graph, [])).value;
    if (isJudged) for (const name of names) missing.delete(name);
  }
  expect([...missing].sort()).toEqual(unjudged.sort());
});
