// Loops of a known length as straight-line code.
import { complete, range } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { numberIn } from '../../../ir/types.ts';
import { filled } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { shapeBefore } from '../lists/sizes.ts';
import { bound, type Copies, type Loop, loopRule, stepsOf, takesAStep, whileRule } from '../loop.ts';

/** The steps one after another. There must be at least one. */
export function unrolled(b: Builder, loop: Loop, steps: number): Copies {
  const { body, state, sliced, collected } = loop;
  const shared = bound(loop.invariants);
  const constants = body.nodes().flatMap((node) => (node.is(ops.Constant) ? [node.output] : []));
  b.transplant(body, shared, constants);
  const wanted = [...state, ...collected].map(({ result }) => result);
  const rows: Value[][] = new Array(steps);
  const front = b.ints([0]);
  let carried = state.map(({ operand }) => operand);
  for (const t of loop.kind === 'scan' && loop.reverse ? range(steps).reverse() : range(steps)) {
    const known = new Map([...shared, ...state.map(({ param }, i) => [param, carried[i]] as const)]);
    const iteration = b.scalar('int64', t);
    if (loop.kind === 'while') known.set(loop.iteration, iteration);
    for (const { param, operand } of sliced) known.set(param, b.op(ops.Gather, [operand, iteration]));
    const results = b.transplant(body, known, wanted, { effects: true });
    carried = results.slice(0, state.length);
    rows[t] = results.slice(state.length).map((result) => b.op(ops.Unsqueeze, [result, front]));
  }
  const joined = (parts: readonly Value[]) => (steps === 1 ? parts[0] : b.op(ops.Concat, parts, { axis: 0 }));
  return new Map([
    ...state.map(({ output }, i) => [output, carried[i]] as const),
    ...collected.map(({ output }, i) => [output, joined(rows.map((row) => row[i]))] as const),
  ]);
}

/** What a loop gives when it takes no step, unless the shape of what it collects cannot be had without it. */
function skipped(b: Builder, { state, collected }: Loop, node: Node<unknown>): readonly Value[] | undefined {
  const empties = collected.map(({ output }) => {
    const shape = shapeBefore(b, node, output.shape.with(0, 0));
    return shape && filled(b, output.dtype, shape);
  });
  return complete([...state.map(({ operand }) => operand), ...empties]);
}

export const dropIdleLoop = loopRule('drop-idle-loop', (loop, b, node) =>
  stepsOf(loop) === 0 ? skipped(b, loop, node) : undefined,
);

function takesOneStep(loop: Loop): boolean {
  if (loop.kind === 'scan') return stepsOf(loop) === 1;
  const stops = numberIn(loop.limit?.tensor) === 1 || loop.tests.some((test) => numberIn(test.tensor) === 0);
  return stops && takesAStep(loop);
}

const inlineOneStep = (loop: Loop, b: Builder) => (takesOneStep(loop) ? unrolled(b, loop, 1) : undefined);

export const inlineOneStepWhile = whileRule('inline-one-step', inlineOneStep);

/** Not part of the general clean-up, since a Scan of one step may yet be recognised as a recurrent operator. */
export const inlineOneStepLoop = loopRule('inline-one-step', inlineOneStep);
