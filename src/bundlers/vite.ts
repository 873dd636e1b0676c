import type { VitePlugin } from 'unplugin';
import type { PluginOptions } from './options.ts';
import { plugin } from './plugin.ts';

const unspool: (options?: PluginOptions) => VitePlugin = plugin.vite;

export { unspool as default, unspool as 'module.exports' };
