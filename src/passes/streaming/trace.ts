// Follows an axis of the inputs through a graph, to see what runs along it.
import type { Node, Region, Value } from '../../ir/graph.ts';
import { shapeOf, type TensorType } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { carriedAxis } from '../axes.ts';
import { type Place, placeAt, regroups, reshapedPlace, WINDOWS } from './axes.ts';

export interface Trace {
  readonly places: ReadonlyMap<Value, Place>;
  /** The nodes that may mix or move the positions of the axis, in order. */
  readonly along: readonly Node[];
}

export const hasRanks = (node: Node<unknown>): boolean =>
  [...node.operands, ...node.outputs].every(({ type }) => type.kind === 'tensor' && type.shape !== undefined);

/** The sequences that a recurrence steps through, and those that it makes. Time is their first axis. */
export function sequencesOf(node: Node<unknown>): { read: Value[]; made: Value[] } | undefined {
  if (ops.isRecurrent(node)) return { read: [node.input(0)], made: [node.output] };
  if (!node.is(ops.Scan)) return undefined;
  const { sliced, collected } = ops.viewScan(node);
  return { read: sliced.map(({ operand }) => operand), made: collected.map(({ output }) => output) };
}

export const isWindowed = ({ op }: Node<unknown>): boolean =>
  WINDOWS.includes(op) || op === ops.ConvTranspose || op === ops.STFT;

/** Where an operand's axis goes, if the node keeps its positions apart and in order. */
function passedOn(node: Node, operand: number, place: Place): Place | undefined {
  const [before, after] = [node.input(operand).shape, node.output.shape];
  if (regroups(node.op)) return reshapedPlace(place, before, after);
  const carried = carriedAxis(node, operand, place.axis);
  if (carried !== undefined) return { ...place, axis: carried };
  const axis = place.axis + after.length - before.length;
  if (operand > 0 || before[place.axis] !== after[axis]) return undefined;
  if (node.op === ops.Slice) return takenOf(node, axis)?.step === 1 ? place : undefined;
  return [ops.Pad, ops.Resize, ops.Expand].some((op) => node.op === op) ? { ...place, axis } : undefined;
}

export function takenOf(
  slice: Node<unknown>,
  axis: number,
  typeOf = (value: Value): TensorType => value.tensor,
): ops.AxisSlice | undefined {
  const [x, starts, ends, axes, steps] = slice.inputs.map((input) => input && typeOf(input));
  return x && starts && ends && ops.resolveSlice(shapeOf(x), [starts, ends, axes, steps])?.[axis];
}

export function trace(graph: Region, seeds: ReadonlyMap<Value, number>): Trace {
  const places = new Map([...seeds].map(([value, axis]) => [value, placeAt(axis)]));
  const along: Node[] = [];
  for (const node of graph.nodes()) {
    const found = node.inputs.flatMap((input, i) => {
      const place = input && places.get(input);
      return place ? [{ input, i, place }] : [];
    });
    if (found.length === 0 || node.op === ops.Shape || node.outputs.length === 0) continue;
    const sequences = sequencesOf(node);
    const passed = hasRanks(node) && !sequences ? found.map(({ i, place }) => passedOn(node, i, place)) : [undefined];
    const [first] = passed;
    if (first && passed.every((place) => place?.axis === first.axis)) {
      for (const output of node.outputs) places.set(output, first);
      continue;
    }
    const { input, place } = found.find(({ input }) => sequences?.read.includes(input)) ?? found[0];
    if (sequences && place.axis > 0) {
      // A recurrence across something else, such as frequency, has time as its batch.
      if (ops.isRecurrent(node) && place.axis === 1) places.set(node.output, { ...place, axis: 2 });
      continue;
    }
    along.push(node);
    // Most such nodes leave the axis where it is: a convolution, or a padding.
    const isKept = ({ type }: Value) =>
      type.kind === 'tensor' && (type.shape?.length ?? 0) >= input.rank && type.shape?.[place.axis] !== 1;
    for (const output of sequences?.made ?? node.outputs.filter(isKept)) places.set(output, place);
  }
  return { places, along };
}

/** Whether a node is a recurrence with a step for each position of the traced axis. */
export const recursAlong = (node: Node, { places }: Trace): boolean =>
  sequencesOf(node)?.read.some((value) => places.get(value)?.axis === 0) ?? false;
