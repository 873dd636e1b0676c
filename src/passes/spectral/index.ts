// Puts a short-time Fourier transform and its inverse around a model of spectra, so that it takes and gives samples.
import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { Builder } from '../../ir/builder.ts';
import { setResults } from '../../ir/edit.ts';
import type { Value } from '../../ir/graph.ts';
import type { Model, Port } from '../../ir/model.ts';
import { formatType, tensorType } from '../../ir/types.ts';
import { arithmetic, concat, hypot, overlapAdd, sliceAxis, square } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import type { Rewriter } from '../../rewrite/rewriter.ts';
import { likelyStates, proposingStates } from '../streaming/by-hand.ts';
import { carriesItsOwnState, simplified, timeAxesOf } from '../streaming/index.ts';
import { byPort, portAt, type StreamOptions } from '../streaming/options.ts';
import { namedAxes, traceTime } from '../streaming/time-axis.ts';
import { fromLayout, hasBins, type Layout, layoutOf, toLayout } from './layout.ts';
import { type Stft, windowsOf } from './windows.ts';

const partsOf = (b: Builder, x: Value): Value[] => [0, 1].map((part) => sliceAxis(b, x, 3, part, part + 1));

function magnitudeOf(b: Builder, spectrum: Value): Value {
  const [re, im] = partsOf(b, spectrum);
  return b.op(ops.Sqrt, [b.op(ops.Add, [square(b, re), square(b, im)])]);
}

/** The spectrum that a model's output stands for. Both are [batch, frames, bins, parts]. */
function resultingSpectrum(b: Builder, output: Value, input: Value, isMask: boolean): Value {
  const { add, sub, mul } = arithmetic(b);
  const isComplex = output.shape[3] === 2;
  if (!isComplex && isMask) return mul(input, output);
  if (!isMask && isComplex) return output;
  const [re, im] = partsOf(b, input);
  if (isComplex) {
    const [gainRe, gainIm] = partsOf(b, output);
    return concat(b, [sub(mul(re, gainRe), mul(im, gainIm)), add(mul(re, gainIm), mul(im, gainRe))], 3);
  }
  // A magnitude takes the input's phase, which is 0 where that is silent.
  const size = hypot(b, re, im);
  const phase = b.op(ops.Where, [
    b.op(ops.Equal, [size, 0]),
    Tensor.vector('float32', [1, 0]),
    b.op(ops.Div, [input, size]),
  ]);
  return mul(phase, output);
}

/** The positions of the ports that hold spectra. */
function spectralPorts(model: Model, options: StreamOptions, bins: number): Record<'inputs' | 'outputs', number[]> {
  const { graph, kept = [] } = model;
  const paired = [...byPort(model.inputs, 'input', options.states)];
  const states = [
    ...kept,
    ...paired.map(([input, name]) => ({ input, output: portAt(model.outputs, 'output', name) })),
  ];
  const side = (kind: 'input' | 'output', values: readonly Value[]) =>
    range(values.length).filter((i) => hasBins(values[i], bins) && !states.some((state) => state[kind] === i));
  const inputs = side('input', graph.params);
  if (inputs.length > 0) return { inputs, outputs: side('output', graph.results) };
  const details = model.inputs.map(({ name }, i) => `  ${name}: ${formatType(graph.params[i].type)}`);
  return fail('usage', `no input has an axis for the ${bins} bins of that transform:`, { details });
}

/** The axes along which a model of whole sequences works through time. */
function sequenceAxes(
  model: Model,
  inputs: readonly number[],
  bins: number,
  options: StreamOptions,
  rewriter: Rewriter,
) {
  if (likelyStates(model).size > 0) proposingStates(model, () => fail('usage', 'the model takes more than spectra'));
  const named = namedAxes(model, options).inputs;
  const open = inputs.flatMap((input) =>
    model.graph.params[input].shape.flatMap((extent, axis) =>
      typeof extent === 'number' ? [] : [[input, axis] as const],
    ),
  );
  if (named.size > 0 || open.length === 0) return named;
  const whole = simplified(model, rewriter);
  // Nothing works along a batch.
  const worked = open.filter((place) => traceTime(whole, new Map([place])).along.length > 0);
  const axes = worked.length === 1 ? new Map(worked) : timeAxesOf(whole, options);
  // A recurrence may run across frequency.
  return new Map([...axes].filter(([input, axis]) => model.graph.params[input].shape[axis] !== bins));
}

/** How many frames a call takes, or nothing where the model takes a whole sequence. */
function framesPerCall({ name }: Port, { shape }: Value, { frames }: Layout, hasOwnState: boolean): number | undefined {
  const count = frames === undefined ? 1 : shape[frames];
  if (typeof count !== 'number') return hasOwnState ? 1 : undefined;
  if (count === 1 || hasOwnState) return count;
  return fail('unsupported', `'${name}' takes just ${count} frames, and the model keeps no state between such blocks`, {
    hint: `Open that axis with ${option('shapes', { [name]: '…' })}`,
  });
}

function checkKindIsKnown({ name }: Port, { parts }: Layout, { spectralOutput }: StreamOptions): void {
  if (parts === undefined && !spectralOutput)
    fail('usage', `'${name}' has no real and imaginary parts, so it is a mask or a magnitude`, {
      hint: `Say which: ${option('spectralOutput', 'mask')}, or ${option('spectralOutput', 'spectrum')}.`,
    });
}

/** The model of samples, and the options that make it a stream. */
export function withStft<M extends Model>(
  model: M,
  stft: Stft,
  options: StreamOptions,
  rewriter: Rewriter,
): { model: M; options: StreamOptions } {
  const { size, hop } = stft;
  const { analysis, synthesis } = windowsOf(stft);
  const { graph } = model;
  if (model.stream) fail('usage', 'the model is a stream already', { hint: 'Give the file that it was made from.' });
  const bins = Math.floor(size / 2) + 1;
  const { inputs, outputs } = spectralPorts(model, options, bins);
  const hasOwnState = carriesItsOwnState(model, options);
  const named = namedAxes(model, options);
  const times = hasOwnState ? named.inputs : sequenceAxes(model, inputs, bins, options, rewriter);
  const layouts = new Map(inputs.map((i) => [i, layoutOf(model.inputs[i].name, graph.params[i], bins, times.get(i))]));
  const [[first, firstLayout]] = layouts;
  const frames = framesPerCall(model.inputs[first], graph.params[first], firstLayout, hasOwnState);
  const frame = frames === undefined ? undefined : { size: size + (frames - 1) * hop, hop: frames * hop };
  const overlap = size - hop;

  const b = new Builder();
  const length = frame?.size ?? dim.named('samples');
  const spectra: Value[] = [];
  const params = graph.params.map(({ type, name }, i) => {
    const layout = layouts.get(i);
    const batch = layout?.batch === undefined ? 1 : graph.params[i].shape[layout.batch];
    return b.region.addParam(layout ? tensorType('float32', [batch, length]) : type, name);
  });
  const args = params.map((param, i) => {
    const layout = layouts.get(i);
    if (!layout) return param;
    // Each sample is then in as many frames as any other. A stream's own frames start with the same zeros.
    const padded = frame ? param : b.op(ops.Pad, [param, [0, overlap, 0, size - 1]]);
    const spectrum = b.op(ops.STFT, [padded, hop, Tensor.vector('float32', analysis)]);
    spectra.push(spectrum);
    const fed = layout.parts === undefined ? magnitudeOf(b, spectrum) : spectrum;
    return ops.castTo(b, toLayout(b, fed, layout), graph.params[i].dtype);
  });
  const results = b.inline(graph, args).map((result, i) => {
    if (!outputs.includes(i)) return result;
    const time = named.outputs.get(i) ?? (result.rank === firstLayout.rank ? firstLayout.frames : undefined);
    const layout = layoutOf(model.outputs[i].name, result, bins, result.shape[time ?? -1] === bins ? undefined : time);
    checkKindIsKnown(model.outputs[i], layout, options);
    const given = fromLayout(b, ops.castTo(b, result, 'float32'), layout);
    const spectrum = resultingSpectrum(b, given, spectra[0], options.spectralOutput === 'mask');
    const inverse = b.op(ops.Squeeze, [b.op(ops.DFT, [spectrum, size], { inverse: true, onesided: true }), [3]]);
    const samples = overlapAdd(b, b.op(ops.Mul, [inverse, Tensor.vector('float32', synthesis)]), size, hop);
    return frame || overlap === 0 ? samples : sliceAxis(b, samples, 1, overlap, -overlap);
  });
  setResults(b.region, results);

  const renewed = (ports: readonly Port[], wrapped: readonly number[]) =>
    ports.map((port, i) => (wrapped.includes(i) ? { name: port.name } : port));
  const forEach = <T>(ports: readonly Port[], wrapped: readonly number[], value: T) =>
    Object.fromEntries(wrapped.map((i) => [ports[i].name, value]));
  const otherAxes = [...times].map(([input, axis]) => [model.inputs[input].name, axis]);
  const timeAxes = { ...Object.fromEntries(otherAxes), ...forEach(model.inputs, inputs, 1) };
  const framing = frame && {
    frames: { ...options.frames, ...forEach(model.inputs, inputs, frame) },
    overlapAdd: { ...options.overlapAdd, ...forEach(model.outputs, outputs, frame.hop) },
  };
  return {
    model: {
      ...model,
      graph: b.region,
      inputs: renewed(model.inputs, inputs),
      outputs: renewed(model.outputs, outputs),
    },
    options: { ...options, timeAxes, ...framing },
  };
}
