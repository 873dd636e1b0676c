import type { Enumeration, ScalarKind } from './schema.ts';

function integerFrom(text: string): bigint | undefined {
  const [, sign, digits] = /^([+-]?)(0x[\da-f]+|0[0-7]*|[1-9]\d*)$/i.exec(text) ?? [];
  if (digits === undefined) return undefined;
  const magnitude = BigInt(digits.replace(/^0(?=\d)/, '0o'));
  return sign === '-' ? -magnitude : magnitude;
}

function floatFrom(text: string): number | undefined {
  if (/^[+-]?nan$/i.test(text)) return Number.NaN;
  const value = Number(text.replace(/inf(inity)?$/i, 'Infinity').replace(/f$/i, ''));
  return Number.isNaN(value) ? undefined : value;
}

/** A number, a boolean or an enumeration's value, as the text and JSON formats spell it. Nothing where it is not one. */
export function scalarFromText(type: ScalarKind | Enumeration, text: string): number | bigint | boolean | undefined {
  if (type === 'bool') return /^(t|true|1)$/i.test(text) || (/^(f|false|0)$/i.test(text) ? false : undefined);
  if (type === 'float' || type === 'double') {
    const value = floatFrom(text);
    return type === 'float' && value !== undefined ? Math.fround(value) : value;
  }
  if (typeof type === 'object' && Object.hasOwn(type.values, text)) return type.values[text];
  const integer = integerFrom(text);
  return type === 'int64' || type === 'uint64' || integer === undefined ? integer : Number(integer);
}
