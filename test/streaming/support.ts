// Holds a stream, fed chunks of random lengths, to what onnxruntime gives for the whole sequence.
import { expect } from 'vitest';
import { compile } from '../../src/api/compile.ts';
import { readInTime } from '../../src/api/streams.ts';
import { toOutput } from '../../src/api/tensors.ts';
import { toOnnx } from '../../src/api/to-onnx.ts';
import { stridedOffsets, stridesOf } from '../../src/base/indexing.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { modelFrom } from '../compile/support.ts';
import { argumentsFor, expectClose, feedsOf, randomSource } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';

export const tensorOf = ({ type, dims, data }) => new Tensor(type, dims, data);

export function part(given, axis, from, to) {
  const tensor = tensorOf(given);
  const dims = tensor.dims.with(axis, Math.max(0, Math.min(to, tensor.dims[axis]) - from));
  const strides = stridesOf(tensor.dims);
  return toOutput(tensor.take(dims, stridedOffsets(dims, strides, from * strides[axis])));
}

export const join = (parts, axis) => toOutput(Tensor.concat(parts.map(tensorOf), axis));

/** What `load` makes of a model with these options. */
export const loaded = (model, options) => readInTime(async () => ({ obstacles: [], ...model }), options);
export const streamed = (params, nodes, options = {}) => loaded(modelFrom(params, nodes), { stream: true, ...options });

function* chunksOf(feeds, timed, lengthOf) {
  for (let at = 0; at < feeds[timed[0].input].dims[timed[0].axis]; ) {
    const end = at + lengthOf();
    yield {
      ...feeds,
      ...Object.fromEntries(timed.map(({ input, axis }) => [input, part(feeds[input], axis, at, end)])),
    };
    at = end;
  }
}

function gathered(plan, pushes) {
  const entries = plan.outputs.map(({ output, kind, axis = 0 }) => {
    const parts = pushes.map((results) => results[output]);
    return [output, kind === 'latest' ? parts.findLast(({ data }) => data.length > 0) : join(parts, axis)];
  });
  return Object.fromEntries(entries);
}

export const planIn = (bytes) =>
  JSON.parse(/\{"version":1,"states".*"latency":\d+\}/.exec(Buffer.from(bytes).toString())[0]);

/** Drives the ONNX file from its metadata alone, as a user of onnxruntime would. */
async function inOnnxruntime({ bytes, report }, feeds, random) {
  const [plan, run] = [planIn(bytes), await onnxruntimeRunner(bytes)];
  const state = {};
  for (const { input, shape, initial } of plan.states) {
    const dims = shape.map((extent) => (typeof extent === 'number' ? extent : feeds[extent.input].dims[extent.axis]));
    const dtype = report.inputs.find(({ name }) => name === input).type.split('[')[0];
    state[input] = toOutput(Tensor.generate(dtype, dims, (i) => Number(initial[i % initial.length])));
  }
  const calls = [];
  const lengthOf = () => plan.inputs[0].step * (plan.stepsPerCall ?? 1 + Math.floor(4 * random() ** 2));
  for (const chunk of chunksOf(feeds, plan.inputs, lengthOf)) {
    calls.push(await run({ ...chunk, ...state }));
    for (const { input, output } of plan.states) state[input] = calls.at(-1)[output];
  }
  const all = gathered(plan, calls);
  for (const { output, kind, axis, skip } of plan.outputs)
    if (kind === 'joined') all[output] = part(all[output], axis, skip, Infinity);
  return all;
}

/** The positions of `tail` come from flush, and from another padding than the model's. */
export async function expectStreams(model, feeds, expected) {
  const random = randomSource(5);
  const file = await toOnnx(model);
  const plan = planIn(file.bytes);
  const stream = (await compile(model)).createStream();
  const lengthOf = () => Math.floor(4 * plan.inputs[0].step * random() ** 2 + random());
  const pushes = [...chunksOf(feeds, plan.inputs, lengthOf)].map((chunk) => stream.push(chunk));
  const [compiled, written] = [gathered(plan, [...pushes, stream.flush()]), await inOnnxruntime(file, feeds, random)];
  for (const { output, axis, tail = 0 } of plan.outputs) {
    const whole = expected[output];
    const exact = (tensor) => (tail === 0 ? tensor : part(tensor, axis, 0, whole.dims[axis] - tail));
    expect(exact(whole).data.length).toBeGreaterThan(0);
    expect(compiled[output].dims).toEqual(whole.dims);
    expectClose(exact(compiled[output]), exact(whole), { label: `compiled ${output}` });
    expectClose(written[output], exact(whole), { label: `onnxruntime's ${output}` });
  }
  return plan;
}

export async function expectGraphStreams(params, nodes, { options = {}, T = 48 } = {}) {
  const whole = modelFrom(params, nodes);
  const feeds = feedsOf(whole, argumentsFor(whole.graph, { N: 2, T }));
  const expected = await (await onnxruntimeRunner(whole, { optimize: false }))(feeds);
  return expectStreams(await loaded(whole, { stream: true, ...options }), feeds, expected);
}
