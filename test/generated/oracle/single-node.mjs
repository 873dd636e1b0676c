// Runs one node in onnxruntime. What the binding can neither feed nor fetch is put together and taken apart by nodes.
import { getOrInsert, range } from '../../../src/base/arrays.ts';
import { dtypeOf } from '../../../src/codec/onnx/tensors.ts';
import { encodeGraph } from '../graph/encode.mjs';
import { fromResult, isTensor, scalar, tensor, toFeed } from '../graph/graph.mjs';
import { printGraph } from '../graph/text.mjs';
import { isPortable, runSession, start, Unjudged } from './onnxruntime.mjs';

/** onnxruntime writes these out in other operators, by the shapes that it is told. */
const NEEDS_SHAPES = /^(CausalConvWithState|LinearAttention|RMSNormalization)$/;
/** Its own numbers for the element types are ONNX's, but for these. */
const typeNumbered = (code) => ({ 24: 'uint2', 25: 'int2', 26: 'float8e8m0' })[code] ?? dtypeOf(code);

const MAX_SESSIONS = 300;
/** Making a session costs far more than running it. */
const sessions = new Map();

function sessionFor(graph) {
  if (sessions.size > MAX_SESSIONS) {
    for (const session of sessions.values()) session.dispose();
    sessions.clear();
  }
  return getOrInsert(sessions, `${graph.inputs.map(({ dtype }) => dtype)} ${printGraph(graph)}`, () => {
    const { session, loaded } = start(encodeGraph(graph));
    loaded.catch(() => {});
    // This throws where it did not load.
    return session.outputMetadata && session;
  });
}

/** The types of the last node's results, and a function that gives them. The tensors among the operands are fed. */
function prepare(opset, given) {
  const feeds = {};
  const fed = (operand) => {
    if (!isTensor(operand) || !isPortable(operand.dtype)) return operand;
    const name = `in${Object.keys(feeds).length}`;
    feeds[name] = toFeed(operand);
    return name;
  };
  const nodes = given.map((node) => ({ ...node, inputs: node.inputs.map(fed) }));
  const needsShapes = nodes.some(({ type }) => NEEDS_SHAPES.test(type));
  const inputs = Object.entries(feeds).map(([name, { type, dims }]) => ({
    name,
    dtype: type,
    shape: needsShapes ? dims : undefined,
  }));
  const session = sessionFor({
    opset,
    inputs,
    nodes,
    outputs: nodes.at(-1).outputs.map((name) => ({ name })),
    runs: [],
  });
  return { ports: session.outputMetadata, run: () => Object.values(runSession(session, feeds)).map(fromResult) };
}

const nodeOf = (type, inputs, output, attrs = {}) => ({ type, inputs, outputs: [output], attrs });

const buildSequence = ({ dtype, items }, name) =>
  items.length > 0 ? nodeOf('SequenceConstruct', items, name) : nodeOf('SequenceEmpty', [], name, { dtype });

function resultsOf({ type, outputs, attrs }, operands, opset) {
  const inputs = operands.map((operand, i) => (operand?.items ? `list${i}` : operand));
  const sequences = operands.flatMap((operand, i) => (operand?.items ? buildSequence(operand, inputs[i]) : []));
  const nodes = [...sequences, { type, inputs, outputs: outputs.map((_, i) => `y${i}`), attrs }];
  const { ports, run } = prepare(opset, nodes);
  if (ports.every((port) => port.isTensor && isPortable(typeNumbered(port.type)))) return run();
  const then = (last, args, settings) => prepare(opset, [...nodes, nodeOf(last, args, 'out', settings)]).run()[0];
  return ports.map(({ name, isTensor: isPlain, type: code }) => {
    if (!isPlain) {
      const length = Number(then('SequenceLength', [name]).values[0]);
      const items = range(length).map((i) => then('SequenceAt', [name, scalar('int64', i)]));
      return { dtype: attrs.dtype ?? operands[0]?.dtype ?? 'float32', items };
    }
    if (isPortable(typeNumbered(code))) return then('Identity', [name]);
    const { dims, values } = then('Cast', [name], { to: 'float32' });
    return tensor(typeNumbered(code), dims, values);
  });
}

/** A sequence is `{ dtype, items }`. */
export function runNode(node, operands, opset) {
  try {
    return resultsOf(node, operands, opset);
  } catch (error) {
    throw new Unjudged(`onnxruntime: ${error.message}`);
  }
}
