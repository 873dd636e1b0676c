// The kinds of fault that scripts/fuzz has found, each by the damaged fixture that showed it.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { load } from '../../src/node/index.ts';
import { fixture } from '../support/cases.ts';

const weights = gunzipSync(readFileSync(fixture('damaged', 'tensor-for-attribute.weights.gz')));

test.each([
  ['tensor-for-attribute.json.gz', 'unsupported', /a tensor/, { weights }],
  ['tensor-among-numbers.keras.gz', 'invalid-model', /is not an array of numbers/],
  ['operator-layer-lacks-operand.h5.gz', 'invalid-model', /needs 2 operands, and has 1/],
  ['no-layers.json.gz', 'invalid-model', /no layers/, { weights }],
  ['loop-needs-itself.pb.gz', 'invalid-model', /needs its own result/],
  ['vast-repeated-constant.pb.gz', 'limit', /'expansion'/, { outputs: ['y0', 'y1', 'y2', 'y3'] }],
])('%s', (name, code, message, options) =>
  expect(load(fixture('damaged', name), options)).rejects.toMatchObject({
    code,
    message: expect.stringMatching(message),
  }),
);
