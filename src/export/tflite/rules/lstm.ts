// An LSTM as the fused builtin, where that says the same.
import { range, sameItems } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import type { AttrsOfOp } from '../../../ir/op.ts';
import { concat, filled, reshape, reversed, sliceAxis, transpose, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { transposeOf } from '../../../passes/layout/permutations.ts';
import { reshapeTo } from '../../../passes/simplify/reshapes.ts';
import { defineRule } from '../../../rewrite/rule.ts';
import { SequenceLstm } from '../operators.ts';

type LstmNode = Node<AttrsOfOp<typeof ops.LSTM>>;

const SWAPPED = [1, 0, 2];

/** Its state has a fixed place in memory, so the batch must be fixed too. */
function isBuiltin(node: LstmNode): boolean {
  const { x, weights, recurrentWeights, bias, lengths, peepholes } = ops.recurrentOperands(node);
  const { activations, clip, input_forget, allow_empty } = node.attrs;
  const [steps, batch] = x.shape;
  const isUsual = activations.every((name, i) => name === ops.CELL_FAMILIES.LSTM.functions[i % 3]);
  const hasConstants = [weights, recurrentWeights, bias].every((each) => !each || each.constant);
  const hasWork = typeof batch === 'number' && batch > 0 && steps !== 0 && (!allow_empty || dim.provedAtMost(1, steps));
  return (
    x.dtype === 'float32' &&
    isUsual &&
    hasConstants &&
    hasWork &&
    !lengths &&
    !peepholes &&
    !input_forget &&
    clip === undefined
  );
}

function parametersOf(b: Builder, node: LstmNode, direction: number): Value[] {
  const { weights, recurrentWeights, bias } = ops.recurrentOperands(node);
  const own = (both: Value) => b.constant((both.constant as NonNullable<Value['constant']>).row(direction));
  const sums = bias
    ? b.op(ops.Add, b.ops(ops.Split, [own(bias)], { num_outputs: 2 }))
    : filled(b, 'float32', b.ints([4 * node.attrs.hidden_size]));
  return [own(weights), own(recurrentWeights), sums].flatMap((all) => {
    const gates = ops.byGate(b, all, ops.CELL_FAMILIES.LSTM.gates, 0);
    return [...'ifco'].map((gate) => gates[gate]);
  });
}

export const fuseLstm = defineRule('fuse-lstm', ops.LSTM, (node, b) => {
  if (!isBuiltin(node)) return undefined;
  const { x, initial } = ops.recurrentOperands(node);
  const { hidden_size, direction: way } = node.attrs;
  const batch = Number(x.shape[1]);
  const source = transposeOf(x);
  const isBatchMajor = batch === 1 || (source !== undefined && sameItems(source.perm, SWAPPED));
  const time = isBatchMajor ? 1 : 0;
  const sequence = isBatchMajor ? transpose(b, x, SWAPPED) : x;
  const directions = range(ops.directionCount(node.attrs)).map((direction) => {
    const turned = (steps: Value) => (way === 'reverse' || direction === 1 ? reversed(b, steps, time) : steps);
    const starts = initial.map((given) =>
      given ? sliceAxis(b, given, 0, direction, direction + 1) : filled(b, x.dtype, b.ints([1, batch, hidden_size])),
    );
    const operands = [
      turned(sequence),
      reshape(b, concat(b, starts, 0), [2 * batch, hidden_size]),
      ...parametersOf(b, node, direction),
    ];
    const [outputs, last, cell] = b.ops(SequenceLstm, operands, { time_major: !isBatchMajor });
    return { outputs: turned(outputs), last, cell };
  });
  const joined = concat(
    b,
    directions.map(({ outputs }) => outputs),
    2,
  );
  const apart =
    directions.length === 1
      ? unsqueeze(b, joined, [2])
      : reshapeTo(b, joined, joined.shape.toSpliced(2, 1, 2, hidden_size));
  return (
    apart && [
      transpose(b, apart, [time, 2, 1 - time, 3]),
      concat(
        b,
        directions.map(({ last }) => last),
        0,
      ),
      concat(
        b,
        directions.map(({ cell }) => cell),
        0,
      ),
    ]
  );
});
