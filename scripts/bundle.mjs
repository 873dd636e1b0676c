// Builds what the package holds, from the source and tsc's declarations. The code is bundled, since Node takes longer
// to load hundreds of modules than unspool takes to convert a small model.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build } from 'rolldown';
import { bundleWeb } from './bundle-web.mjs';
import { noticesFor } from './notices.mjs';

const DECLARATIONS = 'dist/declarations';

for (const folder of ['dist/bin', 'dist/lib', 'dist/ort/bundle']) rmSync(folder, { recursive: true, force: true });

// The command and the library's two entry points share their chunks. Only those that need Node import from it.
const library = await build({
  input: { 'bin/unspool': 'src/cli/main.ts', 'lib/node': 'src/node/index.ts', 'lib/index': 'src/api/index.ts' },
  external: [/^node:/, 'commander'],
  platform: 'browser',
  output: { dir: 'dist', chunkFileNames: 'lib/[name]-[hash].js' },
});
writeFileSync('dist/lib/NOTICES.txt', noticesFor(library.output));

// unspool/ort. In Node, `import` and `require` share one CommonJS file, and so one `env` and one `Tensor`.
await build({
  input: 'src/ort/node.ts',
  platform: 'node',
  output: { file: 'dist/ort/bundle/node.cjs', format: 'cjs', exports: 'named', codeSplitting: false },
});
await build({
  input: 'src/ort/index.ts',
  platform: 'browser',
  output: { file: 'dist/ort/bundle/web.js', codeSplitting: false, minify: { compress: true, mangle: true } },
});

/** Copies the declarations that some entry points lead to. */
function copyDeclarations(entries, folder) {
  const files = new Set(entries.map((entry) => join(DECLARATIONS, entry, 'index.d.ts')));
  for (const file of files) {
    cpSync(file, join(folder, relative(DECLARATIONS, file)));
    for (const [, path] of readFileSync(file, 'utf8').matchAll(/(?:from |import\()['"](\.[^'"]*)\.ts['"]/g))
      files.add(join(file, '..', `${path}.d.ts`));
  }
}

copyDeclarations(['node', 'api', 'ort'], 'dist/lib/types');
// `require` may not reach the types of an ES module, so it has a copy that is marked as CommonJS.
copyDeclarations(['ort'], 'dist/ort/bundle/types');
writeFileSync('dist/ort/bundle/types/package.json', '{ "type": "commonjs" }\n');

await bundleWeb();
