// Writes a cell in one of its many spellings, chosen by a seed, and perhaps with one small change.
import { range } from '../../../src/base/arrays.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { Builder } from '../../../src/ir/builder.ts';
import { eraseDeadNodes, setResults } from '../../../src/ir/edit.ts';
import { tensorType } from '../../../src/ir/types.ts';
import { filled, sizeOf, vectorOf } from '../../../src/ops/build/index.ts';
import * as ops from '../../../src/ops/index.ts';
import { OPS } from '../../../src/ops/registry.ts';
import { graph, randomSource, randomTensor } from '../../support/graphs.ts';

const [STEPS, ANY_BATCH] = graph('(%x: float32[T, B]) { return %x }').params[0].shape;

/** For each way to lay a tensor out: its shape, and which axis holds its units. */
const LAYOUTS = {
  rows: { shape: (batch, units) => [batch, units], axis: 1 },
  columns: { shape: (batch, units) => [units, batch], axis: 0 },
  padded: { shape: (batch, units) => [batch, 1, units], axis: 2 },
  vector: { shape: (_, units) => [units], axis: 0 },
};

const SIGMOIDS = {
  smooth: [
    (s, x) => s.op('Sigmoid', x),
    (s, x) => s.op('Sub', 1, s.op('Sigmoid', s.op('Neg', x))),
    (s, x) => s.add(s.mul(s.op('Tanh', s.op('Div', x, 2)), 0.5), 0.5),
    (s, x) => s.op('Reciprocal', s.add(s.op('Exp', s.op('Neg', x)), 1)),
    (s, x) => s.op('Div', 1, s.add(s.op('Exp', s.op('Neg', x)), 1)),
  ],
  hard: [
    (s, x) => s.b.op(ops.HardSigmoid, [x], { alpha: 0.3, beta: 0.4 }),
    (s, x) => s.op('Clip', s.add(s.mul(x, 0.2), 0.5), 0, 1),
    (s, x) => s.op('Max', s.op('Min', s.add(s.mul(x, 0.2), 0.5), 1), 0),
    (s, x) => s.op('Div', s.op('Clip', s.add(x, 3), 0, 6), 6),
    (s, x) => s.mul(s.op('Min', s.op('Relu', s.add(x, 3)), 6), 1 / 6),
  ],
};

const TANHS = [
  (s, x) => s.op('Tanh', x),
  (s, x) => s.op('Neg', s.op('Tanh', s.op('Neg', x))),
  (s, x) => s.op('Sub', s.mul(s.op('Sigmoid', s.mul(x, 2)), 2), 1),
];

/** `z * old + (1 - z) * fresh` */
const BLENDS = [
  (s, z, old, fresh) => s.add(s.mul(z, old), s.mul(s.op('Sub', 1, z), fresh)),
  (s, z, old, fresh) => s.add(fresh, s.mul(z, s.op('Sub', old, fresh))),
  (s, z, old, fresh) => s.op('Sub', s.add(s.mul(z, old), fresh), s.mul(z, fresh)),
  (s, z, old, fresh) => s.op('Sub', s.mul(z, old), s.mul(s.op('Sub', z, 1), fresh)),
];

/** Takes part `i` of `count`. */
const CUTS = [
  (s, x, i, count) => s.b.ops(ops.Split, [x], { axis: s.axis, num_outputs: count })[i],
  (s, x, i) => s.op('Slice', x, [i * s.units], [(i + 1) * s.units], [s.axis]),
  (s, x, i, count) => s.op('Slice', x, [i], [count * s.units], [s.axis], [count]),
  (s, x, i) => s.b.op(ops.Gather, [x, range(s.units, i * s.units).reverse()], { axis: s.axis }),
];

class Speller {
  constructor(seed, change) {
    this.random = randomSource(seed);
    this.change = change;
    this.top = this.b = new Builder();
    this.layout = this.pick(['rows', 'rows', ...Object.keys(LAYOUTS)]);
    this.axis = LAYOUTS[this.layout].axis;
    this.units = this.pick([2, 3, 4]);
    this.batch = this.pick([ANY_BATCH, ANY_BATCH, 1, 2]);
    this.fedWeights = this.chance(0.2);
    this.sigmoids = SIGMOIDS[this.pick(['smooth', 'smooth', 'hard'])];
  }

  chance = (p = 0.5) => this.random() < p;
  pick = (items) => items[Math.floor(this.random() * items.length)];
  shuffled = (items) =>
    items
      .map((item) => [this.random(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  /** `changed()` where the change that was asked for has this name, and otherwise `usual`. */
  unless = (name, changed, usual) => (this.change === name ? changed() : usual);

  op = (name, ...inputs) => this.b.op(OPS.get(name), inputs);
  mul = (...factors) => this.op('Mul', ...this.shuffled(factors));
  add = (...terms) =>
    this.chance(0.2) ? this.op('Sum', ...terms) : this.shuffled(terms).reduce((x, y) => this.op('Add', x, y));
  join = (parts) => this.b.op(ops.Concat, parts, { axis: this.axis });
  sigmoid = (x) => this.pick(this.sigmoids)(this, x);
  tanh = (x) => this.pick(TANHS)(this, x);
  blend = (...operands) => this.pick(BLENDS)(this, ...operands);

  shape = (units, batch = this.batch) => LAYOUTS[this.layout].shape(batch, units);
  input = (name, shape, dtype = 'float32') => this.top.region.addParam(tensorType(dtype, shape), name);
  weights = (dims) =>
    this.fedWeights ? this.input('w', dims) : this.top.constant(randomTensor('float32', dims, this.random));
  vector = (units = this.units) => this.weights(this.layout === 'columns' ? [units, 1] : [units]);
  biased = (x) => (this.chance(0.8) ? this.op(this.pick(['Add', 'Sub']), x, this.vector(x.shape[this.axis])) : x);

  times(x, units) {
    const width = x.shape[this.axis];
    const flip = (matrix) => this.b.op(ops.Transpose, [matrix], { perm: [1, 0] });
    if (this.layout === 'columns') return this.op('MatMul', this.weights([units, width]), x);
    if (this.layout === 'rows' && this.chance(0.3))
      return this.b.op(ops.Gemm, [x, this.weights([units, width]), this.vector(units)], { transB: true, alpha: 0.75 });
    return this.op('MatMul', x, this.chance() ? this.weights([width, units]) : flip(this.weights([units, width])));
  }

  /** The arguments of `count` gates, each affine in all of `sources`. */
  gates(sources, count) {
    const affine = (units) =>
      this.biased(
        this.chance()
          ? this.times(this.join(this.shuffled(sources)), units)
          : this.add(...sources.map((source) => this.biased(this.times(source, units)))),
      );
    if (count === 1 || this.chance(0.25)) return range(count).map(() => affine(this.units));
    const [all, cut] = [affine(count * this.units), this.pick(CUTS)];
    return this.shuffled(range(count).map((i) => cut(this, all, i, count)));
  }

  zeros(units) {
    if (typeof this.batch === 'number' || this.layout === 'vector')
      return this.top.constant(Tensor.zeros('float32', this.shape(units)));
    const rows = sizeOf(this.top, this.x, this.x.shape.indexOf(this.batch));
    return filled(this.top, 'float32', vectorOf(this.top, this.shape(units, rows)));
  }
}

/** Each gives the new states, the hidden one first. */
const CELLS = {
  RNN(s, x, [h]) {
    const read = s.unless(
      'squared state',
      () => s.mul(h, h),
      s.unless('squashed state', () => s.tanh(h), h),
    );
    const [sum] = s.gates([x, read], 1);
    const next = s.chance() ? s.tanh(sum) : s.op(s.pick(['Relu', 'Softsign', 'Elu']), sum);
    const leaky = s.unless('leak', () => s.add(next, s.mul(h, 0.02)), next);
    return [s.unless('per-unit gain', () => s.mul(s.op('Softsign', sum), s.vector()), leaky)];
  },

  GRU(s, x, [h]) {
    const [forUpdate, forReset] = s.gates([x, h], 2);
    const z = s.sigmoid(forUpdate);
    const r = s.unless('odd reset', () => s.op('Softsign', forReset), s.sigmoid(forReset));
    const [fromInput] = s.gates([x], 1);
    const fromState = s.chance() ? s.mul(r, s.gates([h], 1)[0]) : s.gates([s.mul(r, h)], 1)[0];
    const terms = [
      s.unless('reset input', () => s.mul(r, fromInput), fromInput),
      fromState,
      ...s.unless('state past reset', () => [s.mul(s.gates([h], 1)[0], 0.05)], []),
    ];
    const fresh = s.tanh(s.add(...terms));
    const old = s.unless(
      'shuffled state',
      () => s.b.op(ops.Gather, [h, range(s.units).reverse()], { axis: s.axis }),
      h,
    );
    const next = s.chance() ? s.blend(z, old, fresh) : s.blend(z, fresh, old);
    const leaky = s.unless('leaky blend', () => s.add(s.mul(z, h), s.mul(s.op('Sub', 0.98, z), fresh)), next);
    return [s.unless('two update gates', () => s.add(s.mul(z, h), s.mul(s.op('Sub', 1, r), fresh)), leaky)];
  },

  LSTM(s, x, [h, c]) {
    const [forI, forF, forO, forG] = s.gates([x, h, ...s.unless('dense peepholes', () => [c], [])], 4);
    const peeps = s.chance(0.3);
    const peeping = (sum, cell) => (peeps ? s.add(sum, s.mul(cell, s.vector())) : sum);
    const i = s.sigmoid(
      peeping(
        s.unless('one clipped gate', () => s.op('Clip', forI, -0.5, 0.5), forI),
        c,
      ),
    );
    const f = s.sigmoid(peeping(s.chance() ? s.add(forF, 1) : forF, c));
    const g = s.tanh(s.unless('peeping candidate', () => s.add(forG, s.mul(c, 0.1)), forG));
    const isCoupled = !s.change && s.chance(0.2);
    const sum = isCoupled
      ? s.blend(f, c, g)
      : s.add(
          s.mul(
            s.unless('strong forget', () => s.mul(f, 1.02), f),
            c,
          ),
          s.mul(i, g),
        );
    const cell = s.unless('clipped cell', () => s.op('Clip', sum, -0.5, 0.5), sum);
    const o = s.sigmoid(
      peeping(
        s.unless('old peephole', () => s.add(forO, s.mul(c, s.vector())), forO),
        cell,
      ),
    );
    const hidden = s.mul(o, s.tanh(s.unless('old cell', () => c, cell)));
    return [s.unless('zoneout', () => s.add(s.mul(hidden, 0.98), s.mul(h, 0.02)), hidden), cell];
  },
};

/** The changes after which a step is no cell. */
export const CHANGES = {
  RNN: ['squared state', 'squashed state', 'leak', 'per-unit gain'],
  GRU: ['odd reset', 'reset input', 'state past reset', 'shuffled state', 'leaky blend', 'two update gates'],
  LSTM: [
    'dense peepholes',
    'one clipped gate',
    'peeping candidate',
    'strong forget',
    'clipped cell',
    'old peephole',
    'old cell',
    'zoneout',
  ],
};

/** Each gives a function that chooses between a running row's value and an ended one's. */
const MASKS = [
  (s, t, n) => (running, ended) => s.op('Where', s.op('Less', t, n), running, ended),
  (s, t, n) => (running, ended) => s.op('Where', s.op('GreaterOrEqual', t, n), ended, running),
  (s, t, n) => (running, ended) => {
    const flag = ops.castTo(s.b, s.op('Greater', n, t), 'float32');
    return s.add(s.mul(flag, running), s.mul(s.op('Sub', 1, flag), ended));
  },
];

/** A Scan over a stack of `layers` cells. Its input `n`, where it has one, holds lengths. */
export function spell(kind, seed, change) {
  const s = new Speller(seed, change);
  const { top, units } = s;
  const layers = !change && s.chance(0.2) ? 2 : 1;
  const roles = kind === 'LSTM' ? 2 : 1;
  s.x = s.input('x', [STEPS, ...s.shape(s.pick([1, 3, 5]))]);
  const lengths = s.chance(0.4) && s.input('n', s.shape(1), 'int64');
  const times = lengths ? [top.op(ops.Range, [0, sizeOf(top, s.x, 0), 1])] : [];
  const isPacked = layers * roles > 1 && s.chance(0.3);
  const order = s.shuffled(range(layers * roles));
  const initial = (width) => (s.chance() ? s.zeros(width) : s.input('h0', s.shape(width)));
  const state = isPacked ? [initial(order.length * units)] : order.map(() => initial(units));

  const results = ops.buildScan(
    top,
    { state, sliced: [s.x, ...times], reverse: s.chance(0.3) },
    (inner, params, [x, t]) => {
      s.b = inner;
      const stored = isPacked ? order.map((i) => CUTS[1](s, params[0], i)) : order.map((i) => params[i]);
      const after = [];
      for (const layer of range(layers))
        after.push(...CELLS[kind](s, layer === 0 ? x : after[0], stored.slice(layer * roles, (layer + 1) * roles)));
      const choose = lengths ? s.pick(MASKS)(s, t, lengths) : (running) => running;
      const kept = after.map((value, i) => choose(value, stored[i]));
      const next = range(order.length).map((i) => kept[order.indexOf(i)]);
      const last = (layers - 1) * roles;
      return { state: isPacked ? [s.join(next)] : next, collected: [s.chance() ? kept[last] : choose(after[last], 0)] };
    },
  );
  setResults(top.region, [...results.collected, ...results.state.filter(() => s.chance(0.7))]);
  eraseDeadNodes(top.region);
  return { graph: top.region, layers };
}
