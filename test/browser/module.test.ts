// The standalone module in Chromium.
import { writeFileSync } from 'node:fs';
import { test } from 'vitest';
import { toModule } from '../../src/api/compile.ts';
import { modelFrom } from '../compile/support.ts';
import { argumentsFor, expectClose, feedsOf } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';
import { runInOnnxruntime } from '../support/onnxruntime.ts';
import { openFolder } from './support.ts';

const model = modelFrom('%x: float32[N, 70]', '%p = MatMul(%x, random[70, 300]) Tanh(%p)');
const feeds = feedsOf(model, argumentsFor(model.graph, { N: 20 }));

test('in a page', async () => {
  const at = scratchFolder();
  for (const [name, content] of await toModule(model)) writeFileSync(at(name), content);
  const page = await openFolder(at());
  const run = await page.evaluateHandle("import('/model.mjs').then(({ load }) => load())");
  const results = await run.evaluate((model, feeds) => model.run(feeds), feeds);
  expectClose(results.y0, (await runInOnnxruntime(model, feeds)).y0);
});
