// A reserved list whose elements differ along one axis fits no buffer of slots. It is kept as two tensors instead:
// its elements joined along that axis, and their sizes.

import { getOrInsert, range } from '../../../base/arrays.ts';
import { reachable } from '../../../base/traversal.ts';
import * as dim from '../../../dim/index.ts';
import { Builder } from '../../../ir/builder.ts';
import { erase, eraseDeadNodes, replaceUses } from '../../../ir/edit.ts';
import { type Node, type Region, Value } from '../../../ir/graph.ts';
import { inferRegion } from '../../../ir/infer.ts';
import type { AnyOp } from '../../../ir/op.ts';
import { erased, joinElements, type ListType, symbolsIn } from '../../../ir/types.ts';
import { asIndex, filled, sizeOf, sizeValue, sliceAxis, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Pass } from '../../../rewrite/rewriter.ts';
import { loopOf, paramsOf } from '../loop.ts';

/** The shape of a list's elements, and the axis along which they differ. */
interface Layout {
  readonly element: readonly (dim.Dim | undefined)[];
  readonly axis: number;
}

interface Ragged {
  readonly joined: Value;
  readonly sizes: Value;
  readonly axis: number;
}

type Held = Value | Ragged;

const OPERATORS: readonly AnyOp[] = [
  ops.ListReserve,
  ops.ListSet,
  ops.SequenceAt,
  ops.SequenceLength,
  ops.ConcatFromSequence,
];

/** The pairs of values of which one is handed on as the other. Those of regions line up from the end. */
function handovers(node: Node): (readonly [Value, Value])[] {
  const paired = (these: readonly Value[], those: readonly Value[]) =>
    range(Math.min(these.length, those.length)).map(
      (i) => [these[these.length - 1 - i], those[those.length - 1 - i]] as const,
    );
  if (node.op === ops.ListSet) return [[node.input(0), node.output]];
  const carried = node.op === ops.While ? ops.whileParts(node as ops.WhileNode).state : [];
  return [
    ...node.regions.flatMap(({ params, results }) => [
      ...paired(node.operands, params),
      ...paired(results, node.outputs),
    ]),
    ...carried.map(({ param, result }) => [param, result] as const),
  ];
}

/** Whether a write's element has a size that is made anew wherever the write runs. */
function hasOwnSize(write: Node, axis: number): boolean {
  const given = write.parent.params.flatMap(({ type }) => symbolsIn(erased(type)));
  return dim.symbolsOf(write.input(2).shape[axis]).some((symbol) => !given.includes(symbol));
}

/** For all the values that one list passes through. Nothing, if it needs no such form or cannot take it. */
function layoutOf(values: readonly Value[]): Layout | undefined {
  const element = values.reduce<ListType['element']>(
    (all, { type }) => joinElements(all, (type as ListType).element),
    'blank',
  );
  const nodes = values.flatMap(({ producer, region, users }) => [producer ?? region.owner, ...users]);
  const isHandled = (node?: Node) =>
    node && (OPERATORS.includes(node.op) || node.regions.length > 0 || (node === node.parent.end && node.parent.owner));
  if (!Array.isArray(element) || !nodes.every(isHandled)) return undefined;
  const joins = nodes.flatMap((node) => (node?.is(ops.ConcatFromSequence) ? node.attrs : []));
  const axis = joins.length > 0 ? (joins[0].axis + element.length) % element.length : element.indexOf(undefined);
  if (!(axis in element) || element[axis] !== undefined) return undefined;
  if (joins.some((join) => join.new_axis || join.axis !== joins[0].axis)) return undefined;
  const differs = joins.length > 0 || nodes.some((node) => node?.op === ops.ListSet && hasOwnSize(node, axis));
  return differs ? { element, axis } : undefined;
}

function raggedValuesIn(nodes: readonly Node[]): Map<Value, Layout> {
  const neighbours = new Map<Value, Value[]>();
  for (const pair of nodes.flatMap(handovers).filter((pair) => pair.every(({ type }) => type.kind === 'list')))
    for (const value of pair) getOrInsert(neighbours, value, () => []).push(...pair);
  const layouts = new Map<Value, Layout>();
  for (const { output } of nodes.filter(({ op }) => op === ops.ListReserve)) {
    const reached = reachable([output], (value) => neighbours.get(value) ?? []);
    const layout = layoutOf([...reached]);
    if (layout) for (const value of reached) layouts.set(value, layout);
  }
  return layouts;
}

function reserve(b: Builder, node: Node, length: Value, { element, axis }: Layout): Ragged {
  const extents = element.map((extent) => (typeof extent === 'number' ? extent : 0));
  const sizes = filled(b, 'int64', vectorOf(b, [asIndex(b, length)]));
  return { joined: filled(b, node.output.dtype, b.ints(extents)), sizes, axis };
}

/** Where an element starts and ends. */
function boundsOf(b: Builder, sizes: Value, index: Value): [Value, Value] {
  const start = b.op(ops.ReduceSum, [sliceAxis(b, sizes, 0, 0, index)], { keepdims: false });
  return [start, b.op(ops.Add, [start, b.op(ops.Gather, [sizes, index])])];
}

/** While a list holds nothing, it takes its other sizes from the element that is written. */
function fitted(b: Builder, { joined, axis }: Ragged, item: Value): Value {
  if (item.shape.every((extent, i) => i === axis || typeof extent === 'number')) return joined;
  const fresh = vectorOf(
    b,
    range(item.rank).map((i) => (i === axis ? 0 : sizeOf(b, item, i))),
  );
  const isEmpty = b.op(ops.Equal, [sizeOf(b, joined, axis), 0]);
  return b.op(ops.Reshape, [joined, b.op(ops.Where, [isEmpty, fresh, b.op(ops.Shape, [joined])])], { allowzero: true });
}

function write(b: Builder, list: Ragged, index: Value, item: Value, grows: boolean): Ragged {
  const { axis } = list;
  const missing = b.op(ops.Max, [b.op(ops.Sub, [b.op(ops.Add, [index, 1]), sizeOf(b, list.sizes, 0)]), 0]);
  const sizes = grows ? b.op(ops.Pad, [list.sizes, vectorOf(b, [0, missing])]) : list.sizes;
  const [start, end] = boundsOf(b, sizes, index);
  const before = fitted(b, list, item);
  const parts = [sliceAxis(b, before, axis, 0, start), item, sliceAxis(b, before, axis, end, dim.MAX_EXTENT)];
  const size = vectorOf(b, [sizeOf(b, item, axis)]);
  return {
    joined: b.op(ops.Concat, parts, { axis }),
    sizes: b.op(ops.ScatterND, [sizes, b.op(ops.Unsqueeze, [index, [0, 1]]), size]),
    axis,
  };
}

const flatten = (all: readonly Held[]): Value[] =>
  all.flatMap((held) => (held instanceof Value ? held : [held.joined, held.sizes]));

/** Copies nodes, with two tensors in the place of each ragged list. */
class Copier {
  readonly #layouts: ReadonlyMap<Value, Layout>;
  readonly #copies = new Map<Value, Held>();

  constructor(layouts: ReadonlyMap<Value, Layout>) {
    this.#layouts = layouts;
  }

  touches = (node: Node): boolean =>
    [...node.operands, ...node.outputs].some((value) => this.#layouts.has(value)) ||
    node.regions.some((region) => region.nodes().some(this.touches));

  copy(b: Builder, node: Node): readonly Held[] {
    const results = b.from(node.sources, () => this.#convert(b, node));
    for (const [i, output] of node.outputs.entries()) this.#copies.set(output, results[i]);
    return results;
  }

  #held = (value: Value): Held => this.#copies.get(value) ?? value;
  #tensor = (value: Value): Value => this.#held(value) as Value;

  /** Undoes `flatten`, for what stands for the values `like`. */
  #regrouped(values: readonly Value[], like: readonly Value[]): Held[] {
    let at = 0;
    return like.map((value) => {
      const axis = this.#layouts.get(value)?.axis;
      return axis === undefined ? values[at++] : { joined: values[at++], sizes: values[at++], axis };
    });
  }

  #run(b: Builder, region: Region, args: readonly Held[]): Held[] {
    for (const [i, param] of region.params.entries()) this.#copies.set(param, args[i]);
    for (const node of region.nodes()) this.copy(b, node);
    return region.results.map(this.#held);
  }

  #convert(b: Builder, node: Node): readonly Held[] {
    if (!this.touches(node))
      return b.copy(
        node,
        node.inputs.map((input) => input && this.#tensor(input)),
      );
    if (node.regions.length > 0) return this.#regrouped(this.#nested(b, node), node.outputs);
    const [, position, item] = node.operands.map(this.#tensor);
    const layout = this.#layouts.get(node.output);
    if (layout && node.op === ops.ListReserve) return [reserve(b, node, this.#tensor(node.input(0)), layout)];
    const list = this.#held(node.input(0)) as Ragged;
    if (node.op === ops.ConcatFromSequence) return [list.joined];
    if (node.op === ops.SequenceLength) return [sizeValue(b, sizeOf(b, list.sizes, 0))];
    if (node.is(ops.ListSet)) return [write(b, list, asIndex(b, position), item, node.attrs.grow)];
    return [sliceAxis(b, list.joined, list.axis, ...boundsOf(b, list.sizes, asIndex(b, position)))];
  }

  #nested(b: Builder, node: Node): readonly Value[] {
    const given = (slots: readonly ops.Passed[]) => slots.map(({ operand }) => this.#held(operand));
    if (node.op === ops.If) {
      const [condition, ...captured] = node.operands.map(this.#held);
      const [then, otherwise] = node.regions.map(
        (branch) => (inner: Builder) => flatten(this.#run(inner, branch, captured)),
      );
      return ops.buildIf(b, condition as Value, then, otherwise);
    }
    const loop = loopOf(node);
    const state = flatten(given(loop.state));
    const step = (inner: Builder, args: readonly Held[]) =>
      flatten(this.#run(inner, loop.body, [...args, ...given(loop.invariants)]));
    const split = (values: readonly Value[]) => ({
      state: values.slice(0, state.length),
      collected: values.slice(state.length),
    });
    const results =
      loop.kind === 'scan'
        ? ops.buildScan(b, { ...loop, state, sliced: flatten(given(loop.sliced)) }, (inner, now, slices) =>
            split(step(inner, [...now, ...slices])),
          )
        : ops.buildWhile(
            b,
            { limit: loop.limit && this.#tensor(loop.limit), condition: this.#tensor(loop.condition), state },
            (inner, now, iteration) => {
              const [condition, ...rest] = step(inner, [iteration, ...this.#regrouped(now, paramsOf(loop.state))]);
              return { condition, ...split(rest) };
            },
          );
    return [...results.state, ...results.collected];
  }
}

export const joinRaggedLists: Pass = (graph) => {
  const nodes = graph.allNodes();
  const layouts = nodes.some(({ op }) => op === ops.ListReserve) ? raggedValuesIn(nodes) : undefined;
  if (!layouts?.size) return;
  const copier = new Copier(layouts);
  const replaced = graph.nodes().filter(copier.touches);
  for (const node of replaced) {
    for (const [i, result] of copier.copy(new Builder(node), node).entries())
      if (result instanceof Value) replaceUses(node.outputs[i], result);
  }
  replaced.forEach(erase);
  eraseDeadNodes(graph);
  inferRegion(
    graph,
    graph.params.map(({ type }) => type),
  );
};
