// An installed Chromium, and a server for it to load from. The browser tests, benchmarks and checks share these.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { delimiter, extname, join, resolve, sep } from 'node:path';
import { chromium } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

/** Starts the browser that $CHROMIUM names, or else the one on the PATH. */
export function launchChromium(flags = []) {
  const candidates = NAMES.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error('Install Chromium, or set CHROMIUM to the path of a browser like it.');
  const args = ['--disable-gpu', '--disable-quic', '--autoplay-policy=no-user-gesture-required', ...flags];
  return chromium.launch({ executablePath, args });
}

const TYPES = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.wasm': 'application/wasm',
};

const ISOLATION = { 'Cross-Origin-Opener-Policy': 'same-origin', 'Cross-Origin-Embedder-Policy': 'require-corp' };
const BLANK_PAGE = '<!doctype html><link rel="icon" href="data:,">';

/** Serves a folder on loopback. `/` is its index.html, or else a blank page. */
export async function serveFolder(folder, { isolated = false } = {}) {
  const root = resolve(folder);
  async function find(url) {
    const name = decodeURIComponent(new URL(url, 'http://localhost').pathname);
    const path = join(root, name === '/' ? 'index.html' : name);
    if (!path.startsWith(root + sep)) throw new Error('outside the folder');
    const body = name === '/' && !existsSync(path) ? BLANK_PAGE : await readFile(path);
    return { body, type: TYPES[extname(path)] ?? 'application/octet-stream' };
  }
  const server = createServer((request, response) =>
    find(request.url).then(
      ({ body, type }) => response.writeHead(200, { 'Content-Type': type, ...(isolated && ISOLATION) }).end(body),
      () => response.writeHead(404).end(),
    ),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
