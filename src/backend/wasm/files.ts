// The standalone module: model.mjs, its types, and the files that it loads.
import { sum } from '../../base/arrays.ts';
import { concatBytes } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { formatBytes } from '../../base/text.ts';
import { bytesIn, fetchFile, fromBase64 } from '../../runtime/loader.ts';
import { firstAccepted, linkAlone } from '../../runtime/wasm.ts';
import { linkThreads, spawnWorker } from '../../runtime/workers.ts';
import { declarationsOf } from '../module/declarations.ts';
import { quote } from '../module/quote.ts';
import { embed, type ModuleFiles, moduleScript } from '../module/script.ts';
import { ownFile, STAMP_BYTES, stamped } from '../module/stamp.ts';
import { restoringScript, type StoredWeights } from '../module/storage.ts';
import type { CompiledWasm } from './build.ts';
import { customSectionStart } from './encoding.ts';

type Binaries = readonly (readonly [name: string, bytes: Uint8Array])[];

/** In base64 this just fits in V8's longest string, which a script must. */
const MAX_EMBEDDED_BYTES = 400e6;

/** A multiple of three, so that the pieces join without padding. */
const BASE64_CHUNK = 3 * 8192;

function toBase64(bytes: Uint8Array): string {
  let text = '';
  for (let at = 0; at < bytes.length; at += BASE64_CHUNK)
    text += btoa(String.fromCharCode(...bytes.subarray(at, at + BASE64_CHUNK)));
  return text;
}

function separateFiles(binaries: Binaries): string {
  // Bundlers find a file by this very spelling of its URL.
  const urls = binaries.map(([name]) => `new URL('./${name}', import.meta.url)`);
  const fetched = binaries.map(([name], i) => `fetchFile(own[${i}], files['${name}'] ?? ${urls[i]}, bytesIn, raise)`);
  return `${embed({ bytesIn, fetchFile })}
const own = ${quote(binaries.map(([name, bytes]) => ownFile(name, bytes)))};
const filesAtHand = (files) => own.map((file) => bytesIn(file, files[file[0]], raise));
const filesFetched = (files) => Promise.all([${fetched.join(', ')}]);
`;
}

function embeddedFiles(binaries: Binaries): string {
  const total = sum(binaries.map(([, bytes]) => bytes.length));
  if (total > MAX_EMBEDDED_BYTES)
    fail(
      'limit',
      `the module takes ${formatBytes(total)}, and a single file of JavaScript holds at most ${formatBytes(MAX_EMBEDDED_BYTES)}`,
      { hint: `Leave out ${option('singleFile')}, or make the weights smaller with ${option('storeWeights')}.` },
    );
  return `${embed({ fromBase64 })}
const filesAtHand = () => [${binaries.map(([, bytes]) => `fromBase64('${toBase64(bytes)}', ${bytes.length})`).join(', ')}];
const filesFetched = filesAtHand;
`;
}

/** Defines `link`, which takes the contents of the files. */
function linking({ binaries, pages, threading }: CompiledWasm): string {
  const chooses = binaries.size > 1;
  const binary = chooses ? 'firstAccepted(binaries)' : 'binaries[0]';
  const args = `${binary}, restore(weights.subarray(0, -${STAMP_BYTES})), ${pages}`;
  const call = threading ? `linkThreads(${args}, ${quote(threading)}, spawnWorker)` : `linkAlone(${args})`;
  return `${embed({ ...(chooses && { firstAccepted }), ...(threading ? { spawnWorker, linkThreads } : { linkAlone }) })}
const link = ([weights, ...binaries]) => ${call};`;
}

export function moduleFiles(compiled: CompiledWasm, weights: StoredWeights, singleFile: boolean): ModuleFiles {
  const stampSection = customSectionStart(STAMP_BYTES);
  const binaries: Binaries = [
    ['model.bin', stamped(weights.bytes)],
    ...[...compiled.binaries].map(([name, code]) => [name, stamped(concatBytes([code, stampSection]))] as const),
  ];
  const loading = `${singleFile ? embeddedFiles(binaries) : separateFiles(binaries)}
${restoringScript(weights)}
${linking(compiled)}

export async function load({ files = {} } = {}) {
  const { binary, env, start } = link(await filesFetched(files));
  const { instance, module } = await WebAssembly.instantiate(binary, { env });
  const engine = start(instance, module);
  await engine.ready;
  return runnerOn(engine);
}

export function loadSync({ files = {} } = {}) {
  const { binary, env, start } = link(filesAtHand(files));
  const module = new WebAssembly.Module(binary);
  return runnerOn(start(new WebAssembly.Instance(module, { env }), module));
}
`;
  const separate = singleFile ? [] : binaries;
  const types = declarationsOf(
    compiled.manifest,
    separate.map(([name]) => name),
  );
  return new Map<string, string | Uint8Array>([
    ...separate,
    ['model.d.mts', types],
    ['model.mjs', moduleScript(compiled.manifest, loading)],
  ]);
}
