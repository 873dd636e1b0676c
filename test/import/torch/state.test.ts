// The sets of these cases are calls in turn.
import { describe, expect, test } from 'vitest';
import { compile, load, runReference, toOnnx } from '../../../src/node/index.ts';
import { expectCaseResults, fixture } from '../../support/cases.ts';
import { archivesOf, edited } from './support.ts';

describe.each(archivesOf('pytorch-state'))('$name/$file', (recorded) => {
  const open = (options) => load(recorded.path, { ...recorded.options, ...options });

  test('compiled code keeps the state, and starts again on reset', async () => {
    const model = await compile(await open());
    await expectCaseResults(recorded, (feeds) => model.run(feeds));
    model.reset();
    await expectCaseResults(recorded, (feeds) => model.run(feeds));
  });

  test('so does the ONNX', async () => {
    const { bytes, report } = await toOnnx(await open());
    const { has = [], lacks = [] } = recorded.expect ?? {};
    expect([...has, ...lacks].filter((type) => type in report.operators)).toEqual(has);
    const model = await compile(await load(bytes));
    await expectCaseResults(recorded, (feeds) => model.run(feeds));
  });

  test('under resetState every call is the first', async () => {
    const model = await open({ resetState: true });
    expect(model.inputs).toHaveLength(1);
    await expectCaseResults({ sets: [recorded.sets[0]] }, (feeds) => runReference(model, feeds));
  });
});

test('state that follows an open size asks for that size', () =>
  expect(load(fixture('pytorch-state', 'smoothing', 'scripted.pt'), { shapes: { x: ['N', 3] } })).rejects.toMatchObject(
    {
      code: 'needs-constant',
      message: expect.stringMatching(/the size of the state '\w+' must be fixed.*shapes/s),
    },
  ));

test('state that grows is refused by name', async () => {
  const delay = fixture('pytorch-state', 'delay', 'scripted.pt');
  const grows = edited(delay, 'scripts.py', (code) => code.replace(/torch\.pop\((\w+), 0\)/, '$1[0]'));
  await expect(load(grows, { shapes: { x: [2, 3] } })).rejects.toThrow(
    /the state 'past' changes its size from call to call/,
  );
});
