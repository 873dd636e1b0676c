import { parseGraph } from '../graph/text.mjs';

/** The example of one of onnxruntime's faults, as a graph that is fed its first operand. `after` is a node on `y`. */
export function graphOfExample({ example, opset = 21, results = 'y', after }) {
  const graph = parseGraph(
    `opset ${opset} () { ${results} = ${example} ${after ? `z = ${after} return z` : 'return y'} }`,
  );
  const [node, ...others] = graph.nodes;
  const [x, ...rest] = node.inputs;
  return {
    ...graph,
    inputs: [{ name: 'x', dtype: x.dtype, shape: x.dims }],
    nodes: [{ ...node, inputs: ['x', ...rest] }, ...others],
    runs: [{ x }],
  };
}
