// Building and reading If, While and Scan by their named groups, so that no pass counts operands.
import { isError } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import { eraseDeadNodes, setResults, turnIntoTrap } from '../../ir/edit.ts';
import type { Node, Region, Value } from '../../ir/graph.ts';
import type { AttrsOfOp } from '../../ir/op.ts';
import { erased, filterDims, type Type, tensorType } from '../../ir/types.ts';
import { If, Scan, While } from './control.ts';

export type ScanNode = Node<AttrsOfOp<typeof Scan>>;
export type WhileNode = Node<AttrsOfOp<typeof While>>;

/** What a step gives, or what a whole loop does. */
export interface LoopResults {
  readonly state: readonly Value[];
  readonly collected: readonly Value[];
}

/** Ends a region, and drops the captures that nothing came to use. Returns the outside values for the rest. */
export function closeRegion(inner: Builder, results: readonly Value[]): Value[] {
  const { region, captured } = inner;
  setResults(
    region,
    results.map((result) => inner.local(result)),
  );
  eraseDeadNodes(region);
  const own = region.params.length - captured.length;
  const isKept = (param: Value, i: number) => i < own || param.users.size > 0;
  const kept = captured.filter((_, i) => isKept(region.params[own + i], own + i));
  region.params = region.params.filter(isKept);
  return kept;
}

/** A branch whose `build` finds it ill-typed becomes a trap. */
export function buildIf(
  b: Builder,
  condition: Value,
  ...branches: [then: BranchBuilder, otherwise: BranchBuilder]
): readonly Value[] {
  const built = branches.map((build) => {
    const inner = b.nested();
    try {
      return { region: inner.region, captured: closeRegion(inner, build(inner)) };
    } catch (error) {
      if (!isError(error, 'ill-typed', 'runtime')) throw error;
      turnIntoTrap(inner.region, error.message);
      return { region: inner.region, captured: closeRegion(inner, []) };
    }
  });
  return joinBranches(b, condition, built);
}

/** The If of two regions that are closed already, each with the outside values that `closeRegion` gave. */
export function joinBranches(
  b: Builder,
  condition: Value,
  built: readonly { readonly region: Region; readonly captured: readonly Value[] }[],
): readonly Value[] {
  const operands = [...new Set(built.flatMap(({ captured }) => captured))];
  for (const { region, captured } of built) {
    const own = new Map(captured.map((value, i) => [value, region.params[i]]));
    region.params = operands.map((value) => own.get(value) ?? region.addParam(value.type, value.name));
  }
  return b.node(
    If,
    [condition, ...operands],
    {},
    built.map(({ region }) => region),
  ).outputs;
}

type BranchBuilder = (inner: Builder) => readonly Value[];

export interface WhileOperands {
  readonly limit?: Input;
  readonly condition: Input;
  readonly state: readonly Value[];
  /** What the body may assume of the state at every step. By default, only element types and ranks. */
  readonly stateTypes?: readonly Type[];
}

function varying(type: Type): Type {
  return filterDims(erased(type), () => false, dim.fresh);
}

export function buildWhile(
  b: Builder,
  { limit, condition, state, stateTypes }: WhileOperands,
  step: (
    inner: Builder,
    state: readonly Value[],
    iteration: Value,
  ) => Partial<LoopResults> & { readonly condition: Value },
): LoopResults {
  const inner = b.nested();
  const iteration = inner.region.addParam(tensorType('int64', []), 'iteration');
  const params = state.map((value, i) => inner.region.addParam(stateTypes?.[i] ?? varying(value.type), value.name));
  const next = step(inner, params, iteration);
  const captured = closeRegion(inner, [next.condition, ...(next.state ?? []), ...(next.collected ?? [])]);
  const node = b.node(While, [limit, condition, ...state, ...captured], { states: state.length }, [inner.region]);
  return splitResults(node.outputs, state.length);
}

export interface ScanOperands extends Partial<Pick<ScanNode['attrs'], 'reverse' | 'allow_empty'>> {
  readonly state: readonly Value[];
  readonly sliced: readonly Value[];
}

export function buildScan(
  b: Builder,
  { state, sliced, reverse, allow_empty }: ScanOperands,
  step: (inner: Builder, state: readonly Value[], slices: readonly Value[]) => Partial<LoopResults>,
): LoopResults {
  const inner = b.nested();
  const params = state.map((value) => inner.region.addParam(erased(value.type), value.name));
  const slices = sliced.map((value) => inner.region.addParam(tensorType(value.dtype, value.tensor.shape?.slice(1))));
  const next = step(inner, params, slices);
  const captured = closeRegion(inner, [...(next.state ?? []), ...(next.collected ?? [])]);
  const attrs = { states: state.length, sliced: sliced.length, reverse, allow_empty };
  return splitResults(b.node(Scan, [...state, ...sliced, ...captured], attrs, [inner.region]).outputs, state.length);
}

const splitResults = (values: readonly Value[], states: number): LoopResults => ({
  state: values.slice(0, states),
  collected: values.slice(states),
});

/** An operand of a loop, with the parameter that stands for it in the body. */
export interface Passed {
  readonly operand: Value;
  readonly param: Value;
}

/** A result of the body, with the loop's output for it. */
export interface Returned {
  readonly result: Value;
  readonly output: Value;
}

export interface LoopParts {
  readonly body: Region;
  readonly state: readonly (Passed & Returned)[];
  readonly invariants: readonly Passed[];
  readonly collected: readonly Returned[];
}

function loopParts(node: Node<{ states: number }>, operands: readonly Value[], hidden: number): LoopParts {
  const [body] = node.regions;
  const { results } = body;
  const passed = operands.map((operand, i) => ({ operand, param: body.params[hidden + i] }));
  const returned = node.outputs.map((output, i) => ({ result: results[hidden + i], output }));
  const { states } = node.attrs;
  const state = passed.slice(0, states).map((slot, i) => ({ ...slot, ...returned[i] }));
  return { body, state, invariants: passed.slice(states), collected: returned.slice(states) };
}

export function scanParts(node: ScanNode): LoopParts & { readonly sliced: readonly Passed[] } {
  const { invariants: rest, ...parts } = loopParts(node, node.operands, 0);
  return { ...parts, sliced: rest.slice(0, node.attrs.sliced), invariants: rest.slice(node.attrs.sliced) };
}

export interface WhileParts extends LoopParts {
  readonly limit?: Value;
  /** Before the first step. */
  readonly condition: Value;
  readonly iteration: Value;
  /** After each step. */
  readonly nextCondition: Value;
}

export function whileParts(node: WhileNode): WhileParts {
  const [limit] = node.inputs;
  const parts = loopParts(node, node.operands.slice(limit ? 2 : 1), 1);
  return {
    ...parts,
    limit,
    condition: node.input(1),
    iteration: parts.body.params[0],
    nextCondition: parts.body.results[0],
  };
}
