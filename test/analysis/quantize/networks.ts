// Small networks from a seed, whose weights are as large as training leaves them.
import { product } from '../../../src/base/arrays.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import * as dim from '../../../src/dim/index.ts';
import { Builder } from '../../../src/ir/builder.ts';
import { setResults } from '../../../src/ir/edit.ts';
import { tensorType } from '../../../src/ir/types.ts';
import * as ops from '../../../src/ops/index.ts';
import { toOutput } from '../../../src/pipelines/tensors.ts';
import { modelOf, randomSource } from '../../support/graphs.ts';

export class Network {
  b = new Builder();
  #draws = {};

  constructor(seed) {
    this.random = randomSource(seed);
  }

  signed = () => 2 * this.random() - 1;
  pick = (...choices) => choices[Math.floor(this.random() * choices.length)];
  op = (op, inputs, attrs) => this.b.op(op, inputs, attrs);
  weights = (dims, depth = 30) => Tensor.generate('float32', dims, () => this.signed() * Math.sqrt(3 / depth));

  /** A size that is a list is open, and the feeds take one of those. */
  input(name, shape, dtype = 'float32', draw = this.signed) {
    this.#draws[name] = () =>
      toOutput(
        Tensor.generate(
          dtype,
          shape.map((size) => (Array.isArray(size) ? this.pick(...size) : size)),
          draw,
        ),
      );
    const declared = shape.map((size, axis) => (Array.isArray(size) ? dim.named(`${name}${axis}`) : size));
    return this.b.region.addParam(tensorType(dtype, declared), name);
  }

  finish(...results) {
    setResults(this.b.region, results);
    const feeds = () => Object.fromEntries(Object.entries(this.#draws).map(([name, draw]) => [name, draw()]));
    return { model: modelOf(this.b.region), inputs: (count) => Array.from({ length: count }, feeds) };
  }

  activated(x) {
    const op = this.pick(ops.Relu, ops.Relu, ops.Clip, ops.Tanh, ops.LeakyRelu, ops.HardSwish);
    return this.op(op, op === ops.Clip ? [x, 0, 6] : [x]);
  }

  conv(x, filters, { group = 1, size = this.pick(1, 3), stride = 1 } = {}) {
    const spatial = x.shape.slice(2).map(() => size);
    const dims = [filters, x.shape[1] / group, ...spatial];
    const bias = this.pick(undefined, this.weights([filters]));
    const attrs = { group, pads: [...spatial, ...spatial].map(() => size >> 1), strides: spatial.map(() => stride) };
    return this.op(ops.Conv, [x, this.weights(dims, product(dims.slice(1))), bias], attrs);
  }

  dense(x, units) {
    const depth = x.shape.at(-1);
    const bias = this.weights([units]);
    const form = this.pick('product', 'einsum', x.rank === 2 ? 'gemm' : 'product');
    if (form === 'gemm') return this.op(ops.Gemm, [x, this.weights([units, depth], depth), bias], { transB: true });
    const operands = [x, this.weights([depth, units], depth)];
    const y =
      form === 'einsum' ? this.op(ops.Einsum, operands, { equation: '...k,kn->...n' }) : this.op(ops.MatMul, operands);
    return this.op(ops.Add, [y, bias]);
  }

  /** Gives [time, batch, units]. */
  recurrence(x, op, units, direction = 'forward') {
    const directions = direction === 'bidirectional' ? 2 : 1;
    const rows = units * ops.CELL_FAMILIES[op.name].gates.length;
    const matrices = [x.shape[2], units].map((depth) => this.weights([directions, rows, depth], 2 * depth));
    const own = op === ops.GRU ? { linear_before_reset: this.pick(true, false) } : {};
    const y = this.op(op, [x, ...matrices, this.weights([directions, 2 * rows])], {
      hidden_size: units,
      direction,
      ...own,
    });
    return this.op(ops.ReduceSum, [y, [1]], { keepdims: false });
  }
}

function convolutional(n) {
  const spatial = n.pick([12, 10], [[20, 24]]);
  const each = (value) => spatial.map(() => value);
  const blocks = [
    (x) => n.activated(n.conv(x, 32, { stride: n.pick(1, 2) })),
    (x) => n.op(ops.Relu, [n.op(ops.Add, [x, n.conv(n.activated(n.conv(x, 16)), 32)])]),
    (x) => n.conv(n.activated(n.conv(x, 32, { group: n.pick(2, 32), size: 3 })), 32, { size: 1 }),
    (x) => n.op(ops.Concat, [n.activated(n.conv(x, 16)), n.activated(n.conv(x, 16))], { axis: 1 }),
    (x) => n.op(n.pick(ops.MaxPool, ops.AveragePool), [n.activated(n.conv(x, 32))], { kernel_shape: each(2) }),
    (x) => n.op(ops.ConvTranspose, [x, n.weights([32, 32, ...each(2)], 32), n.weights([32])], { strides: each(2) }),
    (x) => n.op(ops.Mul, [x, n.op(ops.Sigmoid, [n.conv(n.op(ops.GlobalAveragePool, [x]), 32, { size: 1 })])]),
  ];
  const first = n.activated(n.conv(n.input('x', [[1, 2], 3, ...spatial]), 32, { size: 3 }));
  const y = n.pick(...blocks)(n.pick(...blocks)(first));
  return n.finish(y, n.dense(n.op(ops.Flatten, [n.op(ops.GlobalMaxPool, [y])]), 40));
}

/** Its table is also its last layer. */
function attending(n) {
  const table = n.b.constant(n.weights([200, 64], 1));
  const ids = n.input('ids', [1, [5, 9]], 'int64', () => Math.floor(200 * n.random()));
  const x = n.op(ops.Gather, [table, ids]);
  const [queries, keys, values] = [0, 1, 2].map(() => n.dense(x, 64));
  const scores = n.op(ops.Div, [n.op(ops.MatMul, [queries, n.op(ops.Transpose, [keys], { perm: [0, 2, 1] })]), 8]);
  const mixed = n.op(ops.Add, [x, n.op(ops.MatMul, [n.op(ops.Softmax, [scores]), values])]);
  const normal = n.op(ops.LayerNormalization, [mixed, n.weights([64], 1)]);
  const y = n.dense(n.op(ops.Gelu, [n.dense(normal, 96)]), 64);
  return n.finish(n.op(ops.MatMul, [y, n.op(ops.Transpose, [table], { perm: [1, 0] })]));
}

function recurrent(n) {
  const x = n.input('x', [[6, 11], n.pick(1, 2), 32]);
  const direction = n.pick('forward', 'reverse', 'bidirectional');
  return n.finish(n.dense(n.recurrence(x, n.pick(ops.LSTM, ops.GRU, ops.RNN), 64, direction), 64));
}

function branching(n) {
  const x = n.dense(n.input('x', [[4, 7], 64]), 64);
  let calls = 0;
  const flag = n.input('flag', [], 'bool', () => calls++ % 2);
  const outer = n.b;
  const branch = (inner) => {
    n.b = inner;
    const y = n.dense(n.activated(n.dense(inner.local(x), 64)), 64);
    n.b = outer;
    return [y];
  };
  return n.finish(...ops.buildIf(outer, flag, branch, branch));
}

const FAMILIES = [convolutional, recurrent, attending, convolutional, branching];

export const networkFor = (seed) => FAMILIES[seed % FAMILIES.length](new Network(seed));
