// A fixed time axis invites padding, which a backward recurrence reads before the data.

import { describeNode, isError } from '../base/errors.ts';
import type { Notify } from '../base/notices.ts';
import * as dim from '../dim/index.ts';
import { cloneRegion } from '../ir/edit.ts';
import type { Node, Region } from '../ir/graph.ts';
import { inferRegion } from '../ir/infer.ts';
import type { Model } from '../ir/model.ts';
import { tensorType } from '../ir/types.ts';
import * as ops from '../ops/index.ts';
import type { AssumingModel } from '../passes/assumptions.ts';
import { simplifyWith } from '../passes/simplify/index.ts';
import { Rewriter } from '../rewrite/rewriter.ts';

/** The number of steps of a recurrence that runs backwards with no lengths or mask to say where each row ends. */
function blindBackwardSteps(node: Node<unknown>): dim.Dim | undefined {
  if (ops.isRecurrent(node))
    return node.attrs.direction === 'forward' || ops.recurrentOperands(node).lengths
      ? undefined
      : node.output.tensor.shape?.[0];
  if (!node.is(ops.Scan) || !node.attrs.reverse) return undefined;
  const sequences = ops.scanParts(node).sliced.map(({ operand }) => operand);
  return sequences.some(({ dtype }) => dtype === 'bool') ? undefined : sequences[0].tensor.shape?.[0];
}

const describeAxis = (name: string, axis: number): string => `axis ${axis} of '${name}'`;

/** The model's graph with a symbol again for each size that the user fixed, and the axis that each stands for. */
function reopened(model: AssumingModel): { graph: Region; axes: Map<dim.Dim, string> } {
  const graph = cloneRegion(model.graph);
  const axes = new Map<dim.Dim, string>();
  const types = graph.params.map(({ type }, i) => {
    const { name, fixedAxes = [] } = model.inputs[i];
    if (type.kind !== 'tensor') return type;
    const shape = type.shape?.map((extent, axis) => (fixedAxes.includes(axis) ? dim.fresh({ min: 1 }) : extent));
    for (const axis of fixedAxes) axes.set(shape?.[axis] ?? 0, describeAxis(name, axis));
    return tensorType(type.dtype, shape);
  });
  inferRegion(graph, types);
  new Rewriter().run(graph, [simplifyWith(model)]);
  return { graph, axes };
}

type Finding = readonly [recurrence: Node, axis: string];

/** The recurrences whose steps follow from a fixed axis, through strides and all. */
function foundBySymbol(model: Model): Finding[] {
  try {
    const { graph, axes } = reopened(model);
    return graph.allNodes().flatMap((node) => {
      const axis = dim
        .symbolsOf(blindBackwardSteps(node) ?? 0)
        .map((symbol) => axes.get(symbol))
        .find(Boolean);
      return axis ? [[node, axis] as const] : [];
    });
  } catch (error) {
    // The model was read for the fixed sizes, and need not make sense without them.
    if (!isError(error, 'ill-typed', 'unknown-rank', 'needs-constant', 'runtime')) throw error;
    return [];
  }
}

/** Where an importer has built the sizes in: the recurrences with as many steps as only fixed axes are long. */
function foundBySize({ graph, inputs }: Model, recurrences: readonly Node[]): Finding[] {
  const axes = inputs.flatMap(({ name, fixedAxes }, i) => {
    const { type } = graph.params[i];
    const shape = (type.kind === 'tensor' && type.shape) || [];
    return shape.map((size, axis) => ({ size, isFixed: fixedAxes?.includes(axis), label: describeAxis(name, axis) }));
  });
  return recurrences.flatMap((node) => {
    const alike = axes.filter(({ size }) => size === blindBackwardSteps(node));
    const labels = alike.map(({ label }) => label).join(' or ');
    return labels && alike.every(({ isFixed }) => isFixed) ? [[node, labels] as const] : [];
  });
}

/** Warns of each backward recurrence whose time axis `shapes` or `dims` has fixed. `simplified` is the model's graph. */
export function warnOfFixedTime(model: Model, simplified: Region, notify: Notify): void {
  if (!model.inputs.some(({ fixedAxes }) => fixedAxes)) return;
  const recurrences = simplified.allNodes().filter((node) => typeof blindBackwardSteps(node) === 'number');
  if (recurrences.length === 0) return;
  const traced = foundBySymbol(model);
  for (const [{ sources }, axis] of traced.length > 0 ? traced : foundBySize(model, recurrences)) {
    const which = sources.length > 0 ? describeNode(sources[0]) : 'a recurrence';
    notify(
      'fixed-time-axis',
      `${which} runs backwards along ${axis}, whose size is now fixed. Padding a shorter sequence to that size changes every result.`,
    );
  }
}
