// An installed Chromium, and a server for it to load from. The browser tests, benchmarks and checks share these.
import { existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { chromium } from 'playwright-core';
import { preview } from 'vite';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

const WEBGPU = '--enable-unsafe-webgpu';
/** Flags that give pages the machine's GPU, or Chromium's software adapter. */
export const REAL_GPU = [
  WEBGPU,
  '--ignore-gpu-blocklist',
  '--enable-gpu',
  ...(process.platform === 'linux' ? ['--enable-features=Vulkan', '--use-angle=vulkan'] : []),
];
export const SOFTWARE_GPU = [WEBGPU, '--use-webgpu-adapter=swiftshader'];

export const onPath = (names) =>
  names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name))).find(existsSync);

/** For the browser that $CHROMIUM names, or else the one on the PATH. */
function launchOptions(flags) {
  const executablePath = process.env.CHROMIUM ?? onPath(NAMES);
  if (!executablePath) throw new Error('Install Chromium, or set CHROMIUM to the path of a browser like it.');
  const args = [
    ...(flags.includes(WEBGPU) ? [] : ['--disable-gpu']),
    '--disable-quic',
    '--autoplay-policy=no-user-gesture-required',
    ...flags,
  ];
  return { executablePath, args };
}

export const launchChromium = (flags = []) => chromium.launch(launchOptions(flags));

/** What its pages store stays in the folder `profile`. */
export const launchChromiumWith = (profile) => chromium.launchPersistentContext(profile, launchOptions([]));

const ISOLATION = { 'Cross-Origin-Opener-Policy': 'same-origin', 'Cross-Origin-Embedder-Policy': 'require-corp' };
const BLANK_PAGE = '<!doctype html><link rel="icon" href="data:,">';

/** Serves a folder on loopback. `/` is its index.html, or else a blank page. */
export async function serveFolder(folder, { isolated = false } = {}) {
  const headers = isolated ? ISOLATION : {};
  function prepare(request, response, next) {
    // Vite would compress each file as it is asked for, which the benchmarks would time.
    delete request.headers['accept-encoding'];
    if (request.url !== '/' || existsSync(join(folder, 'index.html'))) return next();
    response.writeHead(200, { ...headers, 'Content-Type': 'text/html' }).end(BLANK_PAGE);
  }
  const server = await preview({
    configFile: false,
    appType: 'mpa',
    logLevel: 'silent',
    build: { outDir: resolve(folder) },
    preview: { host: '127.0.0.1', port: 0, cors: false, headers },
    plugins: [{ name: 'prepare', configurePreviewServer: ({ middlewares }) => void middlewares.use(prepare) }],
  });
  return { url: server.resolvedUrls.local[0], close: () => server.close() };
}
