// Runs a graph one node at a time, so that the operands of each can be seen, or disturbed. Only the control flow is
// followed here: all that is computed is computed by onnxruntime.
import { getOrInsert, range } from '../../../src/base/arrays.ts';
import { isTensor, scalar, tensor, vector } from '../graph/graph.mjs';
import { FAULTS } from './faults.mjs';
import { Unjudged } from './onnxruntime.mjs';
import { runNode } from './single-node.mjs';
import { UNSPECIFIED } from './unspecified.mjs';

const MAX_STEPS = 40;
const MAX_ELEMENTS = 6000;
/** The opset of the nodes that slice and stack for a loop. */
const HELPER_OPSET = 21;

const EXCLUSIONS = [...UNSPECIFIED, ...FAULTS];
const exclusionsByType = new Map();

/** Runs a node, unless it is among the cases in which onnxruntime's result proves nothing. */
export function trustedStep(node, operands, opset) {
  const call = { ...node, operands, opset };
  const exclusions = getOrInsert(exclusionsByType, node.type, () =>
    EXCLUSIONS.filter(({ types }) => types.test(node.type)),
  );
  for (const { when, reason } of exclusions) if (when?.(call)) throw new Unjudged(reason);
  const results = runNode(node, operands, opset);
  for (const { gives, reason } of exclusions) if (gives?.(results, call)) throw new Unjudged(reason);
  if (results.some((result) => result.values?.length > MAX_ELEMENTS)) throw new Unjudged('too large');
  return results;
}

/** `step` computes each node that has no body, as `trustedStep` does. An optional is `{ dtype, content }`. */
export class Stepper {
  #opset;
  #step;

  constructor(opset, step = trustedStep) {
    this.#opset = opset;
    this.#step = step;
  }

  /** Every value at the top of a graph, by name. */
  values(graph, feeds) {
    return this.#scope(graph, new Map(Object.entries(feeds)));
  }

  outputs(graph, feeds) {
    const values = this.values(graph, feeds);
    return graph.outputs.map(({ name }) => values.get(name));
  }

  /** `scope` holds the values that the node may read. */
  node(node, scope) {
    const operands = node.inputs.map((input) => (typeof input === 'string' ? scope.get(input) : input));
    const call = (body, args) => {
      const inner = this.#scope(body, new Map([...scope, ...body.inputs.map(({ name }, i) => [name, args[i]])]));
      return body.outputs.map(({ name }) => inner.get(name));
    };
    const [first] = operands;
    switch (node.type) {
      case 'If':
        return call(first.values[0] ? node.attrs.then_branch : node.attrs.else_branch, []);
      case 'Loop':
        return this.#loop(operands, node.attrs.body.outputs, (args) => call(node.attrs.body, args));
      case 'Scan':
        return this.#scan(operands, node.attrs, (args) => call(node.attrs.body, args));
      case 'SequenceMap':
        return mapSequences(operands, (args) => call(node.attrs.body, args));
      case 'Optional':
        return [{ dtype: (first ?? node.attrs.type).dtype, content: first }];
      case 'OptionalHasElement':
        return [scalar('bool', contentOf(first) !== undefined)];
      case 'OptionalGetElement':
        if (!contentOf(first)) throw new Unjudged('an empty optional is read');
        return [contentOf(first)];
      default:
        return node.type === 'Identity' && !isTensor(first) ? [first] : this.#step(node, operands, this.#opset);
    }
  }

  #scope({ nodes }, scope) {
    for (const node of nodes)
      for (const [i, result] of this.node(node, scope).entries()) scope.set(node.outputs[i], result);
    return scope;
  }

  #helper(type, operands, attrs = {}) {
    return this.#step({ type, outputs: ['y'], attrs }, operands, HELPER_OPSET)[0];
  }

  #stack(items, axis = 0) {
    const parts = items.map((item) => this.#helper('Unsqueeze', [item, vector('int64', [axis])]));
    return this.#helper('Concat', parts, { axis });
  }

  #loop([limit, condition, ...initial], ports, body) {
    const steps = [];
    let state = initial;
    let going = condition ?? scalar('bool', 1);
    while (going.values[0] && steps.length < (limit?.values[0] ?? Infinity)) {
      if (steps.length === MAX_STEPS) throw new Unjudged('too long');
      const [next, ...results] = body([scalar('int64', steps.length), going, ...state]);
      if (!condition && !next.values[0]) throw new Unjudged('a Loop without a condition ignores that of its body');
      going = next;
      state = results.slice(0, initial.length);
      steps.push(results.slice(initial.length));
    }
    if (steps.length > 0) return [...state, ...columnsOf(steps).map((items) => this.#stack(items))];
    const collected = ports.slice(1 + state.length);
    if (!collected.every(({ shape }) => shape?.every(Number.isInteger)))
      throw new Unjudged('a Loop of no steps collects results of no declared shape');
    return [...state, ...collected.map(({ dtype, shape }) => tensor(dtype, [0, ...shape], []))];
  }

  #scan(operands, attrs, body) {
    const count = operands.length - attrs.num_scan_inputs;
    const sliced = operands.slice(count);
    const axisOf = (i) => attrs.scan_input_axes?.[i] ?? 0;
    const length = sliced[0].dims.at(axisOf(0));
    if (length === 0 || length > MAX_STEPS) throw new Unjudged('a Scan of no steps, or of too many');
    let state = operands.slice(0, count);
    const steps = range(length).map((step) => {
      const position = (i) => scalar('int64', attrs.scan_input_directions?.[i] ? length - 1 - step : step);
      const slices = sliced.map((x, i) => this.#helper('Gather', [x, position(i)], { axis: axisOf(i) }));
      const results = body([...state, ...slices]);
      if (state.some(({ dims }, i) => String(dims) !== String(results[i].dims)))
        throw new Unjudged("a Scan's state changes its shape");
      state = results.slice(0, count);
      return results.slice(count);
    });
    const collected = columnsOf(steps).map((items, i) =>
      this.#stack(attrs.scan_output_directions?.[i] ? items.toReversed() : items, attrs.scan_output_axes?.[i]),
    );
    return [...state, ...collected];
  }
}

const columnsOf = (rows) => rows[0].map((_, i) => rows.map((row) => row[i]));
const contentOf = (datum) => (datum && 'content' in datum ? datum.content : datum);

function mapSequences(operands, body) {
  if (operands[0].items.length === 0) throw new Unjudged('an empty sequence is mapped');
  const rows = operands[0].items.map((_, i) => body(operands.map((operand) => operand.items?.[i] ?? operand)));
  // The items may have been disturbed, and `certain` would be taken to say that they were not.
  return columnsOf(rows).map((items) => ({ dtype: items[0].dtype, items, certain: null }));
}

/** Whether some node of a graph passes a test, with its `operands`, in some run. */
export function meets(graph, test) {
  let isMet = false;
  const step = (node, operands, opset) => {
    isMet ||= test({ ...node, operands });
    return trustedStep(node, operands, opset);
  };
  for (const feeds of graph.runs) new Stepper(graph.opset, step).values(graph, feeds);
  return isMet;
}
