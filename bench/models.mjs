// The benchmark's own models, with seeded weights: three that stream, and three that are dense.
import { seededStream } from '../src/base/random.ts';
import { Tensor } from '../src/base/tensor.ts';
import { Builder } from '../src/ir/builder.ts';
import { setResults } from '../src/ir/edit.ts';
import { tensorType } from '../src/ir/types.ts';
import * as ops from '../src/ops/index.ts';

const next = seededStream(1);

/** In [-1, 1). */
const random = () => 2 * next() - 1;

export const weights = (dims, fan = dims[0]) => Tensor.generate('float32', dims, () => random() / Math.sqrt(fan));

export function model(shapes, build) {
  const b = new Builder();
  const params = Object.entries(shapes).map(([name, shape]) => b.region.addParam(tensorType('float32', shape), name));
  setResults(b.region, [build(b, ...params)].flat());
  return {
    graph: b.region,
    inputs: Object.keys(shapes).map((name) => ({ name })),
    outputs: b.region.results.map((_, i) => ({ name: `y${i}` })),
    source: { file: 'benchmark', format: 'onnx' },
    metadata: new Map(),
  };
}

function recurrent(b, op, gates, x, hidden, state = [], attrs = {}) {
  const parameters = [[gates * hidden, x.shape[2]], [gates * hidden, hidden], [2 * gates * hidden]].map((dims) =>
    weights([1, ...dims], hidden),
  );
  const [y, ...last] = b.ops(op, [x, ...parameters, undefined, ...state], { hidden_size: hidden, ...attrs });
  return [b.op(ops.Squeeze, [y, [1]]), ...last];
}

const dense = (b, x, width) =>
  b.op(ops.Add, [b.op(ops.MatMul, [x, weights([x.shape.at(-1), width])]), weights([width])]);
const norm = (b, x) => b.op(ops.LayerNormalization, [x, weights([x.shape.at(-1)], 4), weights([x.shape.at(-1)])]);

function conv(b, x, filters, size, { stride = 1, group = 1 } = {}) {
  const kernel = [filters, x.shape[1] / group, size, size];
  const attrs = { strides: [stride, stride], pads: Array(4).fill(size >> 1), group };
  return b.op(ops.Relu, [
    b.op(ops.Conv, [x, weights(kernel, (kernel[1] * size * size) / 6), weights([filters])], attrs),
  ]);
}

function transformerBlock(b, x, heads) {
  const [, tokens, width] = x.shape;
  const split = (perm) =>
    b.op(ops.Transpose, [b.op(ops.Reshape, [dense(b, x, width), [1, tokens, heads, -1]])], { perm });
  const scores = b.op(ops.Softmax, [b.op(ops.MatMul, [split([0, 2, 1, 3]), split([0, 2, 3, 1])])]);
  const mixed = b.op(ops.Transpose, [b.op(ops.MatMul, [scores, split([0, 2, 1, 3])])], { perm: [0, 2, 1, 3] });
  const attended = norm(b, b.op(ops.Add, [x, dense(b, b.op(ops.Reshape, [mixed, x.shape]), width)]));
  return norm(b, b.op(ops.Add, [attended, dense(b, b.op(ops.Gelu, [dense(b, attended, 4 * width)]), width)]));
}

export const MODELS = {
  'lstm-step': () =>
    model({ x: [1, 1, 80], h: [1, 1, 96], c: [1, 1, 96] }, (b, x, h, c) => recurrent(b, ops.LSTM, 4, x, 96, [h, c])),
  'amplifier-gru': () =>
    model({ x: [128, 1, 1] }, (b, x) =>
      dense(b, recurrent(b, ops.GRU, 3, x, 16, [], { linear_before_reset: true })[0], 1),
    ),
  'custom-cell': () =>
    model({ x: [100, 1, 32], h: [1, 48] }, (b, x, h) => {
      const step = (inner, [before], [slice]) => {
        const mixed = norm(inner, dense(inner, inner.op(ops.Concat, [slice, before], { axis: 1 }), 48));
        const after = inner.op(ops.Mul, [
          inner.op(ops.Tanh, [mixed]),
          inner.op(ops.Sigmoid, [dense(inner, before, 48)]),
        ]);
        return { state: [after], collected: [after] };
      };
      return ops.buildScan(b, { state: [h], sliced: [x], allow_empty: false }, step).collected;
    }),
  'lstm-batch': () =>
    model({ x: [50, 8, 64] }, (b, x) => recurrent(b, ops.LSTM, 4, recurrent(b, ops.LSTM, 4, x, 192)[0], 192)[0]),
  'separable-cnn': () =>
    model({ x: [1, 3, 160, 160] }, (b, x) => {
      const block = (y, [filters, stride]) =>
        conv(b, conv(b, y, y.shape[1], 3, { stride, group: y.shape[1] }), filters, 1);
      const features = [
        [64, 1],
        [128, 2],
        [128, 1],
        [256, 2],
        [256, 1],
        [512, 2],
      ].reduce(block, conv(b, x, 32, 3, { stride: 2 }));
      return dense(b, b.op(ops.Flatten, [b.op(ops.GlobalAveragePool, [features])]), 100);
    }),
  transformer: () => model({ x: [1, 96, 256] }, (b, x) => [1, 2, 3, 4].reduce((y) => transformerBlock(b, y, 8), x)),
};
