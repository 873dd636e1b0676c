// tsc builds the library, a module for each file. The command is bundled too, since Node takes longer to load
// those hundreds of modules than unspool takes to convert a small model.
import { build } from 'rolldown';
import { bundleWeb } from './bundle-web.mjs';

const isPackage = (id) => !/^[./]|^[A-Za-z]:/.test(id);

await build({
  input: { unspool: 'src/cli/main.ts' },
  external: isPackage,
  platform: 'node',
  output: { dir: 'dist/bin', cleanDir: true },
});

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

await bundleWeb();
