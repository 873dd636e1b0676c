import { expect, vi } from 'vitest';
import { relativeError } from '../../../src/base/quantization.ts';
import { printProgram } from '../../../src/compile/print.ts';
import { toProgram } from '../../../src/pipelines/compile.ts';

/** Of one output, over all of some runs. */
export const errorIn = (name, exact, rounded) =>
  relativeError(...[exact, rounded].map((runs) => runs.flatMap((results) => [...results[name].data])));

export const runAll = (run, inputs) => Promise.all(inputs.map((feeds) => run(feeds)));

/** Calls `make` with options that ask for a report, and gives both. */
export async function reported(make, model, options, ...rest) {
  const onQuantization = vi.fn();
  const made = await make(model, { ...options, onQuantization }, ...rest);
  return { made, report: onQuantization.mock.lastCall?.[0] };
}

export function expectProductsOfBytes(model) {
  const [, ...kernels] = printProgram(toProgram(model)).split('kernel ');
  const products = kernels.filter((text) => text.startsWith('product'));
  expect(products.length).toBeGreaterThan(0);
  expect(products.filter((text) => !text.includes('dotUint8'))).toEqual([]);
}
