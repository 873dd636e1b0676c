import { fail } from '../../../base/errors.ts';
import { lengthOf } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { CUDNN_MODES, MAX_CUDNN_LAYERS, runCudnnStack } from '../../common/cudnn.ts';
import { reshape } from '../../common/indices.ts';
import { type Call, type Converters, takes } from '../call.ts';
import { flattened, laidOut, type Operand, requireSequence } from '../operand.ts';

const { lstm, gru, rnn_tanh: rnnTanh, rnn_relu: rnnReLU } = CUDNN_MODES;

function optimizedRnnStack({ b, attrs }: Call, sequence: Operand, weights: Operand): Operand {
  const mode = attrs.choice('recurrentOp', { lstm, gru, rnnTanh, rnnReLU });
  const [hidden, layers] = [attrs.int('hiddenSize'), attrs.int('numLayers')];
  const directions = attrs.bool('bidirectional') ? 2 : 1;
  if (hidden < 1 || layers < 1 || layers > MAX_CUDNN_LAYERS)
    fail('invalid-model', `it has ${layers} layers of ${hidden} units`);

  // The input's size may be free, but the buffer's says what it must be.
  const perUnit = (lengthOf(weights.value.tensor) ?? 0) / (mode.gates.length * directions * hidden);
  const width = perUnit - layers * (hidden + 2) - (layers - 1) * directions * hidden;
  if (!Number.isInteger(width) || width < 1) fail('ill-typed', 'the number of weights does not fit the layers');
  const operands = {
    x: flattened(b, requireSequence(sequence)).value,
    buffer: reshape(b, weights.value, [-1]),
    lengths: sequence.lengths && ops.castTo(b, sequence.lengths, 'int32'),
  };
  return laidOut(sequence, runCudnnStack(b, { mode, layers, directions, hidden, width }, operands)[0]);
}

export const RNN_STACK: Converters = { OptimizedRNNStack: takes(2, optimizedRnnStack) };
