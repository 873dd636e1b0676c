// Checks the seeded streaming networks of a range of seeds, and lists all that fail.
//
//   npm run script -- scripts/check-streams.mjs FIRST [LAST]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { range } from '../src/base/arrays.ts';
import { failuresAmong } from '../test/streaming/check-networks.ts';

/** The networks in one C program. */
const BATCH = 50;

const [first, last = first] = process.argv.slice(2).map(Number);
if (!(first <= last)) throw new Error('give the first seed and the last');
const folder = mkdtempSync(join(tmpdir(), 'unspool-'));
let failed = 0;
for (let seed = first; seed <= last; seed += BATCH) {
  const seeds = range(Math.min(BATCH, last - seed + 1), seed);
  const failures = await failuresAmong(seeds, folder);
  failed += failures.length;
  for (const failure of failures) console.log(failure);
  console.log(`seeds ${first} to ${seeds.at(-1)}: ${failed} failed`);
}
rmSync(folder, { recursive: true });
process.exitCode = failed > 0 ? 1 : 0;
