import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

test('docs/operators.md is what `npm run docs:operators` writes', () => {
  const page = execFileSync(process.execPath, ['scripts/operator-docs.mjs', '--print'], { encoding: 'utf8' });
  expect(readFileSync('docs/operators.md', 'utf8')).toBe(page);
});
