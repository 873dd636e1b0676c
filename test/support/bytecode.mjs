// The functions of record/keras/python/formulas.py as each Python compiles them, for the tests and the fuzzer.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';

/** Base64, by Python's version and then by the function's name. */
export const BYTECODE = JSON.parse(
  gunzipSync(readFileSync(new URL('../fixtures/python/bytecode.json.gz', import.meta.url))),
);

/** An architecture with one Lambda layer, `f`, over the input `x` of [batch, 4, 6]. */
export function lambdaModel(code, { version = '2.15.0', wrap = (layer) => layer } = {}) {
  const input = { class_name: 'InputLayer', config: { name: 'x', batch_input_shape: [null, 4, 6] } };
  const lambda = { class_name: 'Lambda', config: { name: 'f', trainable: true, function: [code, null, null] } };
  return Buffer.from(
    JSON.stringify({ class_name: 'Sequential', config: [input, wrap(lambda)], keras_version: version }),
  );
}
