// How each bundler is made to copy a module's files, and to tell the module where they went.
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { UnpluginOptions } from 'unplugin';
import { withPlaces } from '../backend/module/places.ts';
import { quote } from '../backend/module/quote.ts';

/** Each takes the folder that holds the files, which lies beside what the bundler takes for the module. */
export type Placing = (script: string, folder: string) => string;

/** Vite and webpack know this spelling. */
export const byUrl: Placing = (script, folder) =>
  withPlaces(script, (name) => `new URL('./${basename(folder)}/${name}', import.meta.url)`);

/** What Rollup's hooks have for `this`. unplugin's own `emitFile` gives no reference. */
export interface Emitter {
  emitFile(file: { type: 'asset'; name: string; source: Uint8Array }): unknown;
}

export const byEmitting =
  (context: Emitter): Placing =>
  (script, folder) =>
    withPlaces(script, (name) => {
      const reference = context.emitFile({ type: 'asset', name, source: readFileSync(join(folder, name)) });
      return `import.meta.ROLLUP_FILE_URL_${reference}`;
    });

const ESBUILD_FILE = 'unspool-file';

/** esbuild gives a path from the bundle, and has `import.meta` only in modules. */
const BUNDLE_URLS: Readonly<Record<string, string>> = {
  esm: 'import.meta.url',
  cjs: "process.getBuiltinModule('node:url').pathToFileURL(__filename).href",
  iife: 'globalThis.document?.currentScript?.src ?? location.href',
};

export const byImporting =
  (format: string): Placing =>
  (script, folder) => {
    const imports: string[] = [];
    const urlOf = (name: string) => {
      const variable = `bundledFile${imports.length}`;
      imports.push(`import ${variable} from ${quote(`${ESBUILD_FILE}:${join(folder, name)}`)};\n`);
      return `new URL(${variable}, bundleUrl)`;
    };
    const placed = withPlaces(script, urlOf, 'bundleUrl');
    return imports.length === 0 ? script : `${imports.join('')}const bundleUrl = ${BUNDLE_URLS[format]};\n${placed}`;
  };

export const copyImportedFiles: NonNullable<UnpluginOptions['esbuild']>['setup'] = (build) => {
  build.onResolve({ filter: new RegExp(`^${ESBUILD_FILE}:`) }, ({ path }: { path: string }) => ({
    path: path.slice(ESBUILD_FILE.length + 1),
    namespace: ESBUILD_FILE,
  }));
  build.onLoad({ filter: /./, namespace: ESBUILD_FILE }, ({ path }: { path: string }) => ({
    contents: readFileSync(path),
    loader: 'file',
  }));
};
