// Which values an input may hold, judged by what the graph does with it.
import { isFloat, isInteger } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { type AnyOp, operandSpec } from '../../ir/op.ts';
import { numberIn, staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';

/** What one use asks of an input. */
export type Demand =
  /** A whole number below `limit`. */
  | { readonly kind: 'index'; readonly limit: number }
  /** A whole number from 1 to `limit`. */
  | { readonly kind: 'length'; readonly limit: number }
  /** Its elements are the parts that an axis of this length is split into. */
  | { readonly kind: 'parts'; readonly limit: number }
  /** It is compared with this, as a mode or a sample rate is. */
  | { readonly kind: 'choice'; readonly value: number }
  | { readonly kind: 'positive' };

/** Besides those that only move elements: the operators whose result holds what their operands do, or near enough. */
const CARRIERS: readonly AnyOp[] = [
  ...[ops.Cast, ops.Reshape, ops.Squeeze, ops.Unsqueeze, ops.Where, ops.Clip, ops.Min, ops.Max],
  ...[ops.ListFromTensor, ops.SequenceAt, ops.ReverseSequence],
];
const ORDERINGS: readonly AnyOp[] = [ops.Less, ops.LessOrEqual, ops.Greater, ops.GreaterOrEqual];
const LOSSES: readonly AnyOp[] = [ops.NegativeLogLikelihoodLoss, ops.SoftmaxCrossEntropyLoss];

const upTo = (kind: 'index' | 'length' | 'parts', limit: Dim | undefined): Demand | undefined =>
  typeof limit === 'number' && limit > 0 ? { kind, limit } : undefined;

/** The end of the Range that a value is an arrangement of. */
function rangeEnd({ producer }: Value): number | undefined {
  if (producer?.op === ops.Range) return numberIn(producer.input(1).tensor);
  return producer && (producer.op.moves || CARRIERS.includes(producer.op)) ? rangeEnd(producer.input(0)) : undefined;
}

function demandOf(node: Node<unknown>, position: number): Demand | undefined {
  const { op } = node;
  const first = node.inputs[0]?.type;
  const other = node.inputs[1 - position];
  const shape = (first?.kind === 'tensor' && first.shape) || [];
  if (op === ops.Log || op === ops.Sqrt) return { kind: 'positive' };
  if (op === ops.OneHot) return other && position === 0 ? upTo('index', numberIn(other.tensor)) : undefined;
  if (ORDERINGS.includes(op)) return other && upTo('length', rangeEnd(other));
  if (op === ops.Equal) {
    const value = other && other.dtype !== 'string' ? numberIn(other.tensor) : undefined;
    return value === undefined ? undefined : { kind: 'choice', value };
  }
  if (position === 4 && ops.isRecurrent(node)) return upTo('length', shape[0]);
  if (position !== 1) return undefined;
  if (node.is(ops.Gather) || node.is(ops.GatherElements) || node.is(ops.ScatterElements))
    return upTo('index', shape.at(node.attrs.axis));
  if (node.is(ops.GatherND) || op === ops.ScatterND) {
    const from = node.is(ops.GatherND) ? node.attrs.batch_dims : 0;
    const depth = node.input(1).tensor.shape?.at(-1);
    const indexed = typeof depth === 'number' ? staticShape(shape.slice(from, from + depth)) : undefined;
    return indexed?.length ? upTo('index', Math.min(...indexed)) : undefined;
  }
  if (node.is(ops.Split) || node.is(ops.SplitToSequence)) return upTo('parts', shape.at(node.attrs.axis));
  if (node.is(ops.ReverseSequence)) return upTo('length', shape[node.attrs.time_axis]);
  return LOSSES.includes(op) ? upTo('index', shape[1]) : undefined;
}

/** The values that hold the elements of a node's operand. A region's last parameters are its owner's last operands. */
function carriedOn({ op, inputs, outputs, regions }: Node, position: number): readonly Value[] {
  if (regions.length > 0) {
    const hidden = op === ops.While ? 2 : op === ops.If ? 1 : 0;
    return position < hidden ? [] : regions.flatMap(({ params }) => params.at(position - inputs.length) ?? []);
  }
  const isData = op === ops.Cast || ['same', 'list'].includes(operandSpec(op, position)?.kind ?? '');
  return isData && (op.moves || CARRIERS.includes(op)) ? outputs : [];
}

/** All that is asked of an input. Ids may come as floats, so those are followed through their casts. */
export function demandsOn(input: Value): Demand[] {
  const demands: Demand[] = [];
  const reached = new Set([input]);
  for (const value of reached) {
    for (const user of value.users) {
      for (const [position, operand] of user.inputs.entries()) {
        if (operand !== value) continue;
        const demand = demandOf(user, position);
        const applies = demand?.kind === 'positive' ? isFloat(value.dtype) : isInteger(value.dtype);
        if (demand && applies) demands.push(demand);
        for (const next of carriedOn(user, position)) reached.add(next);
      }
    }
  }
  return demands;
}
