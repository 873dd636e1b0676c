import { relativeError } from '../../../src/base/quantization.ts';

/** Of one output, over all of some runs. */
export const errorIn = (name, exact, rounded) =>
  relativeError(...[exact, rounded].map((runs) => runs.flatMap((results) => [...results[name].data])));

export const runAll = (run, inputs) => Promise.all(inputs.map((feeds) => run(feeds)));

/** Calls `make` with options that ask for a report, and gives both. */
export async function reported(make, model, options, ...rest) {
  let report;
  const onQuantization = (given) => {
    report = given;
  };
  return { made: await make(model, { ...options, onQuantization }, ...rest), report };
}
