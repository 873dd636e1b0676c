// The standalone module: model.mjs, its types, and the files that it loads.
import { sum } from '../../base/arrays.ts';
import { concatBytes } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { formatBytes } from '../../base/text.ts';
import { STAMP_BYTES } from '../../runtime/load/files.ts';
import { declarationsOf } from '../module/declarations.ts';
import { quote } from '../module/quote.ts';
import { type ModuleFiles, moduleScript, type Use } from '../module/script.ts';
import { ownFile, stamped } from '../module/stamp.ts';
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

/** Expressions of `files` for the contents of the module's files, and what those need. */
interface Contents {
  readonly declaration: string;
  readonly fetched: string;
  readonly atHand: string;
}

function separateFiles(binaries: Binaries, use: Use): Contents {
  // Bundlers find a file by this very spelling of its URL.
  const fetched = binaries.map(
    ([name], i) => `${use('fetchFile')}(own[${i}], files['${name}'] ?? new URL('./${name}', import.meta.url))`,
  );
  return {
    declaration: `const own = ${quote(binaries.map(([name, bytes]) => ownFile(name, bytes)))};`,
    fetched: `await Promise.all([${fetched.join(', ')}])`,
    atHand: `own.map((file) => ${use('bytesIn')}(file, files[file[0]]))`,
  };
}

function checkFitsOneFile(binaries: Binaries): void {
  const total = sum(binaries.map(([, bytes]) => bytes.length));
  if (total > MAX_EMBEDDED_BYTES)
    fail(
      'limit',
      `the module takes ${formatBytes(total)}, and a single file of JavaScript holds at most ${formatBytes(MAX_EMBEDDED_BYTES)}`,
      { hint: `Leave out ${option('singleFile')}, or make the weights smaller with ${option('storeWeights')}.` },
    );
}

function embeddedFiles(binaries: Binaries, use: Use): Contents {
  const decoded = binaries.map(([, bytes]) => `${use('fromBase64')}('${toBase64(bytes)}', ${bytes.length})`);
  return { declaration: `const decode = () => [${decoded.join(', ')}];`, fetched: 'decode()', atHand: 'decode()' };
}

function loadingScript(compiled: CompiledWasm, weights: StoredWeights, contents: Contents, use: Use): string {
  const { binaries, pages, threading } = compiled;
  const binary = binaries.size > 1 ? `${use('firstAccepted')}(binaries)` : 'binaries[0]';
  const args = `${binary}, ${restoringScript(weights, `${use('unstamped')}(weights)`, use)}, ${pages}`;
  const linked = threading ? `${use('linkThreads')}(${args}, ${quote(threading)})` : `${use('linkAlone')}(${args})`;
  return `${contents.declaration}
const link = ([weights, ...binaries]) => ${linked};
export const load = async ({ files = {} } = {}) => modelOn(await ${use('instantiate')}(link(${contents.fetched})));
export const loadSync = ({ files = {} } = {}) => modelOn(${use('instantiateSync')}(link(${contents.atHand})));`;
}

export function moduleFiles(compiled: CompiledWasm, weights: StoredWeights, singleFile: boolean): ModuleFiles {
  const stampSection = customSectionStart(STAMP_BYTES);
  const binaries: Binaries = [
    ['model.bin', weights.file],
    ...[...compiled.binaries].map(([name, code]) => [name, stamped(concatBytes([code, stampSection]))] as const),
  ];
  if (singleFile) checkFitsOneFile(binaries);
  const contents = singleFile ? embeddedFiles : separateFiles;
  const loading = (use: Use) => loadingScript(compiled, weights, contents(binaries, use), use);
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
