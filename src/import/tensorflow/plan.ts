// Works out which nodes, results and operands a body needs. A training graph holds far more than inference does,
// down to extra results of its functions and extra variables of its loops, and none of that is converted.

import { getOrInsert, range, sum } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { checkCount, checkLimit } from '../../base/limits.ts';
import { reachable } from '../../base/traversal.ts';
import {
  type Body,
  type Graph,
  keyOf,
  nodeAt,
  operandOf,
  predecessors,
  type Ref,
  sorted,
  type TfNode,
} from './graph.ts';

const ASSIGNS =
  /^(Assign|CountUpTo|RngReadAndSkip|(Resource)?(StridedSliceAssign|(Sparse)?Apply|Scatter(?!Nd$|NdNon)))/;
const ASSERTS = /^(Assert|CheckNumerics(V2)?)$/;
const FILLS_TABLE = /^(InitializeTable|LookupTable(Import|Insert|Remove))/;
/** Their first result is their first operand, even where that is a handle. */
const FORWARDS = /^(Identity|(Ref)?Switch|_SwitchN|Ref(Identity|NextIteration)|NextIteration|Assign(Add|Sub)?)$/;

/** The operands that matter, for operators that have others. */
const READS = new Map([
  ['RestoreSlice', [1, 2]],
  ['RestoreV2', [1, 2]],
  ['Print', [0]],
  ['Switch', [0]],
  ['RefSwitch', [0]],
  ['_SwitchN', [0]],
]);

export const isAssertion = (node: TfNode): boolean => ASSERTS.test(node.op);

export const fillsTable = (node: TfNode): boolean => FILLS_TABLE.test(node.op);

/** Whether a node, or anything that it runs, is one of the effects that pass the test. */
const runsAny = (node: TfNode, test: (node: TfNode) => boolean): boolean =>
  test(node) || Boolean(node.bodies?.().some((body) => outline(body).effects.some((inner) => runsAny(inner, test))));

export const changesResource = (node: TfNode): boolean =>
  runsAny(node, (each) => ASSIGNS.test(each.op) || fillsTable(each));

export const isEffect = (node: TfNode): boolean =>
  ASSIGNS.test(node.op) ||
  isAssertion(node) ||
  fillsTable(node) ||
  Boolean(node.bodies?.().some((body) => outline(body).effects.length));

interface Outline {
  /** Every node that TensorFlow would run, in an order that it could run them in. */
  readonly nodes: readonly TfNode[];
  readonly effects: readonly TfNode[];
  /** How many nodes it has with its functions written out. */
  readonly size: number;
  readonly paramAt: ReadonlyMap<string, number>;
  /** The parameters that each result needs, as far as that has been asked. */
  readonly needs: Map<number | undefined, readonly number[]>;
}

const outlines = new WeakMap<Body, Outline>();

/** `enclosing` are the bodies around this one whose outlines wait for it. */
export const outline = (body: Body, enclosing: readonly Body[] = []): Outline =>
  getOrInsert(outlines, body, () => outlineOf(body, enclosing));

function outlineOf(body: Body, enclosing: readonly Body[]): Outline {
  if (enclosing.includes(body)) fail('invalid-model', 'a loop or a branch needs its own result');
  checkCount('nesting', enclosing.length, 'calls, loops and branches are nested');
  const { graph, params, results, targets, members } = body;
  const paramAt = new Map(params.map((param, position) => [keyOf(param), position]));
  const isMember = (name: string) => members?.has(name) ?? true;
  const before = (name: string) => predecessors(nodeAt(graph, name)).filter(isMember);
  const reached = reachable([...results.map((result) => result.node), ...targets].filter(isMember), before);
  const names = [...graph.keys()].filter((name) => reached.has(name));
  const nodes = sorted(names, before).map((name) => nodeAt(graph, name));
  // This outlines every inner body, so `isEffect` below finds them done.
  const sizeOf = (inner: Body) => outline(inner, [...enclosing, body]).size;
  const size = sum(nodes.flatMap((node) => node.bodies?.().map(sizeOf) ?? 1));
  checkLimit('nodes', size, 'with its functions written out, the graph has');
  // TensorFlow runs an EnsureShape only for a node that reads it or waits for it.
  const awaited = new Set(nodes.flatMap((node) => node.controls));
  const effects = nodes.filter((node) => isEffect(node) || (node.op === 'EnsureShape' && awaited.has(node.name)));
  return { nodes, effects, size, paramAt, needs: new Map() };
}

/** The parameters that one result needs, or with none given, that the body's effects need. */
function paramsFor(body: Body, result?: number): readonly number[] {
  return getOrInsert(outline(body).needs, result, () => [...plan(body, result === undefined ? [] : [result]).params]);
}

/** The variables of a loop that are needed, for its condition, for its effects, or for one of the `wanted`. */
export function liveVariables([condition, step]: readonly Body[], wanted: Iterable<number>): Set<number> {
  return reachable([...paramsFor(condition, 0), ...paramsFor(step), ...wanted], (live) => paramsFor(step, live));
}

/** How many operands come before those that a node hands to its bodies. */
const selectors = (node: TfNode): number => (node.op === 'If' || node.op === 'Case' ? 1 : 0);

function operandsFor(graph: Graph, node: TfNode, result: number | undefined): Iterable<number> {
  // Of what an assertion would print, only constants go into its message.
  if (node.op === 'Assert')
    return [0, ...range(node.inputs.length).filter((i) => nodeAt(graph, node.inputs[i].node).op === 'Const')];
  const bodies = node.bodies?.();
  const asked = result === undefined ? [] : [result];
  if (!bodies) return node.op === 'IdentityN' ? asked : (READS.get(node.op) ?? range(node.inputs.length));
  if (node.op === 'While') return liveVariables(bodies, asked);
  const skip = selectors(node);
  return [...range(skip), ...bodies.flatMap((body) => paramsFor(body, result).map((param) => param + skip))];
}

export interface Step {
  readonly node: TfNode;
  readonly results: Set<number>;
  readonly operands: Set<number>;
}

/** The steps that give the `wanted` results and the body's effects, in order, and the parameters that they read. */
export function plan(body: Body, wanted: Iterable<number>): { steps(): Step[]; params: ReadonlySet<number> } {
  const { nodes, effects, paramAt } = outline(body);
  const steps = new Map<string, Step>();
  const params = new Set<number>();
  const pending: Ref[] = [...wanted].flatMap((result) => body.results[result] ?? []);
  const demand = (node: TfNode, result?: number) => {
    const step = getOrInsert(steps, node.name, () => ({
      node,
      results: new Set<number>(),
      operands: new Set<number>(),
    }));
    if (result !== undefined && step.results.has(result)) return;
    if (result !== undefined) step.results.add(result);
    for (const position of operandsFor(body.graph, node, result)) {
      if (!step.operands.has(position)) pending.push(operandOf(node, position));
      step.operands.add(position);
    }
  };
  for (const node of effects) demand(node);
  for (let ref = pending.pop(); ref; ref = pending.pop()) {
    const param = paramAt.get(keyOf(ref));
    if (param === undefined) demand(nodeAt(body.graph, ref.node), ref.index);
    else params.add(param);
  }
  return { steps: () => nodes.flatMap((node) => steps.get(node.name) ?? []), params };
}

/** Where an edge comes from, past the nodes that only hand it on. */
function originOf(body: Body, edge: Ref): Ref {
  for (let ref = edge; ; ) {
    if (outline(body).paramAt.has(keyOf(ref))) return ref;
    const node = nodeAt(body.graph, ref.node);
    if (FORWARDS.test(node.op)) ref = operandOf(node, 0);
    else if (node.op === 'IdentityN' || (node.op === 'While' && isInvariant(node, ref.index)))
      ref = operandOf(node, ref.index);
    else return ref;
  }
}

/** Whether a loop's step gives a variable back as it came. */
export function isInvariant(loop: TfNode, variable: number): boolean {
  const step = loop.bodies?.()[1];
  const param = step?.params[variable];
  const result = step?.results[variable];
  return Boolean(step && param && result && keyOf(originOf(step, result)) === keyOf(param));
}

/** The positions of the operands that are variables which a node assigns. */
export function assignedOperands(node: TfNode): number[] {
  if (ASSIGNS.test(node.op)) return [0];
  const positions = (node.bodies?.() ?? []).flatMap((body) =>
    assignedIn(body).flatMap((origin) => outline(body).paramAt.get(keyOf(origin)) ?? []),
  );
  return [...new Set(positions)].map((position) => position + selectors(node));
}

export const assignedIn = (body: Body): Ref[] =>
  outline(body).effects.flatMap((node) =>
    assignedOperands(node).map((position) => originOf(body, operandOf(node, position))),
  );
