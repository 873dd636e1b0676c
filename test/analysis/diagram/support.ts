import { toDiagram } from '../../../src/analysis/diagram/index.ts';
import { load } from '../../../src/api/index.ts';
import { randomTensor } from '../../support/graphs.ts';
import { node, onnxFile, onnxGraph } from '../../support/onnx.ts';

export const diagramOf = async (source, options = {}) => toDiagram(await load(source, { keepBlocked: true }), options);

/** Text that would act, were it ever parsed as HTML, SVG or a script. */
export const MARKUP = `</script><img src=data:, onerror="document.title='acted'">&lt;]]><!--`;

/** A model with that text wherever a model can have a name. It is blocked from compiling, so errors carry it too. */
export function modelNamed(text) {
  const graph = onnxGraph('x: float32[N, 3]', [], 'y', { [`w${text}`]: randomTensor('float32', [3, 4]) });
  graph.input[0].name = `x${text}`;
  graph.input[0].type.tensor_type.shape.dim[0].dim_param = text;
  graph.output[0].name = `y${text}`;
  graph.node = [
    { ...node('h = MatMul()'), name: `first${text}`, input: [`x${text}`, `w${text}`] },
    { ...node('y = our.Op(h)'), name: `second${text}`, op_type: `Op${text}`, output: [`y${text}`] },
  ];
  return onnxFile(graph, { domains: { our: 1 } });
}

/** A recurrence that is written out, five nodes to a step. Every step reads the first node and feeds the last. */
export function unrolledModel(steps) {
  const each = Array.from({ length: steps }, (_, t) => t);
  const cell = (t) => [
    `p${t} = MatMul(h${t}, w)`,
    `s${t} = Add(p${t}, x${t})`,
    `g${t} = Sigmoid(s${t})`,
    `c${t} = Tanh(s${t})`,
    `h${t + 1} = Mul(g${t}, c${t})`,
  ];
  const nodes = [
    node(`${each.map((t) => `x${t}`).join(', ')} = Split(x)`, { num_outputs: steps }),
    ...each.flatMap(cell),
    node(`y = Concat(${each.map((t) => `h${t + 1}`).join(', ')})`, { axis: 0 }),
  ];
  const w = randomTensor('float32', [4, 4]);
  return onnxFile(onnxGraph(`x: float32[${steps}, 4]; h0: float32[1, 4]`, nodes, 'y', { w }));
}

/** A TensorFlow graph of three layers that call one function, as Keras's LSTMs do. Its loop's step applies `cell`. */
export function stackedLoops(cell = 'Tanh') {
  const attr = (key, value) => `attr { key: "${key}" value { ${value} } }`;
  const args = (side, types) =>
    Object.entries(types).map(([name, type]) => `${side}_arg { name: "${name}" type: ${type} }`);
  const define = (name, inputs, outputs, nodes, results) => `function {
    signature { name: "${name}" ${[...args('input', inputs), ...args('output', outputs)].join(' ')} }
    ${nodes.map((node) => `node_def { ${node} }`).join(' ')}
    ${Object.keys(outputs)
      .map((key, i) => `ret { key: "${key}" value: "${results[i]}" }`)
      .join(' ')} }`;
  const call = (name, input) =>
    `node { name: "model/${name}/PartitionedCall" op: "PartitionedCall" input: "${input}" ${attr('f', 'func { name: "layer" }')} }`;
  const h = { h: 'DT_FLOAT' };
  const limit = `name: "limit" op: "Const" ${attr('value', 'tensor { dtype: DT_FLOAT float_val: 0.5 }')}`;
  const loop = `name: "while" op: "While" input: "h" ${attr('cond', 'func { name: "test" }')} ${attr('body', 'func { name: "step" }')}`;
  return new TextEncoder().encode(`
    node { name: "x" op: "Placeholder" ${attr('dtype', 'type: DT_FLOAT')} ${attr('shape', 'shape { }')} }
    ${call('lstm', 'x')} ${call('lstm_1', 'model/lstm/PartitionedCall')} ${call('lstm_2', 'model/lstm_1/PartitionedCall')}
    node { name: "y" op: "Neg" input: "model/lstm_2/PartitionedCall" }
    library {
      ${define('layer', h, { out: 'DT_FLOAT' }, [loop], ['while:output:0'])}
      ${define('test', h, { go: 'DT_BOOL' }, [limit, 'name: "more" op: "Greater" input: ["h", "limit:output:0"]'], ['more:z:0'])}
      ${define('step', h, { next: 'DT_FLOAT' }, [`name: "while/cell" op: "${cell}" input: "h"`], ['while/cell:y:0'])}
    }`);
}
