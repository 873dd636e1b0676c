// The binary format of WebAssembly, as far as we write it.
import { repeat, sum } from '../../base/arrays.ts';
import { bytesOf, concatBytes, encodeText } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';

export type Bytes = readonly number[];
export type ValueType = 'i32' | 'i64' | 'f32' | 'f64' | 'v128';

const VALUE_TYPES: Record<ValueType, number> = { i32: 0x7f, i64: 0x7e, f32: 0x7d, f64: 0x7c, v128: 0x7b };
export const PAGE_BYTES = 65536;

export function unsigned(value: number): number[] {
  const low = value % 128;
  const rest = Math.floor(value / 128);
  return rest === 0 ? [low] : [low + 128, ...unsigned(rest)];
}

export function signed(value: bigint): number[] {
  const low = Number(value & 127n);
  const rest = value >> 7n;
  return rest === (low < 64 ? 0n : -1n) ? [low] : [low + 128, ...signed(rest)];
}

/** The same for a number, which wraps to 32 bits. Nearly every constant is one, and a bigint is slow. */
export function signed32(value: number): number[] {
  const low = value & 127;
  const rest = value >> 7;
  return rest === (low < 64 ? 0 : -1) ? [low] : [low + 128, ...signed32(rest)];
}

export const raw = (view: ArrayBufferView): number[] => [...bytesOf(view)];

/** Bytes in pieces, which are joined only once. */
type Pieces = readonly Bytes[];

const lengthOf = (pieces: Pieces): number => sum(pieces.map((piece) => piece.length));
const sized = (content: Pieces): Pieces => [unsigned(lengthOf(content)), ...content];
const vector = (items: readonly Pieces[]): Pieces => [unsigned(items.length), ...items.flat()];
const name = (text: string): Pieces => sized([[...encodeText(text)]]);
const section = (id: number, content: Pieces): Pieces => [[id], ...sized(content)];
const joined = (pieces: Pieces) => concatBytes(pieces.map((piece) => Uint8Array.from(piece)));

/** Every parameter is an i32. */
export interface WasmFunction {
  readonly name: string;
  readonly params: number;
  readonly result?: ValueType;
  readonly locals: readonly ValueType[];
  readonly code: Bytes;
  readonly exported?: boolean;
  /** It comes from `env` and has no code. Those that are come first. */
  readonly imported?: boolean;
}

/** What the JavaScript interface lets every engine refuse. */
const LIMITS = {
  functions: 1_000_000,
  globals: 1_000_000,
  'locals in one function': 50_000,
  'bytes in one function': 7_654_321,
  bytes: 2 ** 30,
};

function checkLimit(what: keyof typeof LIMITS, count: number): void {
  if (count > LIMITS[what])
    fail('limit', `the model's code has ${count} ${what}, and WebAssembly allows ${LIMITS[what]}`, {
      hint: `Use ${option('target', 'native')} or ${option('target', 'c')}.`,
    });
}

const END = 0x0b;

function bodyOf({ params, locals, code }: WasmFunction): Pieces {
  const starts = locals.flatMap((type, i) => (type === locals[i - 1] ? [] : i));
  const runs = starts.map((start, i) => [
    unsigned((starts[i + 1] ?? locals.length) - start),
    [VALUE_TYPES[locals[start]]],
  ]);
  const declarations = vector(runs).flat();
  checkLimit('locals in one function', params + locals.length);
  checkLimit('bytes in one function', declarations.length + code.length + 1);
  return sized([declarations, code, [END]]);
}

const ZEROS: Record<ValueType, Bytes> = {
  i32: [0x41, 0],
  i64: [0x42, 0],
  f32: [0x43, ...new Uint8Array(4)],
  f64: [0x44, ...new Uint8Array(8)],
  v128: [0xfd, 0x0c, ...new Uint8Array(16)],
};

/** One of a type starts as zero, and a vector may start as some bytes. */
export type Global = ValueType | { readonly vector: Bytes };

const mutableGlobal = (global: Global): Pieces =>
  typeof global === 'string'
    ? [[VALUE_TYPES[global], 1, ...ZEROS[global], END]]
    : [[VALUE_TYPES.v128, 1, 0xfd, 0x0c], global.vector, [END]];

export const limitsFrom = (pages: number): Bytes => [0, ...unsigned(pages)];
/** Any shared memory fits these. */
export const SHARED_LIMITS: Bytes = [3, 0, ...unsigned(2 ** 32 / PAGE_BYTES)];
/** Any other memory fits these. Their zero is padded, so that they can overwrite `SHARED_LIMITS`. */
export const UNSHARED_LIMITS: Bytes = [0, 0x80, 0x80, 0x80, 0];

interface Encoded {
  readonly bytes: Uint8Array<ArrayBuffer>;
  /** Where the memory's limits lie in it. */
  readonly limitsAt: number;
}

/** It imports `env.memory`, and exports it again. */
export function encodeModule(functions: readonly WasmFunction[], globals: readonly Global[], limits: Bytes): Encoded {
  checkLimit('functions', functions.length);
  checkLimit('globals', globals.length);
  const signatureOf = ({ params, result }: WasmFunction) => `${params},${result}`;
  const signatures = new Map(functions.map((fn) => [signatureOf(fn), fn]));
  const order = [...signatures.keys()];
  const typeOf = (fn: WasmFunction) => unsigned(order.indexOf(signatureOf(fn)));
  const types = [...signatures.values()].map(({ params, result }) => [
    [0x60],
    unsigned(params),
    repeat(VALUE_TYPES.i32, params),
    result ? [1, VALUE_TYPES[result]] : [0],
  ]);
  const exports = functions.flatMap((fn, i) => (fn.exported ? [[...name(fn.name), [0], unsigned(i)]] : []));
  const own = functions.filter(({ imported }) => !imported);
  const imports = functions.flatMap((fn) => (fn.imported ? [[...name('env'), ...name(fn.name), [0], typeOf(fn)]] : []));
  const functionNames = section(1, vector(functions.map((fn, i) => [unsigned(i), ...name(fn.name)])));
  const head = [
    [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    ...section(1, vector(types)),
    ...section(2, vector([...imports, [...name('env'), ...name('memory'), [2], limits]])),
  ];
  const bytes = joined([
    ...head,
    ...section(3, vector(own.map((fn) => [typeOf(fn)]))),
    ...(globals.length > 0 ? section(6, vector(globals.map(mutableGlobal))) : []),
    ...section(7, vector([...exports, [...name('memory'), [2, 0]]])),
    ...section(10, vector(own.map(bodyOf))),
    ...section(0, [...name('name'), ...functionNames]),
  ]);
  checkLimit('bytes', bytes.length);
  return { bytes, limitsAt: lengthOf(head) - limits.length };
}

/** The start of a section that engines ignore, and whose last `length` bytes are to follow. */
export const customSectionStart = (length: number): Uint8Array =>
  joined(section(0, [...name(''), repeat(0, length)]).slice(0, -1));
