// How large an arena TensorFlow Lite Micro needs: enough for its reference kernels with 64-bit pointers, which take most.
import { getOrInsert, isDefined, product, sum } from '../../base/arrays.ts';
import { bytesPerElement } from '../../base/dtype.ts';
import type { SubgraphWriter, WrittenOperator, WrittenTensor } from './writer.ts';

const ALIGNMENT = 16;
/** What stays for the interpreter's life: for the whole, for a tensor, for a port, and for an operator's node and data. */
const KEPT = { interpreter: 1536, subgraph: 64, tensor: 24, port: 160, operator: 288, channel: 8 };
/** What planning takes for each tensor and each operator. It is given back before the tensors are placed. */
const PLANNING = { tensor: 96, operator: 64, prepared: 4096 };

const aligned = (bytes: number): number => Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;
const sizeOf = ({ shape = [] }: WrittenTensor): number => product(shape.map(Number));
const bytesOf = (tensor: WrittenTensor): number =>
  aligned(sizeOf(tensor) * (tensor.dtype === 'resource' ? 4 : bytesPerElement(tensor.dtype)));

const CHANNELLED = /CONV|FULLY_CONNECTED/;

function keptBy({ builtin, inputs, outputs }: WrittenOperator): number {
  const [first, second] = inputs;
  const channels = CHANNELLED.test(builtin) ? Number(outputs[0].shape?.at(-1)) : 0;
  if (builtin === 'BATCH_MATMUL') return 2 * KEPT.operator + sum(inputs.filter(isDefined).map(bytesOf));
  if (builtin === 'ASSIGN_VARIABLE' && first && second) return KEPT.operator + bytesOf(second);
  if (builtin === 'UNIDIRECTIONAL_SEQUENCE_LSTM') return 4 * KEPT.operator;
  // These keep a table of 256 or 513 entries.
  const table = first?.quantization && /^(ELU|SOFTMAX)$/.test(builtin) ? 2 * 1040 : 0;
  return KEPT.operator + aligned(channels * KEPT.channel) + table;
}

/** The buffers that a kernel asks for while it runs. */
function scratchOf({ builtin, inputs, outputs: [result] }: WrittenOperator): number[] {
  if (builtin === 'UNIDIRECTIONAL_SEQUENCE_LSTM')
    return inputs.slice(18, 20).flatMap((x) => (x ? [bytesOf(x), bytesOf(x)] : []));
  const sums = /^(MEAN|SUM|TRANSPOSE_CONV)$/.test(builtin)
    ? [aligned(sizeOf(result) * (result.dtype === 'int16' ? 8 : 4))]
    : [];
  return /^(MEAN|SUM|REDUCE_|MIRROR_PAD)/.test(builtin) ? [...sums, 32, 32] : sums;
}

interface LiveRange {
  readonly bytes: number;
  readonly first: number;
  last: number;
}

/** A subgraph's steps lie within the step of the operator that runs it. */
function liveRanges(main: SubgraphWriter): LiveRange[] {
  const ranges = new Map<object, LiveRange>();
  let step = 0;
  const touch = (tensors: readonly (WrittenTensor | undefined)[]) => {
    for (const tensor of tensors.filter(isDefined)) {
      if (tensor.buffer || tensor.isVariable) continue;
      getOrInsert(ranges, tensor, () => ({ bytes: bytesOf(tensor), first: step, last: step })).last = step;
    }
  };
  const walk = ({ inputs, operators, outputs }: SubgraphWriter) => {
    touch(inputs);
    for (const operator of operators) {
      step++;
      touch(operator.outputs);
      for (const bytes of scratchOf(operator)) ranges.set({}, { bytes, first: step, last: step });
      for (const subgraph of operator.subgraphs ?? []) {
        step++;
        walk(subgraph);
      }
      touch([...operator.inputs, ...operator.outputs]);
    }
    touch(outputs);
  };
  walk(main);
  return [...ranges.values()];
}

/** As the interpreter places them: the largest first, each in the lowest gap that is free for all its life. */
function plannedBytes(ranges: readonly LiveRange[]): number {
  const placed: (LiveRange & { readonly offset: number })[] = [];
  for (const range of ranges.toSorted((p, q) => q.bytes - p.bytes)) {
    let offset = 0;
    for (const other of placed) {
      if (other.first > range.last || other.last < range.first) continue;
      if (other.offset - offset >= range.bytes) break;
      offset = Math.max(offset, other.offset + other.bytes);
    }
    placed.splice(placed.findLastIndex((other) => other.offset <= offset) + 1, 0, { ...range, offset });
  }
  return placed.reduce((most, { offset, bytes }) => Math.max(most, offset + bytes), 0);
}

export function arenaBytes(subgraphs: readonly SubgraphWriter[]): number {
  const [main] = subgraphs;
  const tensors = subgraphs.flatMap((subgraph) => subgraph.tensors);
  const operators = subgraphs.flatMap((subgraph) => subgraph.operators);
  const kept = sum([
    KEPT.interpreter + KEPT.subgraph * subgraphs.length + KEPT.tensor * tensors.length,
    KEPT.port * (main.inputs.length + main.outputs.length),
    ...operators.map(keptBy),
    ...tensors.filter(({ isVariable }) => isVariable).map(bytesOf),
  ]);
  const channels = tensors.reduce((most, { quantization }) => Math.max(most, quantization?.scales.length ?? 0), 0);
  const preparing = PLANNING.prepared + 2 * KEPT.channel * channels;
  const planning = PLANNING.tensor * tensors.length + PLANNING.operator * operators.length;
  // Tensors of one size may be placed in either order, and greedy placing is sensitive to that.
  const ranges = liveRanges(main);
  const planned = Math.max(plannedBytes(ranges), plannedBytes(ranges.toReversed()));
  return aligned(kept + Math.max(preparing, planning, planned));
}
