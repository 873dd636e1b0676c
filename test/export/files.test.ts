import { describe, expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { load, runReference, toOnnx } from '../../src/node/index.ts';
import { argumentsFor, expectClose, feedsOf, modelOf, randomTensor } from '../support/graphs.ts';
import { onnxFile, onnxGraph, parseOnnx } from '../support/onnx.ts';
import { runInOnnxruntime } from '../support/onnxruntime.ts';

const convert = async (bytes, options = {}) => (await toOnnx(await load(bytes), options)).bytes;
const sizesOf = ({ type }) => type.tensor_type.shape.dim.map((size) => size.dim_value ?? size.dim_param);
const w = randomTensor('float32', [3, 5]);

test('an output whose name is taken is renamed, with a notice', async () => {
  const model = { ...modelOf('(%x: float32[2]) { %y = Neg(%x) return %y }'), outputs: [{ name: 'x' }] };
  const { bytes, report } = await toOnnx(model);
  const [{ name }] = parseOnnx(bytes).graph.output;
  expect(name).not.toBe('x');
  expect(report.notices).toMatchObject([{ code: 'output-renamed', message: expect.stringContaining(`as '${name}'`) }]);
});

test('an output of an unknown rank comes with a notice', async () => {
  const { report } = await toOnnx(modelOf('(%x: float32[N, 2]) { %y = Squeeze(%x) return %y }'));
  expect(report.notices).toMatchObject([{ code: 'output-rank', message: expect.stringContaining("'y0'") }]);
});

const dense = () => onnxGraph('x: float32[batch, 3]', ['h = MatMul(x, w)', 'y = Softmax(h)'], 'y', { w });

describe('a written file', () => {
  test.each([
    [9, 18],
    [13, 13],
    [21, 21],
  ])('from opset %i has opset %i', async (opset, version) => {
    expect(parseOnnx(await convert(onnxFile(dense(), { opset }))).opset_import).toEqual([{ domain: '', version }]);
  });

  test('keeps metadata and doc strings', async () => {
    const graph = { ...dense(), doc_string: 'graph' };
    graph.input[0].doc_string = 'features';
    graph.node[1].doc_string = 'naïve';
    const header = {
      doc_string: 'model',
      domain: 'org.example',
      model_version: 7n,
      metadata_props: [{ key: 'k', value: 'v' }],
    };
    expect(parseOnnx(await convert(onnxFile(graph, header)))).toMatchObject({
      ...header,
      graph: { doc_string: 'graph', input: [{ doc_string: 'features' }], node: [{}, { doc_string: 'naïve' }] },
    });
  });

  test('carries inferred shapes, with the names of dynamic sizes', async () => {
    const { graph } = parseOnnx(await convert(onnxFile(dense())));
    expect([...graph.input, ...graph.value_info, ...graph.output].map(sizesOf)).toEqual([
      ['batch', 3],
      ['batch', 5],
      ['batch', 5],
    ]);
  });

  test('is the same bytes every time, and when it is converted again', async () => {
    const graph = onnxGraph('x: float32[N, 3]', ['i = NonZero(x)', 'g = Gather(w, i)', 'y = HardSwish(g)'], 'y', { w });
    const [source, options] = [onnxFile(graph), { opset: 13 }];
    const [first, model] = [await convert(source, options), await load(source)];
    for (const _ of range(2)) expect((await toOnnx(model, options)).bytes).toEqual(first);
    expect(await convert(first)).toEqual(first);
  });

  test('has outputs that are inputs, constants or each other', async () => {
    const bytes = onnxFile(
      onnxGraph('x: float32[1]', ['a = Neg(x)', 'b = Identity(a)', 'c = Identity(x)'], 'b; a; c; x; w', { w }),
    );
    const feeds = { x: { type: 'float32', data: Float32Array.of(2), dims: [1] } };
    expect(Object.entries(await runInOnnxruntime(await convert(bytes), feeds))).toEqual(
      Object.entries(await runInOnnxruntime(bytes, feeds)),
    );
  });

  test.each(['float16', 'bfloat16', 'float8e4m3fn', 'float4e2m1', 'int4', 'uint2', 'uint64', 'bool'])(
    'keeps %s weights',
    async (dtype) => {
      const table = Tensor.of(dtype, [5], [1, 0, 1, 1, 0]);
      const bytes = await convert(onnxFile(onnxGraph('', [], `t: ${dtype}`, { t: table }), { opset: 25 }));
      expectClose(runReference(await load(bytes), {}).t, table);
    },
  );

  test('may be a chain far deeper than the stack', async () => {
    const nodes = range(12_000).map((i) => `v${i + 1} = ${i % 2 ? 'Sin' : 'Exp'}(v${i})`);
    const bytes = await convert(onnxFile(onnxGraph('v0: float32[N]', nodes.reverse(), 'v12000')), { optimize: false });
    expect(parseOnnx(bytes).graph.node).toHaveLength(12_000);
  });
});

describe('for picky targets', () => {
  const NORMALISED = `(%x: float32[N, 4]) {
    %n = LayerNormalization(%x, random[4], random[4])
    %g = Gelu(%n)
    %y = Gemm(%g, random[4, 3], random[3])
    return %y
  }`;

  test('avoided operators are written in others', async () => {
    const [model, avoidOps] = [modelOf(NORMALISED), ['LayerNormalization', 'Gelu', 'Gemm']];
    const { bytes, report } = await toOnnx(model, { opset: 20, avoidOps });
    expect(avoidOps.filter((type) => type in report.operators)).toEqual([]);
    const feeds = feedsOf(model, argumentsFor(model.graph));
    expectClose((await runInOnnxruntime(bytes, feeds)).y0, (await runInOnnxruntime(model, feeds, { opset: 20 })).y0);
  });

  test('an operator that has no other form, or does not exist, is an error', async () => {
    await expect(toOnnx(modelOf(NORMALISED), { avoidOps: ['Erf'] })).rejects.toThrow(/Erf is to be avoided/);
    await expect(toOnnx(modelOf(NORMALISED), { avoidOps: ['Gelo'] })).rejects.toMatchObject({
      code: 'usage',
      hint: expect.stringContaining('Gelu'),
    });
  });

  test('an avoided operator is not slipped in by the writer', async () => {
    const model = modelOf('(%x: float32[N]) { return %x }');
    await expect(toOnnx(model, { avoidOps: ['Identity'] })).rejects.toThrow(/Identity is to be avoided/);
  });

  test('static refuses a dynamic input, and a size that depends on data', async () => {
    const bytes = onnxFile(dense());
    await expect(convert(bytes, { static: true })).rejects.toThrow(/'x'[\s\S]*`dims`/);
    const { report } = await toOnnx(await load(bytes, { dims: { batch: 2 } }), { static: true });
    expect(report.outputs).toEqual([{ name: 'y', type: 'float32[2, 5]' }]);
    const counted = modelOf('(%x: float32[3]) { %y = NonZero(%x) return %y }');
    await expect(toOnnx(counted, { static: true })).rejects.toThrow(/depends on the data/);
  });

  test('int32 narrows inputs and outputs', async () => {
    const model = modelOf(
      '(%i: int64[N]) { %r = Gather(float32[3, 2]{1, 2, 4, 3, 5, 6}, %i) %y = ArgMax(%r, axis=1) return %y, %i }',
    );
    const i = { type: 'int32', data: Int32Array.of(1, 2), dims: [2] };
    const { y0, y1 } = await runInOnnxruntime(model, { i }, { int32: true });
    expectClose(y0, Tensor.of('int32', [2, 1], [0, 1]));
    expectClose(y1, i);
  });

  test('a type that onnxruntime lacks is widened', async () => {
    const model = modelOf('(%x: int16[2]) { %y = ReduceMax(%x) return %y }');
    const { bytes, report } = await toOnnx(model);
    const x = { type: 'int16', data: Int16Array.of(-9, -4), dims: [2] };
    expectClose((await runInOnnxruntime(bytes, { x })).y0, Tensor.vector('int16', [-4]));
    expect(report.notices).toEqual([]);
  });
});
