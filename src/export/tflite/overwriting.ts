// LiteRT's planner lets a reshape share its operand's memory, and lets arithmetic overwrite an operand that has no other
// reader. It counts the readers of only the first and the last tensor that share a place, so it would overwrite one between
// them that is still needed. A SHAPE of the operand is a second reader, which prevents that and copies nothing.
import { groupBy, isDefined } from '../../base/arrays.ts';
import * as options from '../../codec/tflite/options.ts';
import { typeCode } from '../../codec/tflite/tensors.ts';
import { settings } from './calls.ts';
import type { SubgraphWriter, WrittenOperator, WrittenTensor } from './writer.ts';

const RESHAPING = new Set(['RESHAPE', 'SQUEEZE', 'EXPAND_DIMS']);

/** How many of its first operands a builtin may overwrite. */
const OVERWRITING: Readonly<Record<string, number | undefined>> = {
  ADD: 2,
  SUB: 2,
  MUL: 2,
  DIV: 2,
  SOFTMAX: 1,
  DYNAMIC_UPDATE_SLICE: 1,
};

function endangeredIn(operators: readonly WrittenOperator[]): WrittenTensor[] {
  const makers = new Map(operators.flatMap((operator) => operator.outputs.map((y) => [y, operator] as const)));
  const reads = groupBy(operators.flatMap(({ inputs }) => inputs).filter(isDefined), (x) => x);
  const hasOneReader = (x: WrittenTensor) => reads.get(x)?.length === 1;
  const mayShare = (x: WrittenTensor) => {
    const builtin = makers.get(x)?.builtin ?? '';
    return RESHAPING.has(builtin) || builtin in OVERWRITING;
  };
  const isEndangered = (x: WrittenTensor): boolean => {
    const maker = makers.get(x);
    const source = maker && RESHAPING.has(maker.builtin) ? maker.inputs[0] : undefined;
    return source !== undefined && (hasOneReader(source) ? isEndangered(source) : mayShare(source));
  };
  return operators
    .flatMap(({ builtin, inputs }) => inputs.slice(0, OVERWRITING[builtin] ?? 0))
    .filter(isDefined)
    .filter((x) => hasOneReader(x) && isEndangered(x));
}

export function preventOverwriting(writer: SubgraphWriter): void {
  for (const x of endangeredIn(writer.operators))
    writer.operators.push({
      builtin: 'SHAPE',
      inputs: [x],
      outputs: [writer.add('int32', [x.shape?.length ?? 0])],
      settings: settings(options.Shape, { out_type: typeCode('int32') }),
    });
}
