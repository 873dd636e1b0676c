// `import { load } from './model.keras?unspool'`, for every bundler that unplugin serves.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { createUnplugin, type UnpluginBuildContext, type UnpluginContext } from 'unplugin';
import { quote } from '../backend/module/quote.ts';
import { byEmitting, byImporting, byUrl, copyImportedFiles, type Emitter, type Placing } from './assets.ts';
import { compiledFor, modelPathIn, STUB, stubFor } from './cache.ts';
import { Declarations } from './declarations.ts';
import { optionsFor, type PluginOptions } from './options.ts';

const QUERY = /\?unspool$/;

/** What Rollup's and Vite's hooks have for `this`, beyond unplugin's. */
interface RollupContext extends Emitter {
  resolve?(source: string, importer: string): Promise<{ id: string } | null>;
  readonly environment?: { readonly mode: string; readonly config: { readonly consumer: string } };
}

/** A path may name a folder or the prefix of a checkpoint, which no bundler resolves. */
async function pathOf(source: string, importer: string, context: RollupContext): Promise<string> {
  if (/^\.\.?[/\\]/.test(source) || isAbsolute(source)) return resolve(dirname(importer), source);
  return (await context.resolve?.(source, importer))?.id ?? createRequire(importer).resolve(source);
}

export const plugin = createUnplugin<PluginOptions | undefined, false>((options = {}, { framework }) => {
  let root = process.cwd();
  let esbuildFormat = 'iife';
  let declarations: Declarations | undefined;

  function placingFor(context: RollupContext): Placing {
    if (framework === 'esbuild') return byImporting(esbuildFormat);
    const { mode, config } = context.environment ?? {};
    // Vite follows no URL in code for a server.
    return framework === 'rollup' || (mode === 'build' && config?.consumer === 'server') ? byEmitting(context) : byUrl;
  }

  async function scriptFor(stub: string, context: UnpluginBuildContext & UnpluginContext): Promise<string> {
    const path = modelPathIn(stub);
    const watch = (file: string) => context.addWatchFile(file);
    const { version, warnings } = await compiledFor(stub, optionsFor(path, options), watch);
    const folder = join(dirname(stub), version);
    const textOf = (name: string) => readFileSync(join(folder, name), 'utf8');
    if (options.declarations !== false) declarations ??= new Declarations(root, options.declarations);
    const clash = declarations?.write(path, textOf('model.d.mts'));
    for (const warning of clash ? [...warnings, clash] : warnings) context.warn(warning);
    return placingFor(context)(textOf('model.mjs'), folder);
  }

  return {
    name: 'unspool',
    enforce: 'pre',
    resolveId: {
      filter: { id: QUERY },
      async handler(source, importer) {
        const path = await pathOf(source.replace(QUERY, ''), importer || join(root, 'index.js'), this);
        return stubFor(root, path, optionsFor(path, options));
      },
    },
    load: {
      filter: { id: new RegExp(`${STUB.replaceAll('.', '\\.')}(\\?|$)`) },
      async handler(id) {
        try {
          return await scriptFor(id.replace(/\?[^/\\]*$/, ''), this);
        } catch (error) {
          if (framework !== 'esbuild') throw error;
          // esbuild forgets the files to watch unless it gets some code.
          this.error((error as Error).message);
          return 'export {};';
        }
      },
    },
    vite: {
      config: ({ build }) => ({ build: { ssrEmitAssets: build?.ssrEmitAssets ?? true } }),
      // Vite would give the server the URL that a page fetches.
      resolveFileUrl: ({ moduleId, relativePath }) =>
        moduleId.endsWith(STUB) ? `new URL(${quote(relativePath)}, import.meta.url).href` : null,
      configResolved(config) {
        root = config.root;
      },
    },
    webpack({ context }) {
      root = context;
    },
    esbuild: {
      setup(build) {
        const { absWorkingDir = root, platform, format } = build.initialOptions;
        root = absWorkingDir;
        esbuildFormat = format ?? { node: 'cjs', neutral: 'esm' }[String(platform)] ?? 'iife';
        return copyImportedFiles?.(build);
      },
    },
  };
});
