// Writes a region, with its If, Loop and Scan nodes. ONNX's subgraphs see the names around them, so what a region
// captures is simply that name.

import { repeat, sameItems } from '../../base/arrays.ts';
import type { AttributeProto, GraphProto, ValueInfoProto } from '../../codec/onnx/schema.ts';
import { attribute } from '../../codec/onnx/schema.ts';
import * as dim from '../../dim/index.ts';
import type { Node, Region, Value } from '../../ir/graph.ts';
import { numberIn } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { writeOperator } from './operators.ts';
import { encodeTensorType, encodeType, intsAttribute } from './protos.ts';
import { planScanAxes, type ScanAxes, type ScannedTensor } from './scan-axes.ts';
import { withSizesHidden } from './workarounds.ts';
import { GraphWriter } from './writer.ts';

export function writeNodes(writer: GraphWriter, region: Region): void {
  const { scans, absorbed } = planScanAxes(region, writer.scope.opset);
  for (const node of region.nodes()) {
    if (node.op === ops.Constant || absorbed.has(node)) continue;
    if (node.op === ops.If) writeIf(writer, node);
    else if (node.op === ops.While) writeLoop(writer, node as ops.WhileNode);
    else if (node.op === ops.Scan) writeScan(writer, node as ops.ScanNode, scans.get(node));
    else writeOperator(writer, node);
  }
}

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

function writeIf(outer: GraphWriter, node: Node): void {
  const [condition, ...captured] = node.operands;
  // ONNX has no If without a result, which one that only holds assertions would be.
  const standIn = node.outputs.length === 0;
  const attributes = ['then_branch', 'else_branch'].map((name, i) => {
    const region = node.regions[i];
    const writer = enter(
      outer,
      captured.map((operand, k) => ({ operand, param: region.params[k] })),
    );
    writeNodes(writer, region);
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

/**
 * The shape in which a Loop collects a result. Each step must give that of the first, which the initial state may fix
 * though the state's sizes vary. A Loop of no steps has only this declaration to go by.
 */
function firstStepShape({ tensor: { shape } }: Value, state: readonly ops.Passed[]): dim.Dim[] | undefined {
  const initial = new Map<dim.Dim, dim.Dim>();
  for (const { operand, param } of state) {
    if (operand.type.kind !== 'tensor' || param.type.kind !== 'tensor') continue;
    for (const [axis, size] of param.type.shape?.entries() ?? []) {
      const first = operand.type.shape?.[axis];
      if (typeof first === 'number') initial.set(size, first);
    }
  }
  return shape?.map((size) => {
    const first = dim.substitute(size, (symbol) => initial.get(symbol));
    return typeof first === 'number' && first >= 0 ? first : size;
  });
}

function writeLoop(outer: GraphWriter, node: ops.WhileNode): void {
  const { body, limit, condition, iteration, nextCondition, state, invariants } = ops.whileParts(node);
  const operands = [limit, condition, ...state.map(({ operand }) => operand)].map((value) => outer.nameOf(value));
  const writer = enter(outer, invariants);
  const conditionType = encodeTensorType('bool', condition.tensor.shape?.map(() => 1) ?? []);
  const going = { name: outer.scope.values.claim('condition'), type: conditionType };
  const inputs = [
    declare(writer, iteration, 'iteration'),
    going,
    ...state.map(({ param }) => declare(writer, param, 'state')),
  ];
  writeNodes(writer, body);
  // Inside the body the condition is true, so a loop that only counts hands it on.
  const outputs =
    numberIn(nextCondition.tensor) === 1
      ? [going, ...declareResults(writer, body.results.slice(1))]
      : declareResults(writer, body.results);
  for (const [i, result] of body.results.entries())
    if (i > state.length && outputs[i].type)
      outputs[i] = { ...outputs[i], type: encodeTensorType(result.dtype, firstStepShape(result, state)) };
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
      const writer = new GraphWriter(outer.scope);
      const { type } = body.output[i];
      const step = values.claim('step');
      const copy = writer.finish('body', [{ name: step, type }], [{ name: writer.helper('Identity', [step]), type }]);
      name = outer.helper('Scan', ['', name], { attributes: [...scanAttributes(copy, 1), ...backwards(1)] });
    }
    outer.add('Squeeze', [name], [outer.define(output)], firstAxis);
  }
}

function writeScanBody(outer: GraphWriter, node: ops.ScanNode): GraphProto {
  const { body, state, sliced, invariants } = ops.scanParts(node);
  const writer = enter(outer, invariants);
  const params = [...state, ...sliced].map(({ param }, i) =>
    declare(writer, param, i < state.length ? 'state' : 'slice'),
  );
  writeNodes(writer, body);
  return writer.finish('body', params, declareResults(writer, body.results));
}

function axisAttributes(side: 'input' | 'output', tensors: readonly ScannedTensor[], backwards: boolean) {
  const axes = tensors.map(({ axis }) => axis);
  const directions = tensors.map(({ reversed }) => Number(reversed !== backwards));
  return [...unlessZeros(`scan_${side}_axes`, axes), ...unlessZeros(`scan_${side}_directions`, directions)];
}

/** There are no `axes` at opset 8. */
function writeScan(outer: GraphWriter, node: ops.ScanNode, axes: ScanAxes | undefined): void {
  const body = writeScanBody(outer, node);
  if (!axes) {
    writeBatchedScan(outer, node, body);
    return;
  }
  const { state } = ops.scanParts(node);
  const operands = [...state.map(({ operand }) => operand), ...axes.inputs.map(({ value }) => value)];
  const results = [...state.map(({ output }) => output), ...axes.outputs.map(({ value }) => value)];
  const inputs = operands.map((value) => outer.nameOf(value));
  const outputs = results.map((value) => outer.define(value));
  const attributes = [
    ...scanAttributes(body, axes.inputs.length),
    ...axisAttributes('input', axes.inputs, node.attrs.reverse),
    ...axisAttributes('output', axes.outputs, node.attrs.reverse),
  ];
  outer.add('Scan', inputs, outputs, { attributes, of: node });
}
