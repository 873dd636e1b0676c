// A model is imported once, and again only where it cannot be without knowing more of its inputs.
import { expect, test, vi } from 'vitest';
import { encodeText } from '../../src/base/bytes.ts';
import { fail } from '../../src/base/errors.ts';
import { formatType } from '../../src/ir/types.ts';
import { load, toOnnx } from '../../src/node/index.ts';
import { importGeneral } from '../../src/pipelines/import.ts';
import { loadWith, prepare } from '../../src/pipelines/load.ts';
import { openSource } from '../../src/pipelines/read/sources.ts';
import { runReference } from '../../src/pipelines/reference.ts';
import { modelOf } from '../support/graphs.ts';

const imported = (text) => ({ ...modelOf(text), obstacles: [], notices: [] });
const SCALED = '(%k: float32[], %x: float32[N, T, 2]) { %y = Mul(%x, %k) return %y }';
const typesOf = ({ graph }) => [...graph.params, ...graph.results].map(({ type }) => formatType(type));

test('sizes and values are given to the model that was imported, which stays as it was', async () => {
  const read = vi.fn(async () => imported(SCALED));
  const general = await importGeneral(read, {});
  const model = await general.read({ shapes: { x: [1, '?', 2] }, dims: { T: 1 }, pins: { k: 3 } });
  expect(read).toHaveBeenCalledOnce();
  expect(model.inputs).toEqual([{ name: 'x', fixedAxes: [0, 1] }]);
  expect(typesOf(model)).toEqual(['float32[1, 1, 2]', 'float32[1, 1, 2]']);
  const [y] = Object.values(runReference(model, { x: { data: Float32Array.of(1, 2), dims: [1, 1, 2] } }));
  expect([...y.data]).toEqual([3, 6]);
  expect(typesOf(general.model)).toEqual(typesOf(imported(SCALED)));
  await expect(general.read({ dims: { M: 1 } })).rejects.toMatchObject({ code: 'unknown-name' });
});

test.each(['unknown-rank', 'needs-constant', 'unsupported'])('after %s it is imported again', async (code) => {
  const read = vi.fn(async ({ dims }) => (dims ? imported(SCALED) : fail(code, 'a size is open')));
  const general = await importGeneral(read, {});
  expect(general.model).toBeUndefined();
  await general.read({ dims: { T: 1 } });
  expect(read.mock.calls).toEqual([[{}], [{ dims: { T: 1 } }]]);
});

test('a stream in chunks of a fixed length takes one import', async () => {
  const read = vi.fn(async () => imported(SCALED));
  const model = await prepare(read, { stream: true, timeAxes: { x: 1 }, dims: { N: 1, T: 4 } });
  expect(read).toHaveBeenCalledOnce();
  expect(typesOf(model)).toContain('float32[1, 4, 2]');
  expect(model.stream.stepsPerCall).toBe(4);
});

test('a part of a stream is streamed anew, in chunks of the length that is given', async () => {
  const source = imported('(%x: float32[1, T, 2]) { %y = Neg(%x) %z = CumSum(%y, int64[]{1}) return %y, %z }');
  const options = { stream: true, timeAxes: { x: 1 } };
  const { bytes } = await toOnnx(await prepare(async () => source, options));
  const part = await load(bytes, { ...options, inputs: ['x'], outputs: [source.outputs[0].name], dims: { T: 4 } });
  expect(part.stream).toMatchObject({ stepsPerCall: 4, inputs: [{ step: 1 }] });
});

test("a model takes another's pins, though it cannot be imported without them", async () => {
  const placeholder = (name, type, shape) => `node { name: "${name}" op: "Placeholder"
    attr { key: "dtype" value { type: ${type} } } attr { key: "shape" value { shape { ${shape} } } } }`;
  const graph = encodeText(`${placeholder('x', 'DT_FLOAT', 'dim { size: 2 }')} ${placeholder('axis', 'DT_INT32', '')}
    node { name: "y" op: "ConcatV2" input: "x" input: "x" input: "axis" attr { key: "N" value { i: 2 } } }`);
  await expect(load(graph)).rejects.toMatchObject({ code: 'needs-constant' });
  const model = await loadWith(openSource, graph, {}, { sharedPins: { axis: 0, other: 1 } });
  expect(typesOf(model)).toEqual(['float32[2]', 'float32[4]']);
});
