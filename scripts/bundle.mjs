// Builds what the package holds, from the source and tsc's declarations. The code is bundled, since Node takes longer
// to load hundreds of modules than unspool takes to convert a small model.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build } from 'rolldown';
import { bundleWeb } from './bundle-web.mjs';
import { BANNER, noticesFor } from './notices.mjs';
import { inlineRuntimeText } from './runtime-text.mjs';

const DECLARATIONS = 'dist/declarations';

for (const folder of ['dist/bin', 'dist/lib', 'dist/ort/bundle']) rmSync(folder, { recursive: true, force: true });

// The command and the library's two entry points share their chunks. Only those that need Node import from it.
const library = await build({
  input: { 'bin/unspool': 'src/cli/main.ts', 'lib/node': 'src/node/index.ts', 'lib/index': 'src/api/index.ts' },
  plugins: [inlineRuntimeText],
  // The parts that we use of the other dependencies are bundled: importing those whole takes 25 ms at each start.
  external: [/^node:/, 'commander'],
  platform: 'browser',
  output: {
    dir: 'dist',
    comments: false,
    postBanner: ({ moduleIds }) => (moduleIds.some((id) => id.includes('node_modules')) ? BANNER : ''),
    chunkFileNames: 'lib/[name]-[hash].js',
    // Each chunk costs start-up time, so what any work on a model needs is one chunk. `--help` needs only the first.
    codeSplitting: {
      groups: [
        { name: 'messages', test: /src.base.(errors|limits|notices|shortages|text)\./ },
        {
          name: 'core',
          test: /src.(base|dim|loop-ir|ir|ops|interp|rewrite|passes|import.common|codec.onnx|pipelines.read)\b/,
        },
      ],
    },
  },
});
writeFileSync('dist/lib/NOTICES.txt', noticesFor(library.output));

// unspool/ort is a single file, which holds its dependencies.
const ORT = { codeSplitting: false, minify: true, postBanner: BANNER };
const ort = await Promise.all([
  // In Node, `import` and `require` share one CommonJS file, and so one `env` and one `Tensor`.
  build({
    input: 'src/ort/node.ts',
    plugins: [inlineRuntimeText],
    platform: 'node',
    output: { ...ORT, file: 'dist/ort/bundle/node.cjs', format: 'cjs', exports: 'named' },
  }),
  build({
    input: 'src/ort/index.ts',
    plugins: [inlineRuntimeText],
    platform: 'browser',
    output: { ...ORT, file: 'dist/ort/bundle/web.js' },
  }),
]);
writeFileSync('dist/ort/bundle/NOTICES.txt', noticesFor(ort.flatMap(({ output }) => output)));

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
