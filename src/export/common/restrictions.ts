// What picky consumers ask of a model.
import { limitsOf } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { Builder } from '../../ir/builder.ts';
import { replaceUses, setInputs, setResults, setType } from '../../ir/edit.ts';
import type { Region, Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import type { Model } from '../../ir/model.ts';
import { formatType, staticShape, type Type, tensorType } from '../../ir/types.ts';
import { assertNone } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import type { Pass } from '../../rewrite/rewriter.ts';

/** Gives these the type int32, if they are int64. The graph within still computes as it did. */
function narrow(graph: Region, inputs: readonly Value[], outputs: readonly number[]): void {
  const start = new Builder(graph.first);
  const end = new Builder(graph);
  for (const param of inputs.filter(({ dtype }) => dtype === 'int64')) {
    const widened = start.op(ops.Cast, [param], { to: 'int64' });
    replaceUses(param, widened);
    widened.name = undefined;
    if (widened.producer) setInputs(widened.producer, [param]);
    setType(param, tensorType('int32', param.tensor.shape));
  }
  setResults(
    graph,
    graph.results.map((result, i) =>
      result.dtype === 'int64' && outputs.includes(i) ? ops.castTo(end, result, 'int32') : result,
    ),
  );
  inferRegion(
    graph,
    graph.params.map(({ type }) => type),
  );
}

export const narrowPorts: Pass = (graph) => narrow(graph, graph.params, [...graph.results.keys()]);

/** For compiled code, which can stop on a result that does not fit. State keeps its type, since no caller sees it. */
export const checkedNarrowing =
  ({ outputs, stream, kept }: Model): Pass =>
  (graph) => {
    const states = stream?.states ?? kept ?? [];
    const own = [...outputs.keys()].filter(
      (i) => graph.results[i].dtype === 'int64' && !states.some(({ output }) => output === i),
    );
    const b = new Builder(graph);
    const [least, most] = limitsOf('int32');
    for (const i of own) {
      const result = graph.results[i];
      const isOutside = b.op(ops.Or, [b.op(ops.Less, [result, least]), b.op(ops.Greater, [result, most])]);
      assertNone(b, isOutside, `the output '${outputs[i].name}' does not fit int32`);
    }
    narrow(
      graph,
      graph.params.filter((_, i) => !states.some(({ input }) => input === i)),
      own,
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
