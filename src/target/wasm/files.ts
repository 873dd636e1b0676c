// The standalone module: model.mjs, its types, and the files that it loads.
import { declarationsOf } from '../module/declarations.ts';
import { bytesIn, fetchFile, fromBase64 } from '../module/loader.ts';
import { quote } from '../module/quote.ts';
import { embed, type ModuleFiles, moduleScript } from '../module/script.ts';
import { restoringScript, type StoredWeights } from '../module/storage.ts';
import type { CompiledWasm } from './build.ts';
import { engineOf, engineWithWorkers, firstAccepted, importsWith } from './start.ts';

/** A multiple of three, so that the pieces join without padding. */
const BASE64_CHUNK = 3 * 8192;

function toBase64(bytes: Uint8Array): string {
  let text = '';
  for (let at = 0; at < bytes.length; at += BASE64_CHUNK)
    text += btoa(String.fromCharCode(...bytes.subarray(at, at + BASE64_CHUNK)));
  return text;
}

function separateFiles(binaries: readonly [string, Uint8Array][]): string {
  const checked = binaries.map(([name, bytes]) => `bytesIn('${name}', files['${name}'], ${bytes.length}, raise)`);
  // Bundlers find a file by this very spelling of its URL.
  const fetched = binaries.map(
    ([name]) => `fetchFile(files['${name}'] ?? new URL('./${name}', import.meta.url), importBuiltin, raise)`,
  );
  return `${embed({ bytesIn, fetchFile })}
const filesAtHand = (files) => [${checked.join(', ')}];

async function filesFetched(files) {
  const sources = await Promise.all([${fetched.join(', ')}]);
  return filesAtHand({ ${binaries.map(([name], i) => `'${name}': sources[${i}]`).join(', ')} });
}
`;
}

function embeddedFiles(binaries: readonly [string, Uint8Array][]): string {
  return `${embed({ fromBase64 })}
const filesAtHand = () => [${binaries.map(([, bytes]) => `fromBase64('${toBase64(bytes)}', ${bytes.length})`).join(', ')}];
const filesFetched = filesAtHand;
`;
}

export function moduleFiles(compiled: CompiledWasm, weights: StoredWeights, singleFile: boolean): ModuleFiles {
  const binaries: [string, Uint8Array][] = [['model.bin', weights.bytes], ...compiled.binaries];
  const { manifest, memory, threads } = compiled;
  const start = threads > 1 ? engineWithWorkers : engineOf;
  const loading = `${embed({ firstAccepted, importsWith, start })}
${singleFile ? embeddedFiles(binaries) : separateFiles(binaries)}
${restoringScript(weights)}
const memory = ${quote(memory)};

export async function load({ files = {} } = {}) {
  const [weights, ...binaries] = await filesFetched(files);
  const source = await WebAssembly.instantiate(firstAccepted(binaries), importsWith(restore(weights), memory));
  const engine = start(source, ${threads - 1}, importBuiltin);
  await engine.ready;
  return runnerOn(engine);
}

export function loadSync({ files = {} } = {}) {
  const [weights, ...binaries] = filesAtHand(files);
  const module = new WebAssembly.Module(firstAccepted(binaries));
  const instance = new WebAssembly.Instance(module, importsWith(restore(weights), memory));
  return runnerOn(start({ module, instance }, ${threads - 1}, importBuiltin));
}
`;
  const separate = singleFile ? [] : binaries;
  const types = declarationsOf(
    manifest,
    separate.map(([name]) => name),
  );
  return new Map<string, string | Uint8Array>([
    ...separate,
    ['model.d.mts', types],
    ['model.mjs', moduleScript(manifest, loading)],
  ]);
}
