import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { interpret } from '../../src/interp/interpret.ts';
import { formatType } from '../../src/ir/types.ts';
import { randomTensor } from '../support/graphs.ts';
import { decomposed, describeRows, expectValues, graphOf } from './table.ts';

const X = '%x: float32[N, T, 5]';
const REDUCTIONS = ['add', 'mul', 'max', 'min'];

describeRows('gathers and scatters', [
  [`${X}, %i: int64[N, 2, 4]`, 'GatherElements(%x, %i, axis=1)'],
  [X, 'GatherElements(%x, int32[2, 1, 2]{-1, 0, 3, -5}, axis=-1)'],
  [`${X}, %i: int64[4, 1]`, 'GatherND(%x, %i)'],
  [X, 'GatherND(%x, int64[2, 3]{-1, -2, -3, 1, 0, 4})'],
  [`${X}, %i: int64[N, 4, 2]`, 'GatherND(%x, %i, batch_dims=1)'],
  [`${X}, %i: int64[N, T, 1]`, 'GatherND(%x, %i, batch_dims=2)'],
  [`${X}, %u: float32[2, 5]`, 'ScatterND(%x, int64[2, 2]{-1, 0, 1, -2}, %u)'],
  [X, 'ScatterElements(%x, int64[1, 2, 2]{0, -1, 2, 1}, random[1, 2, 2], axis=1)'],
  ...REDUCTIONS.flatMap((how) => [
    [`${X}, %i: int64[6, 1], %u: float32[6, T, 5]`, `ScatterND(%x, %i, %u, reduction="${how}")`],
    [`${X}, %i: int32[N, 2, 7], %u: float32[N, 2, 7]`, `ScatterElements(%x, %i, %u, axis=2, reduction="${how}")`],
  ]),
  ['%x: float32[N, 2, 6, T], %u: float32[N, 2, 3, T], %i: int64[N]', 'TensorScatter(%x, %u, %i)'],
  ['%x: float32[N, 4, T], %u: float32[N, 3, T], %i: int64[N]', 'TensorScatter(%x, %u, %i, mode="circular")'],
]);

describeRows('selection', [
  [X, 'TopK(%x, [2], axis=1)'],
  ['%x: int64[N, 9]', 'TopK(%x, [4], largest=false)'],
  ['%x: int32[N, T, 2]', 'NonZero(%x)'],
  [`${X}, %keep: bool[T]`, 'Compress(%x, %keep, axis=1)'],
  [X, 'Compress(%x, bool[4]{0, 1, 0, 1})'],
  ['%x: int64[N, T]', 'Unique(%x, sorted=false)'],
  ['%x: int64[2, 3*T, 1]', 'Unique(%x, axis=1)'],
  ['', 'Unique(string[4]{"b", "a", "b", "ab"})'],
  [X, 'CumSum(%x, 1)'],
  [X, 'CumSum(%x, -1, exclusive=true, reverse=true)'],
  ['%x: int64[T]', 'CumSum(%x, 0, reverse=true)'],
  [X, 'CumProd(%x, 0, exclusive=true)'],
]);

describeRows('masks and patterns', [
  ['%i: int64[N, T]', 'OneHot(%i, 2, float32[2]{-1, 4}, axis=1)'],
  ['', 'OneHot(int64[4]{-1, -4, 3, 1}, int64[1]{3}, int64[2]{0, 7})'],
  [X, 'Trilu(%x)'],
  [X, 'Trilu(%x, -1, upper=false)'],
  [`${X}, %k: int64[]`, 'Trilu(%x, %k)'],
  ['%x: float32[N, T]', 'EyeLike(%x, k=1, dtype="int32")'],
  ['%x: float32[T, N, 2], %n: int64[N]', '%m = Add(%n, 1) ReverseSequence(%x, %m)'],
  [`${X}, %n: int64[N]`, '%m = Mul(%n, 2) ReverseSequence(%x, %m, batch_axis=0, time_axis=1)'],
  ['%x: float32[2, 12, N, T]', 'DepthToSpace(%x, blocksize=2)'],
  ['%x: float32[N, 9*T, 1, 2]', 'DepthToSpace(%x, blocksize=3, mode="CRD")'],
  ['%x: float32[N, 3, 2*T, 4]', 'SpaceToDepth(%x, blocksize=2)'],
  [X, 'CenterCropPad(%x, [4, 5, 2])'],
  [X, 'CenterCropPad(%x, [8, 2], axes=[-1, 1])'],
]);

describeRows('shapes, slices and reductions', [
  [X, 'Slice(%x, [-1, 1], [-100, -1], [1, 0], [-2, 1])'],
  [X, 'Gather(%x, int64[2, 1]{-1, 2}, axis=1)'],
  [X, 'Split(%x, axis=1, num_outputs=2)'],
  [X, 'Tile(%x, [2, 1, 3])'],
  [X, 'Expand(%x, [2, 1, 1, 5])'],
  [X, 'Reshape(%x, [0, -1])'],
  [X, 'Flatten(%x, axis=-1)'],
  ...['constant', 'reflect', 'edge', 'wrap'].map((mode) => [X, `Pad(%x, [2, 0, 1, 1], _, [-2, 0], mode="${mode}")`]),
  ...['Sum', 'Mean', 'Prod', 'Max', 'L1', 'L2', 'LogSumExp'].map((op) => [
    X,
    `Reduce${op}(%x, [-1, 0], keepdims=false)`,
  ]),
  ['%x: int32[N, T]', 'ArgMax(%x, axis=-1, select_last_index=true)'],
  ['%x: int32[N, T]', 'ReduceL2(%x, [1])'],
  [X, 'LogSoftmax(%x, axis=1)'],
]);

test.each([
  ['ScatterND(int32[2]{-4, 5}, int64[2, 1]{0, 0}, int32[2]{1, 1}, reduction="mean")', [-1, 5]],
  ['ScatterElements(float32[2]{-4, 5}, [0, 0], float32[2]{1, 6}, reduction="mean")', [1, 5]],
  [
    'GroupedMatMul(float32[1, 2]{1, 2}, float32[2, 1, 2]{1, 0, 3, 4}, int64[1, 2]{1, 0}, float32[2, 1]{10, 20}, transB=true)',
    [31, 11],
  ],
  ['LogCumSumExp(float64[4]{-Infinity, 1000, 1000, Infinity})', [-Infinity, 1000, 1000 + Math.LN2, Infinity]],
  ['Pack(uint8[8]{0, 1, 2, 3, 4, 5, 6, 7}, bits=3)', [136, 198, 250]],
  ['Pack(uint8[3, 2]{1, 31, 2, 0, 3, 16}, bits=5, axis=0)', [65, 31, 12, 64]],
  ['Pack(uint8[3]{1, 2, 3}, bits=5, output_type="uint32")', [3137]],
  ['Unpack(uint8[1]{102}, 5, radix=3, group_size=5)', [0, 1, 2, 0, 1]],
  ['Unpack(uint8[1]{255}, 2, bits=3)', [7, 7]],
  ['SpaceToDepth(int32[1, 2, 2, 2]{0, 1, 2, 3, 4, 5, 6, 7}, blocksize=2, mode="CRD")', [0, 1, 2, 3, 4, 5, 6, 7]],
])('%s is as the standard says', (nodes, expected) => {
  expectValues(nodes, expected);
});

test.each([
  [X, 'TopK(%x, [2], axis=1)', 'float32[N, 2, 5]'],
  [`${X}, %i: int64[N, 4, 1]`, 'GatherND(%x, %i, batch_dims=1)', 'float32[N, 4, 5]'],
  ['%x: float32[N, 3, 2*T, 4]', 'SpaceToDepth(%x, blocksize=2)', 'float32[N, 12, T, 2]'],
  ['%x: float32[T, N, 2], %n: int64[N]', 'ReverseSequence(%x, %n)', 'float32[T, N, 2]'],
])('sizes keep their names, decomposed or not (%#)', (params, nodes, type) => {
  const forms = [graphOf(params, nodes), decomposed(graphOf(params, nodes))];
  expect(forms.map((region) => formatType(region.results[0].type))).toEqual([type, type]);
});

test.each(['GatherElements(%x, %i, axis=1)', 'GatherND(%x, %i)'])(
  '%s checks its indices, decomposed or not',
  (nodes) => {
    const build = () => graphOf('%x: float32[N, 3], %i: int64[1, 2]', nodes);
    const args = [randomTensor('float32', [4, 3]), Tensor.of('int64', [1, 2], [0, 3])];
    for (const region of [build(), decomposed(build())])
      expect(() => interpret(region, args)).toThrow('index 3 is out of range for length 3');
  },
);
