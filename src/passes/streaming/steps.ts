// Cuts what is pushed into the steps of a model that carries its own state: frames, and overlapping results.
import { bytesPerElement, isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { inferRegion } from '../../ir/infer.ts';
import { cloneModel, type Model } from '../../ir/model.ts';
import type { StreamOutput, StreamPlan, TimedInput } from '../../ir/stream.ts';
import { formatType, tensorType } from '../../ir/types.ts';
import { byPort, type Frame, type StreamOptions } from './options.ts';
import { lagOf } from './plan.ts';
import type { TimeAxes } from './time-axis.ts';

const isCount = (n: number): boolean => Number.isInteger(n) && n >= 1;

/** A copy of the model whose inputs have these sizes on their time axes. */
export function withWindows(source: Model, inputs: readonly Omit<TimedInput, 'step'>[]): Model {
  const model = cloneModel(source);
  const types = model.graph.params.map((param, i) => {
    const timed = inputs.find(({ input }) => input === i);
    return timed ? tensorType(param.dtype, param.shape.with(timed.axis, timed.window)) : param.type;
  });
  inferRegion(model.graph, types);
  return model;
}

function framed(model: Model, input: number, { size, hop }: Frame, named: number | undefined): TimedInput {
  const { name } = model.inputs[input];
  const { shape, type } = model.graph.params[input];
  if (!isCount(size) || !isCount(hop) || hop > size)
    fail('usage', `the frames of '${name}' must advance by 1 to ${size}, and advance by ${hop}`);
  const fitting = [...shape.keys()].filter((axis) => shape[axis] === size);
  if (named === undefined && fitting.length > 1)
    fail('usage', `several axes of '${name}' have size ${size}`, {
      hint: `Name one with ${option('timeAxes', { [name]: 'AXIS' })}.`,
    });
  const axis = named ?? fitting[0] ?? shape.findLastIndex((extent) => typeof extent !== 'number');
  if (axis < 0 || (typeof shape[axis] === 'number' && shape[axis] !== size))
    fail('usage', `'${name}' is ${formatType(type)}, which is no frame of ${size}`);
  return { input, axis, step: hop, window: size };
}

function summed(model: Model, output: number, hop: number, named: number | undefined): StreamOutput {
  const { name } = model.outputs[output];
  const { shape, type } = model.graph.results[output];
  const axis = named ?? shape.findLastIndex((extent) => extent !== 1);
  const size = shape[axis];
  if (typeof size !== 'number' || !isFloat(type.dtype) || bytesPerElement(type.dtype) < 4)
    fail('usage', `'${name}' is ${formatType(type)}, and only a fixed window of float32 or float64 can be summed`);
  if (!isCount(hop) || hop > size)
    fail('usage', `the windows of '${name}' must advance by 1 to ${size}, and advance by ${hop}`);
  return { output, kind: 'summed', axis, step: hop, skip: 0, tail: size - hop };
}

/** Results that have no time axis of their own follow each other on their first. */
function joined({ graph }: Model, output: number, first: TimedInput, named: number | undefined): StreamOutput {
  const { shape = [] } = graph.results[output].tensor;
  const isAlike = shape.length >= graph.params[first.input].rank && shape[first.axis] === first.window;
  const axis = named ?? (isAlike ? first.axis : 0);
  const step = shape[axis];
  return typeof step === 'number' && step > 0
    ? { output, kind: 'joined', axis, step, skip: 0, tail: 0 }
    : { output, kind: 'stacked' };
}

export function inSteps(
  source: Model,
  plan: StreamPlan,
  axes: { readonly inputs: TimeAxes; readonly outputs: TimeAxes },
  options: StreamOptions,
): Model {
  const frames = byPort(source.inputs, 'input', options.frames);
  const hops = byPort(source.outputs, 'output', options.overlapAdd);
  const misused = plan.states.find(
    ({ input, output }) => frames.has(input) || axes.inputs.has(input) || hops.has(output),
  );
  if (misused) fail('usage', `'${source.inputs[misused.input].name}' is state, which has no time axis and no frames`);
  const inputs = source.graph.params.flatMap((param, input): TimedInput[] => {
    const frame = frames.get(input);
    const axis = axes.inputs.get(input);
    if (frame) return [framed(source, input, frame, axis)];
    // The model takes an open axis as it comes.
    const size = axis === undefined ? undefined : param.shape[axis];
    return axis !== undefined && typeof size === 'number' && size > 0
      ? [{ input, axis, step: size, window: size }]
      : [];
  });
  const model = withWindows(source, inputs);
  const outputs = plan.outputs.map((given): StreamOutput => {
    const { output } = given;
    const hop = hops.get(output);
    const axis = axes.outputs.get(output);
    if (hop !== undefined) return summed(model, output, hop, axis);
    if (inputs.length === 0) return given;
    return frames.size > 0 && axis === undefined ? { output, kind: 'stacked' } : joined(model, output, inputs[0], axis);
  });
  const timing = { inputs, outputs, stepsPerCall: 1 };
  return { ...model, stream: { ...plan, ...timing, ...lagOf(timing) } };
}
