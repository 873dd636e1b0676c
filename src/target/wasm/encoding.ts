// The binary format of WebAssembly, as far as we write it.
import { bytesOf, encodeText } from '../../base/bytes.ts';

export type Bytes = readonly number[];
export type ValueType = 'i32' | 'i64' | 'f32' | 'f64' | 'v128';

const VALUE_TYPES: Record<ValueType, number> = { i32: 0x7f, i64: 0x7e, f32: 0x7d, f64: 0x7c, v128: 0x7b };
export const PAGE_BYTES = 65536;

export function unsigned(value: number): number[] {
  const [low, rest] = [value % 128, Math.floor(value / 128)];
  return rest === 0 ? [low] : [low + 128, ...unsigned(rest)];
}

export function signed(value: bigint): number[] {
  const [low, rest] = [Number(value & 127n), value >> 7n];
  return rest === (low < 64 ? 0n : -1n) ? [low] : [low + 128, ...signed(rest)];
}

export const raw = (view: ArrayBufferView): number[] => [...bytesOf(view)];

const sized = (content: Bytes): Bytes => unsigned(content.length).concat(content);
const vector = (items: readonly Bytes[]): Bytes => unsigned(items.length).concat(...items);
const name = (text: string): Bytes => sized([...encodeText(text)]);
const section = (id: number, content: Bytes): Bytes => [id].concat(sized(content));

/** Every parameter is an i32, and there is no result. */
export interface WasmFunction {
  readonly name: string;
  readonly params: number;
  readonly locals: readonly ValueType[];
  readonly code: Bytes;
  readonly exported?: boolean;
  /** It comes from `env` and has no code. Those that are come first. */
  readonly imported?: boolean;
}

/** It imports `env.memory`, and exports it again. */
export function encodeModule(
  functions: readonly WasmFunction[],
  memory: WebAssembly.MemoryDescriptor,
): Uint8Array<ArrayBuffer> {
  const arities = [...new Set(functions.map(({ params }) => params))];
  const types = arities.map((count) => [0x60, ...vector(Array.from({ length: count }, () => [VALUE_TYPES.i32])), 0]);
  const exports = functions.flatMap((fn, i) => (fn.exported ? [[...name(fn.name), 0, ...unsigned(i)]] : []));
  const own = functions.filter(({ imported }) => !imported);
  const imports = functions.flatMap((fn) =>
    fn.imported ? [[...name('env'), ...name(fn.name), 0, ...unsigned(arities.indexOf(fn.params))]] : [],
  );
  const bodies = own.map(({ locals, code }) =>
    sized(vector(locals.map((type) => [1, VALUE_TYPES[type]])).concat(code, 0x0b)),
  );
  const functionNames = section(1, vector(functions.map((fn, i) => [...unsigned(i), ...name(fn.name)])));
  const limits = memory.shared
    ? [3, ...unsigned(memory.initial), ...unsigned(memory.maximum ?? 0)]
    : [0, ...unsigned(memory.initial)];
  const sections = [
    [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    section(1, vector(types)),
    section(2, vector([...imports, [...name('env'), ...name('memory'), 2, ...limits]])),
    section(3, vector(own.map(({ params }) => unsigned(arities.indexOf(params))))),
    section(7, vector([...exports, [...name('memory'), 2, 0]])),
    section(10, vector(bodies)),
    section(0, name('name').concat(functionNames)),
  ];
  return Uint8Array.from(([] as number[]).concat(...sections));
}
