// Mixtures of experts, linear attention and multimodal positions, as onnxruntime's model builder writes them.
import { describeCases } from '../../support/cases.ts';
import { fed, float, testOperator } from './oracle.ts';

function routing({ oneOf, maybe }, ...activations) {
  const activation_type = oneOf(...activations);
  const gating = {
    swiglu_fusion: 1,
    activation_alpha: maybe(1.702),
    activation_beta: float(maybe(1)),
    swiglu_limit: maybe(0.5),
  };
  return {
    units: activation_type === 'swiglu' ? 64 : 32,
    attrs: {
      k: oneOf(1, 2),
      normalize_routing_weights: oneOf(0, 1),
      activation_type,
      ...(activation_type === 'swiglu' && gating),
    },
  };
}

const tokens = ({ oneOf, floats }) => [fed(floats(oneOf([6, 32], [2, 3, 32])), 'B'), fed(floats([6, 4]), 'T')];

testOperator(
  'MoE',
  (choices) => {
    const { maybe, floats } = choices;
    const { units, attrs } = routing(choices, 'relu', 'gelu', 'silu', 'identity', 'swiglu', 'swiglu');
    const layer = (rows) => [floats([4, rows, 32], -0.3, 0.3), maybe(floats([4, rows]))];
    return { inputs: [...tokens(choices), ...layer(units), ...layer(32)], attrs };
  },
  2,
);

testOperator(
  'QMoE',
  (choices) => {
    const { oneOf, maybe, floats, ints } = choices;
    const { units, attrs } = routing(choices, 'swiglu', 'swiglu', 'relu', 'silu');
    const bits = oneOf(4, 8);
    const block_size = maybe(16);
    const size = 2 ** -bits;
    const layer = (rows) => [
      ints('uint8', [4, rows, 4 * bits], 0, 255),
      floats(block_size ? [4, rows, 2] : [4, rows], size / 4, size / 2),
      maybe(floats([4, rows])),
    ];
    const zeros = block_size && maybe([units, 32].map((rows) => ints('uint8', [4, rows, bits / 4], 0, 255)));
    return {
      inputs: [...tokens(choices), ...layer(units), ...layer(32), undefined, undefined, undefined, ...(zeros ?? [])],
      attrs: { ...attrs, expert_weight_bits: bits, block_size },
      // With blocks of 8 bits, onnxruntime rounds the activations to 8 bits too.
      tolerance: block_size && bits === 8 ? { atol: 3e-2 } : {},
    };
  },
  2,
);

// These need a later onnxruntime than the one for Node.
describeCases('onnxruntime');

testOperator('MRotaryEmbedding', ({ oneOf, maybe, floats, ints }) => {
  const rotary_embedding_dim = maybe(12);
  const angles = rotary_embedding_dim ? 6 : 8;
  return {
    inputs: [
      oneOf(fed(floats([2, 3, 32]), 'B', 'S'), fed(floats([2, 2, 3, 16]), 'B', '', 'S')),
      fed(ints('int64', [3, 2, 3], 0, 9), '', 'B', 'S'),
      floats([10, angles]),
      floats([10, angles]),
    ],
    attrs: {
      mrope_section: [angles - 3, 2, 1],
      mrope_layout: maybe(1),
      interleaved: maybe(1),
      rotary_embedding_dim,
      num_heads: 2,
      scale: maybe(0.5),
    },
  };
});
