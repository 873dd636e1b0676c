// The standalone module: model.mjs, its types, and the files that it loads.
import { sum } from '../../base/arrays.ts';
import { concatBytes } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { formatBytes } from '../../base/text.ts';
import { STAMP_BYTES, unstamped } from '../../runtime/load/files.ts';
import { declarationsOf } from '../module/declarations.ts';
import { BUN_FILE, bunFile, placesScript } from '../module/places.ts';
import { quote } from '../module/quote.ts';
import { type ModuleFiles, moduleScript, type Use } from '../module/script.ts';
import { ownFile, stamped } from '../module/stamp.ts';
import { restoringScript, type StoredWeights } from '../module/storage.ts';
import type { CompiledWasm } from './build.ts';
import { customSectionStart } from './encoding.ts';

type File = readonly [name: string, bytes: Uint8Array];

const namesOf = (files: readonly File[]): string[] => files.map(([name]) => name);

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

/** Expressions of `files` and `onProgress` that give a binary, or write model.bin to a target. */
interface Reading {
  readonly binary: string;
  weights(target: string): string;
}

interface Contents {
  readonly declaration: string;
  readonly fetched: Reading;
  readonly atHand: Reading;
}

/** The files are model.bin, model.wasm and perhaps the relaxed binary, in that order. */
function separateFiles(files: readonly File[], use: Use): Contents {
  const own = files.map(([name, bytes]) => ownFile(name, bytes));
  const hasRelaxed = files.length > 2;
  const weights = "files['model.bin']";
  return {
    declaration: `const own = ${quote(own)};\n${placesScript(namesOf(files), use)}`,
    fetched: {
      binary: hasRelaxed ? `${use('fetchEither')}(files, own, beside)` : `${use('fetchBinary')}(files, own[1], beside)`,
      weights: (target) =>
        `await ${use('streamInto')}(${target}, own[0], ${weights} ?? beside('model.bin'), onProgress)`,
    },
    atHand: {
      binary: hasRelaxed ? `${use('eitherIn')}(files, own)` : `${use('binaryIn')}(files, own[1])`,
      weights: (target) => `${target}.set(${use('unstamped')}(${use('bytesIn')}(own[0], ${weights})))`,
    },
  };
}

function checkFitsOneFile(files: readonly File[]): void {
  const total = sum(files.map(([, bytes]) => bytes.length));
  if (total > MAX_EMBEDDED_BYTES)
    fail(
      'limit',
      `the module takes ${formatBytes(total)}, and a single file of JavaScript holds at most ${formatBytes(MAX_EMBEDDED_BYTES)}`,
      { hint: `Leave out ${option('singleFile')}, or make the weights smaller with ${option('storeWeights')}.` },
    );
}

function embeddedFiles([[, weights], ...binaries]: readonly File[], use: Use): Contents {
  const decoding = (bytes: Uint8Array, target = `new Uint8Array(${bytes.length})`) =>
    `${use('fromBase64')}('${toBase64(bytes)}', ${bytes.length}, ${target})`;
  const [plain, relaxed] = binaries.map(([, bytes]) => decoding(bytes));
  const reading: Reading = { binary: 'decodeBinary()', weights: (target) => `decodeWeights(${target})` };
  return {
    declaration: `const decodeBinary = () => ${relaxed ? `${use('hasRelaxedSimd')}() ? ${relaxed} : ` : ''}${plain};
const decodeWeights = (target) => ${decoding(unstamped(weights), 'target')};`,
    fetched: reading,
    atHand: reading,
  };
}

function loadingScript(
  { pages, threading }: CompiledWasm,
  stored: StoredWeights,
  contents: Contents,
  use: Use,
): string {
  const { declaration, fetched, atHand } = contents;
  const linked = threading ? `${use('linkThreads')}(${pages}, ${quote(threading)})` : `${use('linkAlone')}(${pages})`;
  return `${declaration}${stored.pieces ? `\nconst pieces = ${quote(stored.pieces)};` : ''}
const link = () => ${linked};
export const load = async ({ files = {}, onProgress } = {}) =>
  modelOn(await ${use('instantiate')}(link(), ${fetched.binary}, async ${restoringScript(stored, fetched.weights, use)}));
export const loadSync = ({ files = {} } = {}) =>
  modelOn(${use('instantiateSync')}(link(), ${atHand.binary}, ${restoringScript(stored, atHand.weights, use)}));`;
}

export function moduleFiles(compiled: CompiledWasm, weights: StoredWeights, singleFile: boolean): ModuleFiles {
  const stampSection = customSectionStart(STAMP_BYTES);
  const files: File[] = [
    ['model.bin', weights.file],
    ...[...compiled.binaries()].map(([name, code]): File => [name, stamped(concatBytes([code, stampSection]))]),
  ];
  if (singleFile) checkFitsOneFile(files);
  const contents = singleFile ? embeddedFiles : separateFiles;
  const loading = (use: Use) => loadingScript(compiled, weights, contents(files, use), use);
  const separate = singleFile ? [] : files;
  const types = declarationsOf(compiled.manifest, namesOf(separate));
  return new Map<string, string | Uint8Array>([
    ...separate,
    ...(singleFile ? [] : [[BUN_FILE, bunFile(namesOf(files))] as const]),
    ['model.d.mts', types],
    ['model.mjs', moduleScript(compiled.manifest, loading)],
  ]);
}
