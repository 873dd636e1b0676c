// The refusals that the manual gives notice of. Any other is a failure.

import { allNodes, bodiesOf, typesIn } from './graph/graph.mjs';
import { isPortable } from './oracle/onnxruntime.mjs';

/** The positions of the operands that decide an axis, a rank or a step. */
const SETTINGS = [
  [/^(Reduce.*|Squeeze|Unsqueeze|Cum.*)$/, [1]],
  [/^Slice$/, [3, 4]],
  [/^Pad$/, [3]],
  [/^(DFT|Col2Im)$/, [2]],
];

const has = (graph, test) => allNodes(graph).some(test);

const feedsSetting = ({ type, inputs }) =>
  SETTINGS.some(([types, positions]) => types.test(type) && positions.some((i) => typeof inputs[i] === 'string'));

const squeezesAll = ({ type, inputs, attrs }) => type === 'Squeeze' && inputs.length === 1 && !attrs.axes;

const givesOptional = (node) =>
  bodiesOf(node).some(({ nodes, outputs }) =>
    nodes.some(({ type, outputs: [made] }) => type === 'Optional' && outputs.some(({ name }) => name === made)),
  );

const isRare = (dtype) => dtype === 'string' || !(isPortable(dtype) || dtype === 'bfloat16');

const RIGHTFUL = {
  compiled: [
    ({ code }, graph) =>
      /needs-constant|unknown-rank/.test(code) && has(graph, (node) => feedsSetting(node) || squeezesAll(node)),
    ({ message }, graph) => /cannot hold/.test(message) && typesIn(graph).some(isRare),
    ({ message }, graph) => /cannot hold optional/.test(message) && has(graph, givesOptional),
    ({ message }) => /cannot keep a list in a tensor.*(may differ|differ in)/s.test(message),
    ({ message }) => /TfIdfVectorizer cannot be compiled/.test(message),
  ],
  written: [
    ({ code }, graph, { opset }) => /unsupported|needs-constant|unknown-rank/.test(code) && opset < graph.opset,
    ({ hint }, graph, { opset }) => hint?.includes('not-in-onnxruntime') && opset !== graph.opset,
  ],
};

export const isRightful = (error, graph, form) =>
  RIGHTFUL[form.kind]?.some((rule) => rule(error, graph, form)) ?? false;
