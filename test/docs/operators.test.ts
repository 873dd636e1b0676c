import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { leftOut } from '../../scripts/left-out/index.mjs';

test('docs/operators.md is what `npm run docs:operators` writes', () => {
  const args = ['--import', './scripts/typescript.mjs', 'scripts/operator-docs.mjs', '--print'];
  const page = execFileSync(process.execPath, args, { encoding: 'utf8' });
  expect(readFileSync('docs/operators.md', 'utf8')).toBe(page);
});

test('a name that is neither read nor left out for a reason is an error, and so is a reason that is out of date', () => {
  const groups = [
    ['Training.', /Grad$/],
    ['Files.', 'Read Write'],
  ];
  const all = ['Add', 'AddGrad', 'Read', 'Write'];
  expect(leftOut(all, ['Add'], groups).map(({ names }) => names)).toEqual([['AddGrad'], ['Read', 'Write']]);
  expect(() => leftOut(all, [], groups)).toThrow(/neither read nor listed.*: Add$/);
  expect(() => leftOut(all, ['Add', 'Read'], groups)).toThrow(/but read or unknown: Read$/);
  expect(() => leftOut(all, ['Add', 'AddGrad'], groups)).toThrow(/Training/);
});
