// The ports of PyTorch's models, and the sizes at which they hold.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { compile, load, runReference, toOnnx } from '../../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../../support/cases.ts';
import { edited, floats, membersOf, scriptOf } from './support.ts';

const refused = (file) => fixture('pytorch-refused', 'assumptions', file);
const namesOf = (ports) => ports.map(({ name }) => name);

describe('an export', () => {
  const sizes = fixture('pytorch', 'open_sizes', 'model.pt2');
  const feeds = (steps, doubled = 2 * steps) => ({ x: floats([2, steps, 3]), y: floats([2, doubled]) });

  test('is held to the ranges of its sizes, and to their relations', async () => {
    const model = await load(sizes);
    expect(() => runReference(model, feeds(3))).toThrow(/exported for inputs where axis 1 of 'x' is at least 4/);
    expect(() => runReference(model, feeds(21))).toThrow(/at most 20/);
    await expect(load(sizes, { shapes: { x: [2, 5, 3], y: [2, 11] } })).rejects.toThrow(/where axis 1 of 'y' is/);
  });

  test('is held to its guards', async () => {
    const model = await compile(await load(refused('even.pt2'), { outputs: ['output_0'] }));
    expect([...model.run({ xs_0: floats([2, 2], [1, 2, 3, 4]) }).output_0.data]).toEqual([2, 4, 6, 8]);
    expect(() => model.run({ xs_0: floats([3, 2]) })).toThrow(/exported for inputs where .*% 2/);
  });

  test.each(['reshape.pt2', 'last.pt2', 'mean.pt2'])(
    '%s has no recurrent layer, so it is not freed of a size unasked',
    async (file) => {
      await load(refused(file));
      await expect(load(refused(file), { shapes: { x: ['T', 2] } })).rejects.toThrow(
        /fixed axis 0 of 'x' at 6.*dynamic_shapes.*opened-size/s,
      );
    },
  );

  describe('of a recurrent layer', () => {
    const lengths = readCase('pytorch-refused', 'lengths');
    const shapes = { x: [1, 'T', 3] };
    const open = (file, options) => load(fixture('pytorch-refused', 'lengths', file), { shapes, ...options });

    test('works at any length', async () => {
      const model = await open('model.pt2');
      await expectCaseResults(lengths, (given) => runReference(model, given));
      const fixed = await open('model.pt2', { dims: { T: 7 } });
      await expectCaseResults({ sets: [lengths.sets[1]] }, (given) => runReference(fixed, given));
    });

    test.each(lengths.others)('%s may hold its old length, so a new one must be accepted', async (file) => {
      for (const dims of [{}, { T: 12 }])
        await expect(open(file, { dims })).rejects.toThrow(/axis 1 of 'x' at 6, and the numbers in.*opened-size/s);
      const { notices } = await open(file, { accept: ['opened-size'] });
      expect(notices).toMatchObject([{ code: 'opened-size' }]);
    });
  });

  test('is cut at the names of its nodes, before what is not supported', async () => {
    const model = await load(refused('missing.pt2'), { inputs: ['exp'], outputs: ['output_1'] });
    expect([model.inputs, model.outputs].map(namesOf)).toEqual([['exp'], ['output_1']]);
    expect(runReference(model, { exp: floats([6, 2], Array(12).fill(3)) }).output_1.data[0]).toBe(-3);
  });

  test('keeps the writes in place that an output sees, when it is cut', async () => {
    const { path, sets } = readCase('pytorch', 'mutation');
    for (const name of ['2.1', '3.0', '5.2']) {
      const model = await load(path, { outputs: [name] });
      const only = Object.fromEntries(namesOf(model.inputs).map((input) => [input, sets[0].in[input]]));
      await expectCaseResults({ sets: [{ in: only, out: { [name]: sets[0].out[name] } }] }, (given) =>
        runReference(model, given),
      );
    }
  });
});

describe('TorchScript', () => {
  test("a trace's sizes are open, but for those that its weights fix", async () => {
    const { inputs } = await compile(await load(fixture('pytorch', 'cells', 'traced.pt')));
    expect(inputs[0].dims.map((size) => (typeof size === 'number' ? size : '?'))).toEqual(['?', 3]);
  });

  test("a trace that needs fixed sizes takes its example's, and says so", async () => {
    const { notices } = await load(fixture('pytorch', 'mutation', 'traced.pt'));
    expect(notices[0]).toMatchObject({ code: 'shape-chosen', message: expect.stringMatching(/'x' is \[2, 3, 4\]/) });
  });

  const branches = fixture('pytorch', 'branches', 'scripted.pt');

  const weight = (...sizes) => `torch.ones([${sizes}])`;
  const linear = (x, inputs, outputs) => `torch.linear(${x}, ${weight(outputs, inputs)})`;
  const convolution = `torch.conv2d(x, ${weight(4, 3, 2, 2)})`;
  const normalized = (x) =>
    `torch.batch_norm(${x}, None, None, ${weight(5)}, ${weight(5)}, False, 0.1, 0.00001, False)`;

  test.each([
    ['a linear layer', [`return torch.softmax(${linear('x', 3, 5)}, 1)`], '[?, 3]'],
    ['a convolution, which takes a batch or none', [`return ${convolution}`], '[?, 3, ?, ?]'],
    ['a batch norm, which takes a length or none', [`return ${normalized(linear('x', 3, 5))}`], '[?, 3]'],
    ['a reshape', [`return ${linear('torch.view(x, [-1, 6])', 6, 2)}`], '[?, ?]'],
    [
      'what the script raises',
      ['if torch.ne(torch.dim(x), 3):', '  ops.prim.RaiseException("rank")', `return ${linear('x', 3, 5)}`],
      '[?, ?, 3]',
    ],
  ])('a script takes its shape from %s', async (_, lines, shape) => {
    const model = await load(scriptOf(lines));
    const { report } = await toOnnx(model);
    expect(report.inputs[0].type).toBe(`float32${shape}`);
    expect([...model.notices, ...report.notices]).toContainEqual(expect.objectContaining({ code: 'shape-chosen' }));
  });

  test('inputs that a script checks together get their ranks together', async () => {
    const lines = [
      'if torch.ne(torch.add(torch.dim(h), torch.dim(c)), 6):',
      '  ops.prim.RaiseException("rank")',
      'return torch.add(h, c)',
    ];
    const { report } = await toOnnx(await load(scriptOf(lines, { parameters: 'h: Tensor, c: Tensor' })));
    expect(report.inputs.map(({ type }) => type)).toEqual(['float32[?, ?, ?]', 'float32[?, ?, ?]']);
  });

  test('a script that says nothing of its input asks for its shape', () =>
    expect(load(scriptOf(['return torch.sum(x)']))).rejects.toThrow(/rank.*shapes/s));

  test('a parameter that has a default is an input once it is given a shape', async () => {
    expect(namesOf((await load(branches, { shapes: { x: [1, 2] }, pins: { count: 1 } })).inputs)).toEqual(['x']);
    const model = await load(branches, { shapes: { x: [1, 2], bias: [2] }, pins: { count: 1 }, outputs: ['output_2'] });
    expect([...runReference(model, { x: floats([1, 2], [1, 1]), bias: floats([2], [5, 6]) }).output_2.data]).toEqual([
      5, 6,
    ]);
  });

  test('what a script raises is an error, as soon as the sizes tell', async () => {
    await expect(load(branches, { shapes: { x: [10, 2] } })).rejects.toThrow(/raises ValueError: too many rows: 10/);
    const model = await compile(await load(branches, { shapes: { x: ['N', 2] }, pins: { count: 1 } }));
    expect(() => model.run({ x: floats([10, 2]) })).toThrow(/raises ValueError: too many rows/);
  });

  test('a script takes the element types that it is given', async () => {
    const open = (types) => load(scriptOf(['return torch.floor_divide(x, 2)']), { shapes: { x: [1] }, types });
    const x = { type: 'int32', dims: [1], data: Int32Array.of(-7) };
    expect(runReference(await open({ x: 'int32' }), { x }).output_0).toMatchObject({
      type: 'int32',
      data: Int32Array.of(-4),
    });
    await expect(open({ x: 'long' })).rejects.toThrow(/no element type 'long'/);
    await expect(open({ y: 'int32' })).rejects.toThrow(/no tensor input 'y'/);
  });

  test.each([
    ['True', ['training-mode']],
    ['False', []],
  ])('a dropout that trains is warned of: %s', async (train, codes) => {
    const { notices } = await load(scriptOf([`return torch.dropout(x, 0.5, ${train})`]), { shapes: { x: [2] } });
    expect(notices.map(({ code }) => code)).toEqual(codes);
  });

  test('an archive of tensors alone is named for what it is', () => {
    const file = edited(scriptOf([]), '__torch__.py', () => 'class M(Module):\n  __parameters__ = []\n');
    return expect(load(file)).rejects.toThrow(/only tensors.*\n.*torch\.jit\.save/);
  });

  test('another method is a signature', async () => {
    const model = await load(branches, { signature: 'pick', shapes: { x: [2] } });
    expect([...runReference(model, { x: floats([2], [2, 2]) }).output_0.data]).toEqual([4, 4]);
  });
});

test.each(['model.pt2', 'traced.pt'])('%s is known by its content: as bytes, and unpacked', async (file) => {
  const path = fixture('pytorch', 'cells', file);
  const unpacked = Object.entries(membersOf(path)).map(([name, bytes]) => [name.replace(/^[^/]*\//, ''), bytes]);
  for (const source of [readFileSync(path), Object.fromEntries(unpacked)]) {
    const model = await load(source);
    await expectCaseResults(readCase('pytorch', 'cells'), (feeds) => runReference(model, feeds));
  }
});
