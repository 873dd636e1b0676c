import { expect, test } from 'vitest';
import { load, runReference } from '../../src/node/index.ts';
import { expectCaseResults, readCase } from '../support/cases.ts';
import { node, onnxFile, onnxGraph } from '../support/onnx.ts';

const GRAPH = `
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "RowSums" input: "x" attr { key: "axis" value { i: 1 } } }`;

const x = { type: 'float32', dims: [2, 2], data: Float32Array.of(1, 2, 3, 4.5) };
const rowSums = (build) => load(Buffer.from(GRAPH), { shapes: { x: [2, 2] }, operators: { RowSums: { build } } });

test("an operator gets its node's attributes, and `op` takes them as ONNX types them", async () => {
  const model = await rowSums(({ inputs: [x], attributes, op }) =>
    op('Cast', [op('ReduceSum', [x, [attributes.axis]], { keepdims: 0 })], { to: 6 }),
  );
  expect(runReference(model, { x })['y:0']).toMatchObject({ type: 'int32', dims: [2], data: Int32Array.of(3, 7) });
});

test.each([
  [({ inputs, op }) => op('Relu', inputs, { slope: 1 }), /slope=1 is not supported/],
  [({ inputs, op }) => op('Rellu', inputs), /no operator 'Rellu'/],
  [({ attributes }) => attributes.absent.field, /'y' \(RowSums\): its `build` failed/],
  [() => 1, /must return what `op`/],
])('a mistake in `build` is named: %#', (build, message) => expect(rowSums(build)).rejects.toThrow(message));

test('an ONNX operator goes by its domain and its name', async () => {
  const graph = onnxGraph('x: float32[2,2]', [node('y = my.ops.Scale(x)', { by: 2 })], 'y');
  const build = ({ inputs: [x], attributes, op }) => op('Mul', [x, attributes.by]);
  const model = await load(onnxFile(graph, { domains: { 'my.ops': 1 } }), { operators: { 'my.ops.Scale': { build } } });
  expect([...runReference(model, { x }).y.data]).toEqual([2, 4, 6, 9]);
});

test.each([
  ['mxnet', 'unary', 'tanh'],
  ['tflite', 'elementwise', 'TANH'],
  ['pytorch', 'functions', 'aten::tanh'],
])('a registered operator takes the place of ours: %s', async (family, name, operator) => {
  const recorded = readCase(family, name);
  let calls = 0;
  const build = ({ inputs, op }) => {
    calls++;
    return op('Tanh', inputs);
  };
  const model = await load(recorded.path, { ...recorded.options, operators: { [operator]: { build } } });
  expect(calls).toBeGreaterThan(0);
  await expectCaseResults(recorded, (feeds) => runReference(model, feeds));
});
