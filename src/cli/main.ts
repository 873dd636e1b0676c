#!/usr/bin/env node
import { createRequire } from 'node:module';

// Scripts ask for the version often, and loading the parser takes longer than starting Node.
if (process.argv.slice(2).join(' ') === '--version') {
  process.stdout.write(`${createRequire(import.meta.url)('../../package.json').version}\n`);
} else {
  await (await import('./program.ts')).main();
}
