// npm run generated -- [FIRST-LAST | SEED | FILE]… [--only KIND] [--builds N] [--keep DIR] [--whole] [--show PATTERN]
// Runs the graphs of some seeds, or a graph that was printed, and prints each failure in its smallest form: see README.md.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { range } from '../../src/base/arrays.ts';
import { Campaign } from './campaign.mjs';
import { describeFailure, shrunk } from './failures.mjs';
import { encodeGraph } from './graph/encode.mjs';
import { parseGraph } from './graph/text.mjs';
import { Sandbox } from './sandbox.mjs';
import { isFailure } from './verdicts.mjs';

const options = {
  builds: { type: 'string' },
  keep: { type: 'string' },
  only: { type: 'string' },
  show: { type: 'string' },
  whole: { type: 'boolean' },
};
const { values: flags, positionals } = parseArgs({ options, allowPositionals: true });
const builds = Number(flags.builds ?? Infinity);
const sandbox = new Sandbox();

async function report(found) {
  if (found.unjudged)
    return console.log(`# seed ${found.seed} is not judged: ${found.unjudged.split('\n')[0].slice(0, 300)}`);
  const failure = flags.whole ? found : await shrunk(sandbox, found);
  console.log(describeFailure(failure));
  if (isFailure(failure.verdict)) process.exitCode = 1;
  if (!flags.keep) return;
  mkdirSync(flags.keep, { recursive: true });
  writeFileSync(join(flags.keep, `${failure.seed}.txt`), describeFailure(failure));
  writeFileSync(join(flags.keep, `${failure.seed}.onnx`), encodeGraph(failure.graph));
}

const isShown = ({ outcome, reason }) => reason && flags.show && new RegExp(flags.show).test(`${outcome}: ${reason}`);
function formsAmong(forms) {
  if (flags.only !== 'webgpu') return forms.filter(({ kind }) => kind === (flags.only ?? kind));
  return forms.flatMap((form) => (form.kind === 'compiled' ? { ...form, target: 'webgpu' } : []));
}
const campaign = new Campaign(sandbox, report, {
  formsAmong,
  isReported: (verdict) => isFailure(verdict) || isShown(verdict),
});
const seeds = [];
try {
  for (const argument of positionals.length > 0 ? positionals : ['1-1000']) {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(argument) ?? [];
    if (first) seeds.push(range(last - first + 1, Number(first)));
    else await campaign.replay(basename(argument, '.txt'), parseGraph(readFileSync(argument, 'utf8')), builds > 0);
  }
  await campaign.run(seeds.flat(), builds);
  console.table(campaign.tally);
  for (const [outcome, reasons] of Object.entries(campaign.excused))
    for (const [reason, graphs] of Object.entries(reasons)) console.log(`${graphs}\t${outcome}: ${reason}`);
} finally {
  sandbox.close();
}
