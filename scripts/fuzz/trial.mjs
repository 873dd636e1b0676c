// One damaged input, and what came of it. Run as a program, it tries a range of them and prints a line for each.
import { readFileSync, writeSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { deserialize } from 'node:v8';
import { toOnnx, UnspoolError } from '../../src/node/index.ts';
import { repaired, repairFor } from './checksums.mjs';
import { chanceFrom, mutateFiles } from './mutate.mjs';
import { loadInput, sizeOf } from './seeds.mjs';

const CAPS = { seconds: 5, megabytes: 1200 };
const SHARE_CONVERTED = 0.15;
/** Checksums nest: a variable's lies in an index, which lies in an archive. */
const MOST_REPAIRS = 6;

/** The same seeds and number always give the same input. Small seeds come up more often, being quicker. */
export function inputNumbered(seeds, number) {
  const chance = chanceFrom(number);
  const seed = chance.weighted(seeds, (candidate) => (sizeOf(candidate) + 2000) ** -1.5);
  let { files } = seed;
  do files = mutateFiles(files, chance);
  while (chance.odds(0.2));
  return { ...seed, files, converts: chance.odds(SHARE_CONVERTED) };
}

/** `read`, or the code of our own error, or else a `fault`: what was thrown and where. */
export async function attempt(input, onRepair, repairs = 0) {
  try {
    const model = await loadInput(input);
    if (input.converts) await toOnnx(model);
    return { outcome: input.converts ? 'converted' : 'read' };
  } catch (error) {
    if (error instanceof UnspoolError && error.code !== 'internal') {
      const repair = repairs < MOST_REPAIRS && repairFor(input, error);
      if (!repair) return { outcome: /fails its checksum/.test(error.message) ? 'stopped by a checksum' : 'refused' };
      onRepair?.(repair);
      return attempt(repaired(input, repair), onRepair, repairs + 1);
    }
    const frames = String(error?.stack).match(/(?<=\/src\/)(?!base\/errors)[\w/.-]+:\d+/g) ?? [];
    return { outcome: 'fault', fault: `${error?.name} at ${frames.slice(0, 4).join(' < ')}`, message: error?.message };
  }
}

async function serve(seedFile, from, to) {
  const seeds = deserialize(readFileSync(seedFile));
  for (let number = Number(from); number < Number(to); number++) {
    const [input, start] = [inputNumbered(seeds, number), process.cpuUsage()];
    const result = await attempt(input, (repair) => writeSync(1, `${JSON.stringify({ repair })}\n`));
    const { user, system } = process.cpuUsage(start);
    const isLarge = process.resourceUsage().maxRSS > CAPS.megabytes * 1024;
    const excess = isLarge ? 'memory' : user + system > CAPS.seconds * 1e6 && 'time';
    const verdict = excess ? { outcome: 'fault', fault: `too much ${excess} for ${input.name}` } : result;
    writeSync(1, `${JSON.stringify(verdict)}\n`);
    // The peak stays with the process.
    if (isLarge) return;
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await serve(...process.argv.slice(2));
