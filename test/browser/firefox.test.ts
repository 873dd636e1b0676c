// A short round in Firefox, whose engine shares nothing with Chromium's.
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { launchFirefox, serveFolder } from '../../scripts/chromium.mjs';
import { DENSE, inPage, inWorker, outcomeOf, site } from './models.ts';
import { click, outcome } from './page.ts';
import { soon } from './support.ts';

const browser = await launchFirefox();
afterAll(() => browser.close());

async function open(folder, serving = {}) {
  const server = await serveFolder(folder, serving);
  const page = await browser.newPage();
  onTestFinished(() => page.close().then(server.close));
  await page.goto(server.url);
  return page;
}

test.each([
  ['in a page', inPage, {}],
  ['on threads, in a worker', inWorker, { threads: 2 }],
])('the module runs %s', async (_, scripts, options) => {
  const at = await site(DENSE.model, options, scripts(DENSE.feeds));
  DENSE.check(await outcomeOf(await open(at(), { isolated: true })));
});

test('the page draws a sample, verifies it and saves it', async () => {
  const page = await open('dist/site');
  await page.getByRole('button', { name: 'Pitch' }).click();
  await page.locator('.box.recurrent').click();
  expect(await page.locator('.panel h2').textContent()).toBe('GRU');
  await click(page, 'Verify');
  await soon(() => outcome(page)).toContain('Every form agrees');
  await click(page, 'Download module');
  await soon(() => outcome(page)).toContain('Saved pitch.zip');
});
