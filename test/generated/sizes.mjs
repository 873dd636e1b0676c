// The size of an axis while a graph is being built: a number, or a list of what it is in each run.
import { range } from '../../src/base/arrays.ts';

export const RUNS = range(3);

export const isFixed = (size) => typeof size === 'number';
export const sizeIn = (size, run) => (isFixed(size) ? size : size[run]);
export const least = (size) => Math.min(...[size].flat());
export const most = (size) => Math.max(...[size].flat());
export const sameSize = (a, b) => String(a) === String(b);

export function sizeFrom(valueIn) {
  const sizes = RUNS.map(valueIn);
  return sizes.every((size) => size === sizes[0]) ? sizes[0] : sizes;
}

/** Arithmetic on sizes, run by run. */
export const combine = (formula, ...sizes) => sizeFrom((run) => formula(...sizes.map((size) => sizeIn(size, run))));
export const productOf = (sizes) => combine((...each) => each.reduce((a, b) => a * b, 1), ...sizes);
