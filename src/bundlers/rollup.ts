import type { RollupPlugin } from 'unplugin';
import type { PluginOptions } from './options.ts';
import { plugin } from './plugin.ts';

const unspool: (options?: PluginOptions) => RollupPlugin = plugin.rollup;

export { unspool as default, unspool as 'module.exports' };
