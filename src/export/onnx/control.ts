// If, Loop and Scan. ONNX's subgraphs see the names around them, so what a region captures is simply that name.

import { invertPermutation, range, repeat, sameItems } from '../../base/arrays.ts';
import type { AttributeProto, GraphProto, ValueInfoProto } from '../../codec/onnx/schema.ts';
import { attribute } from '../../codec/onnx/schema.ts';
import { type Node, producerOf, type Region, soleUser, type Value } from '../../ir/graph.ts';
import { numberIn, numbersIn } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { withSizesHidden } from './detours.ts';
import { encodeTensorType, encodeType, intsAttribute } from './protos.ts';
import { GraphWriter } from './writer.ts';

/** A writer for a region, in which each captured parameter has the name of its operand. */
function enter(outer: GraphWriter, captures: readonly ops.Passed[]): GraphWriter {
  for (const { operand, param } of captures)
    if (param.users.size > 0) outer.scope.names.set(param, outer.nameOf(operand));
  return new GraphWriter(outer.scope);
}

const declare = (writer: GraphWriter, param: Value, hint: string): ValueInfoProto => ({
  name: writer.define(param, hint),
  type: encodeType(param.type),
});

function declareResults(writer: GraphWriter, results: readonly Value[]): ValueInfoProto[] {
  const infos: ValueInfoProto[] = [];
  for (const result of results) infos.push(writer.result(result, infos));
  return infos;
}

function sizesDiffer({ type: a }: Value, { type: b }: Value): boolean {
  return a.kind === 'tensor' && b.kind === 'tensor' && a.shape !== undefined && !sameItems(a.shape, b.shape ?? []);
}

export function writeIf(outer: GraphWriter, node: Node): void {
  const [condition, ...captured] = node.operands;
  // ONNX has no If without a result, which one that only holds assertions would be.
  const standIn = node.outputs.length === 0;
  const attributes = ['then_branch', 'else_branch'].map((name, i) => {
    const region = node.regions[i];
    const writer = enter(
      outer,
      captured.map((operand, k) => ({ operand, param: region.params[k] })),
    );
    writer.writeNodes(region);
    const results: ValueInfoProto[] = standIn
      ? [{ name: writer.helper('Identity', [outer.nameOf(condition)]), type: encodeType(condition.type) }]
      : [];
    for (const [k, result] of region.results.entries()) {
      const misleads = outer.scope.opset < 11 && sizesDiffer(result, node.regions[1 - i].results[k]);
      results.push(
        misleads ? withSizesHidden(writer, result, outer.nameOf(condition)) : writer.result(result, results),
      );
    }
    return attribute(name, 'g', writer.finish(name, [], results));
  });
  const outputs = standIn ? [outer.scope.values.claim('If')] : node.outputs.map((output) => outer.define(output));
  outer.add('If', [outer.nameOf(condition)], outputs, { attributes, of: node });
}

export function writeLoop(outer: GraphWriter, node: ops.WhileNode): void {
  const { body, limit, condition, iteration, nextCondition, state, invariants } = ops.viewWhile(node);
  const operands = [limit, condition, ...state.map(({ operand }) => operand)].map((value) => outer.nameOf(value));
  const writer = enter(outer, invariants);
  const conditionType = encodeTensorType('bool', condition.tensor.shape?.map(() => 1) ?? []);
  const going = { name: outer.scope.values.claim('condition'), type: conditionType };
  const inputs = [
    declare(writer, iteration, 'iteration'),
    going,
    ...state.map(({ param }) => declare(writer, param, 'state')),
  ];
  writer.writeNodes(body);
  // Inside the body the condition is true, so a loop that only counts hands it on.
  const outputs =
    numberIn(nextCondition.tensor) === 1
      ? [going, ...declareResults(writer, body.results.slice(1))]
      : declareResults(writer, body.results);
  const results = node.outputs.map((output) => outer.define(output));
  // A Loop must give a result, and before opset 11 carry a state, so the condition stands in as one.
  if (state.length === 0 && (outer.scope.opset < 11 || results.length === 0)) {
    const { values } = outer.scope;
    const idle = { name: values.claim('idle'), type: encodeType(condition.type) };
    operands.push(operands[1]);
    inputs.push(idle);
    outputs.splice(1, 0, { ...idle, name: writer.helper('Identity', [idle.name]) });
    results.unshift(values.claim('idle'));
  }
  const attributes = [attribute('body', 'g', writer.finish('body', inputs, outputs))];
  outer.add('Loop', operands, results, { attributes, of: node });
}

/** A tensor that ONNX's Scan walks or stacks, with the nodes beside our Scan that its axis and direction replace. */
interface Walked {
  readonly value: Value;
  readonly axis: number;
  readonly flipped: boolean;
  readonly absorbed: readonly Node<unknown>[];
}

/** The axis that a permutation brings to the front, if it does nothing else. */
const frontedAxis = (perm: readonly number[] | undefined): number | undefined =>
  perm && sameItems(perm.slice(1), range(perm.length).toSpliced(perm[0], 1)) ? perm[0] : undefined;

function reversesSteps(node: Node | undefined): node is Node {
  if (node?.op !== ops.Slice) return false;
  const [start, end, axis = 0, step] = node.inputs.slice(1).map((bound) => bound && (numberIn(bound.tensor) ?? NaN));
  const isSingle = numbersIn(node.input(1).tensor)?.length === 1;
  return isSingle && start === -1 && axis === 0 && step === -1 && end !== undefined && end <= -(2 ** 31);
}

const plainly = (value: Value): Walked => ({ value, axis: 0, flipped: false, absorbed: [] });

function walkedOperand(scan: ops.ScanNode, operand: Value): Walked {
  // An operand that the Scan takes in another role too has to be made anyway.
  const isPrivate = (value: Value) => soleUser(value)?.inputs.filter((input) => input === value).length === 1;
  let walked = plainly(operand);
  if (soleUser(operand) !== scan || !isPrivate(operand)) return walked;
  const flip = operand.producer;
  if (reversesSteps(flip)) walked = { value: flip.input(0), axis: 0, flipped: true, absorbed: [flip] };
  const transpose = producerOf(walked.value, ops.Transpose);
  const axis = frontedAxis(transpose?.attrs.perm);
  if (!transpose || axis === undefined || !isPrivate(walked.value)) return walked;
  return { ...walked, value: transpose.input(0), axis, absorbed: [...walked.absorbed, transpose] };
}

function walkedResult(output: Value): Walked {
  let walked = plainly(output);
  const flip = soleUser(output);
  if (reversesSteps(flip)) walked = { value: flip.output, axis: 0, flipped: true, absorbed: [flip] };
  const transpose = soleUser(walked.value);
  if (!transpose?.is(ops.Transpose) || !transpose.attrs.perm) return walked;
  const axis = frontedAxis(invertPermutation(transpose.attrs.perm));
  if (axis === undefined) return walked;
  return { ...walked, value: transpose.output, axis, absorbed: [...walked.absorbed, transpose] };
}

const scanPlans = new WeakMap<Node<unknown>, { readonly inputs: Walked[]; readonly outputs: Walked[] }>();

/** Plans the Scans of a region, and gives the Transposes and reversals that their attributes will say. */
export function absorbedByScans(region: Region, opset: number): Set<Node<unknown>> {
  const absorbed = new Set<Node<unknown>>();
  // A node between two Scans can go into only one of them.
  const claim = (walked: Walked, value: Value) => {
    if (opset < 9 || walked.absorbed.some((node) => absorbed.has(node))) return plainly(value);
    for (const node of walked.absorbed) absorbed.add(node);
    return walked;
  };
  for (const node of region.nodes()) {
    if (!node.is(ops.Scan)) continue;
    const { sliced, collected } = ops.viewScan(node);
    scanPlans.set(node, {
      inputs: sliced.map(({ operand }) => claim(walkedOperand(node, operand), operand)),
      outputs: collected.map(({ output }) => claim(walkedResult(output), output)),
    });
  }
  return absorbed;
}

const unlessZeros = (name: string, values: readonly number[]): AttributeProto[] =>
  values.some(Boolean) ? [intsAttribute(name, values)] : [];

const scanAttributes = (body: GraphProto, sliced: number): AttributeProto[] => [
  attribute('body', 'g', body),
  attribute('num_scan_inputs', 'i', BigInt(sliced)),
];

/** At opset 8 a Scan has a batch axis and stacks forwards only, so a second one turns what it collects around. */
function writeBatchedScan(outer: GraphWriter, node: ops.ScanNode, body: GraphProto): void {
  const { states, sliced, reverse } = node.attrs;
  const { values } = outer.scope;
  const firstAxis = { attributes: [intsAttribute('axes', [0])] };
  const backwards = (count: number) => unlessZeros('directions', repeat(Number(reverse), count));
  const operands = node.operands.slice(0, states + sliced);
  const inputs = operands.map((operand) => outer.helper('Unsqueeze', [outer.nameOf(operand)], firstAxis));
  const batched = node.outputs.map(() => values.claim('batched'));
  const attributes = [...scanAttributes(body, sliced), ...backwards(sliced)];
  outer.add('Scan', ['', ...inputs], batched, { attributes, of: node });
  for (const [i, output] of node.outputs.entries()) {
    let name = batched[i];
    if (reverse && i >= states) {
      const [writer, { type }, step] = [new GraphWriter(outer.scope), body.output[i], values.claim('step')];
      const copy = writer.finish('body', [{ name: step, type }], [{ name: writer.helper('Identity', [step]), type }]);
      name = outer.helper('Scan', ['', name], { attributes: [...scanAttributes(copy, 1), ...backwards(1)] });
    }
    outer.add('Squeeze', [name], [outer.define(output)], firstAxis);
  }
}

export function writeScan(outer: GraphWriter, node: ops.ScanNode): void {
  const { body: region, state, sliced, invariants } = ops.viewScan(node);
  const writer = enter(outer, invariants);
  const params = [...state, ...sliced].map(({ param }, i) =>
    declare(writer, param, i < state.length ? 'state' : 'slice'),
  );
  writer.writeNodes(region);
  const body = writer.finish('body', params, declareResults(writer, region.results));
  const plan = scanPlans.get(node);
  if (!plan || outer.scope.opset < 9) {
    writeBatchedScan(outer, node, body);
    return;
  }
  const walks = (side: string, list: readonly Walked[]) => [
    ...unlessZeros(
      `scan_${side}_axes`,
      list.map(({ axis }) => axis),
    ),
    ...unlessZeros(
      `scan_${side}_directions`,
      list.map(({ flipped }) => Number(flipped !== node.attrs.reverse)),
    ),
  ];
  const inputs = [...state.map(({ operand }) => operand), ...plan.inputs.map(({ value }) => value)];
  const outputs = [...state.map(({ output }) => output), ...plan.outputs.map(({ value }) => value)];
  outer.add(
    'Scan',
    inputs.map((value) => outer.nameOf(value)),
    outputs.map((value) => outer.define(value)),
    {
      attributes: [
        ...scanAttributes(body, sliced.length),
        ...walks('input', plan.inputs),
        ...walks('output', plan.outputs),
      ],
      of: node,
    },
  );
}
