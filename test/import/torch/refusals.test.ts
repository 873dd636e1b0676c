import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { modelIn } from '../../../src/api/handles.ts';
import { obstaclesAt } from '../../../src/import/common/unread.ts';
import { load, runReference } from '../../../src/node/index.ts';
import { fixture } from '../../support/cases.ts';
import { edited, floats, scriptOf } from './support.ts';

const refused = (file) => fixture('pytorch-refused', 'assumptions', file);
const exported = fixture('pytorch', 'cells', 'model.pt2');
const trace = fixture('pytorch', 'cells', 'traced.pt');
const SHAPES = { shapes: { x: [2] } };

const expectRefusal = (source, code, message, options) =>
  expect(load(source, options)).rejects.toMatchObject({ code, message: expect.stringMatching(message) });

test.each(['missing.pt2', 'missing.pt'])('%s lists every operator that is missing', async (file) => {
  await expectRefusal(refused(file), 'unsupported', /2 reasons.*aten::special_airy_ai.*aten::special_bessel_y0/s);
  const model = await load(refused(file), { keepBlocked: true });
  const { obstacles, outputs } = model;
  expect([obstacles.length, outputs.length]).toEqual([2, 2]);
  // The viewer shows each at its node.
  expect(modelIn(model).graph.nodes().flatMap(obstaclesAt)).toEqual(obstacles);
});

test('so does a script, behind a branch on what is missing', () => {
  const lines = ['if bool(torch.first(x)):', '  y = torch.second(x)', 'else:', '  y = x', 'return torch.third(y)'];
  return expectRefusal(scriptOf(lines), 'unsupported', /first.*second.*third/s, SHAPES);
});

test('a write that only strides could place is refused where it might show', () =>
  expectRefusal(refused('unsure.pt2'), 'unsupported', /may or may not share its memory/));

test('so is a write to a tensor that a branch chose', () => {
  const choice = ['if bool(torch.sum(x)):', '  y = x', 'else:', '  y = torch.neg(x)', '_0 = torch.relu_(y)'];
  return expectRefusal(scriptOf([...choice, 'return x']), 'unsupported', /may or may not share its memory/, SHAPES);
});

test('a result whose type is not what the export recorded is refused', () =>
  expectRefusal(
    edited(refused('mean.pt2'), 'model.json', (json) => json.replace(/("div": \{"dtype": )7/, '$113')),
    'unsupported',
    /PyTorch makes a BFloat16 tensor/,
  ));

test.each([
  [3, 3],
  [4, 3.5],
])('in version %i of TorchScript, 7 / 2 is %d', async (version, quotient) => {
  const model = await load(scriptOf(['return torch.div(torch.to(x, 4), 2)'], { version }), SHAPES);
  expect(Number(runReference(model, { x: floats([2], [7, 7]) }).output_0.data[0])).toBe(quotient);
});

test('text that depends on the inputs decides nothing', () =>
  expectRefusal(scriptOf(['return {"2": x}[str(torch.len(x))]']), 'needs-constant', /must be known/, {
    shapes: { x: ['N'] },
  }));

test('a script does not run on a GPU', async () => {
  const model = await load(scriptOf(['return torch.eq(ops.prim.device(x), torch.device("cuda:0"))']), SHAPES);
  expect([...runReference(model, { x: floats([2]) }).output_0.data]).toEqual([0]);
});

test('an open axis that a scale leaves as it is stops the run, since PyTorch copies it', async () => {
  const model = await load(scriptOf(['return torch.upsample_linear1d(x, None, False, [1.25])']), {
    shapes: { x: [1, 1, 'T'] },
  });
  expect(runReference(model, { x: floats([1, 1, 4]) }).output_0.dims).toEqual([1, 1, 5]);
  expect(() => runReference(model, { x: floats([1, 1, 3]) })).toThrow(/does not grow/);
});

describe('a pickle', () => {
  test.each([
    ['os.system', '\x80\x02cos\nsystem\nX\x02\0\0\0ls\x85R.'],
    ['builtins.eval', '\x80\x04\x8c\x08builtins\x8c\x04eval\x93.'],
    ['torch._utils._rebuild_qtensor', '\x80\x02ctorch._utils\n_rebuild_qtensor\n.'],
  ])('that names %s is refused by that name', (name, pickle) =>
    expectRefusal(scriptOf(['return x'], { pickle }), 'unsupported', `'${name}'`),
  );

  test.each([
    ['\x80\x02(ios\nsystem\n.', /opcode 105/],
    ['\x80\x02h\x07.', /recalls what it has not stored/],
    ['\x80\x02N)R.', /calls what is no constructor/],
    ['\x80\x02a.', /stack is empty/],
    ['\x80\x02X\xff\xff\xff\x7f', /ends early/],
    ['\x80\x02N.', /holds no module/],
  ])('that is damaged is refused: %j', (pickle, message) =>
    expectRefusal(scriptOf(['return x'], { pickle }), 'invalid-model', message),
  );

  test('that holds itself is past a limit', () =>
    expectRefusal(scriptOf(['return x'], { pickle: '\x80\x02]q\0h\0a.' }), 'limit', /nesting/));
});

test.each([
  ['is cut off', () => readFileSync(exported).subarray(0, 900), 'invalid-model', /cut off/],
  ['lacks a weight', () => edited(exported, 'weight_0', () => undefined), 'io', /weight_0.* is missing/],
  ['has a short weight', () => edited(exported, 'weight_0', (bytes) => bytes.slice(4)), 'invalid-model', /ends early/],
  [
    'has a newer schema',
    () => edited(exported, 'model.json', (json) => json.replace('"major": 8', '"major": 9')),
    'unsupported',
    /schema 9/,
  ],
  [
    'has the oldest schema',
    () => edited(exported, 'model.json', (json) => json.replace(/("schema_version": )\{.*?\}/, '$12')),
    'unsupported',
    /PyTorch 2.2 or older.*\n.*Export it again/,
  ],
  ['has no program', () => edited(exported, 'model.json', () => undefined), 'unsupported', /no exported program/],
  ['is big-endian', () => edited(trace, 'byteorder', () => 'big'), 'unsupported', /big-endian/],
  [
    'has code that is no Python',
    () => scriptOf(['return x +']),
    'invalid-model',
    /__torch__.py' cannot be read at line/,
  ],
  ['has only bytecode', () => edited(scriptOf(['return x']), '.py', () => undefined), 'unsupported', /bytecode/],
])('an archive that %s is refused', (_, source, code, message) => expectRefusal(source(), code, message));

test.each([
  ['calls itself', ['return (self).forward(x, )'], 'nesting'],
  ['is nested deeply', [`return ${'('.repeat(5000)}x${')'.repeat(5000)}`], 'nesting'],
  ['never ends', ['while True:', '  pass', 'return x'], 'folding'],
  ['doubles a list', ['a = [1]', 'for i in range(60):', '  a = torch.add(a, a)', 'return x'], 'nodes'],
  ['doubles a tuple', ['a = (x,)', 'for i in range(60):', '  a = (a, a)', 'return a'], 'nodes'],
])('a script that %s is past a limit', (_, lines, limit) =>
  expectRefusal(scriptOf(lines), 'limit', `the limit '${limit}'`, { ...SHAPES, limits: { nodes: 5000, folding: 500 } }),
);
