// The standalone module around an addon.
import { declarationsOf } from '../module/declarations.ts';
import { bytesIn, fetchFile } from '../module/loader.ts';
import { embed, type ModuleFiles, moduleScript } from '../module/script.ts';
import type { NativeSource } from './build.ts';
import { engineOfAddon } from './start.ts';

export function nativeFiles({ manifest, weights }: NativeSource, addon: Uint8Array, entry: string): ModuleFiles {
  const loading = `import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

${embed({ bytesIn, fetchFile, engineOfAddon })}
function locate(files, name) {
  const place = files[name] ?? new URL(name, import.meta.url);
  if (typeof place !== 'string' && !(place instanceof URL)) raise('usage', \`\${name} must be given as a path\`);
  return String(place).startsWith('file:') ? fileURLToPath(place) : resolve(String(place));
}

function readWeights(files) {
  const path = locate(files, 'model.bin');
  try {
    return readFileSync(path);
  } catch (error) {
    raise('io', \`cannot load \${path}: \${error.message}\`);
  }
}

export function loadSync({ files = {} } = {}) {
  const given = files['model.bin'];
  const weights = bytesIn('model.bin', given?.byteLength === undefined ? readWeights(files) : given, ${weights.length}, raise);
  return runnerOn(engineOfAddon({ path: locate(files, 'model.node'), entry: '${entry}' }, weights, raise));
}

export async function load({ files = {} } = {}) {
  const weights = await fetchFile(files['model.bin'] ?? new URL('./model.bin', import.meta.url), importBuiltin, raise);
  return loadSync({ files: { ...files, 'model.bin': weights } });
}
`;
  return new Map<string, string | Uint8Array>([
    ['model.bin', weights],
    ['model.node', addon],
    ['model.d.mts', declarationsOf(manifest, ['model.bin', 'model.node'], true)],
    ['model.mjs', moduleScript(manifest, loading)],
  ]);
}
