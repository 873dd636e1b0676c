// Times compiled modules beside the fastest of their peers. docs/performance.md describes the sets and the options.
// usage: npm run bench -- [SET|MODEL|FILE…] [--host native|node|chromium|webgpu]… [--threads N] [--precision TYPE]
//   [--no-relaxed-simd] [--only-onnxruntime] [--software-gpu] [--shape NAME=1,576] [--pin NAME=VALUE]
import { sum } from '../src/base/arrays.ts';
import { formatDuration } from '../src/base/text.ts';
import { formatTable } from '../src/cli/terminal.ts';
import { timeInChromium } from './browser.mjs';
import { timeInNode, timeNatively } from './hosts.mjs';
import { SETS } from './sets.mjs';
import { flags, positionals, setNamed, withSpecimen } from './specimens.mjs';
import { median, ratioOf } from './timing.mjs';
import { timeOnGpu } from './webgpu.mjs';

const HOSTS = {
  native: { target: 'native', time: timeNatively },
  node: { target: 'wasm', time: timeInNode },
  chromium: { target: 'wasm', time: timeInChromium },
  webgpu: { target: 'webgpu', time: timeOnGpu },
};

const times = (ratio) => `${ratio.toFixed(2)}x`;
const duration = (rounds) => formatDuration(median(rounds) / 1000);

/** Prints a model's line, and gives the time of its fastest peer over ours. */
async function measure(name, entry, host) {
  const { target, time } = HOSTS[host];
  const { unspool, ...peers } = await withSpecimen(entry, target, time);
  const ranked = Object.entries(peers).sort(([, a], [, b]) => median(a) - median(b));
  const ratio = ratioOf(ranked[0][1], unspool);
  const others = ranked.map(([peer, rounds]) => `${peer} ${duration(rounds)}`).join(', ');
  console.log(
    `${name.padEnd(20)}${host.padEnd(10)}${duration(unspool).padStart(8)}${times(ratio).padStart(8)}  ${others}`,
  );
  return ratio;
}

/** A model that fails leaves its set without a figure, and the others go on. */
async function summaryOf(models, host) {
  const ratios = [];
  for (const [name, entry] of Object.entries(models)) {
    const failed = ({ message }) => {
      console.error(`${name} fails on ${host}: ${message}`);
      process.exitCode = 1;
    };
    ratios.push(await measure(name, entry, host).catch(failed));
  }
  if (ratios.includes(undefined)) return 'failed';
  return `${times(Math.exp(sum(ratios.map(Math.log)) / ratios.length))} (${times(Math.min(...ratios))})`;
}

const hostNames = Object.keys(HOSTS);
if (flags.host?.some((host) => !hostNames.includes(host))) throw new Error(`a host is one of ${hostNames.join(', ')}`);
const rows = [['geometric mean (lowest)', ...hostNames]];
for (const word of positionals.length > 0 ? positionals : Object.keys(SETS)) {
  const { hosts, models } = setNamed(word);
  const row = [word];
  for (const host of hostNames) row.push((flags.host ?? hosts).includes(host) ? await summaryOf(models, host) : '');
  rows.push(row);
}
console.log(['', ...formatTable(rows, '')].join('\n'));
// The peers' threads would keep the process alive.
process.exit();
