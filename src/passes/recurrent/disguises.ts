// What may hide a cell in its loop. Each is undone only on trial, so a loop that is no cell stays as it was.
import { complete, isDefined } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import { hasEffect, isUsed, type Value } from '../../ir/graph.ts';
import type { Guard } from '../../ir/op.ts';
import { concat, reshape, sizeOf, sizesOf, sliceAxis, vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { AllSteps, drawsUniformly } from '../loops/hoist/all-steps.ts';
import { paramsOf, type ScanLoop, scanRule } from '../loops/loop.ts';
import { dependents, sameShape } from '../match.ts';

/** An edited view of the loop, or the same one. */
type Edit = (loop: ScanLoop, b: Builder) => ScanLoop;

/** The number that a guard holds an open size to. */
function sizeUnder({ left, right }: Guard, size: dim.Dim): number | undefined {
  const solutions = [dim.sub(left, right), dim.sub(right, left)].map((zero) => dim.sub(size, zero));
  return solutions.find((solution): solution is number => typeof solution === 'number' && solution > 0);
}

/** A size that an input leaves open may be fixed by the step: its width by the weights, or its batch by the state. */
const fixSizes: Edit = (loop, b) => {
  const guards = loop.body.nodes().flatMap((node) => node.guards);
  const under = (relation: Guard['relation'], size: dim.Dim) =>
    typeof size === 'number'
      ? undefined
      : guards.map((guard) => (guard.relation === relation ? sizeUnder(guard, size) : undefined)).find(isDefined);
  const isSeen = (size: dim.Dim) =>
    loop.collected.some(({ result }) => result.shape.includes(size)) ||
    loop.body.nodes().some(({ op }) => op === ops.Shape || op === ops.Size);
  const fixed = (start: Value) =>
    start.shape.reduce<Value>((x, size, axis) => {
      if (axis === 0) return x;
      const exact = under('equal', size);
      if (exact) return reshape(b, x, sizesOf(b, x).with(axis, exact));
      // One row is broadcast against the state. A cell keeps its rows apart, so that may as well be done first.
      const rows = isSeen(size) ? undefined : under('oneOrEqual', size);
      return rows && rows > 1 ? b.op(ops.Expand, [x, vectorOf(b, sizesOf(b, x).with(axis, rows))]) : x;
    }, start);
  const sliced = loop.sliced.map(({ param, operand }) => ({ param, operand: fixed(operand) }));
  return sliced.every(({ operand }, i) => operand === loop.sliced[i].operand) ? loop : { ...loop, sliced };
};

/** A dropout's masks are drawn for all the steps at once, and become inputs. */
const drawFirst: Edit = (loop, b) => {
  const { body } = loop;
  const draws = body.nodes().filter(drawsUniformly);
  if (draws.length === 0) return loop;
  const data = dependents(body, paramsOf([...loop.state, ...loop.sliced]), { byChance: false });
  const drawn = new Set(draws.map(({ output }) => output));
  for (const node of body.nodes()) {
    const isOfDraws =
      node.operands.some((x) => drawn.has(x)) && node.operands.every((x) => drawn.has(x) || !data.has(x));
    if (node.op.elementwise && isOfDraws) drawn.add(node.output);
  }
  const steps = new AllSteps(b, loop);
  const masks = [...drawn].filter(({ users }) => [...users].some(({ outputs }) => !drawn.has(outputs[0])));
  const operands = complete(masks.map((mask) => steps.of(mask)));
  return operands
    ? { ...loop, sliced: [...loop.sliced, ...masks.map((param, i) => ({ param, operand: operands[i] }))] }
    : loop;
};

/** Under teacher forcing a step hands the next its input. That state is the sequence, one step late. */
const delayInputs: Edit = (loop, b) => {
  const { body, reverse } = loop;
  const stateful = dependents(body, paramsOf(loop.state));
  const steps = new AllSteps(b, loop);
  const delayed = loop.state.flatMap(({ param, operand, result, output }) => {
    const handed = !reverse && !stateful.has(result) && !isUsed(output) && sameShape(param, result) && steps.of(result);
    if (!handed) return [];
    const all = concat(b, [b.op(ops.Unsqueeze, [operand, [0]]), handed], 0);
    return [{ param, operand: sliceAxis(b, all, 0, 0, sizeOf(b, handed, 0)) }];
  });
  const state = loop.state.filter(({ param }) => !paramsOf(delayed).includes(param));
  return delayed.length > 0 ? { ...loop, state, sliced: [...loop.sliced, ...delayed] } : loop;
};

/** The loop without those disguises, or the same view where it has none. */
export const undisguised: Edit = (loop, b) =>
  [drawFirst, delayInputs, fixSizes].reduce((edited, edit) => edit(edited, b), loop);

/** A `map_fn` over a recurrence is one recurrence with a larger batch. */
export const batchMapped = scanRule('batch-mapped-recurrence', (loop, b) => {
  const nodes = loop.body.nodes();
  if (loop.state.length > 0 || !nodes.some(ops.isRecurrent) || nodes.some(hasEffect)) return undefined;
  const steps = new AllSteps(b, loop);
  return complete(loop.collected.map(({ result }) => steps.of(result)));
});
