import type { LoadOptions, ModuleOptions } from '../api/index.ts';

type Callbacks = 'signal' | 'onProgress' | 'onWarning' | 'onStorage' | 'onQuantization' | 'rewrites';

/** The options of the library's `load` and `toModule`. */
export type ModelOptions = Omit<LoadOptions & ModuleOptions, Callbacks>;

export interface PluginOptions extends ModelOptions {
  /** Further options for single models, by the ends of their paths. */
  readonly models?: Readonly<Record<string, ModelOptions>>;
  /** The folder that gets each model's types, or `false` for none. By default `src`, or else the project's root. */
  readonly declarations?: string | false;
}

export function optionsFor(path: string, { models = {}, declarations: _, ...shared }: PluginOptions): ModelOptions {
  const isThis = (end: string) => `/${path.replaceAll('\\', '/')}`.endsWith(`/${end.replace(/^\.?\//, '')}`);
  const own = Object.entries(models).flatMap(([end, options]) => (isThis(end) ? [options] : []));
  return Object.assign(shared, ...own);
}
