// The fused RNN: a stack of layers whose weights lie in one vector, as cuDNN packs them.
import { fail } from '../../../base/errors.ts';
import { sizeOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { buildStack, CUDNN_MODES, type CudnnStack, featuresOf, unpackCells } from '../../common/recurrence/cudnn.ts';
import { type Converter, type Converters, countIn } from '../call.ts';

export function stackOf(attrs: Attributes): CudnnStack {
  const mode = attrs.choice('mode', CUDNN_MODES);
  const projection = attrs.has('projection_size') ? countIn(attrs, 'projection_size') : undefined;
  if (projection && mode.kind !== 'LSTM') fail('invalid-model', 'only an LSTM can have a projection');
  const directions = attrs.bool('bidirectional', false) ? 2 : 1;
  return { mode, projection, directions, hidden: countIn(attrs, 'state_size'), layers: countIn(attrs, 'num_layers') };
}

export const inputWidthOf = (stack: CudnnStack, size: number): number =>
  featuresOf(stack, size) ?? fail('invalid-model', `its ${size} parameters do not fit its attributes`);

export const stateSizesOf = ({ mode, hidden, projection }: CudnnStack): number[] =>
  mode.kind === 'LSTM' ? [projection ?? hidden, hidden] : [hidden];

const rnn: Converter = (call) => {
  const { b, attrs } = call;
  const { openSizes } = call.scope;
  const sized = (position: number, rank: number) => openSizes.requireSized(call.input(position, rank));
  const stack = stackOf(attrs);
  attrs.ignore('p', 'state_outputs', 'lstm_state_clip_nan');
  const x = sized(0, 3);
  const initial = stateSizesOf(stack).map((size, i) =>
    openSizes.resolve(b, call.input(2 + i, 3), [stack.layers * stack.directions, sizeOf(b, x, 1), size]),
  );
  const hasLengths = attrs.bool('use_sequence_length', false);
  const lengths = hasLengths ? ops.castTo(b, sized(2 + initial.length, 1), 'int32') : undefined;
  const buffer = sized(1, 1);
  const [size] = buffer.shape;
  if (typeof size !== 'number') fail('needs-constant', 'the parameters of an RNN must have a fixed length');
  return buildStack(b, unpackCells(b, buffer, stack, inputWidthOf(stack, size)), { x, lengths, initial });
};

export const RECURRENCES: Converters = { RNN: rnn };
