// The operators that hand edges on, or run bodies. They may be given only some of their operands.
import { repeat, sameItems } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { evaluateConstant } from '../../interp/constants.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { numberIn } from '../../ir/types.ts';
import { notEqual } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { buildLoop } from '../common/loops.ts';
import { Blocked } from '../common/values.ts';
import { type Edge, realTensor, Variable } from '../tf-ops/converter.ts';
import { assertion } from '../tf-ops/operators/assertions.ts';
import { startOfLoop } from '../tf-ops/ragged-lists.ts';
import { edgeIn, flatten, type Slot, unflatten } from '../tf-ops/slots.ts';
import { LOOP_VARIABLE } from './frames.ts';
import type { Body, TfNode } from './graph.ts';
import { assignedOperands, isInvariant, liveVariables } from './plan.ts';
import type { Scope, Site } from './scope.ts';
import { restore } from './variables.ts';

const bodiesOf = (node: TfNode): readonly Body[] => node.bodies?.() ?? [];

const valueIn = (scope: Scope, slot: Slot): Value => realTensor(scope.dereference(edgeIn(slot)));

/** A scalar is true unless it is zero, and any other tensor unless it is empty. */
function truthOf(b: Builder, x: Value): Value {
  if (x.tensor.shape?.length) return notEqual(b, b.op(ops.Size, [x]), 0);
  return x.dtype === 'bool' ? x : notEqual(b, x, Tensor.zeros(x.dtype, []));
}

/** The variables that a node's bodies assign. They go through it as extra state or results. */
const assignedBy = ({ node, operands }: Site): Variable[] => [
  ...new Set(
    assignedOperands(node)
      .flatMap((position) => operands[position] ?? [])
      .filter((slot) => slot instanceof Variable),
  ),
];

/** Where an operand could not be converted, goes through the bodies only to list what else cannot be. */
function stopIfBlocked(site: Site): void {
  const { scope, node, operands, wanted } = site;
  const blocked = operands.find((slot) => slot instanceof Blocked);
  if (!blocked) return;
  const body = bodiesOf(node).at(-1);
  if (node.op === 'While' && body)
    scope.inside(scope.b.nested()).run(body, repeat(blocked, operands.length), wanted, site);
  throw blocked;
}

function placed(positions: readonly number[], edges: readonly Slot[], rest: readonly Slot[] = []): Slot[] {
  const slots = [...rest];
  for (const [i, position] of positions.entries()) slots[position] = edges[i];
  return slots;
}

/** Runs `first` where the condition holds, and otherwise goes on to the next. The last body needs no condition. */
function choose(site: Site, conditionFor: (b: Builder, index: number) => Value): Slot[] {
  stopIfBlocked(site);
  const bodies = bodiesOf(site.node);
  const args = site.operands.slice(1);
  const wanted = [...site.wanted];
  const assigned = assignedBy(site);
  const from = (scope: Scope, index: number): Edge[] => {
    const take = (inner: Scope) => {
      const results = inner.run(bodies[index], args, wanted, site);
      return wanted.map((position) => inner.dereference(edgeIn(results[position])));
    };
    const pass = (inner: Scope) => from(inner, index + 1);
    if (index === bodies.length - 1) return take(scope);
    const condition = conditionFor(scope.b, index);
    const known = numberIn(condition.tensor) ?? evaluateConstant(condition)?.item();
    if (known !== undefined) return known ? take(scope) : pass(scope);
    let like: Edge[] = [];
    let blocked: Blocked | undefined;
    const branch = (build: typeof take) => (b: Builder) => {
      const inner = scope.inside(b);
      try {
        like = build(inner);
      } catch (error) {
        // The other branch may have obstacles of its own to list.
        if (!(error instanceof Blocked) || blocked || build === pass) throw error;
        blocked = error;
      }
      if (blocked && build === pass) throw blocked;
      return [...assigned.map((variable) => inner.read(variable)), ...flatten(like)];
    };
    const values = ops.buildIf(scope.b, condition, branch(take), branch(pass));
    for (const [i, variable] of assigned.entries()) scope.variables.set(variable, values[i]);
    return unflatten(values.slice(assigned.length), like);
  };
  return placed(wanted, from(site.scope, 0));
}

/** Thrown out of a step that gives a list its type, with the operands to start again from. */
class Retyped extends Error {
  operands: readonly Slot[] = [];
}

function loop(site: Site): Slot[] {
  stopIfBlocked(site);
  const { scope, node, operands, wanted } = site;
  const [test, step] = bodiesOf(node);
  const carried = [...liveVariables([test, step], wanted)].filter((i) => !isInvariant(node, i)).sort((a, b) => a - b);
  const assigned = assignedBy(site);
  const initial = carried.map((i) => scope.dereference(edgeIn(operands[i])));
  const enter = (inner: Scope, values: readonly Value[]) => {
    for (const [i, variable] of assigned.entries()) inner.variables.set(variable, values[i]);
    return placed(carried, unflatten(values.slice(assigned.length), initial), operands);
  };
  const leave = (inner: Scope, edges: readonly Edge[]) => {
    const condition = truthOf(inner.b, valueIn(inner, inner.run(test, placed(carried, edges, operands), [0], site)[0]));
    return { condition, state: [...assigned.map((variable) => inner.read(variable)), ...flatten(edges)] };
  };
  const build = (b: Builder, params: readonly Value[]) => {
    const inner = scope.inside(b);
    const results = inner.run(step, enter(inner, params), carried, site);
    const edges = carried.map((i) => inner.dereference(edgeIn(results[i])));
    const starts = initial.map((edge, i) => startOfLoop(scope.b, edge, edges[i]));
    if (sameItems(starts, initial)) return leave(inner, edges);
    throw Object.assign(new Retyped(), { operands: placed(carried, starts, operands) });
  };
  try {
    return enter(scope, buildLoop(scope.b, leave(scope, initial), build));
  } catch (error) {
    if (error instanceof Retyped) return loop({ ...site, operands: error.operands });
    throw error;
  }
}

const forward = ({ scope, operands }: Site): Slot[] => operands.map((slot) => scope.dereference(slot));

/** A Switch is met only inside a branch, where the side that is read is the one that was taken. */
const gate = ({ operands: [slot], wanted }: Site): Slot[] => placed([...wanted], repeat(slot, wanted.size));

function merge({ operands }: Site): readonly Slot[] {
  return operands.length === 1 ? operands : fail('unsupported', 'a Merge whose operands no one Switch tells apart');
}

function input({ scope, node }: Site): Slot[] {
  return [scope.environment.placeholder(node)];
}

const TABLE: Readonly<Record<string, (site: Site) => readonly Slot[]>> = {
  PartitionedCall: (site) => site.scope.run(bodiesOf(site.node)[0], site.operands, site.wanted, site),
  While: loop,
  If: (site) => choose(site, (b) => truthOf(b, valueIn(site.scope, site.operands[0]))),
  Case: (site) => choose(site, (b, index) => b.op(ops.Equal, [valueIn(site.scope, site.operands[0]), index])),
  Identity: forward,
  IdentityN: ({ operands }) => operands,
  RefIdentity: ({ operands }) => operands,
  NextIteration: forward,
  RefNextIteration: ({ operands }) => operands,
  LoopCond: forward,
  Print: forward,
  PlaceholderWithDefault: forward,
  Switch: gate,
  RefSwitch: gate,
  _SwitchN: gate,
  Merge: merge,
  RefMerge: merge,
  Placeholder: input,
  PlaceholderV2: input,
  RestoreSlice: restore,
  RestoreV2: restore,
  Assert: ({ scope, operands: [condition, ...data] }) => assertion(scope.b, valueIn(scope, condition), data),
  [LOOP_VARIABLE]: () => fail('unsupported', 'the graph cannot be cut inside a loop'),
};

export const CONTROL = new Map(Object.entries(TABLE));
