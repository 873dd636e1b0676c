// Outputs whose rank follows from the sizes that are fed, behind a Squeeze with no axes.
import { isError } from '../base/errors.ts';
import { Builder } from '../ir/builder.ts';
import { setResults } from '../ir/edit.ts';
import type { Value } from '../ir/graph.ts';
import { cloneModel, type Model } from '../ir/model.ts';
import { lacksRank } from '../ir/types.ts';
import * as ops from '../ops/index.ts';
import { isOpenSqueeze, keepOpenAxes } from '../passes/open-squeezes.ts';
import { transform } from './pipeline.ts';

const hasOpenRanks = ({ graph }: Model): boolean =>
  graph.results.some(({ type }) => lacksRank(type)) && graph.allNodes().some(isOpenSqueeze);

/** For ONNX, whose outputs must declare a rank: each gets the one that it has where no open size is 1. */
export function withUsualRanks(model: Model): Model {
  if (!hasOpenRanks(model)) return model;
  let usual: readonly Value[];
  try {
    usual = transform(model, [keepOpenAxes]).graph.results;
  } catch (error) {
    if (isError(error, 'ill-typed')) return model;
    throw error;
  }
  const outputs = model.outputs.map((port, i) => {
    const { type } = usual[i];
    return lacksRank(model.graph.results[i].type) && type.kind === 'tensor'
      ? { ...port, usualRank: type.shape?.length }
      : port;
  });
  return { ...model, outputs };
}

/** For compiled code, in which every rank is fixed: each gives its elements in a row, and one more output its shape. */
export function withShapeOutputs(source: Model): Model {
  if (source.kept || source.stream || !hasOpenRanks(source)) return source;
  const model = cloneModel(source);
  const { graph } = model;
  const b = new Builder(graph);
  const results = [...graph.results];
  const outputs = [...model.outputs];
  for (const [i, result] of [...results].entries()) {
    if (!lacksRank(result.type)) continue;
    results[i] = b.op(ops.Reshape, [result, [-1]]);
    results.push(b.op(ops.Shape, [result]));
    outputs.push({ name: `${outputs[i].name} (shape)`, shapeOf: outputs[i].name });
  }
  setResults(graph, results);
  return { ...model, outputs };
}
