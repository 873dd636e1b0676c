// Weights of 16 bits or fewer stay so in memory, and give what onnxruntime gives.
import { describe, expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { constant, dequantized, halves, levels, nBits, random, scales } from './encodings.ts';
import { describeCompiled, modelFrom } from './support.ts';

function joined(dims, scaleDims, axis, scaleAxis = axis) {
  const part = (name) => dequantized('int8', dims, scaleDims, `, axis=${scaleAxis}`).replace('%w', name);
  return `${part('%a')} ${part('%b')} %w = Concat(%a, %b, axis=${axis})`;
}

const ids = ({ N }) => ({ ids: Tensor.generate('int64', [N], (i) => ((i * 37) % 70) - 5) });
const TABLE = '%ids: int64[N]';
const LOOKUP = '%x = Gather(%w, %ids)';
const TIED = `${LOOKUP} %t = Transpose(%w, perm=[1, 0]) MatMul(%x, %t)`;
const SUMS = { atol: 1e-4 };
/** A small model's weights are decoded once, and not by its tiles. */
const AS_IF_LARGE = { machine: { floatWeightBytes: 0 } };
/** A level on the edge between two may round either way. */
const ROUNDED = { atol: 2e-3 };

/** Each has the weights that it holds, the most bits that one may take, and its settings. */
const CASES = [
  ['%x: float32[N, 67]', `${dequantized('int8', [67, 75], [75], ', axis=1')} MatMul(%x, %w)`, 67 * 75, 12],
  ['%x: float32[N, 64]', `${dequantized('uint8', [64, 96], [], '', 'uint8[]{128}')} MatMul(%x, %w)`, 64 * 96, 9],
  ['%x: float32[N, 70]', `${dequantized('uint8', [64, 70], [64], ', axis=0')} Gemm(%x, %w, transB=true)`, 64 * 70, 10],
  [
    '%x: float32[N, 96]',
    `${dequantized('int4', [96, 64], [3, 64], ', axis=0, block_size=32')} MatMul(%x, %w)`,
    96 * 64,
    6,
  ],
  [
    '%x: float32[N, 75]',
    `${dequantized('uint4', [75, 64], [5, 64], ', axis=0, block_size=16')} MatMul(%x, %w)`,
    75 * 64,
    8,
  ],
  ['%x: float32[2, N, 64]', `${dequantized('int8', [2, 64, 40], [2], ', axis=0')} MatMul(%x, %w)`, 2 * 64 * 40, 14],
  [
    '%x: float32[1, 15, N, T]',
    `${dequantized('int8', [32, 15, 3, 3], [32], ', axis=0')} Conv(%x, %w, pads=[1, 1, 1, 1])`,
    32 * 135,
    12,
  ],
  ['%x: float32[N, 64, T]', `${dequantized('int8', [64, 32, 3], [64], ', axis=0')} Conv(%x, %w, group=2)`, 64 * 96, 12],
  // Parts that are joined keep their own scales and zero points.
  ['%x: float32[N, 70]', `${joined([64, 70], [], 0)} Gemm(%x, %w, transB=true)`, 2 * 64 * 70, 10],
  ['%x: float32[N, 67]', `${joined([67, 64], [64], 1)} MatMul(%x, %w)`, 2 * 67 * 64, 10],
  ['%x: float32[2, N, 72]', `${joined([1, 72, 64], [64], 0, 2)} MatMul(%x, %w)`, 2 * 72 * 64, 10],
  ['%x: float32[N, 134]', `${joined([67, 64], [64], 0, 1)} MatMul(%x, %w)`, 2 * 67 * 64, 33],
  [
    '%x: float32[N, 64]',
    `%a = Cast(${halves('float16', 64, 64)}, to="float32") %b = Cast(${halves('float16', 72, 64)}, to="float32")
     %t = Transpose(%b, perm=[1, 0]) %w = Concat(%a, %t, axis=1) MatMul(%x, %w)`,
    136 * 64,
    17,
  ],
  [
    '%x: float32[T, N, 40]',
    `${dequantized('uint8', [2, 120, 40], [2], ', axis=0').replace('%w', '%r')} ${dequantized('int8', [2, 120, 40], [120], ', axis=1')}
     %y, %last = GRU(%x, %w, %r, hidden_size=40, direction="bidirectional")`,
    4 * 120 * 40,
    11,
  ],
  // Scales that change along the depth, or across a block of columns, are applied ahead.
  ['%x: float32[N, 67]', `${dequantized('int8', [67, 64], [67], ', axis=0')} MatMul(%x, %w)`, 67 * 64, 33],
  [
    '%x: float32[N, 67]',
    `${dequantized('int8', [67, 64], [67, 4], ', axis=1, block_size=16')} MatMul(%x, %w)`,
    67 * 64,
    33,
  ],
  ...['float16', 'bfloat16'].flatMap((dtype) => [
    ['%x: float32[N, 67]', `%w = Cast(${halves(dtype, 67, 64)}, to="float32") MatMul(%x, %w)`, 67 * 64, 17],
    [TABLE, `%w = Cast(${halves(dtype, 70, 63)}, to="float32") ${LOOKUP}`, 70 * 63, 17, { given: ids }],
    [TABLE, `%w = Cast(${halves(dtype, 96, 63)}, to="float32") ${TIED}`, 96 * 63, 17, { given: ids }],
  ]),
  [
    '%x: float32[N, 64]',
    `%w = Cast(${constant('float16', [64, 64], (i) => (i === 9 ? 70 : random()))}, to="float32") MatMul(%x, %w)`,
    64 * 64,
    33,
  ],
  [
    TABLE,
    `%h = Constant(value=${halves('float16', 64, 96)}) %w = Transpose(%h, perm=[1, 0]) ${LOOKUP} MatMul(%x, %h)`,
    96 * 64,
    17,
    { given: ids, atol: 2e-3, rtol: 2e-3 },
  ],
  [
    TABLE,
    `%c = Constant(value=random[64, 96]) %w = Transpose(%c, perm=[1, 0]) ${LOOKUP} MatMul(%x, %c)`,
    96 * 64,
    33,
    { given: ids },
  ],
  [TABLE, `${dequantized('uint4', [96, 64], [96, 2], ', axis=1, block_size=32')} ${TIED}`, 96 * 64, 6, { given: ids }],
  [TABLE, `${dequantized('int8', [70, 61], [70], ', axis=0')} ${LOOKUP}`, 70 * 61, 10, { given: ids }],
  [
    TABLE,
    `%q = Constant(value=${levels('uint8', 96, 50)}) %r = Gather(%q, %ids) %x = DequantizeLinear(%r, float32[]{0.002}, uint8[]{99})
     %t = Transpose(%q, perm=[1, 0]) %w = DequantizeLinear(%t, float32[]{0.002}, uint8[]{99}) MatMul(%x, %w)`,
    96 * 50,
    10,
    { given: ids },
  ],
  [
    TABLE,
    `%q = Constant(value=${levels('uint8', 96, 2, 16)}) %s = Constant(value=${scales('float32', 96, 2)}) %r = Reshape(%q, [96, 32])
     %x = com.microsoft.GatherBlockQuantized(%r, %ids, %s, block_size=32)
     com.microsoft.MatMulNBits(%x, %q, %s, K=64, N=96, bits=4, block_size=32)`,
    96 * 64,
    6,
    { given: ids },
  ],
  ['%x: float32[2, N, 96]', nBits(4, 64, 96, 32), 96 * 64, 5.5, ROUNDED],
  ['%x: float32[N, 128]', nBits(4, 91, 128, 64, { zeros: true }), 91 * 128, 5.5, ROUNDED],
  ['%x: float32[N, 64]', nBits(4, 96, 64, 64, { zeros: true }), 96 * 64, 5.5, ROUNDED],
  ['%x: float32[N, 96]', nBits(8, 64, 96, 32, { zeros: true }), 96 * 64, 10, ROUNDED],
  ['%x: float32[N, 80]', nBits(4, 64, 80, 32, { level: 0, zeros: true }), 80 * 64, 6.5],
  ['%x: float32[N, 128]', nBits(2, 64, 128, 32, { level: 0 }), 128 * 64, 3.5],
  ['%x: float16[N, 96]', nBits(4, 64, 96, 32, { dtype: 'float16' }), 96 * 64, 5.5, { atol: 2e-3, rtol: 2e-3 }],
];

describeCompiled(
  'encoded weights',
  CASES.map(([params, nodes, , , settings]) => [params, nodes, { ...SUMS, ...AS_IF_LARGE, ...settings }]),
);

const EMPTY = {
  ...AS_IF_LARGE,
  sizes: [
    { N: 2, T: 3 },
    { N: 0, T: 2 },
    { N: 17, T: 2 },
  ],
};
const inScan = (nodes) =>
  `Scan(%h, %xs, states=1, sliced=1) (%x: float32[N, 64], %step: float32[N, 64]) {
     ${nodes} %sum = Add(%p, %step) %next = Tanh(%sum) return %next, %next }`;
const STEPS = '%h: float32[N, 64], %xs: float32[T, N, 64]';
const branches = (first, second) =>
  `%mean = ReduceSum(%in, keepdims=false) %c = Less(%mean, float32[]{0})
   If(%c, %in) (%x: float32[N, 64]) { ${first} return %p } (%x: float32[N, 64]) { ${second} return %p }`;
const PRODUCTS = [
  `${dequantized('int8', [64, 64], [64], ', axis=1')} %p = MatMul(%x, %w)`,
  `%w = Cast(${halves('float16', 64, 64)}, to="float32") %p = MatMul(%x, %w)`,
  `%p = ${nBits(4, 64, 64, 32, { zeros: true })}`,
];

describeCompiled('encoded weights in regions, on threads and on an empty batch', [
  ...PRODUCTS.map((nodes) => [STEPS, inScan(nodes), { ...EMPTY, atol: 1e-2 }]),
  ['%in: float32[N, 64]', branches(PRODUCTS[0], PRODUCTS[2]), { ...EMPTY, ...ROUNDED }],
  ['%in: float32[N, 64]', branches(PRODUCTS[2], PRODUCTS[1]), { ...EMPTY, ...ROUNDED }],
  ...PRODUCTS.map((nodes) => [
    '%x: float32[N, 64]',
    nodes,
    { sizes: [{ N: 403 }, { N: 0 }, { N: 130 }], options: { threads: 2 }, ...AS_IF_LARGE, ...ROUNDED },
  ]),
  ['%x: float32[N, 4096]', nBits(4, 1, 4096, 32), { atol: 1e-2 }],
]);

describe('the bits that a weight takes in memory', () => {
  for (const [params, nodes, count, bits] of CASES)
    test(`at most ${bits} in ${nodes.replace(/\{[^}]*\}/g, '').slice(0, 100)}`, () => {
      expect((8 * toProgram(modelFrom(params, nodes)).weights.bytes) / count).toBeLessThanOrEqual(bits);
    });
});
