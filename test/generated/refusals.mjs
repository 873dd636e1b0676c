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

const isRare = (dtype) => !(isPortable(dtype) || dtype === 'bfloat16' || dtype === 'string');

/** By the kind of form. `when` is given the error, the graph and the form. */
const REFUSALS = {
  compiled: [
    {
      reason: 'an axis, a rank or a step is known only when the model runs',
      when: ({ code }, graph) =>
        /needs-constant|unknown-rank/.test(code) && has(graph, (node) => feedsSetting(node) || squeezesAll(node)),
    },
    {
      reason: 'compiled code does not sort strings',
      when: ({ message }) => /cannot compute Unique of strings/.test(message),
    },
    {
      reason: 'compiled code holds none of the narrow types',
      when: ({ message }, graph) => /cannot hold/.test(message) && typesIn(graph).some(isRare),
    },
    {
      reason: 'compiled code holds no optional that a branch gives',
      when: ({ message }, graph) => /cannot hold optional/.test(message) && has(graph, givesOptional),
    },
    {
      reason: 'the items of a list may differ in shape',
      when: ({ message }) => /cannot keep a list in a tensor.*(may differ|differ in)/s.test(message),
    },
    {
      reason: 'TfIdfVectorizer is only interpreted',
      when: ({ message }) => /TfIdfVectorizer cannot be compiled/.test(message),
    },
  ],
  written: [
    {
      reason: "an opset older than the source's cannot say it",
      when: ({ code }, graph, { opset }) => /unsupported|needs-constant|unknown-rank/.test(code) && opset < graph.opset,
    },
    {
      reason: "onnxruntime cannot run it at another opset than the source's",
      when: ({ hint }, graph, { opset }) => hint?.includes('not-in-onnxruntime') && opset !== graph.opset,
    },
  ],
};

export const reasonToRefuse = (error, graph, form) =>
  REFUSALS[form.kind]?.find(({ when }) => when(error, graph, form))?.reason;
