// The standalone module: model.mjs, its types, and the files that it loads.
import { sum } from '../../base/arrays.ts';
import { concatBytes, encodeText } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { formatBytes } from '../../base/text.ts';
import { crc32 } from '../../codec/checksums.ts';
import { STAMP_BYTES, unstamped } from '../../runtime/load/files.ts';
import { declarationsOf } from '../module/declarations.ts';
import { BUN_FILE, bunFile, placesScript } from '../module/places.ts';
import { quote } from '../module/quote.ts';
import { type ModuleFiles, moduleScript, type Use } from '../module/script.ts';
import { ownFile, stamped } from '../module/stamp.ts';
import { restoringScript, type StoredWeights } from '../module/storage.ts';
import type { CompiledWasm } from './build.ts';
import { customSectionStart } from './encoding.ts';
import { nodeDeclarations, nodeScript, PROCESSOR_FILE, processorScript, soundLayoutOf } from './worklet.ts';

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
  /** An expression for the URL of the worklet's processor. */
  readonly processor: string;
  readonly fetched: Reading;
  readonly atHand: Reading;
}

/** The files are model.bin, model.wasm and perhaps the relaxed binary, in that order. */
function separateFiles(files: readonly File[], processor: string | undefined, use: Use): Contents {
  const own = files.map(([name, bytes]) => ownFile(name, bytes));
  const hasRelaxed = files.length > 2;
  const weights = "files['model.bin']";
  return {
    declaration: `const own = ${quote(own)};\n${placesScript([...namesOf(files), ...(processor ? [PROCESSOR_FILE] : [])], use)}`,
    processor: `files['${PROCESSOR_FILE}'] ?? beside('${PROCESSOR_FILE}')`,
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

function embeddedFiles([[, weights], ...binaries]: readonly File[], processor: string | undefined, use: Use): Contents {
  const decoding = (bytes: Uint8Array, target = `new Uint8Array(${bytes.length})`) =>
    `${use('fromBase64')}('${toBase64(bytes)}', ${bytes.length}, ${target})`;
  const [plain, relaxed] = binaries.map(([, bytes]) => decoding(bytes));
  const reading: Reading = { binary: 'decodeBinary()', weights: (target) => `decodeWeights(${target})` };
  return {
    declaration: `const decodeBinary = () => ${relaxed ? `${use('hasRelaxedSimd')}() ? ${relaxed} : ` : ''}${plain};
const decodeWeights = (target) => ${decoding(unstamped(weights), 'target')};`,
    processor: `URL.createObjectURL(new Blob([${quote(processor ?? '')}], { type: 'text/javascript' }))`,
    fetched: reading,
    atHand: reading,
  };
}

/** Declares `link`, and any pieces that the weights are expanded from. */
function linkingScript({ pages, threading, callsRuntime }: CompiledWasm, { pieces }: StoredWeights, use: Use): string {
  const linked = threading ? `${use('linkThreads')}(${pages}, ${quote(threading)})` : `${use('linkAlone')}(${pages})`;
  return `${pieces ? `const pieces = ${quote(pieces)};\n` : ''}const link = () => ${callsRuntime ? `${use('linkCallback')}(${linked})` : linked};`;
}

const startedAtOnce = (stored: StoredWeights, { binary, weights }: Reading, use: Use): string =>
  `${use('instantiateSync')}(link(), ${binary}, ${restoringScript(stored, weights, use)})`;

const loadingScript = (stored: StoredWeights, { fetched, atHand }: Contents, use: Use): string =>
  `export const load = async ({ files = {}, onProgress } = {}) =>
  modelOn(await ${use('instantiate')}(link(), ${fetched.binary}, async ${restoringScript(stored, fetched.weights, use)}));
export const loadSync = ({ files = {} } = {}) => modelOn(${startedAtOnce(stored, atHand, use)});`;

export interface FileOptions {
  /** Put everything inside `model.mjs`. */
  readonly singleFile?: boolean;
  /** For a stream of sound: also write an AudioWorklet processor, and export `createNode`. */
  readonly worklet?: boolean;
  /** The rate that the model was made for, to which the worklet resamples. */
  readonly sampleRate?: number;
}

/** The page fetches the files, since the audio thread cannot. */
function workletOf(compiled: CompiledWasm, stored: StoredWeights, files: readonly File[], rate: number | undefined) {
  const sound = soundLayoutOf(compiled.manifest, rate);
  // Several models may share one context.
  const stamps = files.map(([name, bytes]) => ownFile(name, bytes));
  const name = `unspool-${crc32(encodeText(quote([stamps, compiled.manifest, sound]))).toString(16)}`;
  const handedOver: Reading = { binary: 'binary', weights: (target) => `${target}.set(weights)` };
  const processor = moduleScript(
    compiled.manifest,
    (use) =>
      `${linkingScript(compiled, stored, use)}\n${processorScript(name, sound, startedAtOnce(stored, handedOver, use), use)}`,
  );
  const creating = ({ processor: url, fetched }: Contents, use: Use) => {
    const weightBytes = unstamped(stored.file).length;
    return nodeScript(
      name,
      sound,
      { processor: url, binary: fetched.binary, weights: fetched.weights('weights'), weightBytes },
      use,
    );
  };
  return { processor, creating, types: nodeDeclarations(sound) };
}

export function moduleFiles(compiled: CompiledWasm, weights: StoredWeights, options: FileOptions): ModuleFiles {
  const { singleFile } = options;
  const stampSection = customSectionStart(STAMP_BYTES);
  const files: File[] = [
    ['model.bin', weights.file],
    ...[...compiled.binaries()].map(([name, code]): File => [name, stamped(concatBytes([code, stampSection]))]),
  ];
  if (singleFile) checkFitsOneFile(files);
  const worklet = options.worklet ? workletOf(compiled, weights, files, options.sampleRate) : undefined;
  const script = moduleScript(compiled.manifest, (use) => {
    const contents = (singleFile ? embeddedFiles : separateFiles)(files, worklet?.processor, use);
    const loading = [
      contents.declaration,
      linkingScript(compiled, weights, use),
      loadingScript(weights, contents, use),
    ];
    return [...loading, ...(worklet ? [worklet.creating(contents, use)] : [])].join('\n');
  });
  const module: ModuleFiles = new Map(singleFile ? [] : files);
  if (worklet && !singleFile) module.set(PROCESSOR_FILE, worklet.processor);
  const types = declarationsOf(compiled.manifest, [...module.keys()]) + (worklet?.types ?? '');
  if (!singleFile) module.set(BUN_FILE, bunFile(namesOf(files)));
  return module.set('model.d.mts', types).set('model.mjs', script);
}
