import { readFileSync } from 'node:fs';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { itemsIn } from '../../../src/analysis/diagram/diagram.ts';
import { loadToDraw } from '../../../src/analysis/diagram/index.ts';
import { summarize } from '../../../src/analysis/diagram/weights.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { load, toDiagram, toHtml, toSvg } from '../../../src/node/index.ts';
import { fixture, readCase } from '../../support/cases.ts';
import { onnxFile, onnxGraph } from '../../support/onnx.ts';
import { diagramOf, MARKUP, modelNamed, stackedLoops } from './support.ts';

const marked = (graph) => itemsIn(graph).filter(({ obstacles }) => obstacles.length > 0);

test('a loop is shown as imported, and as the LSTM that it simplifies to', async () => {
  const { title, format, graphs, obstacles } = toDiagram(await load('examples/dates/saved_model/'));
  expect({ title, format, obstacles }).toEqual({ title: 'saved_model', format: 'savedmodel', obstacles: [] });
  const loops = graphs[0].items.filter(({ blocks }) => blocks.length > 0);
  const lstm = graphs[1].items.find(({ title }) => title === 'LSTM');
  expect(loops).toHaveLength(2);
  expect(lstm.sources).toEqual(expect.arrayContaining(loops.map(({ sources }) => sources[0])));
  expect(lstm.lines).toEqual(['W 2×160×24', 'R 2×160×40', 'B 2×320']);
  expect(lstm.attributes).toContainEqual(['direction', 'bidirectional']);
  expect(lstm.results[0].label).toBe('?₂×2×?₁×40');
});

test('statistics leave out what is not finite, and count it', () => {
  const values = [0, 0, 1, 2, 3, 4, 6, 8, 12, Number.NaN];
  const { preview, statistics } = summarize(Tensor.vector('float32', values));
  expect(preview).toBe('[0, 0, 1, 2, 3, 4, 6, 8, …]');
  expect(statistics).toMatchObject({ min: 0, max: 12, mean: 4, deviation: 3.8006, zeros: 0.2, notFinite: 1 });
  expect(statistics.histogram.flatMap((count, bin) => Array(count).fill(bin))).toEqual([0, 0, 2, 4, 6, 8, 12, 16, 23]);
  expect(summarize(Tensor.scalar('int64', 2n ** 63n - 1n))).toEqual({ preview: '9223372036854775807' });
});

test('the nodes that cannot be read are marked, each with its reason', async () => {
  const { graphs } = toDiagram(await load(fixture('refused.tflite'), { keepBlocked: true }));
  expect(graphs).toHaveLength(1);
  const reasons = Object.fromEntries(marked(graphs[0]).map(({ title, obstacles }) => [title, obstacles.join()]));
  expect(reasons.SecretSauce).toMatch(/Cannot be read: the custom operator SecretSauce/);
  const loop = itemsIn(graphs[0]).find(({ title }) => title === 'WHILE');
  expect(loop.blocks.flatMap(marked).map(({ obstacles }) => obstacles.join())).toEqual([
    expect.stringMatching(/FlexSvd/),
  ]);
});

test('so are those that block the opset asked for, and no others', async () => {
  const file = onnxFile(onnxGraph('x: float32[N, 3]', ['h = Relu(x)', 'y = Erf(h)'], 'y'));
  expect((await diagramOf(file)).graphs.flatMap(marked)).toEqual([]);
  const diagram = await diagramOf(file, { opset: 8 });
  expect(diagram.graphs.flatMap(marked).map(({ title }) => title)).toEqual(['Erf', 'Erf']);
  expect(toSvg(diagram).match(/class="box \w+ blocked"/g)).toHaveLength(1);
});

test("a model's text adds no markup to either file", async () => {
  const tagsOf = (text) => text.match(/<[/!]?[\w-]*/g);
  const [plain, tricky] = [await diagramOf(modelNamed('a')), await diagramOf(modelNamed(`${MARKUP}\0\u202e\uffff`))];
  expect(tagsOf(toSvg(tricky))).toEqual(tagsOf(toSvg(plain)));
  expect(toSvg(tricky)).not.toMatch(/[\0\u202e\uffff]/);
  expect(tagsOf(await toHtml({ ...tricky, title: MARKUP }))).toEqual(tagsOf(await toHtml(plain)));
});

test('a node inside a function goes by its whole call path, in pictures and in errors', async () => {
  const paths = ['lstm', 'lstm_1', 'lstm_2'].map((layer) => `model/${layer}/PartitionedCall/while`);
  const named = (graph, op) => itemsIn(graph).flatMap(({ title, subtitle }) => (title === op ? subtitle : []));
  const { graphs } = await diagramOf(stackedLoops());
  for (const graph of graphs) expect(named(graph, 'While')).toEqual(paths);
  expect(named(graphs[0], 'Tanh')).toEqual(paths.map((path) => `${path}/cell`));
  await expect(load(stackedLoops('Mystery'))).rejects.toThrow(`'${paths[0]}/cell' (Mystery)`);
});

test('a model that fails at a node is drawn, with that node marked', async () => {
  const file = onnxFile(onnxGraph('a: float32[2]; b: float32[3]', ['s = Add(a, b)', 'y = Neg(s)'], 'y'));
  await expect(load(file, { keepBlocked: true })).rejects.toMatchObject({ code: 'ill-typed' });
  const [graph] = toDiagram(await loadToDraw((options) => load(file, options))).graphs;
  expect(marked(graph).map(({ title }) => title)).toEqual(['Add']);
});

test("a node of an exported program goes by its module's path", async () => {
  // The fixtures hold no traces, so this one is given the stack that PyTorch writes.
  const files = unzipSync(readFileSync(readCase('pytorch', 'cells').path));
  const name = Object.keys(files).find((path) => path.endsWith('models/model.json'));
  const program = JSON.parse(strFromU8(files[name]));
  const stack = 'L__self__,,__main__.Net;L__self__encoder.cells.0,encoder.cells.0,torch.nn.modules.rnn.LSTMCell';
  for (const node of program.graph_module.graph.nodes) node.metadata = { nn_module_stack: stack };
  const { graphs } = await diagramOf(zipSync({ ...files, [name]: strToU8(JSON.stringify(program)) }));
  expect(itemsIn(graphs[0]).map(({ subtitle }) => subtitle)).toContainEqual(
    expect.stringMatching(/^encoder\.cells\.0\/\w+$/),
  );
});
