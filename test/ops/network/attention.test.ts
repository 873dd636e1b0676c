import { Tensor } from '../../../src/base/tensor.ts';
import { testAgainstOnnxruntime } from './oracle.ts';

const HEADS = '%x: float32[N, 4, H, 6], %k: float32[N, 2, W, 6], %v: float32[N, 2, W, 5]';
const PACKED = '%x: float32[N, H, 24], %k: float32[N, H, 12], %v: float32[N, H, 10]';
const PAST = '%pk: float32[N, 2, D, 6], %pv: float32[N, 2, D, 5]';
const TABLES = 'random[3, 2], random[3, 2]';

testAgainstOnnxruntime([
  [HEADS, 'Attention(%x, %k, %v)'],
  [HEADS, 'Attention(%x, %k, %v, is_causal=true, scale=0.7)'],
  [`${HEADS}, %m: float32[H, W]`, 'Attention(%x, %k, %v, %m, softcap=0.5)'],
  [`${HEADS}, %m: bool[N, 1, H, W]`, 'Attention(%x, %k, %v, %m)'],
  ...[0, 3].map((mode) => [
    `${PACKED}, ${PAST}`,
    `Attention(%x, %k, %v, _, %pk, %pv, q_num_heads=4, kv_num_heads=2, is_causal=true, qk_matmul_output_mode=${mode})`,
    { results: 4 },
  ]),
  [
    `${HEADS.replaceAll('N', '2')}, %n: int64[2]`,
    'Attention(%x, %k, %v, _, _, _, %n)',
    { given: { n: Tensor.vector('int64', [3, 8]) } },
  ],
  ['%x: float32[N, 3, 2, 4], %p: int64[N, 2]', `RotaryEmbedding(%x, ${TABLES}, %p)`],
  [
    '%x: float32[N, 2, 12], %p: int64[N, 2]',
    `RotaryEmbedding(%x, ${TABLES}, %p, num_heads=2, rotary_embedding_dim=4, interleaved=true)`,
  ],
  ['%x: float32[N, 3, H, 4], %c: float32[N, H, 2], %s: float32[N, H, 2]', 'RotaryEmbedding(%x, %c, %s)'],
]);
