// Steps that share no weights, as in a state-space model, show by the positions that they cut from their sequences.
import { getOrInsert, groupBy, range } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import * as dim from '../../../dim/index.ts';
import { isPure, type Node, producerOf, type Region, type Value } from '../../../ir/graph.ts';
import { numberIn } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { dependents } from '../../match.ts';
import { type Span, spanOf } from '../../simplify/slices.ts';
import { MAX_STEP_NODES, MIN_STEPS, type Pattern } from './chains.ts';

/** Where in another tensor a value lies. A Gather of a scalar index drops the axis too. */
export function cutOf(value: Value): Span | undefined {
  const gather = producerOf(value, ops.Gather);
  if (!gather) return spanOf(value);
  const [x, indices] = gather.operands;
  const { axis } = gather.attrs;
  const index = numberIn(indices.tensor);
  if (index === undefined || !x.tensor.shape || indices.rank > 1) return undefined;
  const start = index < 0 ? dim.add(x.shape[axis], index) : index;
  // Past the end a Gather fails, and a Slice would not.
  return dim.provedAtMost(0, start) && dim.provedLess(start, x.shape[axis]) ? { x, axis, start, length: 1 } : undefined;
}

/** The position of each value that is one of many single positions which are cut from the same tensor. */
export function positionsIn(region: Region): Map<Value, number> {
  const cuts = region.nodes().flatMap(({ outputs }) =>
    outputs.flatMap((value) => {
      const cut = value.type.kind === 'tensor' && isFloat(value.dtype) ? cutOf(value) : undefined;
      return cut?.length === 1 && typeof cut.start === 'number' ? [{ value, source: cut.x, position: cut.start }] : [];
    }),
  );
  const many = [...groupBy(cuts, ({ source }) => source).values()].filter(({ length }) => length > MIN_STEPS);
  return new Map(many.flat().map(({ value, position }) => [value, position]));
}

/** The one position that a node takes by its number, and the size of the axis that it takes it from. */
function pickOf(node: Node<unknown>): { index: number | undefined; size: dim.Dim | undefined } | undefined {
  const shape = node.op === ops.Gather || node.op === ops.Slice ? node.input(0).tensor.shape : undefined;
  if (!shape) return undefined;
  const [first, second, third] = node.inputs.slice(1).map((input) => numberIn(input?.tensor));
  if (node.is(ops.Gather)) return { index: first, size: shape[node.attrs.axis] };
  return first !== undefined && second === first + 1 && third !== undefined
    ? { index: first, size: shape.at(third) }
    : undefined;
}

/** Whether a graph was traced over so many steps, and takes each by its number from an axis that is open to any `time`. */
export function isUnrolled(region: Region, time: dim.Dim, steps: number): boolean {
  const picks = region.nodes().flatMap((node) => pickOf(node) ?? []);
  const taken = new Set(
    picks.flatMap(({ index, size }) => (size !== undefined && dim.dependsOn(size, time) ? index : [])),
  );
  return steps >= MIN_STEPS && steps <= taken.size && range(steps).every((index) => taken.has(index));
}

/** The latest step whose cuts a value reads, and a number for the way in which it is made from those. */
interface Role {
  readonly step: number;
  readonly kind: number;
}

function meetingsOf(region: Region, positions: ReadonlyMap<Value, number>, direction: number): Node[][] {
  const kinds = new Map<unknown, number>();
  const kindOf = (key: unknown) => getOrInsert(kinds, key, () => kinds.size);
  const roles = new Map<Value, Role>();
  for (const [value, position] of positions)
    roles.set(value, { step: direction * position, kind: kindOf(cutOf(value)?.x) });
  const groups = new Map<number, Node[]>();
  const meetings = new Set<Node[]>();
  for (const node of region.nodes()) {
    const known = node.operands.flatMap((operand) => roles.get(operand) ?? []);
    if (known.length === 0 || node.outputs.some((output) => positions.has(output))) continue;
    const step = known.reduce((latest, role) => Math.max(latest, role.step), -Infinity);
    const kind = kindOf(`${node.op.name} ${known.flatMap((role) => (role.step === step ? role.kind : []))}`);
    for (const output of node.outputs) roles.set(output, { step, kind });
    const group = getOrInsert(groups, kind, () => []);
    group.push(node);
    if (known.some((role) => role.step === step - 1)) meetings.add(group);
  }
  return [...meetings].filter(({ length }) => length >= MIN_STEPS);
}

/** The groups of like nodes in which the cuts of one step meet what the step before has made, each in order. */
export const meetingsIn = (region: Region, positions: ReadonlyMap<Value, number>): Node[][] =>
  positions.size === 0 ? [] : [1, -1].flatMap((direction) => meetingsOf(region, positions, direction));

/** The Concat that joins one value of each step, which is made from the step's state. */
function readoutsOf({ nodes }: Pattern): Node[] {
  const reached = new Set(nodes.flatMap(({ outputs }) => outputs));
  const joins = new Set<Node>();
  for (const value of reached) {
    if (reached.size > MAX_STEP_NODES) break;
    for (const user of value.users) {
      if (user.op === ops.Concat && user.inputs.length > MIN_STEPS) joins.add(user);
      else for (const output of user.outputs) reached.add(output);
    }
  }
  return [...joins];
}

/**
 * The pattern with all that its step makes from its cuts, and with what it reads out for `join`. A state is often far
 * larger than either, so done for all steps at once they would take more memory and more time.
 */
function widened(pattern: Pattern, fromCuts: ReadonlySet<Value>, positions: ReadonlyMap<Value, number>, join?: Node) {
  const { state } = pattern;
  const region = pattern.nodes[0].parent;
  const own = join && dependents(region, pattern.nodes[0].outputs, { byChance: false });
  const readouts = join && [join.operands, join.operands.reverse()].find((parts) => own?.has(parts[parts.length - 1]));
  const members = new Set(pattern.nodes);
  const leaves = new Set<Value>();
  const take = (value: Value) => {
    const { producer } = value;
    if (state.some(({ before }) => before === value) || (producer && members.has(producer))) return;
    if (producer && fromCuts.has(value) && !positions.has(value) && isPure(producer)) members.add(producer);
    else leaves.add(value);
  };
  if (readouts) take(readouts[readouts.length - 1]);
  for (const node of members) {
    if (members.size > MAX_STEP_NODES) return [];
    for (const operand of node.operands) take(operand);
  }
  return [{ nodes: region.nodes().filter((node) => members.has(node)), state, leaves: [...leaves], readouts }];
}

/** The patterns to try for a step that was found by its cuts, the best first. */
export function widenings(pattern: Pattern, positions: ReadonlyMap<Value, number>): Pattern[] {
  const fromCuts = dependents(pattern.nodes[0].parent, positions.keys(), { byChance: false });
  return [...readoutsOf(pattern).slice(0, 1), undefined].flatMap((join) => widened(pattern, fromCuts, positions, join));
}
