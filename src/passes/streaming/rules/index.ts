// What becomes of one node of a whole-sequence graph.

import { sameItems } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { option } from '../../../base/option-names.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import type { WindowAttrs } from '../../../ops/nn/window.ts';
import { carriedAxis } from '../../axes.ts';
import { regroups, slides } from '../axes.ts';
import type { Chunk } from '../chunk.ts';
import { cannotStream, type Flow, type Timed } from '../flow.ts';
import { streamAssignment } from './assignments.ts';
import { streamOverKeys } from './attention.ts';
import { streamFolded, streamScatter, streamTransposed } from './overlap-add.ts';
import { LAYOUTS, leadAfter, streamConcat, streamPad } from './padding.ts';
import { pairedOperand, streamPairs, takesShape } from './pairs.ts';
import { spanOf, streamGenerated } from './positions.ts';
import { streamAcross, streamRecurrence, streamScan } from './recurrences.ts';
import { streamExpand, streamGather, streamReshape, streamSlice } from './shapes.ts';
import { streamResize, streamSpectrum, streamWindow } from './windows.ts';

/** An operand with no time axis of its own. A constant may have an entry for each position of the result's, at `axis`. */
function untimedOperand(chunk: Chunk, node: Node, position: number, x: Timed, axis: number): Value {
  const operand = node.input(position);
  const isSpread = node.op.elementwise && isFloat(operand.dtype) && sameItems(x.shape, node.output.shape);
  const uniform = isSpread ? chunk.fillOf(operand) : undefined;
  if (uniform !== undefined) return chunk.b.scalar(operand.dtype, uniform);
  const flow = chunk.need(operand);
  if (flow.kind === 'latest') cannotStream('it gives each position something that is made from the whole sequence');
  const along = operand.shape.findIndex((extent, own) => extent !== 1 && carriedAxis(node, position, own) === axis);
  if (LAYOUTS.includes(node.op) || along < 0) return flow.value;
  if (!operand.constant || x.outer !== 1 || x.inner !== 1 || x.tail < 0)
    cannotStream(
      'an operand has an entry for each position of the sequence',
      `If that is an input, name its axis with ${option('timeAxes')} too.`,
    );
  return spanOf(chunk, x).entriesOf(flow.value, along);
}

/** A node that treats each position alone, or nothing where it does not. */
function streamPointwise(chunk: Chunk, node: Node): Flow[] | undefined {
  const flows = node.inputs.map((operand) => operand && chunk.flows.get(operand));
  const timed = flows.flatMap((flow, i) =>
    flow?.kind === 'timed' ? [{ flow, i, axis: carriedAxis(node, i, flow.axis) }] : [],
  );
  const [first] = timed;
  const { axis } = first;
  if (axis === undefined || timed.some((operand) => operand.axis !== axis)) return undefined;
  const lead = timed.length === 1 ? leadAfter(chunk, node, first.flow, first.i) : undefined;
  const aligned = lead ? [{ ...first.flow, lead }] : chunk.aligned(timed.map(({ flow }) => flow));
  const operands = node.inputs.map((operand, i) => {
    const at = timed.findIndex((each) => each.i === i);
    return at >= 0 || !operand ? aligned[at]?.value : untimedOperand(chunk, node, i, aligned[0], axis);
  });
  return chunk.b.copy(node, operands).map((value) => ({ ...aligned[0], value, axis }));
}

/** A node whose first operand is timed, and whose others may spell out its length. */
function streamShaping(chunk: Chunk, node: Node<unknown>, x: Timed): Flow[] | undefined {
  if (regroups(node.op)) return streamReshape(chunk, node, x);
  if (node.is(ops.Slice)) return streamSlice(chunk, node, x);
  if (node.is(ops.Pad)) return streamPad(chunk, node, x);
  if (node.is(ops.Expand)) return streamExpand(chunk, node, x);
  if (node.is(ops.Resize)) return streamResize(chunk, node, x);
  return ops.isRecurrent(node) && x.axis === 1 ? streamAcross(chunk, node, x) : undefined;
}

/** A node that works along time. */
function streamAlong(chunk: Chunk, node: Node<unknown>, axis: number | undefined): Flow[] | undefined {
  const x = () => chunk.sequence(node.input(0));
  if (node.is(ops.Scan)) return streamScan(chunk, node);
  if (node.is(ops.Concat)) return streamConcat(chunk, node);
  if (node.is(ops.ScatterND)) return streamAssignment(chunk, node) ?? streamScatter(chunk, node);
  if (node.is(ops.ScatterElements)) return streamScatter(chunk, node);
  if (axis === undefined) return undefined;
  if (ops.isRecurrent(node) && axis === 0) return streamRecurrence(chunk, node);
  if (slides(node.op) && axis >= 2) return streamWindow(chunk, node as Node<WindowAttrs>, x());
  if (node.is(ops.ConvTranspose) && axis >= 2) return streamTransposed(chunk, node, x());
  if (node.is(ops.Col2Im) && axis === 2) return streamFolded(chunk, node, x());
  if (node.is(ops.STFT) && axis === 1) return streamSpectrum(chunk, node, x());
  return node.is(ops.Gather) ? streamGather(chunk, node, x()) : undefined;
}

/** A node that reads no sequence is copied. */
function streamTimeless(chunk: Chunk, node: Node): Flow[] {
  const generates = takesShape(node) || node.op === ops.Range;
  if (generates && node.output.tensor.shape?.some(chunk.growsWithTime)) return streamGenerated(chunk, node);
  const flows = node.inputs.map((operand) => operand && chunk.need(operand));
  const latest = flows.filter((flow) => flow?.kind === 'latest');
  const skip = Math.max(0, ...latest.map((flow) => flow.skip));
  const reads = [...new Set(latest.flatMap((flow) => flow.reads))];
  const values = chunk.b.copy(
    node,
    flows.map((flow) => flow?.value),
  );
  return values.map((value) =>
    latest.length > 0 ? { kind: 'latest', value, skip, reads } : { kind: 'steady', value },
  );
}

/** The flows of a node's results, or nothing where no rule knows it. Throws `Unstreamable` where it cannot stream. */
export function streamNode(chunk: Chunk, node: Node): Flow[] | undefined {
  const flows = node.inputs.map((operand) => operand && chunk.flows.get(operand));
  const pairs = streamPairs(chunk, node);
  if (pairs || pairedOperand(chunk, node)) return pairs ?? streamOverKeys(chunk, node);
  if (!flows.some((flow) => flow?.kind === 'timed')) return streamTimeless(chunk, node);
  const x = flows[0]?.kind === 'timed' ? flows[0] : undefined;
  return (x && streamShaping(chunk, node, x)) ?? streamPointwise(chunk, node) ?? streamAlong(chunk, node, x?.axis);
}

export function whyNoRule({ op }: Node): string {
  if (op === ops.While || op === ops.If) return `it hands the whole sequence to a ${op === ops.If ? 'branch' : 'loop'}`;
  if (op === ops.MatMul) return 'it sums over time';
  return /^(Reduce|Arg)/.test(op.name) ? 'it reduces over time' : 'it works on the whole sequence at once';
}
