import { range } from '../../../base/arrays.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as options from '../../../codec/tflite/options.ts';
import * as dim from '../../../dim/index.ts';
import { isUsed, type Node, Value } from '../../../ir/graph.ts';
import { refuse } from '../../../ir/op.ts';
import { tensorType } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { apply, Result, resultsOf, settings, typeLike } from '../calls.ts';
import { cast, type Row, row } from './table.ts';

/** A constant is written again wherever it is read. */
const isPassed = (param: Value): boolean => isUsed(param) && !param.constant;

function branch(node: Node<unknown>) {
  const [condition, ...captured] = node.operands;
  if (node.regions.some(({ traps }) => traps)) return refuse('a branch can only fail');
  const passed = (_: Value, i: number) => node.regions.some(({ params }) => isPassed(params[i]));
  const subgraphs = node.regions.map((region, i) => ({
    field: `${i === 0 ? 'then' : 'else'}_subgraph_index`,
    params: region.params.filter(passed),
    results: region.results,
    region,
  }));
  const types = node.outputs.map(({ tensor }) => tensor);
  const operands = [condition, ...captured.filter(passed)];
  const call = { builtin: 'IF', operands, types, subgraphs, settings: settings(options.If, {}) };
  return types.length > 0 ? resultsOf(call) : new Result(call);
}

/** The axes along which a state grows, perhaps from nothing. WHILE fails on a state with no elements. */
export function axesFromEmpty({ operand, param }: ops.Passed): number[] {
  const [first = [], later] = [operand, param].map(({ type }) => (type.kind === 'tensor' ? type.shape : undefined));
  return range(first.length).filter((axis) => later && first[axis] !== later[axis] && !dim.provedLess(0, first[axis]));
}

/** Whether a loop has only a condition, and a state that WHILE can carry. */
export const isBare = ({ limit, iteration, collected, condition, nextCondition, state }: ops.WhileParts): boolean =>
  !limit &&
  !isUsed(iteration) &&
  collected.length === 0 &&
  condition.rank + nextCondition.rank === 0 &&
  state.every((each) => axesFromEmpty(each).length === 0);

/** The condition goes round with the state, and so does whatever the body reads from outside. */
function loop(node: ops.WhileNode) {
  const parts = ops.whileParts(node);
  const { body, condition, nextCondition, state, invariants } = parts;
  if (!isBare(parts)) return refuse('WHILE neither counts its steps nor collects their results');
  const going = new Value(tensorType('bool', []), body);
  const passed = invariants.filter(({ param }) => isPassed(param));
  const params = [going, ...[...state, ...passed].map(({ param }) => param)];
  const results = [nextCondition, ...state.map(({ result }) => result), ...passed.map(({ param }) => param)];
  const [ended, ...last] = resultsOf({
    builtin: 'WHILE',
    operands: [condition, ...[...state, ...passed].map(({ operand }) => operand)],
    types: [going, ...node.outputs, ...passed.map(({ operand }) => operand)].map(({ tensor }) => tensor),
    settings: settings(options.While, {}),
    subgraphs: [
      { field: 'cond_subgraph_index', params, results: [going] },
      { field: 'body_subgraph_index', params, results, region: body },
    ],
  });
  return [...last.slice(0, state.length), ended];
}

/** TFLite has no assertion, but a GATHER fails where it goes out of range. */
function assertion(node: Node<unknown>) {
  const condition = node.input(0);
  const index = cast(apply('LOGICAL_NOT', [condition], condition.tensor), 'int32');
  return apply('GATHER', [Tensor.vector('float32', [0]), index], typeLike(index, 'float32'));
}

export const CONTROL: readonly Row[] = [row(ops.If, branch), row(ops.While, loop), row(ops.Assert, assertion)];
