#!/usr/bin/env node
import { createRequire } from 'node:module';

const runProgram = async (): Promise<void> => (await import('./program.ts')).main();

// Scripts ask for the version often, and loading the parser takes longer than starting Node.
if (process.argv.slice(2).join(' ') === '--version') {
  // The program meets the same failure, and knows what to say of it.
  process.stdout.once('error', runProgram);
  process.stdout.write(`${createRequire(import.meta.url)('../../package.json').version}\n`);
} else {
  await runProgram();
}
