// Numbers as text, for casts to and from strings.
import { fail } from './errors.ts';

const DIGITS = 8;

/** C's `%.8g`, with ONNX's words for what is not finite. */
export function formatNumeral(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'NaN' : value < 0 ? '-INF' : 'INF';
  if (Object.is(value, -0)) return '-0';
  const [mantissa, power] = value.toExponential(DIGITS - 1).split('e');
  const exponent = Number(power);
  if (exponent >= -4 && exponent < DIGITS) return String(Number(value.toPrecision(DIGITS)));
  return `${Number(mantissa)}e${power[0]}${power.slice(1).padStart(2, '0')}`;
}

/** A whole number comes back as a `bigint`, so that no digit of a 64-bit integer is lost. */
export function parseNumeral(given: string): number | bigint {
  const text = given.trim();
  if (/^[+-]?[1-9]\d*$/.test(text)) return BigInt(text);
  if (/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text)) return Number(text);
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  return /^[+-]?nan$/i.test(text) ? Number.NaN : fail('runtime', `'${given}' is not a number`);
}
