// Builds what runs in browsers: dist/site, the page for any static host, and the viewer that `view` writes into a file.
import { copyFileSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { build } from 'rolldown';
import { BANNER, noticesFor } from './notices.mjs';
import { inlineRuntimeText } from './runtime-text.mjs';

const SITE = 'dist/site';
const COPIED = ['src/web/page/index.html', 'src/web/page/page.css', 'src/web/viewer/viewer.css'];

export async function bundleWeb() {
  const [site] = await Promise.all([
    build({
      input: { page: 'src/web/page/main.ts', worker: 'src/web/page/worker.ts' },
      plugins: [inlineRuntimeText],
      platform: 'browser',
      output: { dir: SITE, cleanDir: true, minify: true, postBanner: BANNER },
    }),
    build({
      input: 'src/web/viewer/main.ts',
      platform: 'browser',
      output: {
        file: 'dist/viewer/viewer.js',
        format: 'iife',
        minify: true,
        // It travels inside a page, with no file beside it.
        postBanner: (chunk) => `/*! ${noticesFor([chunk])}*/`,
      },
    }),
  ]);
  for (const path of COPIED) copyFileSync(path, `${SITE}/${basename(path)}`);
  writeFileSync(`${SITE}/NOTICES.txt`, noticesFor(site.output));
}
