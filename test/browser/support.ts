// Pages for tests. Each page and server lasts for one test, and the browser for the file.
import { build, createServer } from 'vite';
import { afterAll, expect, onTestFinished } from 'vitest';
import { launchChromium, serveFolder } from '../../scripts/chromium.mjs';

let browser: ReturnType<typeof launchChromium> | undefined;
afterAll(async () => (await browser)?.close());

export const PHONE = { viewport: { width: 390, height: 780 }, hasTouch: true, isMobile: true };

/** Opens a URL. An uncaught error in the page fails the test. A file's first page sets the browser's `flags`. */
export async function openUrl(url, flags = undefined, device = {}) {
  browser ??= launchChromium(flags);
  const page = await (await browser).newPage(device);
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.message));
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(url);
  return page;
}

/** Serves a folder, and opens `path` in it. With `isolated`, the page is cross-origin isolated. */
export async function openFolder(folder, { path = '', isolated = false, flags = undefined, device = {} } = {}) {
  const server = await serveFolder(folder, { isolated });
  onTestFinished(server.close);
  return openUrl(server.url + path, flags, device);
}

/** `expect`, for what a page gets to in its own time. */
export const soon = (read) => expect.poll(read, { timeout: 30_000 });

/** Each opens the Vite app in a folder. */
export const VITE_MODES = {
  async development(at) {
    const server = await createServer({ root: at(), logLevel: 'warn', server: { host: '127.0.0.1', port: 0 } });
    onTestFinished(() => server.close());
    return openUrl((await server.listen()).resolvedUrls.local[0]);
  },
  async built(at) {
    await build({ root: at(), logLevel: 'error' });
    return openFolder(at('dist'));
  },
};
