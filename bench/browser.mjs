// Times compiled modules beside onnxruntime-web, in one page of Chromium. The outputs are compared first.
// usage: npm run script -- bench/browser.mjs MODEL.onnx…
//   [--shape NAME=1,576] [--pin NAME=VALUE] [--threads N] [--no-relaxed-simd]

import { launchChromium } from '../scripts/chromium.mjs';
import { formatTable } from '../src/cli/terminal.ts';
import { paths, threads, withSite } from './site.mjs';
import { compareRounds } from './timing.mjs';

async function inPage({ feeds, threads }) {
  // biome-ignore-start lint/correctness/noUnresolvedImports: these are paths of the served folder
  const { mapValues, race, requireAgreement } = await import('/timing.mjs');
  const model = await (await import('/model.mjs')).load();
  const ort = await import('/ort/ort.wasm.min.mjs');
  // biome-ignore-end lint/correctness/noUnresolvedImports: as above
  ort.env.wasm.numThreads = threads;
  const session = await ort.InferenceSession.create('/model.onnx', { logSeverityLevel: 3 });
  const tensors = mapValues(feeds, ({ type, data, dims }) => new ort.Tensor(type, data, dims));
  requireAgreement(model.run(feeds), await session.run(tensors));
  return race([() => model.run(feeds), () => session.run(tensors)]);
}

const browser = await launchChromium();
try {
  const rows = [[`µs a call, Chromium ${browser.version()}`, 'unspool', 'ort-web']];
  for (const path of paths) {
    await withSite(path, async ({ url, feeds }) => {
      const page = await browser.newPage();
      await page.goto(url);
      rows.push([path, ...compareRounds(await page.evaluate(inPage, { feeds, threads }))]);
      await page.close();
    });
  }
  console.log(formatTable(rows, '').join('\n'));
} finally {
  await browser.close();
}
