// Compiled code holds a string as its number in the runtime's pool, where equal strings have one number. So it moves
// and compares strings as it does integers, and calls the runtime for all that looks inside one.
import { getOrInsert } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Node, Region } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import type { Model } from '../../ir/model.ts';
import type { AnyOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { legalize, type Objection } from '../../rewrite/legalize.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import type { StringLayout } from '../../runtime/manifest.ts';
import { CONTROL_FLOW } from '../fuse/control.ts';
import { RuntimeCall, RuntimeCalls } from './runtime-calls.ts';

/** Like those that only move elements, they at most ask whether two are equal. */
const BLIND: ReadonlySet<AnyOp> = new Set<AnyOp>([
  ...[ops.Constant, ops.ConstantOfShape, ops.Shape, ops.Size, ...ops.RESHAPES, ops.Transpose, ops.Expand, ops.Tile],
  ...[ops.Concat, ops.Pad, ops.Slice, ops.Gather, ops.GatherElements, ops.GatherND, ops.ScatterElements, ops.ScatterND],
  ...[ops.Where, ops.Equal, ops.KeyIndex, RuntimeCall],
]);

const holdsStrings = (values: readonly { dtype: DType }[]): boolean => values.some(({ dtype }) => dtype === 'string');

const touchesStrings = (node: Node): boolean => holdsStrings(node.operands) || holdsStrings(node.outputs);

function objection(node: Node): Objection | undefined {
  const isBlind =
    node.op.moves || BLIND.has(node.op) || CONTROL_FLOW.has(node.op) || (node.is(ops.Unique) && !node.attrs.sorted);
  if (isBlind || node === node.parent.end || !touchesStrings(node)) return undefined;
  return { reason: `compiled code cannot compute ${node.op.name} of strings` };
}

/** Makes int32 of every string in a graph, and gives the constant ones in the order of their numbers. */
function renumber(graph: Region): string[] {
  // Whatever pads with zeros then pads with empty strings.
  const numbers = new Map([['', 0]]);
  const numbered = (strings: Tensor) => {
    const values = strings.values();
    return Tensor.generate('int32', strings.dims, (i) => getOrInsert(numbers, String(values[i]), () => numbers.size));
  };
  for (const node of graph.allNodes()) {
    for (const [name, value] of Object.entries(node.attrs)) {
      if (value instanceof Tensor && value.dtype === 'string') node.attrs = { ...node.attrs, [name]: numbered(value) };
      if (value === 'string' && node.op.attrs[name].kind === 'dtype') node.attrs = { ...node.attrs, [name]: 'int32' };
    }
    node.stale = true;
  }
  inferRegion(
    graph,
    graph.params.map(({ type }) =>
      type.dtype === 'string' && type.kind === 'tensor' ? tensorType('int32', type.shape) : type,
    ),
  );
  return [...numbers.keys()];
}

/** `keep` is given what the runtime must know, if the model has strings. The pool lasts one call, so no state may be one. */
export const numberStrings =
  (model: Model, keep: (layout: StringLayout) => void): Pass =>
  (graph, rewriter) => {
    const { params } = graph;
    if (model.stream || holdsStrings(model.kept?.map(({ input }) => params[input]) ?? [])) return;
    if (!holdsStrings(params) && !graph.allNodes().some(touchesStrings)) return;
    const inputs = model.inputs.filter((_, i) => params[i].dtype === 'string').map(({ name }) => name);
    const outputs = model.outputs.filter((_, i) => graph.results[i].dtype === 'string').map(({ name }) => name);
    const { rules, calls } = new RuntimeCalls();
    legalize({ task: 'compile', objection, rules })(graph, rewriter);
    keep({ inputs, outputs, calls, constants: renumber(graph) });
  };
