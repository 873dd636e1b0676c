// Weights go from their file to their place once.
import { expect, test } from 'vitest';
import { compile, load } from '../../src/node/index.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { folderOf } from '../support/files.ts';
import { argumentsFor, expectClose, feedsOf, randomTensor } from '../support/graphs.ts';
import { node, onnxFile, onnxGraph } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { modelFrom } from './support.ts';

test.each([
  ['a matrix that lies column by column', node('y = Gemm(x, w)', { transB: 1 }), [3001, 200]],
  ['a batch of matrices', 'y = MatMul(x, w)', [5, 200, 301]],
])('%s is packed in pieces, straight from its file', async (_, product, dims) => {
  const at = folderOf({
    'm.onnx': onnxFile(onnxGraph('x: float32[9, 200]', [product], 'y', { w: randomTensor('float32', dims) })),
  });
  const model = await load(at('m.onnx'));
  const feeds = feedsOf(model, argumentsFor(model.graph, {}));
  expectClose((await compile(model)).run(feeds).y, (await (await onnxruntimeRunner(model))(feeds)).y, { atol: 1e-4 });
});

test('equal weights in two branches exist once', () => {
  const branch = (op) => `(%a: float32[N, 200]) { %p = MatMul(%a, random[200, 128]) %r = ${op}(%p) return %r }`;
  const model = modelFrom('%x: float32[N, 200], %c: bool[]', `If(%c, %x) ${branch('Relu')} ${branch('Tanh')}`);
  const [first, second] = model.graph.allNodes().filter(({ op }) => op.name === 'Constant');
  second.attrs = { value: first.attrs.value.transpose([1, 0]).transpose([1, 0]) };
  expect(toProgram(model).weights.bytes).toBe(4 * 200 * 128);
});
