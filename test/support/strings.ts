// Compiled code holds no strings, so a recorded case that has some is compiled without them.
import { erase, setResults } from '../../src/ir/edit.ts';
import { cloneModel } from '../../src/ir/model.ts';

const isString = ({ dtype }) => dtype === 'string';
const touchesStrings = (node) => [...node.operands, ...node.outputs].some(isString);

export const hasStrings = (model) => model.graph.allNodes().some(touchesStrings);

/** The part of a model that does not depend on any string. It may have no outputs. */
export function withoutStrings(whole) {
  const model = cloneModel(whole);
  const { graph } = model;
  const dependents = new Set();
  const isLost = (value) => isString(value) || dependents.has(value.producer);
  for (const node of graph.nodes()) {
    const inner = node.regions.flatMap((region) => region.allNodes());
    if ([node, ...inner].some(touchesStrings) || node.operands.some(isLost)) dependents.add(node);
  }
  const inputs = model.inputs.filter((_, i) => !isLost(graph.params[i]));
  const outputs = model.outputs.filter((_, i) => !isLost(graph.results[i]));
  setResults(
    graph,
    graph.results.filter((result) => !isLost(result)),
  );
  for (const node of [...dependents].reverse()) erase(node);
  graph.params = graph.params.filter((param) => !isLost(param));
  return { ...model, inputs, outputs };
}
