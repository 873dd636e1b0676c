import '../../../scripts/software-gpu.mjs';
import { describe } from 'vitest';
import { webGpuEmitter } from '../../../src/backend/webgpu/backend.ts';
import { compile } from '../../../src/node/index.ts';
import { sharedDevice } from '../../../src/node/webgpu.ts';
import { build } from '../../../src/pipelines/compile.ts';
import { argumentsFor, expectClose, feedsOf } from '../../support/graphs.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';

export const device = await sharedDevice().catch(() => undefined);

export function describeOnGpu(title, tests) {
  if (!device) console.warn(`SKIPPED: ${title}, since WebGPU has no adapter`);
  describe.skipIf(!device)(title, tests);
}

export const onGpu = (model, options = {}) => compile(model, { target: 'webgpu', ...options });

export const planOf = (model) => build(model, webGpuEmitter, { target: 'webgpu' }).plan;

/** How many steps of a kind the host's program has. */
export const countOf = (kind, { run }) => JSON.stringify(run).split(`["${kind}"`).length - 1;

export async function expectLikeOnnxruntime(model, sizes = [{}], { given = {}, ...tolerance } = {}) {
  const oracle = await onnxruntimeRunner(model, { optimize: false, opset: 23 });
  const runner = await onGpu(model);
  for (const size of sizes) {
    const feeds = feedsOf(model, argumentsFor(model.graph, size, given));
    const [results, expected] = [await runner.run(feeds), await oracle(feeds)];
    for (const { name } of model.outputs)
      expectClose(results[name], expected[name], { ...tolerance, label: `${name} at ${JSON.stringify(size)}` });
  }
  runner.dispose();
}
