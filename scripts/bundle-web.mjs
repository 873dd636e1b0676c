// Builds what runs in browsers: dist/site, the page for any static host, and the viewer that `view` writes into a file.
import { copyFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { build } from 'rolldown';

const SITE = 'dist/site';
const COPIED = ['src/web/page/index.html', 'src/web/page/page.css', 'src/web/viewer/viewer.css'];

const read = (path) => readFileSync(path, 'utf8');

/** A package's licence file, or else the notices at the heads of those of its modules that were bundled. */
function noticeOf(folder, modules) {
  const { name, version, license } = JSON.parse(read(`${folder}/package.json`));
  const heads = modules.map((path) => /^(\/\/.*\n)*/.exec(read(path))[0].replace(/^\/\/ ?/gm, ''));
  const texts = existsSync(`${folder}/LICENSE`) ? [read(`${folder}/LICENSE`)] : [...new Set(heads)].filter(Boolean);
  if (texts.length === 0) throw new Error(`${name} is bundled, and its licence was not found`);
  if (license.includes('Apache-2.0')) texts.push(read('scripts/licenses/Apache-2.0.txt'));
  return `${name} ${version}: ${license}\n\n${texts.join('\n')}`;
}

function noticesFor(chunks) {
  const packages = new Map();
  for (const path of chunks.flatMap(({ moduleIds = [] }) => moduleIds)) {
    const [folder] = /^.*node_modules[/\\](@[^/\\]+[/\\])?[^/\\]+/.exec(path) ?? [];
    if (folder) packages.set(folder, [...(packages.get(folder) ?? []), path]);
  }
  const notices = [...packages].map(([folder, modules]) => noticeOf(folder, modules));
  return [`unspool\n\n${read('LICENSE')}`, ...notices].join(`\n${'='.repeat(80)}\n\n`);
}

export async function bundleWeb() {
  const [site] = await Promise.all([
    // Not minified: a compiled module's runtime is the worker's own source text, and people read it.
    build({
      input: { page: 'src/web/page/main.ts', worker: 'src/web/page/worker.ts' },
      platform: 'browser',
      output: { dir: SITE, cleanDir: true, banner: '/*! unspool. NOTICES.txt has the licences. */' },
    }),
    build({
      input: 'src/web/viewer/main.ts',
      platform: 'browser',
      output: { file: 'dist/viewer/viewer.js', format: 'iife', minify: true, postBanner: `/*! ${read('LICENSE')}*/` },
    }),
  ]);
  for (const path of COPIED) copyFileSync(path, `${SITE}/${basename(path)}`);
  writeFileSync(`${SITE}/NOTICES.txt`, noticesFor(site.output));
}
