// The standalone module around an addon.

import { checkAddon, engineOfAddon } from '../../runtime/addon.ts';
import { bytesIn, fetchFile } from '../../runtime/loader.ts';
import { declarationsOf } from '../module/declarations.ts';
import { quote } from '../module/quote.ts';
import { embed, type ModuleFiles, moduleScript } from '../module/script.ts';
import { ownFile, STAMP_BYTES, stamped } from '../module/stamp.ts';
import type { NativeSource } from './build.ts';

export function nativeFiles({ manifest, weights }: NativeSource, addon: Uint8Array, entry: string): ModuleFiles {
  const bin = stamped(weights);
  const loading = `import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

${embed({ bytesIn, fetchFile, checkAddon, engineOfAddon })}
const own = ${quote(ownFile('model.bin', bin))};
const entry = '${entry}';

function locate(files, name) {
  const place = files[name] ?? new URL(name, import.meta.url);
  if (typeof place !== 'string' && !(place instanceof URL)) raise('usage', \`\${name} must be given as a path\`);
  return String(place).startsWith('file:') ? fileURLToPath(place) : resolve(String(place));
}

function read(name, path) {
  try {
    return readFileSync(path);
  } catch (error) {
    raise('io', \`cannot load \${name} from \${path}: \${error.message}\`);
  }
}

function readWeights(files) {
  if (files['model.bin']?.byteLength !== undefined) return bytesIn(own, files['model.bin'], raise);
  const path = locate(files, 'model.bin');
  return bytesIn(own, read('model.bin', path), raise, \` from \${path}\`);
}

export function loadSync({ files = {} } = {}) {
  const weights = readWeights(files).subarray(0, -${STAMP_BYTES});
  const addon = { path: locate(files, 'model.node'), entry };
  checkAddon(addon, read('model.node', addon.path), raise);
  return runnerOn(engineOfAddon(addon, weights, raise));
}

export async function load({ files = {} } = {}) {
  const weights = await fetchFile(own, files['model.bin'] ?? new URL('./model.bin', import.meta.url), bytesIn, raise);
  return loadSync({ files: { ...files, 'model.bin': weights } });
}
`;
  return new Map<string, string | Uint8Array>([
    ['model.bin', bin],
    ['model.node', addon],
    ['model.d.mts', declarationsOf(manifest, ['model.bin', 'model.node'], true)],
    ['model.mjs', moduleScript(manifest, loading)],
  ]);
}
