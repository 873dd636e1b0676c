// What is worked out for a graph that does not say: the ranks of its inputs, and its outputs.
import { describe, expect, test } from 'vitest';
import { parseText } from '../../../src/codec/protobuf/text.ts';
import { GraphDef } from '../../../src/codec/tensorflow/graph-schema.ts';
import { findOutputs } from '../../../src/import/tensorflow/outputs.ts';
import { Program } from '../../../src/import/tensorflow/program.ts';
import { compile, load, runReference, toOnnx } from '../../../src/node/index.ts';
import { fixture } from '../../support/cases.ts';

const FLOAT = 'attr { key: "dtype" value { type: DT_FLOAT } }';
const dimsOf = (dims) => dims.map((size) => `dim { size: ${size} }`).join(' ');
const constant = (type, dims, values) =>
  `op: "Const" attr { key: "value" value { tensor { dtype: ${type} tensor_shape { ${dimsOf(dims)} } ${values} } } }`;

/** Lines of `name = Op a b`. `Input` and `Ones` take sizes, and `Ints` its elements. An input with no sizes has no rank. */
function graph(lines) {
  const nodes = lines.split(';').map((line) => {
    const [name, , op, ...rest] = line.trim().split(' ');
    const shape = rest.length > 0 ? dimsOf(rest) : 'unknown_rank: true';
    const body = {
      Input: `op: "Placeholder" ${FLOAT} attr { key: "shape" value { shape { ${shape} } } }`,
      Flag: 'op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } }',
      Noise: `op: "RandomUniform" ${FLOAT} input: ${JSON.stringify(rest)}`,
      Ones: constant('DT_FLOAT', rest, 'float_val: 1'),
      Ints: constant('DT_INT32', [rest.length], `int_val: [${rest}]`),
    }[op];
    return `node { name: "${name}" ${body ?? `op: "${op}" input: ${JSON.stringify(rest)}`} }`;
  });
  return new TextEncoder().encode(nodes.join('\n'));
}

const inputsOf = async (source, options) =>
  (await toOnnx(await load(source, options))).report.inputs.map(({ type }) => type);
const ones = (...dims) => ({ data: new Float32Array(dims.reduce((a, b) => a * b, 1)).fill(1), dims });

describe('ranks', () => {
  test('a convolution, a product and a dropout each give one, and a note says so', async () => {
    const model = await load(fixture('tensorflow', 'ranks_from_use', 'model.pb'));
    const { report } = await toOnnx(model);
    expect(report.inputs.map(({ type }) => type)).toEqual(['float32[?, ?, ?, ?]', 'float32[?, 4]', 'float32[]']);
    expect([...model.notices, ...report.notices].filter(({ code }) => code === 'shape-chosen')).toHaveLength(3);
  });

  test("a dropout's rate is a scalar within a branch too", async () => {
    const source = graph(`x = Input -1 3; keep = Input; trains = Flag;
      xs = Switch x trains; keeps = Switch keep trains; shape = Shape xs:1; noise = Noise shape;
      sum = AddV2 keeps:1 noise; mask = Floor sum; dropped = Mul xs:1 mask; y = Merge xs dropped`);
    expect(await inputsOf(source, { outputs: ['y'] })).toEqual(['float32[?, 3]', 'float32[]', 'bool[]']);
  });

  test('one is found behind an operator that cannot be read without it', async () => {
    const source = graph('x = Input; d = DiagPart x; w = Ones 3; both = Pack d w');
    expect(await inputsOf(source)).toEqual(['float32[?, 3]']);
  });

  test('where several fit, any may be fed, and what is converted or compiled takes the likeliest', async () => {
    const source = graph('x = Input; w = Ones 3 2; y = BatchMatMulV2 x w');
    expect(runReference(await load(source), { x: ones(2, 4, 3) })['y:0'].dims).toEqual([2, 4, 2]);
    expect(await inputsOf(source)).toEqual(['float32[?, 3]']);
    expect((await compile(await load(source))).run({ 'x:0': ones(4, 3) })['y:0'].dims).toEqual([4, 2]);
  });

  test('chances that give the noise its shape are no rate of a dropout', async () => {
    const source = graph('p = Input; shape = Shape p; noise = Noise shape; y = GreaterEqual noise p');
    expect([...runReference(await load(source), { p: ones(3) })['y:0'].data]).toEqual([0, 0, 0]);
  });

  test('a hint proposes a shape that fits, and a value only where a scalar would', async () => {
    const source = graph('x = Input; axes = Ints 2; y = Sum x axes');
    const { hint } = await inputsOf(source).catch((error) => error);
    expect(String(hint)).toMatch(/\['N', 'A', 'B'\]/);
    expect(String(hint)).not.toMatch(/pins/);
    expect(await inputsOf(source, { shapes: { x: ['N', 'A', 'B'] } })).toEqual(['float32[N, A, B]']);
  });

  test('what follows a Squeeze may say which axes it leaves', async () => {
    const model = await compile(await load(graph('x = Input -1 1 3; s = Squeeze x; w = Ones 3 2; y = MatMul s w')));
    expect(model.outputs[0].dims).toHaveLength(2);
    expect([...model.run({ 'x:0': ones(2, 1, 3) })['y:0'].data]).toEqual([3, 3, 3, 3]);
    expect(() => model.run({ 'x:0': ones(1, 1, 3) })).toThrow();
  });

  test('one compiled model drops each open axis that is 1', async () => {
    const source = graph('x = Input -1 1 -1; s = Squeeze x; y = Neg s; axes = Ints -1; z = Size s');
    const model = await compile(await load(source, { outputs: ['y', 'z'] }));
    expect(model.outputs.map(({ name }) => name)).toEqual(['y', 'z']);
    for (const dims of [
      [2, 1, 3],
      [1, 1, 3],
      [2, 1, 1],
      [1, 1, 1],
    ]) {
      const { y, z } = model.run({ 'x:0': ones(...dims) });
      expect(y.dims).toEqual(dims.filter((size) => size > 1));
      expect([...y.data]).toEqual(new Array(z.data[0]).fill(-1));
      expect(model.outputShapes({ 'x:0': ones(...dims) })).toEqual({ y: y.dims, z: [] });
    }
  });
});

describe('outputs', () => {
  test('a search that is not read is refused with the cut that leaves it out', async () => {
    const source = graph('x = Input -1 1 3; y = Neg x; n = Ints 2; found = CTCBeamSearchDecoder y n');
    await expect(load(source)).rejects.toThrow(/End the graph before it.*`outputs: \['y:0'\]`/);
  });

  const LAYER =
    'x = Input -1 3; t = Input -1 3; w = Ones 3 3; all = Ints 0 1; one = Ones; h = MatMul x w; y = Sigmoid h';

  test.each([
    ['a squared error', 'd = Sub y t; s = Square d; loss = Mean s all'],
    ['an error against the input itself', 'd = SquaredDifference y x; m = Mean d all; loss = Sqrt m'],
    ['a cross entropy', 'e = AddV2 y one; l = Log e; p = Mul t l; s = Sum p all; loss = Neg s'],
    ['a loss with no target, that is trained', 'l = Log y; loss = Mean l all; gradients/g = Reciprocal y'],
  ])('%s is none', async (_, loss) => {
    const model = await load(graph(`${LAYER}; ${loss}`));
    expect([...model.inputs, ...model.outputs].map(({ name }) => name)).toEqual(['x:0', 'y:0']);
  });

  const TRAINED = `x = Input -1 3; t = Input -1 3; w = Variable; all = Ints 0 1; h = MatMul x w; y = MatMul h w;
    d = SquaredDifference y t; loss = Mean d all; gradients/g = Neg d; step = ApplyGradientDescent w w gradients/g`;

  test.each([
    ['a loose end before the last layer', 'picture = Neg h; logged = HistogramSummary all picture'],
    ['a size', 'shape = Shape x; zeros = Fill shape w'],
    ["an optimiser's arithmetic", 'power = Mul w w ^step'],
    ['the class for an accuracy', 'class = ArgMax y all; right = Equal class t'],
    ['an index that no layer needs', 'action = Input -1; taken = GatherNd y action; gradients/h = Neg taken'],
  ])('in a graph that trains, %s is none', (_, rest) => {
    const nodes = new Program(parseText(GraphDef, graph(`${TRAINED}; ${rest}`))).graph;
    expect(findOutputs(nodes, []).map(({ node }) => node)).toEqual(['y']);
  });

  test.each([
    ['a distance for each row', 'd = Sub y t; s = Square d; rows = Ints 1; end = Sum s rows'],
    ['a mean that meets no target', 'end = Mean y all'],
  ])('%s is one', async (_, rest) => {
    const model = await load(graph(`${LAYER}; ${rest}`));
    expect(model.outputs.map(({ name }) => name)).toEqual(['end:0']);
  });
});
