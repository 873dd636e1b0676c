import type { WebpackPluginInstance } from 'unplugin';
import type { PluginOptions } from './options.ts';
import { plugin } from './plugin.ts';

const unspool: (options?: PluginOptions) => WebpackPluginInstance = plugin.webpack;

export { unspool as default, unspool as 'module.exports' };
