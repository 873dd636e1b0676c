// What picky consumers ask of a model.
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { Builder } from '../../ir/builder.ts';
import { replaceUses, setInputs, setResults, setType } from '../../ir/edit.ts';
import { inferRegion } from '../../ir/infer.ts';
import type { Model } from '../../ir/model.ts';
import { formatType, staticShape, type Type, tensorType } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import type { Pass } from '../../rewrite/rewriter.ts';

/** Gives the int64 inputs and outputs the type int32. The graph within still computes as it did. */
export const narrowPorts: Pass = (graph) => {
  const start = new Builder(graph.first);
  const end = new Builder(graph);
  for (const param of graph.params.filter(({ dtype }) => dtype === 'int64')) {
    const widened = start.op(ops.Cast, [param], { to: 'int64' });
    replaceUses(param, widened);
    widened.name = undefined;
    if (widened.producer) setInputs(widened.producer, [param]);
    setType(param, tensorType('int32', param.tensor.shape));
  }
  setResults(
    graph,
    graph.results.map((result) => (result.dtype === 'int64' ? ops.castTo(end, result, 'int32') : result)),
  );
  inferRegion(
    graph,
    graph.params.map(({ type }) => type),
  );
};

const isDynamic = (type: Type): boolean => type.kind !== 'tensor' || !staticShape(type.shape);

export function requireStatic({ graph, inputs }: Model): void {
  const open = graph.params.flatMap(({ type }, i) =>
    isDynamic(type) ? [`'${inputs[i].name}' (${formatType(type)})`] : [],
  );
  if (open.length > 0) {
    fail('unsupported', `the shapes must be static, and these inputs are not: ${open.join(', ')}`, {
      hint: `Fix their sizes with ${option('shapes')} or ${option('dims')}.`,
    });
  }
  for (const node of graph.allNodes()) {
    const dynamic = node.outputs.find((output) => output.users.size > 0 && isDynamic(output.type));
    if (!dynamic) continue;
    fail('unsupported', `the shapes must be static, and one depends on the data: ${formatType(dynamic.type)}`, {
      node: node.sources[0],
      hint: `If an input decides it, give its value with ${option('pins')}.`,
    });
  }
}
