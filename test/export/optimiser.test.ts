import { readFileSync } from 'node:fs';
import { InferenceSession } from 'onnxruntime-node';
import { expect, test } from 'vitest';
import { interpret } from '../../src/interp/interpret.ts';
import { toOnnx } from '../../src/pipelines/convert.ts';
import { argumentsFor, expectClose, feedsOf, modelOf } from '../support/graphs.ts';
import { parseOnnx, scratchFolder } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';

const GRAPHS = {
  'a float16 product of a transposed batch': `(%x: float16[N, 3, 2]) {
    %t = Transpose(%x, perm=[1, 0, 2])
    %y = MatMul(%t, float16[2, 2]{1, 2, 3, 4})
    return %y
  }`,
  'a product of a batch that is transposed and cast': `(%x: int32[N, 3, 2]) {
    %t = Transpose(%x, perm=[1, 0, 2])
    %c = Cast(%t, to="float32")
    %y = MatMul(%c, float32[2, 2]{1, 2, 3, 4})
    return %y
  }`,
  'a transposed matrix times a vector': `(%x: float32[N, 3, 2]) {
    %t = Transpose(%x, perm=[0, 2, 1])
    %y = MatMul(%t, float32[3]{1, 2, 3})
    return %y
  }`,
  'a Where whose condition is also its data': `(%x: bool[N, 3], %z: bool[N, 3]) {
    %y = Where(%x, %z, %x)
    return %y
  }`,
  ...Object.fromEntries(
    ['float64', 'int8', 'int32', 'int64'].map((dtype) => [
      `a Clip of a Relu of ${dtype}`,
      `(%x: ${dtype}[N, 3]) {
        %r = Relu(%x)
        %y = Clip(%r, ${dtype}[]{-1}, ${dtype}[]{2})
        return %y
      }`,
    ]),
  ),
  'a float16 Softplus of large numbers': `(%x: float16[N, 3]) {
    %large = Add(%x, float16[]{200})
    %y = Softplus(%large)
    return %y
  }`,
  'a float16 ReduceLogSumExp of large numbers': `(%x: float16[N, 3]) {
    %large = Add(%x, float16[]{200})
    %y = ReduceLogSumExp(%large, int64[1]{1})
    return %y
  }`,
};

test.each(Object.entries(GRAPHS))("%s is right under onnxruntime's optimiser", async (_, text) => {
  const model = modelOf(text);
  const args = argumentsFor(model.graph, { N: 2 });
  const [want] = interpret(model.graph, args);
  const run = await onnxruntimeRunner(model, {}, 'all');
  const [y] = Object.values(await run(feedsOf(model, args)));
  expectClose(y, want, { rtol: 1e-3, atol: 1e-3 });
});

/** The operators that onnxruntime would run a file with. */
async function optimized(bytes) {
  const path = scratchFolder()('optimized.onnx');
  await InferenceSession.create(bytes, {
    graphOptimizationLevel: 'extended',
    optimizedModelFilePath: path,
    logSeverityLevel: 4,
  });
  return parseOnnx(readFileSync(path)).graph.node.map(({ op_type }) => op_type);
}

test.each([
  [14, 'LayerNormalization(%x, random[4], random[4])', 'LayerNormalization'],
  [14, 'RMSNormalization(%x, random[4])', 'SimplifiedLayerNormalization'],
  [21, 'SimplifiedLayerNormalization(%x, random[4])', 'SimplifiedLayerNormalization'],
])('at opset %i, %s is written so that it is fused again', async (opset, call, fused) => {
  const { bytes, report } = await toOnnx(modelOf(`(%x: float32[N, T, 4]) { %y = ${call} return %y }`), { opset });
  expect(report.operators).toHaveProperty('ReduceMean');
  expect(await optimized(bytes)).toEqual([fused]);
});

test.each([14, 18])('at opset %i, a residual sum is not fused into the slow SkipLayerNormalization', async (opset) => {
  const model = modelOf(`(%x: float32[N, T, 4], %skip: float32[N, T, 4]) {
    %sum = Add(%x, %skip)
    %mean = ReduceMean(%sum, [-1])
    %centred = Sub(%sum, %mean)
    %squares = Pow(%centred, float32[]{2})
    %variance = ReduceMean(%squares, [-1])
    %safe = Add(%variance, float32[]{0.00001})
    %deviation = Sqrt(%safe)
    %normal = Div(%centred, %deviation)
    %scaled = Mul(%normal, random[4])
    %y = Add(%scaled, random[4])
    return %y
  }`);
  const { bytes } = await toOnnx(model, { opset });
  expect(await optimized(bytes)).toEqual(['Add', 'Reshape', 'LayerNormalization']);
  for (const sizes of [
    { N: 2, T: 3 },
    { N: 0, T: 3 },
  ]) {
    const args = argumentsFor(model.graph, sizes);
    const { y0 } = await (await onnxruntimeRunner(bytes, {}, 'all'))(feedsOf(model, args));
    expectClose(y0, interpret(model.graph, args)[0]);
  }
});
