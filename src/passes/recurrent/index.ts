// Raising loops to RNN, GRU and LSTM. docs/recurrences.md describes it.
import type { SourceNode } from '../../base/errors.ts';
import type { Node, Region } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { canonicalize, untilStable } from '../../rewrite/canonicalize.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import type { Rule } from '../../rewrite/rule.ts';
import type { Assumptions } from '../assumptions.ts';
import { perStepRules } from '../loops/index.ts';
import { joinDirections, mergeDirections, orderJoined, turnDirection, undoReversal } from './directions.ts';
import { batchMapped } from './disguises.ts';
import { dropRepadding, runAllSteps, takeLastState } from './lengths.ts';
import { raiseScan, whyNotRaised } from './raise.ts';

/** What becomes of one loop or recurrent operator. */
export interface Recurrence {
  /** The first of the source's nodes that it stands for. */
  readonly node?: SourceNode;
  readonly form: 'RNN' | 'GRU' | 'LSTM' | 'Scan' | 'Loop';
  /** An operator's width, direction and options, or why a loop is none of the three. */
  readonly detail: string;
}

const whenChanged =
  (pass: Pass, then: readonly Pass[]): Pass =>
  (graph, rewriter) => {
    const before = rewriter.count;
    pass(graph, rewriter);
    if (rewriter.count > before) rewriter.run(graph, then);
  };

/** `tidy` is the pipeline's simplification, which runs between the stages and after them. */
export function raiseRecurrences(tidy: Pass, options: Assumptions = {}): Pass {
  const stage = (...rules: Rule[]) => untilStable([whenChanged(canonicalize(rules), [tidy])]);
  const raise = stage(raiseScan(options), runAllSteps, batchMapped);
  const stages = [
    raise,
    // A step may also look up, normalise or classify, and be a cell once that work has left it.
    whenChanged(canonicalize(perStepRules), [tidy, raise]),
    // Padding is undone before a reversal comes between it and its operator, and both before directions are paired.
    stage(runAllSteps, dropRepadding),
    stage(turnDirection, undoReversal, takeLastState),
    stage(mergeDirections, joinDirections, orderJoined),
  ];
  return (graph, rewriter) => {
    if (graph.allNodes().some((node) => node.op === ops.Scan || ops.isRecurrent(node))) rewriter.run(graph, stages);
  };
}

function describeOperator(node: ops.RecurrentNode): string {
  const { op, attrs } = node;
  const { lengths, peepholes } = ops.recurrentOperands(node);
  const usual: readonly string[] = ops.CELL_FAMILIES[op.name as ops.CellKind].functions;
  const isUsual = attrs.activations.every((name, i) => name === usual[i % usual.length]);
  const traits = [
    `${attrs.hidden_size} units`,
    attrs.direction,
    !isUsual && attrs.activations.join('/'),
    attrs.linear_before_reset && 'reset after the product',
    peepholes && 'peepholes',
    lengths && 'lengths',
  ];
  return traits.filter(Boolean).join(', ');
}

/** Every loop and recurrent operator of a graph that has been through `raiseRecurrences`. */
export function listRecurrences(graph: Region, options: Assumptions = {}): Recurrence[] {
  return graph.allNodes().flatMap((candidate: Node<unknown>): Recurrence[] => {
    const [node] = candidate.sources;
    if (ops.isRecurrent(candidate))
      return [{ node, form: candidate.op.name as ops.CellKind, detail: describeOperator(candidate) }];
    if (candidate.is(ops.Scan)) return [{ node, form: 'Scan', detail: whyNotRaised(candidate, options) }];
    return candidate.op === ops.While
      ? [{ node, form: 'Loop', detail: 'it does not take one step for each slice of a sequence' }]
      : [];
  });
}

export const describeRecurrence = ({ node, form, detail }: Recurrence): string =>
  `${node?.name ? `${node.name}: ` : ''}${form === 'Scan' || form === 'Loop' ? `stays a ${form}, because ${detail}` : `${form} (${detail})`}`;
