// The user's inputs as calls of a model. One set of arrays may hold many, stacked on a first axis.
import { range, sum } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import { fail, locate } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import { sameName } from '../../base/text.ts';
import type { Dim } from '../../dim/index.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import { Scan } from '../../ops/index.ts';
import { carriedAxis, keepsElementOrder } from '../../passes/axes.ts';
import { loopOf } from '../../passes/loops/loop.ts';
import { type Feeds, fromOutput, matchFeeds, toOutput } from '../../pipelines/tensors.ts';
import type { QuantizeOptions } from './options.ts';

/** Calls that follow one another from a model's first state. For a stream with a time axis, each is a whole sequence. */
export type Sample = readonly Feeds[];

/** A larger batch is run in parts, so that memory does not grow with it. */
const BATCH_BYTES = 2 ** 20;

function rows(tensor: Tensor, from: number, count: number): Tensor {
  const [length, ...rest] = tensor.dims;
  const taken = Math.min(count, length - from);
  const width = tensor.size / length;
  return tensor.excerpt(from * width, taken * width).reshape([taken, ...rest]);
}

const inParts = (tensor: Tensor, count: number): Tensor[] =>
  range(Math.ceil(tensor.dims[0] / count)).map((i) => rows(tensor, i * count, count));

const shapeOf = ({ type }: Value) => (type.kind === 'tensor' ? type.shape : undefined);

/** The part for each call, where a tensor has an axis too many, or several times the batch that the model fixes. */
function unstacked({ graph, stream }: Model, input: number, tensor: Tensor): Tensor[] | undefined {
  const shape = graph.params[input] && shapeOf(graph.params[input]);
  if (shape && tensor.rank === shape.length + 1) return range(tensor.dims[0]).map((i) => tensor.row(i));
  const batch = shape?.[0];
  const isTime = stream?.inputs.some((timed) => timed.input === input && timed.axis === 0);
  const isMultiple = typeof batch === 'number' && tensor.dims[0] > batch && tensor.dims[0] % batch === 0;
  return isMultiple && !isTime ? inParts(tensor, batch) : undefined;
}

/** Whether a node is known to relate the positions on an axis of that size, as a recurrence does along time. */
function mixes(node: Node, size: Dim): boolean {
  const { op, inputs } = node;
  if (op === Scan) return loopOf(node).sliced.some(({ operand }) => shapeOf(operand)?.[0] === size);
  const isRanked = [...node.operands, ...node.outputs].every(shapeOf);
  if (!isRanked || !(op.alongAxis || op.mapAxis) || keepsElementOrder(op)) return false;
  return inputs.some((input, i) =>
    input?.shape.some((each, axis) => each === size && carriedAxis(node, i, axis) === undefined),
  );
}

/** Whether all of a model's inputs and outputs begin with one open size, whose items have nothing to do with each other. */
function hasOpenBatch({ graph }: Model): boolean {
  const [first, ...others] = [...graph.params, ...graph.results].map((port) => shapeOf(port)?.[0]);
  if (first === undefined || typeof first === 'number' || others.some((size) => size !== first)) return false;
  return !graph.allNodes().some((node) => mixes(node, first));
}

function callsIn(model: Model, feeds: Feeds): Feeds[] {
  const arrays = Object.entries(feeds).map(([name, feed]) => {
    const input = model.inputs.findIndex((port) => sameName(port.name, name));
    const tensor = fromOutput({ ...feed, type: feed.type ?? model.graph.params[input]?.dtype });
    if (isFloat(tensor.dtype) && tensor.numbers().some(Number.isNaN)) fail('invalid-input', `'${name}' holds NaN`);
    return { name, tensor, parts: unstacked(model, input, tensor) };
  });
  const bytes = sum(arrays.map(({ tensor }) => tensor.byteLength));
  if (bytes > BATCH_BYTES && hasOpenBatch(model) && !model.stream && !model.kept)
    for (const array of arrays)
      array.parts ??= inParts(array.tensor, Math.ceil((array.tensor.dims[0] * BATCH_BYTES) / bytes));
  const [count = 1, ...others] = new Set(arrays.flatMap(({ parts }) => parts?.length ?? []));
  if (others.length > 0) fail('invalid-input', `one array holds ${count} inputs, and another holds ${others[0]}`);
  return range(count).map((i) =>
    Object.fromEntries(arrays.map(({ name, tensor, parts }) => [name, toOutput(parts?.[i] ?? tensor)])),
  );
}

function samplesIn(model: Model, feeds: Feeds): Sample[] {
  const calls = callsIn(model, feeds);
  const { stream, kept } = model;
  // A stream checks its own.
  if (!stream) for (const call of calls) matchFeeds(model, call);
  const followOn = stream ? stream.inputs.length === 0 : kept;
  return followOn ? [calls].filter(({ length }) => length > 0) : calls.map((call) => [call]);
}

export function samplesOf(model: Model, calibration: NonNullable<QuantizeOptions['calibrate']>): Sample[] {
  const samples = [...calibration.entries()].flatMap(([key, feeds]) => {
    try {
      return samplesIn(model, feeds);
    } catch (error) {
      throw locate(error, { file: typeof key === 'string' ? key : `the calibration inputs at index ${key}` });
    }
  });
  return samples.length > 0 ? samples : fail('invalid-input', 'there are no inputs to calibrate on');
}
