// A stream in the metadata of an ONNX file: JSON, with inputs and outputs by name. docs/streaming.md describes it.
import { product, sameItems } from '../../base/arrays.ts';
import { isWide } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { type Scalar, Tensor } from '../../base/tensor.ts';
import { KEPT_STATE_KEY } from '../../codec/onnx/kept-state.ts';
import type { Model, Port } from '../../ir/model.ts';
import type { StreamOutput, StreamPlan, StreamState } from '../../ir/stream.ts';
import { lagOf } from './plan.ts';

export const STREAM_KEY = 'unspool.stream';
const VERSIONS = [1, 2];

/** The lowest that says it all, so that a reader of version 1 refuses only what it would get wrong. */
function versionFor({ states, priming, outputs }: StreamPlan): number {
  const hasMultiple = states.some(({ shape }) => shape.some((extent) => typeof extent === 'object' && extent.times));
  return priming || hasMultiple || outputs.some((output) => output.kind === 'latest' && output.tail) ? 2 : 1;
}

/** JSON has no infinity, and no integer past 2^53. */
function literal(value: Scalar): number | string {
  const isPlain = typeof value === 'bigint' ? Number.isSafeInteger(Number(value)) : Number.isFinite(value);
  return isPlain ? Number(value) : String(value);
}

function describeStream({ inputs, outputs }: Model, plan: StreamPlan): string {
  const named = <T extends { input: number }>(entry: T) => ({ ...entry, input: inputs[entry.input].name });
  return JSON.stringify({
    version: versionFor(plan),
    states: plan.states.map(({ input, output, shape, grows, initial }) => ({
      input: inputs[input].name,
      output: outputs[output].name,
      shape: shape.map((extent) => (typeof extent === 'number' ? extent : named(extent))),
      grows,
      initial: initial?.bytes().some((byte) => byte !== 0) ? Array.from(initial.values(), literal) : [0],
    })),
    inputs: plan.inputs.map(named),
    outputs: plan.outputs.map((entry) => ({ ...entry, output: outputs[entry.output].name })),
    end: plan.end === undefined ? undefined : inputs[plan.states[plan.end].input].name,
    stepsPerCall: plan.stepsPerCall,
    priming: plan.priming,
    delay: plan.delay,
    latency: plan.latency,
  });
}

/** The metadata to write. What the source said of a stream or of its state goes, since its inputs and outputs may have changed. */
export function metadataOf(model: Model): Map<string, string> {
  const metadata = new Map(model.metadata);
  metadata.delete(STREAM_KEY);
  metadata.delete(KEPT_STATE_KEY);
  if (model.kept) metadata.set(KEPT_STATE_KEY, String(model.kept.length));
  return model.stream ? metadata.set(STREAM_KEY, describeStream(model, model.stream)) : metadata;
}

type Fields = Readonly<Record<string, unknown>>;

const damaged = (what: string): never => fail('invalid-model', `the metadata '${STREAM_KEY}' ${what}`);

function listIn<T>(fields: Fields, key: string, read: (item: Fields) => T): T[] {
  const list = fields[key];
  return Array.isArray(list)
    ? list.map((item) => read(item ?? damaged(`has a gap in '${key}'`)))
    : damaged(`has no list '${key}'`);
}

/** Sizes decide allocations, so a file may not claim just any. */
const MAX_SIZE = 2 ** 26;

function countIn(fields: Fields, key: string, least = 0, most = MAX_SIZE): number {
  const count = fields[key];
  const fits = typeof count === 'number' && Number.isInteger(count) && count >= least && count <= most;
  return fits ? count : damaged(`has no fitting '${key}'`);
}

const optionalCountIn = (fields: Fields, key: string, least = 0): number | undefined =>
  fields[key] === undefined ? undefined : countIn(fields, key, least);

function portIn(fields: Fields, kind: 'input' | 'output', ports: readonly Port[]): number {
  const at = ports.findIndex(({ name }) => name === fields[kind]);
  return at >= 0 ? at : damaged(`names the ${kind} '${fields[kind]}', which the model lacks`);
}

function axisIn({ inputs, graph }: Model, fields: Fields): { input: number; axis: number } {
  const input = portIn(fields, 'input', inputs);
  return { input, axis: countIn(fields, 'axis', 0, graph.params[input].rank - 1) };
}

function readState(model: Model, fields: Fields): StreamState {
  const input = portIn(fields, 'input', model.inputs);
  const { dtype, shape: declared } = model.graph.params[input];
  const shape = listIn(fields, 'shape', (extent) =>
    typeof extent === 'object'
      ? { ...axisIn(model, extent), times: optionalCountIn(extent, 'times', 1) }
      : countIn({ extent }, 'extent'),
  );
  const values = listIn(fields, 'initial', (value) =>
    isWide(dtype) && /^-?\d+$/.test(String(value)) ? BigInt(String(value)) : Number(value),
  );
  const sizes = shape.filter((extent) => typeof extent === 'number');
  const multiples = shape.map((extent) => (typeof extent === 'number' ? extent : (extent.times ?? 1)));
  const clashes = (extent: unknown, axis: number) =>
    typeof extent === 'number' && typeof declared[axis] === 'number' && extent !== declared[axis];
  const isFilled = values.length === 1 || (sizes.length === shape.length && values.length === product(sizes));
  if (shape.length !== declared.length || shape.some(clashes) || !isFilled || product(multiples) > MAX_SIZE)
    damaged(`does not fit the state '${fields.input}'`);
  const initial = Tensor.of(dtype, values.length === 1 ? [] : sizes, values);
  return { input, output: portIn(fields, 'output', model.outputs), shape, grows: fields.grows === true, initial };
}

function remaindersIn(fields: Fields, inputStep: number, most: number): number[] | undefined {
  if (fields.remainders === undefined) return undefined;
  const added = listIn(fields, 'remainders', (remainder) => countIn({ remainder }, 'remainder', 0, most));
  return added.length === inputStep ? added : damaged(`has no fitting 'remainders'`);
}

function endIn({ inputs, graph }: Model, { end }: Fields, states: readonly StreamState[]): number | undefined {
  if (end === undefined) return undefined;
  const at = states.findIndex(({ input }) => inputs[input].name === end);
  const fits = at >= 0 && graph.params[states[at].input].dtype === 'int32' && sameItems(states[at].shape, [1]);
  return fits ? at : damaged(`has no fitting 'end'`);
}

function readOutput(model: Model, fields: Fields, inputStep: number): StreamOutput {
  const output = portIn(fields, 'output', model.outputs);
  const { kind } = fields;
  if (kind === 'stacked') return { output, kind };
  const skip = countIn(fields, 'skip');
  if (kind === 'latest')
    return {
      output,
      kind,
      skip,
      tail: optionalCountIn(fields, 'tail'),
      remainders: remaindersIn(fields, inputStep, 1),
    };
  if (kind !== 'joined' && kind !== 'summed') return damaged(`has no fitting 'kind'`);
  const axis = countIn(fields, 'axis', 0, (model.graph.results[output].tensor.shape?.length ?? MAX_SIZE) - 1);
  const step = countIn(fields, 'step', 1);
  const remainders = remaindersIn(fields, inputStep, step);
  return { output, kind, axis, step, skip, tail: countIn(fields, 'tail'), remainders };
}

function parse(text: string): Fields {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return damaged('is not JSON');
  }
}

/** Where the user has fixed the time axis, a call takes that much. */
export function withFixedChunk(
  { inputs, graph }: Model,
  plan: StreamPlan,
  sizeOf = (input: number, axis: number) => graph.params[input].shape[axis],
): StreamPlan {
  let { stepsPerCall } = plan;
  for (const { input, axis, step, window } of plan.inputs) {
    const size = sizeOf(input, axis);
    if (typeof size !== 'number') continue;
    const steps = (size - window) / step + 1;
    if (!Number.isInteger(steps) || steps < 1 || steps !== (stepsPerCall ?? steps))
      fail('usage', `a chunk of '${inputs[input].name}' must be whole steps of ${step}, and is fixed at ${size}`);
    stepsPerCall = steps;
  }
  return { ...plan, stepsPerCall, ...lagOf({ ...plan, stepsPerCall }) };
}

/** The model, with the stream that its metadata describes, if any. */
export function withDescribedStream(model: Model): Model {
  const text = model.metadata.get(STREAM_KEY);
  if (text === undefined) return model;
  const fields = parse(text);
  if (!VERSIONS.some((version) => version === fields.version))
    damaged(`is of version ${fields.version}, and only ${VERSIONS.join(' and ')} can be read`);
  const states = listIn(fields, 'states', (state) => readState(model, state));
  const inputs = listIn(fields, 'inputs', (input) => {
    const step = countIn(input, 'step', 1);
    return { ...axisIn(model, input), step, window: countIn(input, 'window', step) };
  });
  const followed = [...inputs, ...states.flatMap(({ shape }) => shape.filter((extent) => typeof extent !== 'number'))];
  if (followed.some(({ input }) => states.some((state) => state.input === input)))
    damaged('takes a state for an input');
  const outputs = listIn(fields, 'outputs', (output) => readOutput(model, output, inputs[0]?.step));
  const stepsPerCall = optionalCountIn(fields, 'stepsPerCall', 1);
  const priming = optionalCountIn(fields, 'priming');
  const isStepwise =
    inputs.some(({ step, window }) => window > step) ||
    outputs.some(({ kind }) => kind === 'summed' || kind === 'stacked');
  if (isStepwise && stepsPerCall !== 1) damaged('has frames, and more than one of them in a call');
  const plan = {
    states,
    inputs,
    outputs,
    end: endIn(model, fields, states),
    stepsPerCall,
    priming,
    latency: 0,
    delay: 0,
  };
  if (priming && (inputs.length === 0 || isStepwise || priming * inputs[0].step > MAX_SIZE))
    damaged(`has no fitting 'priming'`);
  const stream = withFixedChunk(model, plan);
  const hint = 'Fix the length of a chunk where the stream is made from its source.';
  if ((stream.stepsPerCall ?? 1) > (stepsPerCall ?? 1) && outputs.some(({ kind }) => kind === 'latest'))
    fail(
      'usage',
      'in chunks of a fixed length, an output with no time axis would run on past the end of the sequence',
      { hint },
    );
  if ((priming ?? 0) % (stream.stepsPerCall ?? 1) > 0)
    fail('usage', `the ${priming} steps that prime the stream are not whole chunks`, { hint });
  return { ...model, stream };
}
