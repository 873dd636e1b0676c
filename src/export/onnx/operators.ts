// Writes a legal node that has no regions.

import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import type { ForeignSpelling } from '../../codec/onnx/carried.ts';
import { ASSERTION_PREFIX } from '../../codec/onnx/opsets.ts';
import { portAt } from '../../codec/onnx/signatures.ts';
import { isUsed, type Node } from '../../ir/graph.ts';
import { Refusal } from '../../ir/op.ts';
import type { Extension } from '../../ir/schema.ts';
import * as ops from '../../ops/index.ts';
import { encodeAttribute } from './protos.ts';
import { isNeededAnyway } from './runtime-gaps.ts';
import { spell, statedAttrs } from './spelling.ts';
import { inPlace, isSumBeforeLayerNorm, withWorkarounds } from './workarounds.ts';
import type { GraphWriter } from './writer.ts';

const withoutTrailingBlanks = (names: string[]): string[] => names.slice(0, names.findLastIndex(Boolean) + 1);

function writeStandard(writer: GraphWriter, node: Node): void {
  const spelling = spell(node, writer.scope.opset);
  if (spelling instanceof Refusal) fail('internal', `a node was left illegal: ${spelling.reason}`);
  const names = spelling.inputs.map((input) => writer.nameOf(input));
  const inputs = withWorkarounds(writer, node, names);
  if (isSumBeforeLayerNorm(node)) {
    const sum = writer.helper(spelling.type, inputs, { of: node });
    writer.add('Reshape', inPlace(writer, sum, node.output), [writer.define(node.output)]);
    return;
  }
  const outputs = node.outputs.map((output, i) =>
    isUsed(output) || isNeededAnyway(node, i) || portAt(spelling.signature.outputs, i)?.optional === false
      ? writer.define(output)
      : '',
  );
  const attributes = [...spelling.attrs].map(([name, value]) => encodeAttribute(name, value));
  writer.add(spelling.type, inputs, withoutTrailingBlanks(outputs), { attributes, of: node });
}

/** A Gather of the element after the last, whose name a runtime's error will show. */
function writeAssertion(writer: GraphWriter, node: Node): void {
  const index = writer.cast(writer.helper('Not', [writer.nameOf(node.input(0))]), 'int64');
  const name = ASSERTION_PREFIX + String(node.attrs.message);
  writer.helper('Gather', [writer.nameOf(Tensor.vector('int64', [0])), index], { name });
}

function writeExtension(writer: GraphWriter, node: Node, extension: Extension): void {
  const { domain, type, listsAllOperands, requiredResults } = extension;
  const { domains, carried } = writer.scope;
  if (!domains.has(domain)) domains.set(domain, carried?.versions.get(domain) ?? 1);
  const required = requiredResults?.(node.inputs) ?? 1;
  const names = node.inputs.map((input) => writer.nameOf(input));
  const inputs = listsAllOperands ? names : withoutTrailingBlanks(names);
  const outputs = node.outputs.map((output, i) => (i < required || isUsed(output) ? writer.define(output) : ''));
  const own = new Map(Object.entries(node.op.attrs).map(([name, spec]) => [name, spec.required]));
  const attributes = [...statedAttrs(node, { attributes: own })].map(([name, value]) => encodeAttribute(name, value));
  writer.add(type, inputs, withoutTrailingBlanks(outputs), { attributes, domain, of: node });
}

function writeForeign(writer: GraphWriter, node: Node): void {
  const { domain, version, type, attributes, named } = node.attrs.spelling as ForeignSpelling;
  if (domain) writer.scope.domains.set(domain, version);
  const inputs = node.inputs.map((input) => writer.nameOf(input));
  const outputs = node.outputs.map((output, i) => (named[i] ? writer.define(output) : ''));
  writer.add(type, inputs, outputs, { attributes, domain, of: node });
}

export function writeOperator(writer: GraphWriter, node: Node): void {
  if (node.op === ops.Assert) writeAssertion(writer, node);
  else if (node.op === ops.Foreign) writeForeign(writer, node);
  else if (node.op.extension) writeExtension(writer, node, node.op.extension);
  else writeStandard(writer, node);
}
