// Follows an axis of the inputs through a graph, to see what runs along it.

import type { Node, Region, Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { floatOf } from '../../ops/quantized/index.ts';
import { carriedAxis } from '../axes.ts';
import { takenOf } from '../match.ts';
import { plainAxis, regroups, reshapedAxis, slides, type TracedAxis } from './axes.ts';

export interface Trace {
  readonly tracedAxes: ReadonlyMap<Value, TracedAxis>;
  /** The nodes that may mix or move the positions of the axis, in order. */
  readonly along: readonly Node[];
}

const hasRanks = (node: Node<unknown>): boolean =>
  [...node.operands, ...node.outputs].every(({ type }) => type.kind === 'tensor' && type.shape !== undefined);

/** The sequences that a recurrence steps through, and those that it makes. Time is their first axis. */
export function sequencesOf(node: Node<unknown>): { read: Value[]; made: Value[] } | undefined {
  if (ops.isRecurrent(node)) return { read: [node.input(0)], made: [node.output] };
  if (!node.is(ops.Scan)) return undefined;
  const { sliced, collected } = ops.scanParts(node);
  return { read: sliced.map(({ operand }) => operand), made: collected.map(({ output }) => output) };
}

export const isWindowed = ({ op }: Node<unknown>): boolean =>
  slides(floatOf(op)) || floatOf(op) === ops.ConvTranspose || op === ops.STFT;

/** Where an operand's axis goes, if the node keeps its positions apart and in order. */
function passedOn(node: Node, operand: number, traced: TracedAxis): TracedAxis | undefined {
  const before = node.input(operand).shape;
  const after = node.output.shape;
  if (regroups(node.op)) return reshapedAxis(traced, before, after);
  const carried = carriedAxis(node, operand, traced.axis);
  if (carried !== undefined) return { ...traced, axis: carried };
  const axis = traced.axis + after.length - before.length;
  if (operand > 0 || before[traced.axis] !== after[axis]) return undefined;
  if (node.op === ops.Slice) return takenOf(node, axis)?.step === 1 ? traced : undefined;
  return [ops.Pad, ops.Resize, ops.Expand].some((op) => node.op === op) ? { ...traced, axis } : undefined;
}

export function trace(graph: Region, seeds: ReadonlyMap<Value, number>): Trace {
  const tracedAxes = new Map([...seeds].map(([value, axis]) => [value, plainAxis(axis)]));
  const along: Node[] = [];
  for (const node of graph.nodes()) {
    const found = node.inputs.flatMap((input, i) => {
      const traced = input && tracedAxes.get(input);
      return traced ? [{ input, i, traced }] : [];
    });
    if (found.length === 0 || node.op === ops.Shape || node.outputs.length === 0) continue;
    const sequences = sequencesOf(node);
    const passed = hasRanks(node) && !sequences ? found.map(({ i, traced }) => passedOn(node, i, traced)) : [undefined];
    const [first] = passed;
    if (first && passed.every((traced) => traced?.axis === first.axis)) {
      for (const output of node.outputs) tracedAxes.set(output, first);
      continue;
    }
    const { input, traced } = found.find(({ input }) => sequences?.read.includes(input)) ?? found[0];
    if (sequences && traced.axis > 0) {
      // A recurrence across something else, such as frequency, has time as its batch.
      if (ops.isRecurrent(node) && traced.axis === 1) tracedAxes.set(node.output, { ...traced, axis: 2 });
      continue;
    }
    along.push(node);
    // Most such nodes leave the axis where it is: a convolution, or a padding.
    const isKept = ({ type }: Value) =>
      type.kind === 'tensor' && (type.shape?.length ?? 0) >= input.rank && type.shape?.[traced.axis] !== 1;
    for (const output of sequences?.made ?? node.outputs.filter(isKept)) tracedAxes.set(output, traced);
  }
  return { tracedAxes, along };
}

/** Whether a node is a recurrence with a step for each position of the traced axis. */
export const recursAlong = (node: Node, { tracedAxes }: Trace): boolean =>
  sequencesOf(node)?.read.some((value) => tracedAxes.get(value)?.axis === 0) ?? false;
