// Seeded networks, cut anywhere and ended anywhere, against onnxruntime on the whole sequence. `SEEDS=1-20000` takes more.
import { expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { compile, toModule, toOnnx } from '../../src/node/index.ts';
import { modelFrom } from '../compile/support.ts';
import { buildDriver, isInstalled } from '../support/c-driver.mjs';
import { argumentsFor, expectClose, feedsOf, randomSource } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { networkOf } from './networks.ts';
import { inOnnxruntime, join, loaded, part, stepInC } from './support.ts';

const SEEDS = (process.env.SEEDS ?? '1-40').split(',').flatMap((part) => {
  const [first, last = first] = part.split('-').map(Number);
  return range(last - first + 1, first);
});
const HAS_COMPILER = isInstalled('cc');

/** After any whole number of steps, no result is held back that a stream of a steady rate could give. */
function expectLeastLatency({ lengths, readyAfter }, { inputs: [input], outputs: [output] }) {
  const steps = Math.floor(lengths.at(-1) / input.step);
  const ready = readyAfter(
    steps * input.step,
    lengths.find((length) => length >= steps * input.step),
  );
  expect(output.skip, 'the results that are held back').toBeLessThanOrEqual(Math.max(steps * output.step - ready, 0));
}

function pushed(stream, x, lengthOf) {
  const results = [];
  for (let at = 0, length = lengthOf(); at < x.dims[2]; at += length, length = lengthOf())
    results.push(Object.values(stream.push({ x: part(x, 2, at, at + length) })));
  return [...results, Object.values(stream.flush())];
}

/** The first output has a time axis, and each of the others is the latest. */
function expectWhole(results, expected, label) {
  for (const [i, whole] of Object.values(expected).entries()) {
    const parts = results.map((outputs) => outputs[i]);
    const got = i === 0 ? join(parts, 2) : parts.findLast(({ data }) => data.length > 0);
    expectClose(got, whole, { atol: 1e-4, label: `${label}, output ${i}` });
  }
}

async function check(network) {
  const { text, lengths, upTo, pick } = network;
  const whole = modelFrom('%x: float32[N, 2, T]', text);
  const oracle = await onnxruntimeRunner(whole, { optimize: false });
  const options = { stream: true, timeAxes: { x: 2 } };
  const open = await loaded(whole, options);
  const [{ step }] = open.stream.inputs;
  const model = upTo(4) === 0 ? await loaded(whole, { ...options, dims: { T: step * (2 + upTo(2)) } }) : open;
  expectLeastLatency(network, model.stream);

  const compiled = await compile(model);
  const stream = compiled.createStream();
  const files = HAS_COMPILER && (await toModule(model, { target: 'c', cpu: 'scalar', capacity: 2 ** 15 }));
  const driver = files && buildDriver(files, scratchFolder()());
  for (const [T, N] of [
    [pick(lengths.slice(0, 3)), 1],
    [pick(lengths), 1],
    [pick(lengths), 2],
  ]) {
    const feeds = feedsOf(whole, argumentsFor(whole.graph, { N, T }));
    const expected = await oracle(feeds);
    expectWhole(
      pushed(stream, feeds.x, () => upTo(3) * upTo(2 * step)),
      expected,
      `WebAssembly at ${T}`,
    );
    if (driver && N === 1) expectWhole(stepInC(driver, model.stream, feeds.x), expected, `C at ${T}`);
    if (N === 1 || upTo(2) > 0) continue;
    const written = await inOnnxruntime(await toOnnx(model), feeds, randomSource(T));
    expectWhole([Object.values(written)], expected, `ONNX at ${T}`);
  }
  compiled.dispose();
}

test.each(SEEDS)('network %i', async (seed) => {
  const network = networkOf(seed);
  await check(network).catch((error) => {
    throw Object.assign(error, { message: `${error.message}\n${network.text}` });
  });
});
