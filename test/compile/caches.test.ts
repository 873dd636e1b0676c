// Caches that grow in place: in a plain run, in a stream, and for a caller that holds them.
import { describe, expect, test } from 'vitest';
import { wasmEmitter } from '../../src/backend/wasm/backend.ts';
import { startWasm } from '../../src/backend/wasm/build.ts';
import { compile } from '../../src/node/index.ts';
import { build, toProgram } from '../../src/pipelines/compile.ts';
import { Instance } from '../../src/runtime/instance.ts';
import { Cache, Held } from '../../src/runtime/state/cache.ts';
import { cachingRunner } from '../../src/runtime/state/caching.ts';
import { describeWithCompiler } from '../backend/native/support.ts';
import { expectClose, randomSource } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { describeCompiled, modelFrom } from './support.ts';

const sizes = [
  { N: 2, T: 9, P: 0 },
  { N: 3, T: 1, P: 70 },
  { N: 1, T: 2, P: 5 },
];
const PAST = '%x: float32[N, 2, T, 8], %past: float32[N, 2, P, 8]';
const BRANCHES = `%y = If(%use, %x, %past) (%a: float32[N, 2, T, 8], %b: float32[N, 2, P, 8]) {
    %joined = Concat(%b, %a, axis=2) return %joined
  } (%c: float32[N, 2, T, 8], %d: float32[N, 2, P, 8]) { %fresh = Neg(%c) return %fresh }
  %sum = ReduceSum(%y, [2])`;
const GROWING = [
  [PAST, '%y, %k, %v, %s = Attention(%x, %x, %x, _, %past, %past) return %y, %k, %v'],
  [PAST, '%new = Tanh(%x) %y = Concat(%past, %new, %x, axis=2) %old = Exp(%past) return %y, %y, %old, %past'],
  [
    PAST.replaceAll('float32', 'float16'),
    '%y = Concat(%past, %x, axis=2) %wide = Cast(%y, to="float32") %sum = ReduceSum(%wide, [2]) return %y, %sum',
  ],
  ['%x: int64[N, T], %past: int64[N, P]', 'Concat(%past, %x, axis=1)'],
  ['%x: bool[T, N], %past: bool[P, N]', 'Concat(%past, %x, axis=0)'],
];

describeCompiled('a cache', [
  ...GROWING.map((row) => [...row, { sizes }]),
  [`${PAST}, %flags: bool[T]`, `%use = Gather(%flags, -1) ${BRANCHES} return %y, %sum`, { sizes }],
]);

describeWithCompiler("an addon, which works in the caller's arrays", () => {
  const returned = '%part = Slice(%x, [1], [2], [0]) return %y, %sum, %x, %part';
  const large = [...sizes, { N: 2, T: 200, P: 300 }, { N: 2, T: 201, P: 300 }, { N: 2, T: 202, P: 300 }];
  describeCompiled('a cache', [
    [
      `${PAST}, %flags: bool[T]`,
      `%use = Gather(%flags, -1) ${BRANCHES} ${returned}`,
      { sizes: large, options: { target: 'native' }, atol: 1e-4 },
    ],
  ]);

  test.each([ArrayBuffer, SharedArrayBuffer])('reads them at any place in a %o, and leaves them be', async (Memory) => {
    const model = modelFrom(...GROWING[0]);
    const runner = await compile(model, { target: 'native', threads: 2 });
    const memory = new Float32Array(new Memory(4 * 5000)).fill(Number.NaN);
    // The same array is both inputs, and lies on no vector's boundary.
    const data = memory.subarray(3, 3 + 2 * 301 * 8);
    data.set(data.map((_, i) => Math.sin(i)));
    const before = memory.slice();
    const feedsOf = (data) => ({
      x: { type: 'float32', dims: [1, 2, 301, 8], data },
      past: { type: 'float32', dims: [1, 2, 301, 8], data },
    });
    const results = runner.run(feedsOf(data));
    expect(memory).toEqual(before);
    const expected = await (await onnxruntimeRunner(model, { optimize: false, opset: 23 }))(feedsOf(data.slice()));
    memory.fill(0);
    runner.dispose();
    for (const { name } of model.outputs) expectClose(results[name], expected[name]);
  });
});

test.each([...GROWING, [`${PAST}, %use: bool[]`, `${BRANCHES} return %y, %sum`]])(
  '(%s) %s grows in place',
  (params, nodes) => {
    expect(toProgram(modelFrom(params, nodes)).cacheCells.caches).toMatchObject([{ input: 1 }]);
  },
);

describe('a caller that holds its caches', () => {
  const model = modelFrom(
    `${PAST}, %use: bool[], %other: float32[N, 2, Q, 8]`,
    `${BRANCHES} %total = ReduceSum(%other, [2]) %both = Add(%sum, %total) return %y, %both`,
  );
  const [present, both] = model.outputs.map(({ name }) => name);
  const tensorOf = (dims, random) => ({
    type: 'float32',
    dims,
    data: Float32Array.from({ length: dims.reduce((a, b) => a * b) }, () => Math.floor(random() * 16)),
  });
  const flag = (value) => ({ type: 'bool', dims: [], data: Uint8Array.of(value) });
  const plain = ({ type, dims, data }) => ({ type, dims: [...dims], data });

  async function start() {
    const compiled = build(model, wasmEmitter({}), {});
    const instance = new Instance(compiled.manifest, await startWasm(compiled));
    return { instance, runner: cachingRunner(instance) };
  }

  test.each([1, 2, 3])(
    'gets the values of onnxruntime, whichever it feeds and whenever it reads (%i)',
    async (seed) => {
      const random = randomSource(seed);
      const pick = (items) => items[random() < 0.6 ? items.length - 1 : Math.floor(random() * items.length)];
      const oracle = await onnxruntimeRunner(model, { optimize: false, opset: 23 });
      const sessions = [await start(), await start()];
      const port = sessions[0].instance.inputs[1].port;
      // Long enough to fill the segment several times.
      const first = tensorOf([1, 2, 40_000, 8], random);
      const all = [{ ours: new Held(new Cache(port, { ...first, data: first.data.slice() })), theirs: first }];
      for (let step = 0; step < 30; step++) {
        const [past, other] = [0, 1].map(() => pick(all));
        const shared = { x: tensorOf([1, 2, Math.floor(random() * 3), 8], random), use: flag(random() < 0.9) };
        const theirs = await oracle({ ...shared, past: past.theirs, other: other.theirs });
        const ours = sessions[Number(random() < 0.1)].runner.hold({ ...shared, past: past.ours, other: other.ours });
        expectClose(ours[both], theirs[both]);
        all.splice(shared.use.data[0] ? all.length : 0, 0, { ours: ours[present], theirs: theirs[present] });
      }
      sessions[0].runner.dispose();
      for (const { ours, theirs } of all) {
        expect(ours.dims).toEqual(theirs.dims);
        expect(Buffer.from(ours.data.buffer).equals(Buffer.from(theirs.data.slice().buffer))).toBe(true);
      }
    },
  );

  test('has them moved ever more rarely, and an input that it feeds again copied in once', async () => {
    const random = randomSource(1);
    const { instance, runner } = await start();
    const other = new Held(new Cache(instance.inputs[3].port, tensorOf([1, 2, 50, 8], random)));
    const places = new Set();
    let past = tensorOf([1, 2, 0, 8], random);
    for (let step = 0; step < 500; step++) {
      past = runner.hold({ x: tensorOf([1, 2, 1, 8], random), use: flag(1), past, other })[present];
      places.add(past.cache.place).add(other.cache.place);
    }
    expect(plain(past).dims).toEqual([1, 2, 500, 8]);
    expect(places.size).toBeLessThan(20);
  });
});
