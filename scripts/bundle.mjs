// Builds what the package holds, from the source and tsc's declarations. The code is bundled, since Node takes longer
// to load hundreds of modules than unspool takes to convert a small model.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build } from 'rolldown';
import { inlineBuildId } from './build-id.mjs';
import { bundleWeb } from './bundle-web.mjs';
import { BANNER, noticesFor } from './notices.mjs';
import { inlineRuntimeText } from './runtime-text.mjs';

const DECLARATIONS = 'dist/declarations';
const BUNDLERS = ['vite', 'webpack', 'rollup', 'esbuild'];

for (const folder of ['dist/bin', 'dist/lib', 'dist/ort/bundle']) rmSync(folder, { recursive: true, force: true });

// The command, the library's two entry points, the plugins and the page's worker share their chunks. Only those that need Node
// import from it.
const library = await build({
  input: {
    'bin/unspool': 'src/cli/main.ts',
    'lib/node': 'src/node/index.ts',
    'lib/index': 'src/api/index.ts',
    'lib/worker': 'src/web/page/worker.ts',
    ...Object.fromEntries(BUNDLERS.map((name) => [`lib/${name}`, `src/bundlers/${name}.ts`])),
  },
  plugins: [inlineRuntimeText, inlineBuildId],
  // The parts that we use of the other dependencies are bundled: importing those whole takes 25 ms at each start.
  external: [/^node:/, 'commander', 'unplugin'],
  platform: 'browser',
  output: {
    dir: 'dist',
    comments: false,
    // This halves the code, which keeps an install under 10 MB. Stack traces still name their functions.
    minify: { compress: false, mangle: { keepNames: true } },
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

// unspool/ort holds its dependencies, and loads its compiler only when it has something to compile.
const bundleOrt = (input, platform, output) =>
  build({
    input,
    plugins: [inlineRuntimeText, inlineBuildId],
    platform,
    output: { dir: 'dist/ort/bundle', minify: true, postBanner: BANNER, ...output },
  });
const ort = await Promise.all([
  // In Node, `import` and `require` share CommonJS files, and so one `env` and one `Tensor`.
  bundleOrt({ node: 'src/ort/node.ts', native: 'src/ort/native.ts' }, 'node', {
    format: 'cjs',
    exports: 'named',
    entryFileNames: '[name].cjs',
    chunkFileNames: '[name]-[hash].cjs',
    dynamicImportInCjs: false,
  }),
  // A service worker cannot import a file later, so this one holds a compiler too, which lies unevaluated.
  bundleOrt({ web: 'src/ort/index.ts' }, 'browser', { codeSplitting: false }),
  bundleOrt({ worker: 'src/ort/web/worker.ts' }, 'browser', { codeSplitting: false }),
]);
writeFileSync('dist/ort/bundle/NOTICES.txt', noticesFor(ort.flatMap(({ output }) => output)));

/** Copies the declarations that some entry points lead to. */
function copyDeclarations(entries, folder) {
  const files = new Set(entries.map((entry) => join(DECLARATIONS, `${entry}.d.ts`)));
  for (const file of files) {
    cpSync(file, join(folder, relative(DECLARATIONS, file)));
    for (const [, path] of readFileSync(file, 'utf8').matchAll(/(?:from |import[ (])['"](\.[^'"]*)\.ts['"]/g))
      files.add(join(file, '..', `${path}.d.ts`));
  }
}

copyDeclarations(
  ['node/index', 'api/index', 'ort/index', ...BUNDLERS.map((name) => `bundlers/${name}`)],
  'dist/lib/types',
);
// `require` may not reach the types of an ES module, so it has a copy that is marked as CommonJS.
copyDeclarations(['ort/index'], 'dist/ort/bundle/types');
writeFileSync('dist/ort/bundle/types/package.json', '{ "type": "commonjs" }\n');

await bundleWeb(library.output);
