// A source graph as plain data, which shares nothing with unspool's own graph.
//
//   graph   { opset, inputs, nodes, outputs, runs }   Each run holds a tensor for each input, by name.
//   body    { inputs, nodes, outputs }                The value of an attribute. It may read the values around it.
//   port    { name, dtype?, shape? }                  A size is a number, a name, or `?`.
//   node    { type, inputs, outputs, attrs }          An input is a name, a tensor or undefined.
//   tensor  { dtype, dims, values }
import { product } from '../../../src/base/arrays.ts';
import { fromText } from '../../../src/base/byte-strings.ts';
import { isFloat } from '../../../src/base/dtype.ts';
import { Tensor } from '../../../src/base/tensor.ts';

/** Rounds or wraps each value to the type. */
export const tensor = (dtype, dims, values) => plainTensor(Tensor.of(dtype, dims, values));
export const scalar = (dtype, value) => tensor(dtype, [], [value]);
export const vector = (dtype, values) => tensor(dtype, [values.length], values);
export const tabulate = (dtype, dims, valueAt) =>
  tensor(
    dtype,
    dims,
    Array.from({ length: product(dims) }, (_, i) => valueAt(i)),
  );

const plainTensor = (own) => ({ dtype: own.dtype, dims: [...own.dims], values: Array.from(own.values()) });
export const storedTensor = ({ dtype, dims, values }) =>
  Tensor.of(dtype, dims, dtype === 'string' ? values.map(fromText) : values);

/** To and from tensors as engines take them. */
export const toFeed = (plain) => ({
  type: plain.dtype,
  dims: plain.dims,
  data: Tensor.of(plain.dtype, plain.dims, plain.values).data,
});
export function fromResult({ type, dims, data }) {
  // Newer versions of Node hand float16 out in a Float16Array.
  const stored = type === 'float16' ? new Uint16Array(data.buffer, data.byteOffset, data.length) : data;
  return plainTensor(new Tensor(type, dims, stored));
}

export const isTensor = (item) => item?.dims !== undefined;
export const isBody = (item) => item?.nodes !== undefined;
export const holdsFloats = (item) => isTensor(item) && isFloat(item.dtype);

export const mapValues = (record, change) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));

export const bodiesOf = (node) => Object.values(node.attrs).filter(isBody);

/** Those in bodies too. */
export const allNodes = ({ nodes }) => nodes.flatMap((node) => [node, ...bodiesOf(node).flatMap(allNodes)]);

/** The element types that a graph names. */
export function typesIn(graph) {
  const ofNode = ({ inputs, attrs }) => [
    ...[...inputs, attrs.value].filter(isTensor).map(({ dtype }) => dtype),
    ...[attrs.to, attrs.output_dtype].filter(Boolean),
  ];
  return [...graph.inputs.map(({ dtype }) => dtype), ...allNodes(graph).flatMap(ofNode)];
}

/** The graph with each node, in bodies too, replaced by none, one or several. */
export function mapNodes(graph, change) {
  const within = (node) => ({
    ...node,
    attrs: mapValues(node.attrs, (value) => (isBody(value) ? mapNodes(value, change) : value)),
  });
  return { ...graph, nodes: graph.nodes.flatMap(change).map(within) };
}

/** Every name of a value, in bodies too, goes through `rename`. */
export function renamed(graph, rename) {
  const name = (item) => (typeof item === 'string' ? rename(item) : item);
  const ports = (list) => list.map((port) => ({ ...port, name: rename(port.name) }));
  const nodes = graph.nodes.map(({ type, inputs, outputs, attrs }) => ({
    type,
    inputs: inputs.map(name),
    outputs: outputs.map(name),
    attrs: mapValues(attrs, (value) => (isBody(value) ? renamed(value, rename) : value)),
  }));
  return { ...graph, inputs: ports(graph.inputs), nodes, outputs: ports(graph.outputs) };
}

const namesIn = (graph) => [...graph.outputs.map(({ name }) => name), ...graph.nodes.flatMap(namesReadBy)];
const namesReadBy = (node) => [...node.inputs, ...bodiesOf(node).flatMap(namesIn)];

function withoutDeadNodes(graph) {
  const needed = new Set(graph.outputs.map(({ name }) => name));
  const nodes = graph.nodes.toReversed().flatMap((node) => {
    if (!node.outputs.some((name) => needed.has(name))) return [];
    const live = { ...node, attrs: mapValues(node.attrs, (each) => (isBody(each) ? withoutDeadNodes(each) : each)) };
    for (const name of namesReadBy(live)) needed.add(name);
    return [live];
  });
  return { ...graph, nodes: nodes.reverse() };
}

/** Without the nodes and inputs that no output needs. */
export function pruned(whole) {
  const graph = withoutDeadNodes(whole);
  const read = new Set(namesIn(graph));
  const inputs = graph.inputs.filter(({ name }) => read.has(name));
  const runs = graph.runs.map((run) => Object.fromEntries(inputs.map(({ name }) => [name, run[name]])));
  return { ...graph, inputs, runs };
}

/** Graphs of one opset and as many runs, side by side in one. */
export function merged(graphs) {
  const parts = graphs.map((graph, i) => {
    const own = (name) => `g${i}_${name}`;
    const size = (extent) => (typeof extent === 'number' || extent === '?' ? extent : own(extent));
    const { inputs, ...rest } = renamed(graph, own);
    return {
      ...rest,
      inputs: inputs.map((port) => ({ ...port, shape: port.shape.map(size) })),
      runs: graph.runs.map((run) => Object.entries(run).map(([name, feed]) => [own(name), feed])),
    };
  });
  return {
    opset: graphs[0].opset,
    inputs: parts.flatMap(({ inputs }) => inputs),
    nodes: parts.flatMap(({ nodes }) => nodes),
    outputs: parts.flatMap(({ outputs }) => outputs),
    runs: graphs[0].runs.map((_, run) => Object.fromEntries(parts.flatMap(({ runs }) => runs[run]))),
  };
}
