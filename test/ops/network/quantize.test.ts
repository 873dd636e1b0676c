import { Tensor } from '../../../src/base/tensor.ts';
import { randomSource } from '../../support/graphs.ts';
import { IMAGE, testAgainstOnnxruntime } from './oracle.ts';

const random = randomSource(9);
const bytes = (dtype, dims) => Tensor.generate(dtype, dims, () => Math.floor(256 * random()));
const scale = (value) => `float32[]{${value}}`;

const BLOCKS = 'float32[2, 2]{0.01, 0.02, 0.005, 0.04}, int8[2, 2]{1, -2, 3, 4}, block_size=3';
const CHANNELS = 'float32[3]{0.004, 0.02, 0.03}';
const MATRICES = '%x: uint8[2, 3, 5], %w: uint8[5, 3]';
const matrices = { given: { x: bytes('uint8', [2, 3, 5]), w: bytes('uint8', [5, 3]) } };
const PLANES = '%x: uint8[2, 40, 5, 4], %w: uint8[3, 40, 3, 3]';
const planes = { given: { x: bytes('uint8', [2, 40, 5, 4]), w: bytes('uint8', [3, 40, 3, 3]) } };

testAgainstOnnxruntime([
  [IMAGE, `QuantizeLinear(%x, ${scale(0.003)})`],
  [IMAGE, `QuantizeLinear(%x, ${scale(0.00002)}, int16[]{-7})`],
  ['%x: float32[N, 3, W]', `QuantizeLinear(%x, ${CHANNELS}, int8[3]{-3, 0, 100})`],
  ['%x: float32[2, 5]', `QuantizeLinear(%x, ${BLOCKS})`],
  ['%x: int8[2, 5]', `DequantizeLinear(%x, ${BLOCKS})`],
  ['%x: uint8[3, W]', `DequantizeLinear(%x, ${CHANNELS}, uint8[3]{3, 0, 200}, axis=0)`],
  ['%x: int32[W]', `DequantizeLinear(%x, ${scale(0.5)})`],
  [IMAGE, 'DynamicQuantizeLinear(%x)', { results: 3 }],
  ['%x: float32[2]', 'DynamicQuantizeLinear(%x)', { results: 3, given: { x: Tensor.zeros('float32', [2]) } }],
  [MATRICES, 'MatMulInteger(%x, %w, uint8[]{120}, uint8[3]{1, 128, 255})', matrices],
  [
    MATRICES,
    `QLinearMatMul(%x, ${scale(0.02)}, uint8[]{120}, %w, ${CHANNELS}, uint8[3]{90, 128, 140}, ${scale(0.11)}, uint8[]{99})`,
    matrices,
  ],
  [PLANES, 'ConvInteger(%x, %w, uint8[]{7}, uint8[]{3}, pads=[1, 0, 1, 2])', planes],
  [
    PLANES,
    `QLinearConv(%x, ${scale(0.02)}, uint8[]{120}, %w, ${CHANNELS}, uint8[]{128}, ${scale(0.9)}, uint8[]{99}, int32[3]{9000, -7000, 50}, pads=[1, 1, 1, 1], strides=[2, 1])`,
    planes,
  ],
]);
