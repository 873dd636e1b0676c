// Choosing steps of a sequence. CNTK's slices, gathers and scatters are all Where, PackedIndex and one of the two moves.
import { fail } from '../../../base/errors.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  countTo,
  filled,
  int64,
  productOf,
  reshape,
  sizeOf,
  sliceAxis,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type Call, type Converters, takes } from '../call.ts';
import { type Graph, isDelay } from '../graph.ts';
import {
  asSamples,
  dynamicSizes,
  laidOut,
  type Operand,
  padded,
  requireSequence,
  type Span,
  sampleSizes,
  withSampleShape,
} from '../operand.ts';

function holds(graph: Graph, edge: string | undefined, number: number): boolean {
  const value = graph.composite.variables.get(edge ?? '')?.value;
  return value?.size === 1 && value.numbers()[0] === number;
}

/** Zeros that are shifted against an initial 1 mark the first or the last steps. */
function endOf(graph: Graph, edge: string): Span | undefined {
  const node = graph.producerOf(edge);
  if (!node || !isDelay(node)) return undefined;
  const [shifted, initial] = graph.inputsOf(node);
  const spread = graph.producerOf(shifted);
  if (spread?.op !== 'ReconcileDynamicAxis' || !holds(graph, graph.inputsOf(spread)[0], 0) || !holds(graph, initial, 1))
    return undefined;
  const offset = Number(node.attributes.get('offset'));
  return node.op === 'PastValue' ? { begin: 0, end: offset } : { begin: -offset, end: 0 };
}

function boundOf(graph: Graph, edge: string): Span | undefined {
  const node = graph.producerOf(edge);
  if (node?.op !== 'Minus') return endOf(graph, edge);
  const [one, flags] = graph.inputsOf(node);
  const others = holds(graph, one, 1) ? endOf(graph, flags) : undefined;
  return others && { begin: others.end, end: others.begin };
}

/** The steps that flags choose, where they are spelt as CNTK spells a slice. */
function spanOf(graph: Graph, edge: string): Span | undefined {
  const node = graph.producerOf(edge);
  if (node?.op !== 'ElementTimes') return boundOf(graph, edge);
  const [p, q] = graph.inputsOf(node).map((factor) => boundOf(graph, factor));
  if (!p || !q || (p.begin && q.begin) || (p.end && q.end)) return undefined;
  return { begin: p.begin || q.begin, end: p.end || q.end };
}

/** Positions of [steps?, batch], as rows of the sequence with its two dynamic axes merged. */
function packed(b: Builder, positions: Value, x: Operand): Value {
  const { add, mul } = arithmetic(b);
  const rows = sizeOf(b, x.value, 1);
  return add(mul(int64(b, positions), rows), countTo(b, rows));
}

/** One step of each row. A negative position counts from the row's end. */
export function stepAt(b: Builder, x: Operand, position: number): Operand {
  if (position >= 0 || !x.lengths) return { value: b.op(ops.Gather, [x.value, position]), dynamic: 1 };
  const positions = b.op(ops.Max, [b.op(ops.Add, [x.lengths, position]), 0]);
  return { value: b.op(ops.Gather, [asSamples(b, x), packed(b, positions, x)]), dynamic: 1 };
}

/** What CNTK forgives, so that three flags of a third make one step. */
const ROUNDING = 1 - 2 ** -23;

/** A flag is a count: a step is taken again for as long as the result is shorter than the flags' running sum. */
function where({ b, attrs, node, graph }: Call, flags: Operand): Operand {
  const [scale, added] = ['Scaling', 'Additive'].map((kind) => attrs.raw(`newSequenceAxisLength${kind}Factor`));
  const span = spanOf(graph, graph.inputsOf(node)[0]);
  const counts = ops.castTo(b, padded(b, withSampleShape(b, requireSequence(flags), [])), 'float64');
  const sums = b.op(ops.Mul, [b.op(ops.CumSum, [counts, 0]), ROUNDING]);
  const totals = b.op(ops.Max, [b.op(ops.ReduceMax, [sums, [0]], { keepdims: false }), 0]);
  const firstReaching = (places: Value | number) => {
    const reached = ops.castTo(b, b.op(ops.Less, [places, sums]), 'float32');
    return ops.castTo(b, b.op(ops.ArgMax, [reached], { axis: -2, keepdims: false }), flags.value.dtype);
  };
  if (scale === 0 && added === 1) return { value: firstReaching(0), dynamic: 1, span };
  const lengths = int64(b, b.op(ops.Ceil, [totals]));
  const places = countTo(b, b.op(ops.ReduceMax, [lengths], { keepdims: false }));
  return { value: firstReaching(unsqueeze(b, ops.castTo(b, places, 'float64'), [1, 2])), dynamic: 2, lengths, span };
}

function gatherPacked({ b }: Call, x: Operand, positions: Operand): Operand {
  const { span, dynamic } = positions;
  requireSequence(x);
  if (span && dynamic === 1) return stepAt(b, x, span.begin);
  if (span && !x.lengths) return laidOut(x, sliceAxis(b, x.value, 0, span.begin, span.end || dim.MAX_EXTENT));
  return laidOut(positions, b.op(ops.Gather, [asSamples(b, x), packed(b, positions.value, x)]));
}

function scatterPacked({ b }: Call, x: Operand, positions: Operand, like: Operand): Operand {
  if (x.dynamic !== positions.dynamic) fail('ill-typed', 'the values and their positions differ in dynamic axes');
  const steps = dynamicSizes(b, requireSequence(like));
  const sample = sampleSizes(b, x);
  const zeros = filled(b, x.value.dtype, vectorOf(b, [productOf(b, steps), ...sample]));
  const rows = unsqueeze(b, packed(b, positions.value, like), [positions.dynamic]);
  const scattered = b.op(ops.ScatterND, [zeros, rows, padded(b, laidOut(positions, x.value))], { reduction: 'add' });
  return laidOut(like, reshape(b, scattered, [...steps, ...sample]));
}

export const STEPS: Converters = {
  Where: takes(1, where),
  PackedIndex: takes(2, (_call, _sequence, positions) => positions),
  GatherPacked: takes(2, gatherPacked),
  ScatterPacked: takes(3, scatterPacked),
};
