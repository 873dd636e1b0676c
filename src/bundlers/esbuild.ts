import type { EsbuildPlugin } from 'unplugin';
import type { PluginOptions } from './options.ts';
import { plugin } from './plugin.ts';

const unspool: (options?: PluginOptions) => EsbuildPlugin = plugin.esbuild;

export { unspool as default, unspool as 'module.exports' };
