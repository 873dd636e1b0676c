// Models whose code would not fit in one function.
import { afterEach, describe, expect, test, vi } from 'vitest';
import { toModule } from '../../src/analysis/measured.ts';
import { encodeModule, limitsFrom } from '../../src/backend/wasm/encoding.ts';
import { range } from '../../src/base/arrays.ts';
import { compile } from '../../src/node/index.ts';
import { describeWithCompiler } from '../backend/native/support.ts';
import { argumentsFor, expectClose, feedsOf } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { modelFrom } from './support.ts';

const each = (count, text, separator = ' ') => range(count).map(text).join(separator);

/** From %s0 to %s<count>, each with a size that depends on the data. */
const filters = (count) =>
  each(
    count,
    (i) => `%g${i} = Greater(%s${i}, float32[]{-1}) %c${i} = Compress(%s${i}, %g${i}, axis=0) %s${i + 1} = Neg(%c${i})`,
  );

const openInputs = (count) => each(count, (i) => `%x${i}: float32[N${i}]`, ', ');
const openSizes = (count) => Object.fromEntries(range(count).map((i) => [`N${i}`, i % 3]));

const MODELS = {
  'a chain of sizes that depend on the data': [modelFrom('%s0: float32[N]', filters(100)), { N: 40 }],
  'such a chain in a loop': [
    modelFrom(
      '%h: float32[], %xs: float32[T, N]',
      `%last, %all = Scan(%h, %xs, states=1, sliced=1) (%sum: float32[], %s0: float32[N]) {
        ${filters(40)} %part = ReduceSum(%s40, keepdims=false) %next = Add(%sum, %part) return %next, %next
      } return %last, %all`,
    ),
    { T: 5, N: 40 },
  ],
  'a concatenation of many open sizes': [
    modelFrom(openInputs(100), `%c = Concat(${each(100, (i) => `%x${i}`, ', ')}, axis=0) Softmax(%c)`),
    openSizes(100),
  ],
};

async function expectRight(model, sizes, options) {
  const runner = await compile(model, options);
  const oracle = await onnxruntimeRunner(model, { optimize: false });
  for (const scale of [1, 2, 1]) {
    const scaled = Object.fromEntries(Object.entries(sizes).map(([name, size]) => [name, size * scale]));
    const feeds = feedsOf(model, argumentsFor(model.graph, scaled));
    const results = runner.run(feeds);
    for (const [name, want] of Object.entries(await oracle(feeds))) expectClose(results[name], want, { atol: 1e-4 });
  }
  runner.dispose();
}

describe('in WebAssembly', () => {
  test.each(Object.keys(MODELS))('%s', (name) => expectRight(...MODELS[name], {}));

  test('a kernel that reads over a thousand sizes, and that threads would share', () => {
    const sums = range(1023).map((i) => `%n${1024 + i} = Add(%n${2 * i}, %n${2 * i + 1})`);
    const nodes = `${each(1024, (i) => `%n${i} = Shape(%x${i})`)} ${sums.join(' ')}
      %ones = Expand(float32[1]{1}, %n2046) %wide = Add(%y, %ones) Tanh(%wide)`;
    return expectRight(modelFrom(`%y: float32[600, 1], ${openInputs(1024)}`, nodes), openSizes(1024), { threads: 2 });
  });

  test("code that is past an engine's limit is refused by name", () => {
    const huge = { name: 'huge', params: 1, locals: new Array(50_000).fill('i32'), code: [] };
    expect(() => encodeModule([huge], [], limitsFrom(1))).toThrow(/50001 locals in one function/);
    expect(WebAssembly.validate(encodeModule([{ ...huge, params: 0 }], [], limitsFrom(1)).bytes)).toBe(true);
  });
});

describeWithCompiler('as native code', () => {
  afterEach(() => vi.unstubAllEnvs());
  test.each(Object.keys(MODELS))('%s', async (name) => {
    vi.stubEnv('XDG_CACHE_HOME', scratchFolder()());
    vi.stubEnv('CFLAGS', '-O0 -Wall -Wextra -Werror');
    await expectRight(...MODELS[name], { target: 'native' });
  });
});

test('the longest function does not grow with the model', async () => {
  const longest = async (count) => {
    const files = await toModule(modelFrom('%s0: float32[N]', filters(count)), { target: 'c' });
    return Math.max(
      ...files
        .get('model.c')
        .match(/^\w[^\n=]*\) \{\n.*?^\}/gms)
        .map((text) => text.length),
    );
  };
  expect(await longest(200)).toBeLessThan(1.2 * (await longest(50)));
});
