// A tensor's elements as CSV and JSON spell them.
import { fromText, toText } from '../../base/byte-strings.ts';
import { type DType, isFloat, limitsOf } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { Scalar, Tensor } from '../../base/tensor.ts';

const DECIMAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const SPECIAL = /^[-+]?(nan|inf|infinity)$/i;

export function numberIn(text: string): number | undefined {
  if (/^(true|false)$/i.test(text)) return Number(/^t/i.test(text));
  if (SPECIAL.test(text)) return Number(text.replace(/inf.*/i, 'Infinity'));
  return DECIMAL.test(text) ? Number(text) : undefined;
}

function integerIn(text: string, number: number): bigint | undefined {
  if (/^[-+]?\d+$/.test(text)) return BigInt(text);
  return Number.isSafeInteger(number) ? BigInt(number) : undefined;
}

/** `place` says where the text stands, for an error. */
export function elementOf(text: string, dtype: DType, place: () => string): Scalar {
  if (dtype === 'string') return fromText(text);
  const hint = 'Write a number with a point for its decimals and nothing between its digits, and a missing one as NaN.';
  const number = numberIn(text) ?? fail('invalid-input', `${place()}: '${text}' is not a number`, { hint });
  if (isFloat(dtype)) return number;
  const [least, most] = dtype === 'bool' ? [0, 1] : limitsOf(dtype);
  const integer = integerIn(text, number);
  if (integer !== undefined && integer >= least && integer <= most) return integer;
  return fail('invalid-input', `${place()}: ${text} does not fit ${dtype}`);
}

/** Nine digits always bring a float32 back, and most need fewer. */
function spelt(value: number): string {
  for (let digits = 6; digits < 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(Number(value.toPrecision(9)));
}

export const textsOf = (tensor: Tensor): string[] =>
  Array.from(tensor.values(), (value) => {
    if (typeof value === 'string') return toText(value);
    if (tensor.dtype === 'bool') return String(value === 1);
    return typeof value === 'number' && isFloat(tensor.dtype) && tensor.dtype !== 'float64'
      ? spelt(value)
      : String(value);
  });
