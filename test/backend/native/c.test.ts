// The C library, through its header. scripts/check-c.mjs tries other compilers and processors.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { load, toModule } from '../../../src/node/index.ts';
import { modelFrom } from '../../compile/support.ts';
import { join, loaded, part } from '../../streaming/support.ts';
import { buildDriver, WARNINGS, writeAll } from '../../support/c-driver.mjs';
import { fixture, readCase } from '../../support/cases.ts';
import { argumentsFor, expectClose, feedsOf } from '../../support/graphs.ts';
import { scratchFolder } from '../../support/onnx.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';
import { describeWithCompiler } from './support.ts';

const [OK, WRONG_SHAPE, FAILED] = [0, 1, 3];
const TRAP_UNDEFINED = ['-fsanitize=undefined,float-cast-overflow', '-fsanitize-undefined-trap-on-error'];

const driverOf = async (model, settings = {}, options = []) =>
  buildDriver(await toModule(model, { target: 'c', ...settings }), scratchFolder()(), { options });
const feedsFor = (model, sizes, given = {}) => feedsOf(model, argumentsFor(model.graph, sizes, given));
const expectedOf = async (model, feeds) =>
  Object.values(await (await onnxruntimeRunner(model, { optimize: false }))(feeds));

async function expectAgrees(model, sizes, settings, options) {
  const calls = sizes.map((size) => feedsFor(model, size));
  const replies = (await driverOf(model, settings, options))(calls.map(Object.values));
  for (const [i, { error, outputs }] of replies.entries()) {
    expect(error).toBeUndefined();
    for (const [k, want] of (await expectedOf(model, calls[i])).entries())
      expectClose(outputs[k], want, { label: `call ${i}, output ${k}` });
  }
}

describeWithCompiler('C output', () => {
  // Without the options for their processors, the wide layouts take the plain form, which runs anywhere.
  test.each([
    ['generic', []],
    ['generic', ['-DUNSPOOL_PLAIN_C', '-pedantic']],
    ['scalar', []],
    ['avx2', []],
    ['avx512', []],
  ])('ends of vectors and tiles, for %s %j', (cpu, options) => {
    const model = modelFrom(
      '%x: float32[N, 5], %y: float32[1, 3, T]',
      `%p = MatMul(%x, random[5, 21]) %top = ReduceMax(%p, [1]) %t = Transpose(%p, perm=[1, 0]) %bytes = Cast(%p, to="int8")
       %c = Conv(%y, random[2, 3, 3], random[2]) %n = Neg(%y) %least = ReduceMin(%n, [2]) return %top, %t, %bytes, %c, %least`,
    );
    const sizes = [
      { N: 11, T: 37 },
      { N: 1, T: 3 },
      { N: 16, T: 82 },
    ];
    return expectAgrees(model, sizes, { cpu, externalWeights: cpu === 'scalar' }, options);
  });

  test('a product with open columns, for a processor without vectors', () =>
    expectAgrees(modelFrom('%a: float32[5, 3], %b: float32[3, T]', 'MatMul(%a, %b)'), [{ T: 1 }, { T: 11 }], {
      cpu: 'scalar',
    }));

  test('a size that depends on data asks for more workspace', () =>
    expectAgrees(modelFrom('%x: float32[N]', '%p = Greater(%x, float32[]{0}) NonZero(%p)'), [{ N: 0 }, { N: 300 }]));

  test('overflow, shifts and conversions are defined', async () => {
    const model = modelFrom(
      '%a: int32[4], %b: int32[4], %x: float32[5]',
      `%q = Div(%a, %b) %r = Mod(%a, %b, fmod=true) %m = Mul(%a, %a) %n = Abs(%a) %i = Cast(%x, to="int32") %u = Cast(%x, to="uint64")
       return %q, %r, %m, %n, %i, %u`,
    );
    const [least, most] = [-(2 ** 31), 2 ** 31 - 1];
    const [a, b] = [Int32Array.of(least, most, -7, 7), Int32Array.of(-1, -1, 2, -2)];
    const call = [a, b, Float32Array.of(Number.NaN, 1e30, -1e30, -2.5, 2.5)].map((data) => ({
      data,
      dims: [data.length],
    }));
    const [{ outputs }] = (await driverOf(model, {}, TRAP_UNDEFINED))([call]);
    expect(outputs.map(({ data }) => [...data])).toEqual([
      [least, -most, -3, -3],
      [0, 0, -1, 1],
      [0, 1, 49, 49],
      [least, most, 7, 7],
      [0, most, least, -2, 2],
      [0n, 2n ** 64n - 1n, 0n, 0n, 2n],
    ]);
  });

  test('bad shapes and data give codes, and names stay text', async () => {
    const awkward = '*/ "\\??/\n#error é %s';
    const model = modelFrom('%x: float32[N, 2], %i: int32[N]', 'Gather(%x, %i)');
    Object.assign(model, { inputs: [{ name: awkward }, { name: 'int' }], outputs: [{ name: '1' }] });
    const x = (...dims) => ({ data: Float32Array.of(1, 2, 3, 4), dims });
    const i = (...picks) => ({ data: Int32Array.from(picks), dims: [picks.length] });
    const replies = (await driverOf(model))([
      [x(1, 4), i(0)],
      [x(-2, 2), i(0)],
      [x(2, 2), i(0)],
      [x(2 ** 30, 2), { ...i(0), dims: [2 ** 30] }],
      [x(2, 2), i(0, 2)],
      [x(2, 2), i(-1, 0)],
    ]);
    expect(replies.map(({ status }) => status)).toEqual([
      WRONG_SHAPE,
      WRONG_SHAPE,
      WRONG_SHAPE,
      WRONG_SHAPE,
      FAILED,
      OK,
    ]);
    expect(replies[0].error).toBe(`the input '${awkward}' must have shape [N, 2]`);
    expect(replies[4].error).toMatch(/out of range/);
    expect([...replies[5].outputs[0].data]).toEqual([3, 4, 1, 2]);
  });

  test('models with different prefixes link together', async () => {
    const at = scratchFolder();
    for (const [prefix, op] of Object.entries({ twice: 'Add', square: 'Mul' }))
      writeAll(at(prefix), await toModule(modelFrom('%x: float32[]', `${op}(%x, %x)`), { target: 'c', prefix }));
    const call = (prefix) => `
      static char ${prefix}_memory[${prefix.toUpperCase()}_WORKSPACE_BYTES];
      ${prefix}_context ${prefix} = {.workspace = ${prefix}_memory, .workspace_bytes = sizeof ${prefix}_memory};
      ${prefix}_outputs ${prefix}_made;
      if (${prefix}_run(&${prefix}, &(${prefix}_inputs){{&x}}, &${prefix}_made)) return 1;
      x = *${prefix}_made.y0.data;`;
    const main = `#include <stdio.h>\n#include "twice/model.h"\n#include "square/model.h"
      int main(void) { float x = 3; ${call('twice')} ${call('square')} printf("%g", x); }`;
    writeAll(at(), [['main.c', main]]);
    execFileSync('cc', [...WARNINGS, 'main.c', 'twice/model.c', 'square/model.c', '-o', 'main', '-lm'], { cwd: at() });
    expect(execFileSync(at('main'), { encoding: 'utf8' })).toBe('36');
  });

  test('steps give what the whole sequence does', async () => {
    const whole = modelFrom(
      '%x: float32[N, 3, T]',
      `%c = Conv(%x, random[4, 3, 5], random[4], strides=[2]) %t = Transpose(%c, perm=[2, 0, 1])
       %y, %h = GRU(%t, random[1, 9, 4], random[1, 9, 3], random[1, 18], _, random[1, 1, 3], hidden_size=3) return %c, %y, %h`,
    );
    const feeds = feedsFor(whole, { N: 1, T: 20 });
    const run = await driverOf(await loaded(whole, { stream: true }));
    const replies = run(Array.from({ length: 10 }, (_, i) => [part(feeds.x, 2, 2 * i, 2 * i + 2)]));
    const made = (k) => replies.map(({ outputs }) => outputs[k]);
    const [c, y, h] = await expectedOf(whole, feeds);
    expectClose(join(made(0), 2), c);
    expectClose(join(made(1), 0), y);
    expect(made(2)[0].data).toHaveLength(0);
    expectClose(made(2).at(-1), h);
  });

  test.each([20, 21])('a sequence of %i ends as the whole one does', async (T) => {
    const whole = modelFrom(
      '%x: float32[N, 3, T]',
      `%a = Conv(%x, random[3, 3, 3], random[3], pads=[1, 1]) %r = Relu(%a)
       %y = Conv(%r, random[4, 3, 5], random[4], strides=[2], pads=[2, 2]) return %r, %y`,
    );
    const feeds = feedsFor(whole, { N: 1, T });
    const run = await driverOf(await loaded(whole, { stream: true }));
    const padded = join([feeds.x, { type: 'float32', data: new Float32Array(30), dims: [1, 3, 10] }], 2);
    const steps = (from, count) =>
      Array.from({ length: count }, (_, i) => [part(padded, 2, 2 * (from + i), 2 * (from + i + 1))]);
    const left = run([...steps(0, 10), { end: T - 20 }]).at(-1).steps;
    const replies = run([...steps(0, 10), { end: T - 20 }, ...steps(10, left)]).filter(({ outputs }) => outputs);
    for (const [k, expected] of (await expectedOf(whole, feeds)).entries())
      expectClose(
        join(
          replies.map(({ outputs }) => outputs[k]),
          2,
        ),
        expected,
      );
  });

  test.each(readdirSync(fixture('stateful')))('%s keeps its state until it is reset', async (name) => {
    const { path, sets, options } = readCase('stateful', name);
    const run = await driverOf(await load(path, options));
    const calls = sets.map((set) => Object.values(set.in));
    const replies = run([...calls, { reset: true }, calls[0]]).filter(({ outputs }) => outputs);
    for (const [i, { out }] of [...sets, sets[0]].entries()) expectClose(replies[i].outputs[0], Object.values(out)[0]);
  });

  test('a state grows up to its capacity, and no further', async () => {
    const run = await driverOf(await growing(), { capacity: 2 }, TRAP_UNDEFINED);
    const replies = run([1, 2, 3].map((n) => [{ data: Float32Array.of(n, 10 * n), dims: [2, 1] }]));
    expect(replies[1].outputs).toEqual([{ type: 'float32', dims: [2, 2], data: Float32Array.of(-1, -2, -10, -20) }]);
    expect(replies[2]).toEqual({ status: FAILED, error: "the state 'past' is full" });
  });

  test('frames overlap, and windows are summed', async () => {
    const frame = modelFrom('%x: float32[2, 3]', 'Mul(%x, float32[3]{100, 10, 1})');
    const run = await driverOf(
      await loaded(frame, { frames: { x: { size: 3, hop: 1 } }, overlapAdd: { y0: 1 }, timeAxes: { x: 1, y0: 1 } }),
    );
    const replies = run([1, 2, 3, 4].map((n) => [{ data: Float32Array.of(n, -n), dims: [2, 1] }]));
    // Each sample meets all three weights, by the second step after its own.
    expect(replies.map(({ outputs }) => [...outputs[0].data].map((x) => x + 0))).toEqual([
      [0, 0],
      [0, 0],
      [111, -111],
      [222, -222],
    ]);
  });

  test('the example follows a tune', async () => {
    const at = scratchFolder();
    writeAll(at(), await toModule(await load('examples/pitch/pitch.keras', { stream: true }), { target: 'c' }));
    execFileSync('cc', [...WARNINGS, `-I${at()}`, 'examples/pitch/follow.c', at('model.c'), '-o', at('follow'), '-lm']);
    const notes = [...execFileSync(at('follow'), { encoding: 'utf8' }).matchAll(/played +(\d+) Hz, heard +(\d+)/g)];
    expect(notes).toHaveLength(5);
    for (const [, played, heard] of notes) expect(Math.abs(heard - played)).toBeLessThan(80);
  });
});

test.each([
  [{ target: 'c', prefix: 'a b' }, /not a C name/],
  [{ target: 'c', cpu: 'toString' }, /must be one of generic/],
  [{ target: 'c', threads: 2 }, /`threads` is for `target: 'wasm'` or native/],
  [{ prefix: 'a' }, /`prefix` is for `target: 'c'`/],
])('%j is refused', (options, message) =>
  expect(toModule(modelFrom('%x: float32[2]', 'Neg(%x)'), options)).rejects.toThrow(message),
);

const growing = () =>
  loaded(
    modelFrom(
      '%x: float32[2, 1], %past: float32[2, T]',
      '%all = Concat(%past, %x, axis=1) %y = Neg(%all) return %all, %y',
    ),
    {
      states: { past: 'y0' },
    },
  );

test('a state that grows needs a capacity', async () => {
  const model = await growing();
  await expect(toModule(model, { target: 'c' })).rejects.toThrow(/'past' grows.*`capacity: 1024`/s);
});
