// Further ports that reach inside a model, into its loops and branches too.
import { groupBy, sum } from '../../base/arrays.ts';
import { assert } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { Builder } from '../../ir/builder.ts';
import { erase, replaceUses, setInputs, setResults } from '../../ir/edit.ts';
import type { Node, Region, Value } from '../../ir/graph.ts';
import { cloneModel, type Model } from '../../ir/model.ts';
import { tensorType } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';

/** The name of the one port that is added. */
export const PROBE = 'unspool.probe';

const valuesOf = (region: Region): Value[] => [
  ...region.params,
  ...region.nodes().flatMap((node) => [...node.outputs, ...node.regions.flatMap(valuesOf)]),
];

/** A copy to change, and for each of its values the one that it is a copy of. */
export function twinOf<M extends Model>(model: M): { twin: M; originals: ReadonlyMap<Value, Value> } {
  const twin = { ...model, ...cloneModel(model) };
  const values = valuesOf(model.graph);
  const copies = valuesOf(twin.graph);
  assert(copies.length === values.length, 'a copy of a graph has other values');
  return { twin, originals: new Map(copies.map((copy, i) => [copy, values[i]])) };
}

/** A vector of floats that tells of a value, and how those of several steps are joined. */
export interface Summary {
  readonly join: typeof ops.ReduceMax;
  /** What a branch that is not taken gives. */
  readonly neutral: number;
  sizeFor(value: Value): number;
  /** `x` holds the elements of `value`. */
  of(b: Builder, x: Value, value: Value): Value;
}

/** The summaries of some values, end to end. */
interface Joined {
  readonly values: readonly Value[];
  readonly vector: Value;
}

const addResult = (region: Region, result: Value) => setResults(region, [...region.results, result]);

/** Gives the model one more output, with the summaries of the values in the `order` that it returns. */
export function addSummaries(
  model: Model,
  values: Iterable<Value>,
  summary: Summary,
): { probed: Model; order: readonly Value[] } {
  const byRegion = groupBy(values, ({ region }) => region);
  /** A node with one more result is a new node, so its other results are new values. */
  const moved = new Map<Value, Value>();

  function inRegion(region: Region): Joined | undefined {
    const inner = region.nodes().flatMap((node) => inOwner(node) ?? []);
    const b = new Builder(region);
    const own = (byRegion.get(region) ?? []).map((value) => ({
      values: [value],
      vector: summary.of(b, moved.get(value) ?? value, value),
    }));
    const parts = [...inner, ...own];
    if (parts.length === 0) return undefined;
    const vectors = parts.map(({ vector }) => vector);
    return { values: parts.flatMap((part) => part.values), vector: b.op(ops.Concat, vectors, { axis: 0 }) };
  }

  function inOwner(node: Node): Joined | undefined {
    const parts = node.regions.flatMap((region) => inRegion(region) ?? []);
    if (parts.length === 0) return undefined;
    const blank = (part: Joined) =>
      Tensor.generate('float32', [sum(part.values.map(summary.sizeFor))], () => summary.neutral);
    for (const region of node.regions.filter(({ traps }) => !traps)) {
      const vectors = parts.map((part) => (part.vector.region === region ? part.vector : blank(part)));
      addResult(region, new Builder(region).op(ops.Concat, vectors, { axis: 0 }));
    }
    const b = new Builder(node);
    const { outputs } = b.node(node.op, node.inputs, node.attrs, node.regions);
    for (const [i, output] of node.outputs.entries()) {
      replaceUses(output, outputs[i]);
      moved.set(output, outputs[i]);
    }
    const made = outputs[node.outputs.length];
    const vector = node.op === ops.If ? made : b.op(summary.join, [made, [0]], { keepdims: false });
    erase(node);
    return { values: parts.flatMap((part) => part.values), vector };
  }

  const all = inRegion(model.graph);
  if (!all) return { probed: model, order: [] };
  addResult(model.graph, all.vector);
  return { probed: { ...model, outputs: [...model.outputs, { name: PROBE }] }, order: all.values };
}

/** Gives the model one more input, a vector of booleans, and returns it as each region sees it. */
export function addSwitches(model: Model, count: number): { probed: Model; switches: ReadonlyMap<Region, Value> } {
  const switches = new Map<Region, Value>();
  const reach = (region: Region) => {
    const param = region.addParam(tensorType('bool', [count]));
    switches.set(region, param);
    for (const node of region.nodes().filter(({ regions }) => regions.length > 0)) {
      setInputs(node, [...node.inputs, param]);
      node.regions.forEach(reach);
    }
  };
  reach(model.graph);
  return { probed: { ...model, inputs: [...model.inputs, { name: PROBE }] }, switches };
}
