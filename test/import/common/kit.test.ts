import { describe, expect, test } from 'vitest';
import { fail } from '../../../src/base/errors.ts';
import * as dim from '../../../src/dim/index.ts';
import { Attributes } from '../../../src/import/common/attributes.ts';
import { ImportSession } from '../../../src/import/common/session.ts';
import { requireNumbers, ValueTable } from '../../../src/import/common/values.ts';
import { formatType, tensorType } from '../../../src/ir/types.ts';
import * as ops from '../../../src/ops/index.ts';

const attributes = (values, options = {}) => new Attributes(Object.entries(values), options);
const sessionWith = (options = {}) => new ImportSession({ file: 'model', format: 'test' }, options);

describe('attributes', () => {
  test('one that nothing read is an error', () => {
    const given = attributes({ axis: 1n, surprise: [1, 2] });
    expect(given.int('axis')).toBe(1);
    expect(() => given.finish()).toThrow('the attribute surprise=[1,2] is not supported');
  });

  test('a missing one, a wrong kind and an unknown choice are named', () => {
    expect(() => attributes({}).int('axis')).toThrow(/'axis' is missing/);
    expect(() => attributes({ axis: 0.5 }).int('axis')).toThrow(/must be of kind int/);
    expect(() => attributes({ mode: 'toString' }).choice('mode', { fast: 1 })).toThrow(/only fast/);
  });

  test('rules rename and refuse', () => {
    const given = attributes({ dim: 2, keepdims: 0, legacy: 0 });
    const rules = {
      dim: { to: 'axis' },
      legacy: { refuse: true, unless: false },
    };
    expect(given.translate(ops.ArgMax, rules)).toEqual({ axis: 2, keepdims: false });
    expect(() => attributes({ legacy: 1 }).apply(rules)).toThrow(/legacy=1 is not supported/);
  });
});

describe('inputs', () => {
  const declared = tensorType('int32', [dim.named('N'), 2]);
  function declare(options) {
    const session = sessionWith(options);
    const value = session.input({ name: 'x:0' }, declared);
    session.finish(() => [{ name: 'y', value }]);
    return value;
  }

  test.each([
    [{}, 'int32[N, 2]'],
    [{ dims: { N: 5 } }, 'int32[5, 2]'],
    [{ shapes: { x: ['batch', -1] } }, 'int32[batch, 2]'],
  ])('%j gives %s', (options, type) => {
    expect(formatType(declare(options).type)).toBe(type);
  });

  test('a pinned one is a constant', () => {
    expect([...declare({ pins: { x: [[1, 2]] } }).constant.values()]).toEqual([1, 2]);
  });

  test.each([
    [{ shapes: { x: [1, 3] } }, /does not fit/],
    [{ shapes: { x: '1,2' } }, /must be an array/],
    [{ shapes: { z: [1] } }, /no input 'z'\nChoose from 'x:0'/],
    [{ dims: { T: 1 } }, /no input has a dimension 'T'/],
    [{ pins: { x: 0.5 } }, /cannot hold '0.5'/],
    [{ pins: { x: [[1, 2], [3]] } }, /differ in length/],
  ])('%j is refused', (options, message) => {
    expect(() => declare(options)).toThrow(message);
  });
});

test('every obstacle is listed, and what only follows from one is not', () => {
  const [session, values] = [sessionWith(), new ValueTable()];
  const x = session.input({ name: 'x' }, tensorType('int64', [1]));
  const builders = {
    first: () => fail('unsupported', 'no such operator'),
    follower: () => session.b.op(ops.Neg, [values.get('first')]),
    second: () => requireNumbers(x, 'the axis'),
  };
  for (const [name, build] of Object.entries(builders))
    if (!session.node({ name, op: 'Op' }, session.b, build)) values.block(name);
  expect(() => session.finish(() => [])).toThrow(
    /for 2 reasons:\n.*'first'.*\n.*the axis must be a constant.*'second'/,
  );
});

test('a constant may be computed, through decompositions too', () => {
  const { b } = sessionWith();
  expect(requireNumbers(b.op(ops.Relu, [b.ints([-3, 4])]), 'the axes')).toEqual([0, 4]);
});
