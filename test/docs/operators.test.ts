import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

test('docs/operators.md is what `npm run docs:operators` writes', () => {
  const args = ['--import', './scripts/typescript.mjs', 'scripts/operator-docs.mjs', '--print'];
  const page = execFileSync(process.execPath, args, { encoding: 'utf8' });
  expect(readFileSync('docs/operators.md', 'utf8')).toBe(page);
});
