import { test } from 'vitest';
import { interpret } from '../../src/interp/interpret.ts';
import { argumentsFor, expectClose, feedsOf, modelOf } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';

test.each([
  ['float16', 'float16'],
  ['int32', 'float32'],
])("the product of a transposed batch of %s in %s survives onnxruntime's optimiser", async (from, to) => {
  const model = modelOf(`(%x: ${from}[N, 3, 2]) {
    %t = Transpose(%x, perm=[1, 0, 2])
    %c = Cast(%t, to="${to}")
    %y = MatMul(%c, ${to}[2, 2]{1, 2, 3, 4})
    return %y
  }`);
  const args = argumentsFor(model.graph, { N: 2 });
  const run = await onnxruntimeRunner(model, {}, 'all');
  const [y] = Object.values(await run(feedsOf(model, args)));
  expectClose(y, interpret(model.graph, args)[0], { rtol: 1e-3, atol: 1e-3 });
});
