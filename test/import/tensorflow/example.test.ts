import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { scratchFolder } from '../../support/onnx.ts';

const node = (...args) => execFileSync(process.execPath, args, { encoding: 'utf8' });

test('the example compiles, and reads its dates', () => {
  const folder = scratchFolder()('dates');
  node('dist/bin/unspool.js', 'compile', 'examples/dates/saved_model', '-o', folder, '--quiet');
  const dates = node('examples/dates/read.mjs', folder).match(/\d{4}-\d\d-\d\d/g);
  expect(dates).toEqual(['1969-07-20', '2031-02-03', '1989-11-09', '2027-12-24', '1976-07-04']);
});
