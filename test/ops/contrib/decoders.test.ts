// The operators of onnxruntime's language models.
import { describe } from 'vitest';
import { Tensor } from '../../../src/base/tensor.ts';
import { node } from '../../support/onnx.ts';
import { fed, float, HALF, testOperator } from './oracle.ts';

testOperator(
  'MatMulNBits',
  ({ oneOf, maybe, floats, ints }) => {
    const bits = oneOf(2, 4, 4, 8);
    const block_size = oneOf(16, 32);
    const K = oneOf(32, 40, 96);
    const N = oneOf(3, 8);
    const blocks = Math.ceil(K / block_size);
    const zero = oneOf('none', 'packed', bits === 4 ? 'float' : 'packed');
    const dtype = oneOf('float32', 'float32', 'float16');
    const place = oneOf(
      (x) => x,
      (x) => x,
      fed,
    );
    return {
      inputs: [
        fed(floats(oneOf([2, K], [2, 3, K]), -1, 1, dtype), 'B'),
        place(ints('uint8', [N, blocks, (block_size * bits) / 8], 0, 255)),
        floats(oneOf([N, blocks], [N * blocks]), -(2 ** -bits), 2 ** -bits, dtype),
        {
          packed: ints('uint8', [N, Math.ceil((blocks * bits) / 8)], 0, 255),
          float: floats([N, blocks], 0, 15, dtype),
        }[zero],
        bits === 4 && K !== 40 ? oneOf(undefined, undefined, ints('int32', [K], 0, blocks - 1)) : undefined,
        maybe(floats([N], -1, 1, dtype)),
      ],
      attrs: { K, N, bits, block_size, accuracy_level: maybe(1) },
      tolerance: dtype === 'float16' ? HALF : {},
    };
  },
  2,
);

testOperator(
  'GatherBlockQuantized',
  ({ oneOf, maybe, floats, ints }) => {
    const dtype = oneOf('uint8', 'uint8', 'int4', 'uint4');
    const bits = dtype === 'uint8' ? oneOf(2, 4, 8) : 4;
    const dims = oneOf([20, 48], [20, 2, 32]);
    const gather_axis = dtype === 'uint8' ? 0 : oneOf(0, 1);
    const quantize_axis = dtype === 'uint8' ? oneOf(-1, dims.length - 1) : oneOf(0, 1, -1);
    const blocks = dims.with(quantize_axis, Math.ceil(dims.at(quantize_axis) / 16));
    const codes = (sizes) =>
      ints(dtype, dtype === 'uint8' ? sizes.with(-1, Math.ceil((sizes.at(-1) * bits) / 8)) : sizes, 0, 255);
    const rows = dims[gather_axis];
    return {
      inputs: [
        codes(dims),
        fed(ints(oneOf('int32', 'int64'), oneOf([5], [2, 3]), -rows, rows - 1), 'B'),
        floats(blocks, -1, 1, oneOf('float32', 'float16')),
        maybe(codes(blocks)),
      ],
      attrs: { bits, block_size: 16, gather_axis, quantize_axis },
      tolerance: { rtol: 1e-3 },
    };
  },
  2,
);

testOperator('MatMulBnb4', ({ oneOf, floats, ints }) => {
  const K = oneOf(16, 21, 64);
  const N = oneOf(3, 8);
  const block_size = oneOf(16, 64);
  return {
    inputs: [
      fed(floats([2, 3, K]), 'B'),
      ints('uint8', [Math.ceil((N * K) / 2)], 0, 255),
      floats([Math.ceil((N * K) / block_size)]),
    ],
    attrs: { K, N, block_size, transB: oneOf(undefined, 1), quant_type: oneOf(0, 1) },
  };
});

testOperator('GatedRMSNorm', ({ oneOf, maybe, floats }) => ({
  inputs: [fed(floats([2, 3, 8]), 'B'), floats([oneOf(4, 8)]), fed(floats([2, 3, 8]), 'B')],
  attrs: { activation: oneOf(undefined, 'swish', 'sigmoid'), epsilon: maybe(0.1) },
}));

testOperator('GatedAdd', ({ floats }) => ({ inputs: [8, 8, 1].map((width) => fed(floats([2, 3, width]), 'B')) }), 0.1);

testOperator(
  'LinearAttentionGate',
  ({ maybe, floats }) => {
    const rate = maybe(fed(floats([2, 3, 4]), 'B'));
    return { inputs: [fed(floats([2, 3, 4]), 'B'), floats([4]), floats([4]), rate], results: [1, rate] };
  },
  0.5,
);

testOperator('LinearAttention', ({ oneOf, maybe, floats }) => {
  const q_num_heads = oneOf(1, 2, 4);
  const update_rule = oneOf('linear', 'gated', 'delta', 'gated_delta');
  const steps = (width, least, most) => fed(floats([2, 3, width], least, most), 'B', 'S');
  return {
    inputs: [
      steps(4 * q_num_heads),
      steps(oneOf(4, 8)),
      steps(8),
      maybe(fed(floats([2, 2, 4, 4]), 'B')),
      update_rule.includes('gated') ? steps(oneOf(2, 8), -1, 0) : undefined,
      update_rule.includes('delta') ? steps(2, 0, 1) : undefined,
    ],
    attrs: { q_num_heads, state_window: maybe(0), kv_num_heads: 2, update_rule, scale: maybe(0.3) },
    results: [1, 1],
  };
});

testOperator('CausalConvWithState', ({ oneOf, maybe, floats }) => ({
  inputs: [
    fed(floats([2, 4, 5]), 'B', '', 'S'),
    floats([4, 1, 3]),
    maybe(floats([4])),
    maybe(fed(floats([2, 4, 2]), 'B')),
  ],
  attrs: { ndim: maybe(1), activation: oneOf(undefined, 'silu') },
  results: [1, 1],
}));

testOperator('SimplifiedLayerNormalization', ({ oneOf, maybe, floats }) => {
  const axis = oneOf(undefined, -1, 1, 2);
  return {
    domain: '',
    inputs: [fed(floats([2, 3, 8]), 'B'), floats(axis === 1 ? [3, 8] : [8])],
    attrs: { axis, epsilon: maybe(0.1), stash_type: maybe(1) },
    results: oneOf([1], [1, 1]),
  };
});

for (const type of ['SkipLayerNormalization', 'SkipSimplifiedLayerNormalization']) {
  testOperator(type, ({ oneOf, maybe, floats }) => {
    const dtype = oneOf('float32', 'float32', 'float16');
    const values = (...dims) => floats(dims, -1, 1, dtype);
    const [x, skip] = oneOf(
      [
        [2, 3, 8],
        [2, 3, 8],
      ],
      [
        [2, 3, 8],
        [1, 3, 8],
      ],
      [
        [2, 3, 8],
        [3, 8],
      ],
      [
        [3, 8],
        [3, 8],
      ],
    );
    const beta = type === 'SkipLayerNormalization' ? [maybe(values(8))] : [];
    return {
      inputs: [fed(values(...x), 'B'), fed(values(...skip)), values(8), ...beta, maybe(values(8))],
      attrs: { epsilon: maybe(0.1) },
      results: oneOf([1], [1, 0, 0, 1], [1, 1, 1, 1]),
      tolerance: dtype === 'float16' ? HALF : {},
    };
  });
}

testOperator('RotaryEmbedding', ({ oneOf, maybe, floats, ints }) => {
  const rotary_embedding_dim = oneOf(undefined, 4, 8);
  const angles = (rotary_embedding_dim ?? 8) / 2;
  return {
    inputs: [
      oneOf(fed(floats([2, 3, 16]), 'B', 'S'), fed(floats([2, 2, 3, 8]), 'B', '', 'S')),
      oneOf(fed(ints('int64', [1], 0, 5)), fed(ints('int64', [2, 3], 0, 9), 'B', 'S')),
      floats([10, angles]),
      floats([10, angles]),
    ],
    attrs: {
      interleaved: maybe(1),
      rotary_embedding_dim,
      num_heads: rotary_embedding_dim ? 2 : maybe(2),
      scale: maybe(0.5),
    },
  };
});

testOperator(
  'GroupQueryAttention',
  ({ int, oneOf, maybe, floats, ints }) => {
    const kv_num_heads = oneOf(1, 2);
    const num_heads = kv_num_heads * oneOf(1, 3);
    const width = oneOf(16, 32);
    const [batch, past, steps] = oneOf([2, 0, 4], [2, 5, 1], [1, 3, 3], [1, 0, 1]);
    const total = past + steps;
    const isRagged = batch > 1 && oneOf(false, true);
    const lasts = [total - 1, isRagged ? int(0, total - 2) : total - 1].slice(0, batch);
    const capacity = oneOf(past, past, total + 2);
    const hasPast = past > 0 || oneOf(false, true);
    const cache = () => (hasPast ? fed(floats([batch, kv_num_heads, capacity, width]), 'B', '', 'P') : undefined);
    const heads = (count) => fed(floats([batch, steps, count * width]), 'B', 'S');
    const do_rotary = maybe(1);
    const angles = oneOf(8, width / 2);
    const table = () => do_rotary && floats([12, angles]);
    const rarely = (value) => maybe(maybe(value));
    return {
      inputs: [
        ...oneOf(
          [heads(num_heads), heads(kv_num_heads), heads(kv_num_heads)],
          [heads(num_heads + 2 * kv_num_heads), undefined, undefined],
        ),
        cache(),
        cache(),
        fed(Tensor.vector('int32', lasts), 'B'),
        fed(Tensor.scalar('int32', total)),
        table(),
        table(),
        do_rotary && maybe(fed(ints('int64', [batch, steps], 0, 7), 'B', 'S')),
        maybe(fed(floats([oneOf(1, batch), oneOf(1, num_heads), steps, total]), '', '', 'S', 'T')),
        rarely(floats([num_heads])),
      ],
      attrs: {
        num_heads,
        kv_num_heads,
        do_rotary,
        rotary_interleaved: maybe(1),
        scale: maybe(0.3),
        softcap: float(oneOf(undefined, 0, 0.7)),
        // onnxruntime's kernels disagree on a query in the padding whose window holds no key.
        local_window_size: oneOf(undefined, -1, ...(isRagged && steps > 1 ? [] : [1, 3])),
        smooth_softmax: rarely(1),
      },
      results: [1, 1, 1],
    };
  },
  4,
);

/** Two heads of queries on one of keys, with a cache of `capacity` that holds `totals` after the call. */
function grouped({ maybe, floats }, { totals, steps, keys = steps, capacity }, attrs, extras = []) {
  const batch = totals.length;
  const cache = () => fed(floats([batch, 1, capacity, 16]), 'B', '', 'P');
  const fresh = () => fed(floats([batch, keys, 16]), 'B', 'K');
  const do_rotary = maybe(1);
  const table = () => do_rotary && floats([24, 8]);
  const lengths = [
    fed(
      Tensor.vector(
        'int32',
        totals.map((total) => total - 1),
      ),
      'B',
    ),
    fed(Tensor.scalar('int32', totals[0])),
  ];
  return {
    inputs: [
      fed(floats([batch, steps, 32]), 'B', 'S'),
      fresh(),
      fresh(),
      cache(),
      cache(),
      ...lengths,
      table(),
      table(),
      ...extras,
    ],
    attrs: { num_heads: 2, kv_num_heads: 1, do_rotary, ...attrs },
    results: [1, 1, 1],
  };
}

describe('with a sliding cache', () => {
  testOperator(
    'GroupQueryAttention',
    (choices) => {
      const { int, oneOf } = choices;
      const capacity = oneOf(3, 4, 6);
      const first = int(1, 9);
      const [totals, steps] = oneOf([[first], first], [[first + int(1, 9)], first], [[first + 9, int(1, 9)], 1]);
      const held = (total) => (total <= capacity ? total : held(total - (capacity - 2)));
      return {
        ...grouped(choices, { totals, steps, capacity }, { local_window_size: 3, sliding_window_cache: 1 }),
        isUnspecified: (name, i) => name !== 'y0' && (i >> 4) % capacity >= held(totals[Math.floor(i / 16 / capacity)]),
      };
    },
    2,
  );
});

describe('on a prompt whose padding is longer than the window', () => {
  testOperator(
    'GroupQueryAttention',
    (choices) => ({
      ...grouped(choices, { totals: [6, 2], steps: 6, capacity: 0 }, { local_window_size: 2 }),
      // Any finite number will do there, where a NaN would reach the real steps through the next layer.
      isUnspecified: (name, i, value) => name === 'y0' && i >= 8 * 32 && Number.isFinite(value),
    }),
    0.3,
  );
});

describe("on another layer's cache", () => {
  testOperator('GroupQueryAttention', (choices) =>
    grouped(choices, { totals: [5], steps: choices.oneOf(1, 2, 5), keys: 0, capacity: 5 }, {}),
  );
});

describe('in both directions', () => {
  testOperator(
    'GroupQueryAttention',
    (choices) => {
      const capacity = choices.oneOf(0, 2);
      return grouped(choices, { totals: [capacity + 3], steps: 3, capacity }, { causal: 0 });
    },
    0.5,
  );
});

describe('with normalised heads', () => {
  const shape = (name, ...sizes) => node(`${name} = Constant()`, { value: Tensor.vector('int64', sizes) });
  const normalised = (name, from, weights, epsilon) => [
    `${name}h = Reshape(${from}, heads)`,
    node(`${name}n = SimplifiedLayerNormalization(${name}h, ${weights})`, { epsilon }),
    `${name} = Reshape(${name}n, packed)`,
  ];
  testOperator(
    'GroupQueryAttention',
    (choices) => {
      const weights = [...new Array(5), choices.floats([16]), choices.floats([16])];
      const { inputs, attrs, results } = grouped(choices, { totals: [5], steps: 3, capacity: 2 }, {}, weights);
      const k_norm_epsilon = choices.maybe(0.3);
      return {
        inputs,
        attrs: { ...attrs, qk_norm_epsilon: 0.1, k_norm_epsilon },
        results,
        like: [
          shape('heads', 0, 0, -1, 16),
          shape('packed', 0, 0, -1),
          ...normalised('q', 'x0', 'x14', 0.1),
          ...normalised('k', 'x1', 'x15', k_norm_epsilon ?? 0.1),
          node(
            `y0, y1, y2 = com.microsoft.GroupQueryAttention(q, k, x2, x3, x4, x5, x6${attrs.do_rotary ? ', x7, x8' : ''})`,
            { ...attrs, do_rotary: attrs.do_rotary ?? 0 },
          ),
        ],
      };
    },
    0.5,
  );
});
