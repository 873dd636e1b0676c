// What `Math` lacks, to double precision.

export function erf(x: number): number {
  if (Math.abs(x) >= 6) return Math.sign(x);
  // In this series every term has the sign of x, so nothing cancels.
  let total = x;
  for (let n = 1, term = x; Math.abs(term) > 1e-17 * Math.abs(total); n++) {
    term *= (2 * x * x) / (2 * n + 1);
    total += term;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * total;
}

/** C's `pow`, which differs from `**` where the base is 1 or -1. */
export const pow = (base: number, exponent: number): number =>
  base === 1 || (base === -1 && Math.abs(exponent) === Infinity) ? 1 : base ** exponent;
