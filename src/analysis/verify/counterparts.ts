// Two files of one model share neither nodes nor names nor layouts, so their values are paired by what they hold.
import { getOrInsert, groupBy, range, sameItems } from '../../base/arrays.ts';
import type { Datum } from '../../base/datum.ts';
import { DTYPES, type DType, isInteger } from '../../base/dtype.ts';
import { fail, type SourceNode } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { Tensor } from '../../base/tensor.ts';
import { plural, quoteAll, sameName } from '../../base/text.ts';
import * as dim from '../../dim/index.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import { cloneModel, type Model, type Port } from '../../ir/model.ts';
import { tensorType } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { type Baseline, type BaselineOptions, runTensors } from './baseline.ts';
import type { Excerpt } from './blame.ts';
import { gapBetween } from './compare.ts';

/** For each of `ours`, its position among `theirs`: by name if all the names are there, and else in order. */
export function pairPorts(kind: 'input' | 'output', ours: readonly Port[], theirs: readonly Port[]) {
  const names = (ports: readonly Port[]) => quoteAll(ports.map(({ name }) => name));
  const byName = ours.map(({ name }) => theirs.findIndex((other) => sameName(name, other.name)));
  if (!byName.includes(-1) && (kind === 'output' || ours.length === theirs.length)) return { positions: byName };
  if (ours.length !== theirs.length) {
    const reason = `one model has ${plural(ours.length, kind)} (${names(ours)}) and the other ${theirs.length} (${names(theirs)})`;
    fail('invalid-input', reason, { hint: `Choose the same ones with ${option(`${kind}s`)}.` });
  }
  const note = `the ${kind}s are paired in order: ${names(ours)} with ${names(theirs)}`;
  return { positions: range(ours.length), note };
}

/** The model with the sizes that only the other fixes, for making inputs that suit both. */
export function withSizesOf(
  model: Model,
  shapes: readonly (readonly unknown[] | undefined)[],
  ports: readonly Port[],
): Model {
  const { positions } = pairPorts('input', model.inputs, ports);
  const copy = cloneModel(model);
  const types = copy.graph.params.map(({ type }, i) => {
    const theirs = shapes[positions[i]]?.map((extent) => (typeof extent === 'number' ? extent : dim.fresh()));
    if (type.kind !== 'tensor') return type;
    const fixed = (axis: number) => (typeof theirs?.[axis] === 'number' ? theirs[axis] : undefined);
    const shape = type.shape?.map((extent, axis) => (typeof extent === 'number' ? extent : (fixed(axis) ?? extent)));
    return tensorType(type.dtype, shape ?? theirs);
  });
  inferRegion(copy.graph, types);
  return copy;
}

/** The numbers that a model works out from its inputs' elements, outside its loops and branches. */
function activations({ model, feeds }: Excerpt, options: BaselineOptions): Map<Value, Tensor> {
  const fed = new Set(model.graph.params);
  const tensors = new Map<Value, Tensor>();
  for (const { op, operands, outputs } of model.graph.nodes())
    if (op !== ops.Shape && operands.some((operand) => fed.has(operand))) for (const output of outputs) fed.add(output);
  const observe = (value: Value, datum: Datum) => {
    if (fed.has(value) && datum.kind === 'tensor' && datum.dtype !== 'string') tensors.set(value, datum);
  };
  runTensors(model, feeds, { ...options, observe });
  return tensors;
}

const isPosition = (dtype: DType): boolean => isInteger(dtype) && DTYPES[dtype].bits >= 32;

function ancestorsOf(values: readonly Value[]): Set<Node> {
  const nodes = new Set(values.flatMap(({ producer }) => producer ?? []));
  for (const node of nodes) for (const { producer } of node.operands) if (producer) nodes.add(producer);
  return nodes;
}

/**
 * The first node behind the `differing` outputs whose result the other model does not have. One that leads to a
 * result which both have is cleared, since the other may have fused it away.
 */
export function firstWithoutCounterpart(
  baseline: Baseline,
  other: Excerpt,
  differing: readonly number[],
): SourceNode | undefined {
  const { model, options } = baseline;
  const ours = activations(baseline, options);
  const theirs = groupBy(activations(other, options).values(), ({ size }) => size);
  const sorted = new Map<Tensor, Tensor>();
  const sortedOf = (tensor: Tensor) =>
    getOrInsert(sorted, tensor, () => Tensor.vector('float32', Float32Array.from(tensor.values(), Number).sort()));
  const agree = (a: Tensor, b: Tensor) => gapBetween(a, b, options).mismatches === 0;
  const isShared = (tensor: Tensor) =>
    theirs
      .get(tensor.size)
      ?.some((twin) =>
        sameItems(tensor.dims, twin.dims) ? agree(tensor, twin) : agree(sortedOf(tensor), sortedOf(twin)),
      );
  const shared = new Set([...ours].flatMap(([value, tensor]) => (isShared(tensor) ? [value] : [])));
  // Positions, masks and saturated results outlive a small change, so that they agree clears nothing before them.
  const isTelling = (value: Value) =>
    !isPosition(value.dtype) && new Set(sortedOf(ours.get(value) as Tensor).numbers()).size > 2;
  const cleared = ancestorsOf([...shared].filter(isTelling));
  const suspects = ancestorsOf(differing.map((output) => model.graph.results[output]));
  const isSuspect = (node: Node) =>
    suspects.has(node) && !cleared.has(node) && node.outputs.some((value) => ours.has(value) && !shared.has(value));
  return model.graph.nodes().find(isSuspect)?.sources[0];
}
