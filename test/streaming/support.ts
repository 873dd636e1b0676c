// Holds a stream, fed chunks of random lengths, to what onnxruntime gives for the whole sequence.
import { expect } from 'vitest';
import { stridedOffsets, stridesOf } from '../../src/base/indexing.ts';
import { Notices } from '../../src/base/notices.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { compile } from '../../src/pipelines/compile.ts';
import { toOnnx } from '../../src/pipelines/convert.ts';
import { prepare } from '../../src/pipelines/load.ts';
import { toOutput } from '../../src/pipelines/tensors.ts';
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
export function loaded(model, options) {
  const notices = new Notices(options);
  return prepare(async () => ({ obstacles: [], ...model, notices: notices.list }), options, notices);
}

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
  JSON.parse(/\{"version":\d,"states".*"latency":\d+\}/.exec(Buffer.from(bytes).toString())[0]);

/** Drives the ONNX file from its metadata alone, as a user of onnxruntime would. */
export async function inOnnxruntime({ bytes, report }, feeds, random) {
  const [plan, run] = [planIn(bytes), await onnxruntimeRunner(bytes)];
  const state = {};
  for (const { input, shape, initial } of plan.states) {
    const dims = shape.map((extent) =>
      typeof extent === 'number' ? extent : feeds[extent.input].dims[extent.axis] * (extent.times ?? 1),
    );
    const dtype = report.inputs.find(({ name }) => name === input).type.split('[')[0];
    state[input] = toOutput(Tensor.generate(dtype, dims, (i) => Number(initial[i % initial.length])));
  }
  const [{ input: first, axis: time, step }] = plan.inputs;
  const length = feeds[first].dims[time];
  for (let done = 0; done < (plan.priming ?? 0); done += plan.stepsPerCall ?? 1) {
    const size = step * (plan.stepsPerCall ?? 1);
    const zeros = plan.inputs.map(({ input, axis }) => [
      input,
      toOutput(Tensor.zeros(feeds[input].type, feeds[input].dims.with(axis, size))),
    ]);
    const results = await run({ ...feeds, ...Object.fromEntries(zeros), ...state });
    for (const { input, output } of plan.states) state[input] = results[output];
  }
  const unit = step * (plan.stepsPerCall ?? 1);
  const more = Math.max(0, ...plan.outputs.map((output) => Math.ceil((output.tail ?? 0) / (output.step ?? 1))));
  const total = unit * Math.ceil((step * (Math.ceil(length / step) + more)) / unit);
  const padded = { ...feeds };
  for (const { input, axis } of plan.inputs) {
    const zeros = Tensor.zeros(feeds[input].type, feeds[input].dims.with(axis, total - length));
    padded[input] = join([feeds[input], toOutput(zeros)], axis);
  }
  const [steps, remainder] = [Math.floor(length / step), length % step];
  const added = (output) => (remainder === 0 ? 0 : (output.remainders?.[remainder] ?? output.step ?? 1));
  const calls = [];
  let at = 0;
  const lengthOf = () =>
    plan.stepsPerCall || at + 4 * step >= length ? unit : step * (1 + Math.floor(4 * random() ** 2));
  for (const chunk of chunksOf(padded, plan.inputs, lengthOf)) {
    const size = chunk[first].dims[time];
    if (plan.end && at <= length && length < at + size) state[plan.end].data[0] = length - at;
    const results = await run({ ...chunk, ...state });
    for (const { input, output } of plan.states) state[input] = results[output];
    for (const output of plan.outputs)
      if (output.kind === 'latest' && at / step >= steps + added(output) + (output.tail ?? 0))
        results[output.output] = { data: [] };
    calls.push(results);
    at += size;
  }
  const all = gathered(plan, calls);
  for (const output of plan.outputs.filter(({ kind }) => kind === 'joined'))
    all[output.output] = part(
      all[output.output],
      output.axis,
      output.skip,
      steps * output.step + added(output) + output.tail,
    );
  return all;
}

export async function expectStreams(model, feeds, expected) {
  const random = randomSource(5);
  const file = await toOnnx(model);
  const plan = planIn(file.bytes);
  const stream = (await compile(model)).createStream();
  const lengthOf = () => Math.floor(4 * plan.inputs[0].step * random() ** 2 + random());
  const pushes = [...chunksOf(feeds, plan.inputs, lengthOf)].map((chunk) => stream.push(chunk));
  const [compiled, written] = [gathered(plan, [...pushes, stream.flush()]), await inOnnxruntime(file, feeds, random)];
  for (const { output } of plan.outputs) {
    expect(expected[output].data.length).toBeGreaterThan(0);
    expectClose(compiled[output], expected[output], { label: `compiled ${output}` });
    expectClose(written[output], expected[output], { label: `onnxruntime's ${output}` });
  }
  return plan;
}

export async function expectGraphStreams(params, nodes, { options = {}, T = 48 } = {}) {
  const whole = modelFrom(params, nodes);
  const feeds = feedsOf(whole, argumentsFor(whole.graph, { N: 2, T }));
  const expected = await (await onnxruntimeRunner(whole, { optimize: false }))(feeds);
  return expectStreams(await loaded(whole, { stream: true, ...options }), feeds, expected);
}
