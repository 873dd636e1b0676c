// The WebGPU module in Chromium, on its software adapter.
import { test } from 'vitest';
import { SOFTWARE_GPU } from '../../scripts/chromium.mjs';
import { DENSE, inPage, inWorker, outcomeOf, site } from './models.ts';
import { openFolder } from './support.ts';

test.each([
  ['a page', inPage],
  ['a worker', inWorker],
])('in %s', async (_, scriptsFor) => {
  const at = await site(DENSE.model, { target: 'webgpu' }, scriptsFor(DENSE.feeds));
  DENSE.check(await outcomeOf(await openFolder(at(), { flags: SOFTWARE_GPU })));
});
