import { fail } from '../../../base/errors.ts';
import { lengthOf } from '../../../ir/types.ts';
import { reshape } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { buildStack, CUDNN_MODES, featuresOf, MAX_CUDNN_LAYERS, unpackCells } from '../../common/recurrence/cudnn.ts';
import { type Call, type Converters, takes } from '../call.ts';
import { flattened, laidOut, type Operand, requireSequence } from '../operand.ts';

const { lstm, gru, rnn_tanh: rnnTanh, rnn_relu: rnnReLU } = CUDNN_MODES;

function optimizedRnnStack({ b, attrs }: Call, sequence: Operand, weights: Operand): Operand {
  const mode = attrs.choice('recurrentOp', { lstm, gru, rnnTanh, rnnReLU });
  const hidden = attrs.int('hiddenSize');
  const layers = attrs.int('numLayers');
  const directions = attrs.bool('bidirectional') ? 2 : 1;
  if (hidden < 1 || layers < 1 || layers > MAX_CUDNN_LAYERS)
    fail('invalid-model', `it has ${layers} layers of ${hidden} units`);

  // The input's size may be free, but the buffer's says what it must be.
  const layout = { mode, layers, directions, hidden };
  const features =
    featuresOf(layout, lengthOf(weights.value.tensor) ?? 0) ??
    fail('ill-typed', 'the number of weights does not fit the layers');
  const cells = unpackCells(b, reshape(b, weights.value, [-1]), layout, features);
  const operands = {
    x: flattened(b, requireSequence(sequence)).value,
    lengths: sequence.lengths && ops.castTo(b, sequence.lengths, 'int32'),
  };
  return laidOut(sequence, buildStack(b, cells, operands)[0]);
}

export const RNN_STACK: Converters = { OptimizedRNNStack: takes(2, optimizedRnnStack) };
