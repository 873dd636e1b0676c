// FlexBuffers, the schemaless sibling of FlatBuffers: as much of it as the options of an operator use.
import { checkRange, dataViewOf, decodeText } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';

/** Strings stay bytes, since writers put binary data in them. */
export type FlexValue = undefined | boolean | number | Uint8Array | FlexValue[] | Map<string, FlexValue>;

const NULL = 0;
const INT = 1;
const UINT = 2;
const FLOAT = 3;
const KEY = 4;
const STRING = 5;
const MAP = 9;
const VECTOR = 10;
const INT_VECTOR = 11;
const STRING_VECTOR = 15;
const BLOB = 25;
const BOOL = 26;
const MAX_DEPTH = 16;

const damaged = (): never => fail('invalid-model', "the operator's options are damaged");

export function decodeFlexBuffer(bytes: Uint8Array): FlexValue {
  const view = dataViewOf(bytes);
  let budget = 4 * bytes.length;

  function unsigned(at: number, width: number): number {
    checkRange(bytes.length, at, width);
    if (width === 1) return view.getUint8(at);
    if (width === 2) return view.getUint16(at, true);
    return width === 4 ? view.getUint32(at, true) : width === 8 ? Number(view.getBigUint64(at, true)) : damaged();
  }

  function value(at: number, width: number, packedType: number, depth: number): FlexValue {
    if (--budget < 0 || depth > MAX_DEPTH) damaged();
    const type = packedType >> 2;
    const inner = 1 << (packedType & 3);
    const word = unsigned(at, width);
    if (type === NULL) return undefined;
    if (type === BOOL) return word !== 0;
    if (type === UINT) return word;
    if (type === INT)
      return width === 8 ? Number(view.getBigInt64(at, true)) : (word << (32 - 8 * width)) >> (32 - 8 * width);
    if (type === FLOAT)
      return width === 4 ? view.getFloat32(at, true) : width === 8 ? view.getFloat64(at, true) : damaged();
    const start = at - word;
    if (type === KEY) return start < 0 ? damaged() : bytes.subarray(start, bytes.indexOf(0, start));
    const length = unsigned(start - inner, inner);
    checkRange(bytes.length, start, length);
    if (type === STRING || type === BLOB) return bytes.subarray(start, start + length);
    const items = (from: number, itemWidth: number, typeAt: (i: number) => number) =>
      Array.from({ length }, (_, i) => value(from + i * itemWidth, itemWidth, typeAt(i), depth + 1));
    if (type >= INT_VECTOR && type <= STRING_VECTOR)
      return items(start, inner, () => ((type - INT_VECTOR + INT) << 2) | (packedType & 3));
    if (type !== VECTOR && type !== MAP) fail('unsupported', `an option of FlexBuffers type ${type} is not supported`);
    const values = items(start, inner, (i) => unsigned(start + length * inner + i, 1));
    if (type === VECTOR) return values;
    const keysAt = start - 3 * inner;
    const keys = items(keysAt - unsigned(keysAt, inner), unsigned(keysAt + inner, inner), () => KEY << 2);
    return new Map(keys.map((key, i) => [decodeText(key as Uint8Array), values[i]]));
  }

  const width = unsigned(bytes.length - 1, 1);
  return value(bytes.length - 2 - width, width, unsigned(bytes.length - 2, 1), 0);
}
