// Graphs that are a little smaller than a given one. Many are invalid, and those the judge turns away.
import { range } from '../../src/base/arrays.ts';
import { offsetOf, stridesOf } from '../../src/base/indexing.ts';
import {
  allNodes,
  holdsFloats,
  isBody,
  isTensor,
  mapNodes,
  mapValues,
  pruned,
  renamed,
  tabulate,
  tensor,
} from './graph/graph.mjs';
import { isPortable } from './oracle/onnxruntime.mjs';
import { Stepper, trustedStep } from './oracle/stepwise.mjs';

const canPass = (datum) => isTensor(datum) && isPortable(datum.dtype);

const replacing = (graph, old, ...nodes) => mapNodes(graph, (node) => (node.outputs === old.outputs ? nodes : node));

function mapTensors(graph, change) {
  const operands = mapNodes(graph, (node) => ({
    ...node,
    inputs: node.inputs.map((x) => (isTensor(x) ? change(x) : x)),
  }));
  return { ...operands, runs: graph.runs.map((run) => mapValues(run, change)) };
}

/** Each node's results as inputs, with the values that they had. */
function* cuts(graph, runs) {
  for (const node of graph.nodes.toReversed()) {
    const names = node.outputs;
    if (!names.every((name) => canPass(runs[0].get(name)) && !graph.outputs.some((port) => port.name === name)))
      continue;
    const ports = (isOpen) =>
      names.map((name) => {
        const { dtype, dims } = runs[0].get(name);
        return {
          name,
          dtype,
          shape: dims.map((size, axis) =>
            isOpen || runs.some((run) => run.get(name).dims[axis] !== size) ? '?' : size,
          ),
        };
      });
    const fed = graph.runs.map((run, i) => ({
      ...run,
      ...Object.fromEntries(names.map((name) => [name, runs[i].get(name)])),
    }));
    for (const isOpen of [false, true])
      yield { ...replacing(graph, node), inputs: [...graph.inputs, ...ports(isOpen)], runs: fed };
  }
}

/** A node's result as one of its operands. */
function* bypasses(graph) {
  for (const node of allNodes(graph).toReversed()) {
    for (const input of node.inputs.filter((each) => typeof each === 'string')) {
      if (node.type === 'Identity') continue;
      yield replacing(graph, node, { type: 'Identity', inputs: [input], outputs: node.outputs.slice(0, 1), attrs: {} });
    }
  }
}

function* withoutIdentities(graph) {
  for (const node of allNodes(graph).filter(({ type, inputs }) => type === 'Identity' && typeof inputs[0] === 'string'))
    yield renamed(replacing(graph, node), (name) => (name === node.outputs[0] ? node.inputs[0] : name));
}

/** Each node of a body on its own, with the operands that it first had. */
function* innerNodes(graph) {
  const firsts = new Map();
  const step = (node, operands, opset) => {
    if (node.inputs && !graph.nodes.includes(node) && !firsts.has(node)) firsts.set(node, operands);
    return trustedStep(node, operands, opset);
  };
  new Stepper(graph.opset, step).values(graph, graph.runs[0]);
  for (const [node, operands] of firsts) {
    const feeds = new Map(node.inputs.flatMap((name, i) => (typeof name === 'string' ? [[name, operands[i]]] : [])));
    if (![...feeds.values()].every(canPass)) continue;
    const inputs = [...feeds].map(([name, { dtype, dims }]) => ({ name, dtype, shape: dims }));
    yield {
      ...graph,
      inputs,
      nodes: [node],
      outputs: node.outputs.map((name) => ({ name })),
      runs: [Object.fromEntries(feeds)],
    };
  }
}

function* omissions(graph) {
  for (const node of allNodes(graph)) {
    for (const name of Object.keys(node.attrs).filter((key) => !isBody(node.attrs[key]))) {
      const { [name]: _, ...attrs } = node.attrs;
      yield replacing(graph, node, { ...node, attrs });
    }
    if (node.inputs.length > 1) yield replacing(graph, node, { ...node, inputs: node.inputs.slice(0, -1) });
  }
}

function cropped(x, from, to) {
  const dims = x.dims.map((size) => (size === from ? to : size));
  const strides = stridesOf(dims);
  const indexAt = (position) => dims.map((size, axis) => Math.floor(position / strides[axis]) % size);
  return tabulate(x.dtype, dims, (i) => x.values[offsetOf(indexAt(i), stridesOf(x.dims))]);
}

/** Every axis of some size, made shorter. */
function* croppings(graph) {
  const tensors = [
    ...graph.runs.flatMap(Object.values),
    ...allNodes(graph).flatMap(({ inputs }) => inputs.filter(isTensor)),
  ];
  for (const from of new Set(tensors.flatMap(({ dims }) => dims))) {
    for (const to of new Set([1, 2, from >> 1, from - 1].filter((size) => size > 0 && size < from))) {
      const inputs = graph.inputs.map((port) => ({
        ...port,
        shape: port.shape.map((size) => (size === from ? to : size)),
      }));
      const all = mapTensors({ ...graph, inputs }, (x) => cropped(x, from, to));
      yield all;
      yield mapTensors({ ...graph, inputs }, (x) =>
        x.dtype === 'int64' && x.dims.length === 1 ? x : cropped(x, from, to),
      );
    }
  }
}

function* simplerValues(graph) {
  for (const simpler of [
    (n) => (Number.isFinite(n) && Math.abs(n) < 9 ? n : 1),
    Math.round,
    (n) => Math.round(n * 4) / 4,
  ]) {
    const change = (x) => (holdsFloats(x) ? tensor(x.dtype, x.dims, x.values.map(simpler)) : x);
    yield mapTensors(graph, change);
    yield { ...graph, runs: graph.runs.map((run) => mapValues(run, change)) };
  }
}

/** Those that promise most come first. */
export function* smallerGraphs(graph) {
  if (graph.runs.length > 1) for (const run of graph.runs) yield { ...graph, runs: [run] };
  const runs = graph.runs.map((feeds) => new Stepper(graph.opset).values(graph, feeds));
  const made = graph.nodes.flatMap(({ outputs }) => outputs).filter((name) => canPass(runs[0].get(name)));
  const earlier = graph.outputs.length > 1 ? made : made.slice(0, made.indexOf(graph.outputs[0].name));
  for (const name of earlier) yield pruned({ ...graph, outputs: [{ name }] });
  if (graph.outputs.length > 2)
    for (const i of range(graph.outputs.length)) yield pruned({ ...graph, outputs: graph.outputs.toSpliced(i, 1) });
  for (const next of [
    ...innerNodes(graph),
    ...cuts(graph, runs),
    ...withoutIdentities(graph),
    ...bypasses(graph),
    ...croppings(graph),
    ...omissions(graph),
    ...simplerValues(graph),
  ])
    yield pruned(next);
}
