// The standalone module around an addon.

import { weightWriter } from '../../compile/memory/plan.ts';
import { declarationsOf } from '../module/declarations.ts';
import { placesScript } from '../module/places.ts';
import { quote } from '../module/quote.ts';
import { type ModuleFiles, moduleScript, type Use } from '../module/script.ts';
import { ownFile, stampedFile } from '../module/stamp.ts';
import type { NativeSource } from './build.ts';

const FILES = ['model.bin', 'model.node'];

export function nativeFiles({ manifest, weights }: NativeSource, addon: Uint8Array, entry: string): ModuleFiles {
  const bin = stampedFile(weights.bytes, weightWriter(weights));
  const placeOf = (name: string) => `files['${name}'] ?? beside('${name}')`;
  const args = `'${entry}', ${placeOf('model.node')}, own, ${placeOf('model.bin')}`;
  const loading = (use: Use) => `const own = ${quote(ownFile('model.bin', bin))};
${placesScript(FILES, use)}
export const load = async ({ files = {}, onProgress } = {}) => modelOn(await ${use('loadAddon')}(${args}, onProgress));
export const loadSync = ({ files = {} } = {}) => modelOn(${use('loadAddonSync')}(${args}));`;
  return new Map<string, string | Uint8Array>([
    ['model.bin', bin],
    ['model.node', addon],
    ['model.d.mts', declarationsOf(manifest, FILES, true)],
    ['model.mjs', moduleScript(manifest, loading)],
  ]);
}
