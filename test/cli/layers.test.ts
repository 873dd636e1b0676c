import { copyFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readCase } from '../support/cases.ts';
import { shellIn } from '../support/files.ts';
import { scratchFolder } from '../support/onnx.ts';

const GATE = `export default { Gate: {
  weights: ['scale'],
  sublayers: () => ({ inner: { class_name: 'Dense', config: { units: 3, activation: 'sigmoid' } } }),
  build: ({ inputs: [x], weights, op, call }) => op('Mul', [call('inner', x), weights.scale]),
} };`;

function withModel() {
  const at = scratchFolder();
  copyFileSync(readCase('keras-files', 'k3.16_custom').path, at('model.keras'));
  return { at, shell: shellIn(at) };
}

test('the error for an unknown layer has a stub, which loads and is not yet a layer', () => {
  const { at, shell } = withModel();
  const [stub] = /export default .*/.exec(shell('unspool convert model.keras -o m.onnx').stderr);
  expect(stub).toContain("'Gate'");
  writeFileSync(at('layers.mjs'), stub);
  expect(shell('unspool convert model.keras --layers layers.mjs -o m.onnx').stderr).toMatch(/the file holds 1/);
  writeFileSync(at('layers.mjs'), GATE);
  expect(shell('unspool convert model.keras --layers layers.mjs -o m.onnx').status).toBe(0);
});

test.each([
  ['export default {', /cannot be loaded: SyntaxError/],
  ['export default { Gate: () => 1 }', /'Gate' has no function `build`/],
])('a module that is wrong is a wrong call: %s', (text, message) => {
  const { at, shell } = withModel();
  writeFileSync(at('layers.mjs'), text);
  expect(shell('unspool inspect model.keras --layers layers.mjs')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(message),
  });
});
