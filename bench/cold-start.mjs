// A module's download and its time to a first result, beside those of onnxruntime-web's smallest build. Each start
// is in a new browser profile or a new process, and is timed from before the first import. Files come from loopback.
// usage: npm run script -- bench/cold-start.mjs MODEL|FILE…
//   [--shape NAME=1,576] [--pin NAME=VALUE] [--threads N] [--no-relaxed-simd]
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { serialize } from 'node:v8';
import { gzipSync } from 'node:zlib';
import { launchChromium } from '../scripts/chromium.mjs';
import { formatTable } from '../src/cli/terminal.ts';
import { withSite } from './browser.mjs';
import { positionals, setNamed, withSpecimen } from './specimens.mjs';
import { compareRounds } from './timing.mjs';

const ROUNDS = 7;
const PEER_FILES = ['ort.wasm.min.mjs', 'ort-wasm-simd-threaded.mjs', 'ort-wasm-simd-threaded.wasm'];

/** Each runs as its own source text, and gives its milliseconds. */
const STARTS = [
  async ({ feeds }) => {
    const start = performance.now();
    // biome-ignore lint/correctness/noUnresolvedImports: it lies in the served folder
    (await (await import('./model.mjs')).load()).run(feeds);
    return performance.now() - start;
  },
  async ({ feeds, threads }) => {
    const start = performance.now();
    const ort = await import(globalThis.process ? './ort/ort.node.min.mjs' : './ort/ort.wasm.min.mjs');
    ort.env.wasm.numThreads = threads;
    const session = await ort.InferenceSession.create('./model.onnx', { logSeverityLevel: 3 });
    const tensors = Object.entries(feeds).map(([name, { type, data, dims }]) => [
      name,
      new ort.Tensor(type, data, dims),
    ]);
    await session.run(Object.fromEntries(tensors));
    return performance.now() - start;
  },
];

const browser = await launchChromium();

const HOSTS = {
  async Chromium(start, { url, feeds, threads }) {
    const page = await browser.newPage();
    await page.goto(url, { waitUntil: 'networkidle' });
    return page.evaluate(start, { feeds, threads }).finally(() => page.close());
  },
  Node(start, { folder, feeds, threads }) {
    const given = "require('node:v8').deserialize(require('node:fs').readFileSync(0))";
    const script = `(${start})(${given}).then((time) => process.stdout.write(String(time), () => process.exit()))`;
    return Number(
      execFileSync(process.execPath, ['-e', script], { cwd: folder, input: serialize({ feeds, threads }) }),
    );
  },
};

async function measure(site) {
  const kilobytes = (names) => [
    names.reduce((sum, name) => sum + gzipSync(readFileSync(join(site.folder, name))).length, 0) / 1000,
  ];
  // A page fetches one of the two binaries.
  const code = ['model.mjs', 'model.wasm'];
  const rows = [
    ['code, kB gzipped', ...compareRounds([code, PEER_FILES.map((name) => `ort/${name}`)].map(kilobytes))],
    ['weights, kB gzipped', ...compareRounds([['model.bin'], ['model.onnx']].map(kilobytes))],
  ];
  for (const [host, run] of Object.entries(HOSTS)) {
    const times = STARTS.map(() => []);
    for (let round = 0; round < ROUNDS; round++)
      for (const [i, start] of STARTS.entries()) times[i].push(await run(start, site));
    rows.push([`first result in ${host}, ms`, ...compareRounds(times)]);
  }
  return rows;
}

try {
  for (const [name, entry] of positionals.flatMap((word) => Object.entries(setNamed(word).models))) {
    const rows = await withSpecimen(entry, 'wasm', (specimen) =>
      withSite(specimen, (url) => measure({ ...specimen, url })),
    );
    console.log(formatTable([[name, 'unspool', 'ort-web'], ...rows], '').join('\n'));
  }
} finally {
  await browser.close();
}
