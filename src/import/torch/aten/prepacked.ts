// The layers that `optimize_for_mobile` makes. Each keeps its weights and settings in an object of XNNPACK's.
import { fail } from '../../../base/errors.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { usable } from '../machine/heap.ts';
import { Instance, type IValue, itemsOf } from '../machine/values.ts';
import { convolution, linear } from './products.ts';
import { type Context, type Row, row } from './row.ts';
import { type Arguments, Schema } from './schema.ts';

/** Where an object of a class that PyTorch defines in C++ keeps what was pickled for it. */
export const NATIVE_STATE = '__state__';

const BOUNDS = 'float? min, float? max';

function prepacked<const S extends string>(
  name: string,
  fields: S,
  layer: (args: Context & Arguments<S>, input: Value) => Value,
): Row {
  return row(`prepacked::${name}_clamp_run`, 'Tensor X, Any W_prepack', (call) => {
    const { b, X, W_prepack: packed } = call;
    const schema = new Schema(`${fields}, ${BOUNDS}`);
    const state = packed instanceof Instance ? usable(packed.cell(NATIVE_STATE).content) : undefined;
    const values = state && schema.bind({ args: itemsOf(state), keywords: new Map<string, IValue>() });
    const args = schema.convert(values || fail('invalid-model', 'the weights of a packed layer are missing'), { b });
    const { min, max } = args as Arguments<typeof BOUNDS>;
    const y = layer({ ...call, ...(args as Arguments<S>) }, X);
    return min === undefined && max === undefined ? y : b.op(ops.Clip, [y, min, max]);
  });
}

export const PREPACKED: readonly Row[] = [
  prepacked('linear', 'Tensor weight, Tensor? bias', ({ b, weight, bias }, input) => linear(b, input, weight, bias)),
  prepacked(
    'conv2d',
    'Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, int groups',
    (args, input) => convolution(args.b, { ...args, input }),
  ),
  prepacked(
    'conv2d_transpose',
    'Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] output_padding, int[] dilation, int groups',
    (args, input) => convolution(args.b, { ...args, input, transposed: true }),
  ),
];
