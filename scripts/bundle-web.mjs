// Builds what runs in browsers: the page, and the viewer that `view` writes into a file. The page's worker is part of
// the library, so that the package holds that code once. dist/site has the two together, for a static host.
import { copyFileSync, cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, posix, relative, sep } from 'node:path';
import { build } from 'rolldown';
import { BANNER, noticesFor } from './notices.mjs';

const PAGE = 'dist/page';
const SITE = 'dist/site';
const COPIED = ['src/web/page/index.html', 'src/web/page/page.css', 'src/web/viewer/viewer.css'];

/** The models of examples/ that the page offers. */
const SAMPLES = { dates: 'saved_model', pitch: 'pitch.keras', tones: 'tones.keras' };

const filesAt = (path) =>
  statSync(path).isFile() ? [path] : readdirSync(path).flatMap((name) => filesAt(join(path, name)));

/** A sample is a script, since the page may fetch nothing else. It exports each file in base64, by its path. */
function writeSample(name, model) {
  const path = `examples/${name}/${model}`;
  const top = statSync(path).isFile() ? dirname(path) : path;
  const prefix = top === path ? name : '';
  const files = filesAt(path).map((file) => [
    posix.join(prefix, ...relative(top, file).split(sep)),
    readFileSync(file, 'base64'),
  ]);
  writeFileSync(`${PAGE}/sample-${name}.js`, `export default ${JSON.stringify(Object.fromEntries(files))};\n`);
}

/** The files that an entry point may load, itself among them. */
function reachedFrom(entry, chunks) {
  const files = new Set([entry]);
  for (const file of files) {
    const { imports, dynamicImports } = chunks.find(({ fileName }) => fileName === file);
    for (const other of [...imports, ...dynamicImports]) files.add(other);
  }
  return files;
}

export async function bundleWeb(libraryChunks) {
  await Promise.all([
    build({
      input: { page: 'src/web/page/main.ts' },
      platform: 'browser',
      output: { dir: PAGE, cleanDir: true, minify: true, postBanner: BANNER },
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
  for (const path of COPIED) copyFileSync(path, `${PAGE}/${basename(path)}`);
  for (const [name, model] of Object.entries(SAMPLES)) writeSample(name, model);

  rmSync(SITE, { recursive: true, force: true });
  cpSync(PAGE, SITE, { recursive: true });
  for (const path of [...reachedFrom('lib/worker.js', libraryChunks), 'lib/NOTICES.txt'])
    copyFileSync(`dist/${path}`, `${SITE}/${basename(path)}`);
}
