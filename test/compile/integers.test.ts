// ONNX's quantised models stay in bytes from layer to layer, and keep their meaning.
import { expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { parametersOf } from '../../src/loop-ir/parameters.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { describeCompiled, kernelsIn, modelFrom } from './support.ts';

const weights = (dims, scales) => {
  const values = range(dims.reduce((a, b) => a * b)).map((i) => ((i * 89) % 255) - 127);
  return `DequantizeLinear(int8[${dims}]{${values}}, ${scales}, axis=0)`;
};

/** Powers of two keep floats exact, so that every way of summing must agree, in ties too. */
const layers = (dtype, zero) => {
  const quantize = (x, scale) => `QuantizeLinear(${x}, float32[]{${scale}}, ${dtype}[]{${zero}})`;
  const dequantize = (x, scale) => `DequantizeLinear(${x}, float32[]{${scale}}, ${dtype}[]{${zero}})`;
  const again = (name, scale) =>
    `%q${name} = ${quantize(`%${name}`, scale)} %d${name} = ${dequantize(`%q${name}`, scale)}`;
  const SCALES = 'float32[6]{0.00390625, 0.0078125, 0.001953125, 0.00390625, 0.0078125, 0.00390625}';
  return `${again('x', 2 ** -6)}
    %w1 = ${weights([6, 3, 3, 3], SCALES)} %a = Conv(%dx, %w1, float32[6]{0.5, -1, 0, 2, 0.25, 1}, pads=[1, 1, 1, 1])
    %b = Clip(%a, float32[]{0}, float32[]{2.03125}) ${again('b', 2 ** -4)}
    %c = Pad(%db, [0, 0, 1, 1, 0, 0, 1, 1]) ${again('c', 2 ** -4)}
    %w2 = ${weights([6, 1, 3, 3], SCALES)} %d = Conv(%dc, %w2, group=6) ${again('d', 2 ** -3)}
    %e = Add(%dd, %db) %f = Relu(%e) ${again('f', 2 ** -3)}
    %g = MaxPool(%df, kernel_shape=[3, 3], pads=[1, 1, 1, 1]) ${again('g', 2 ** -3)}
    %h = Concat(%dg, %db, axis=1) ${again('h', 2 ** -3)}
    %w3 = ${weights([6, 6, 1, 1], SCALES)} %i = Conv(%dh, %w3, group=2) ${again('i', 2 ** -2)}
    %j = ReduceMax(%di, [3]) ${quantize('%j', 2 ** -2)}`;
};

const IMAGE = '%x: float32[1, 3, N, T]';
const NETWORKS = [layers('int8', -7), layers('uint8', 100), layers('int8', -128)];

describeCompiled(
  'quantised layers',
  NETWORKS.map((nodes) => [IMAGE, nodes, { rtol: 0, atol: 0 }]),
);

test.each(NETWORKS.map((nodes, i) => [i, nodes]))('network %i keeps no floats but its input', (_, nodes) => {
  const kernels = kernelsIn(toProgram(modelFrom(IMAGE, nodes)).run);
  const buffers = new Set(kernels.flatMap((kernel) => parametersOf(kernel).buffers));
  expect([...buffers].filter(({ dtype, constant }) => !constant && dtype === 'float32')).toHaveLength(1);
});

describeCompiled('shifts', [
  ['%x: int32[N, T], %n: int32[T]', 'BitShift(%x, %n, direction="RIGHT")'],
  ['%x: uint8[N, T]', 'BitShift(%x, uint8[]{3}, direction="LEFT")'],
]);
