// Holds seeded networks, cut anywhere and ended anywhere, to onnxruntime on the whole sequence.
import { expect } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { compile, toModule, toOnnx } from '../../src/node/index.ts';
import { toOutput } from '../../src/pipelines/tensors.ts';
import { modelFrom } from '../compile/support.ts';
import { buildDrivers, isInstalled } from '../support/c-driver.mjs';
import { argumentsFor, expectClose, feedsOf, randomSource } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { INPUT, networkOf } from './networks.ts';
import { inOnnxruntime, join, loaded, part } from './support.ts';

/** Without optimising, clang takes a third of gcc's time. */
const compiler = ['clang', 'cc'].find(isInstalled);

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

/** Checks WebAssembly and the written ONNX, and gives what C is still to be checked with. */
async function checkAllButC(network) {
  const { text, lengths, upTo, pick } = network;
  const whole = modelFrom(INPUT, text);
  const oracle = await onnxruntimeRunner(whole, { optimize: false });
  const options = { stream: true, timeAxes: { x: 2 } };
  const open = await loaded(whole, options);
  const [{ step }] = open.stream.inputs;
  const model = upTo(4) === 0 ? await loaded(whole, { ...options, dims: { T: step * (2 + upTo(2)) } }) : open;
  expectLeastLatency(network, model.stream);

  const compiled = await compile(model);
  const stream = compiled.createStream();
  const sequences = [];
  for (const [T, N] of [
    [pick(lengths.slice(0, 3)), 1],
    [pick(lengths), 1],
    [pick(lengths), 2],
  ]) {
    const feeds = feedsOf(whole, argumentsFor(whole.graph, { N, T }));
    const expected = await oracle(feeds);
    const results = pushed(stream, feeds.x, () => upTo(3) * upTo(2 * step));
    expectWhole(results, expected, `WebAssembly at ${T}`);
    if (N === 1) sequences.push({ ...stepsInC(model.stream, feeds.x), expected, label: `C at ${T}` });
    if (N === 1 || upTo(2) > 0) continue;
    const written = await inOnnxruntime(await toOnnx(model), feeds, randomSource(T));
    expectWhole([Object.values(written)], expected, `ONNX at ${T}`);
  }
  compiled.dispose();
  return { files: await toModule(model, { target: 'c', cpu: 'scalar', capacity: 2 ** 15 }), sequences };
}

/** The calls that take a sequence up to `model_end`, and the further ones for the steps that this asks for. */
function stepsInC({ inputs: [{ axis, step }], stepsPerCall = 1 }, x) {
  const size = step * stepsPerCall;
  const whole = Math.floor(x.dims[axis] / size);
  const chunk = (i) => {
    const real = part(x, axis, Math.min(i * size, x.dims[axis]), (i + 1) * size);
    return [join([real, toOutput(Tensor.zeros(x.type, x.dims.with(axis, size - real.dims[axis])))], axis)];
  };
  return {
    calls: [...range(whole).map(chunk), { end: x.dims[axis] % size }],
    rest: (steps) => range(steps, whole).map(chunk),
  };
}

function checkInC(libraries, folder) {
  const drive = buildDrivers(
    libraries.map(({ files }) => files),
    folder,
    { compiler },
  );
  const runs = libraries.flatMap(({ sequences }, model) => sequences.map((sequence) => ({ ...sequence, model })));
  const stepsLeft = drive(runs).map((replies) => replies.at(-1).steps);
  const finished = drive(
    runs.map(({ model, calls, rest }, i) => ({ model, calls: [...calls, ...rest(stepsLeft[i])] })),
  );
  for (const [i, replies] of finished.entries()) {
    expect(replies.find(({ error }) => error)?.error).toBeUndefined();
    const results = replies.flatMap(({ outputs }) => (outputs ? [outputs] : []));
    expectWhole(results, runs[i].expected, runs[i].label);
  }
}

/** The networks share one C program, which is halved for as long as several are in one that fails. */
function failuresInC(libraries, folder) {
  try {
    if (compiler && libraries.length > 0) checkInC(libraries, folder);
    return [];
  } catch (error) {
    if (libraries.length === 1) return [{ seed: libraries[0].seed, error }];
    const half = Math.floor(libraries.length / 2);
    const failures = [libraries.slice(0, half), libraries.slice(half)].flatMap((some) => failuresInC(some, folder));
    if (failures.length === 0) throw error;
    return failures;
  }
}

/** A report for each of the seeds that fails, with its network. The C is built in `folder`. */
export async function failuresAmong(seeds, folder) {
  const libraries = [];
  const failures = [];
  for (const seed of seeds) {
    try {
      libraries.push({ seed, ...(await checkAllButC(networkOf(seed))) });
    } catch (error) {
      failures.push({ seed, error });
    }
  }
  return [...failures, ...failuresInC(libraries, folder)].map(
    ({ seed, error }) => `network ${seed} fails: ${error.message}\n${networkOf(seed).text}`,
  );
}
