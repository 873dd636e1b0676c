// Attention in its many spellings: that it is tiled, and that it still gives what onnxruntime does.
import { describe, expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { everyStatement } from '../../src/loop-ir/code.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { describeCompiled, kernelsIn, modelFrom } from './support.ts';

/** Several blocks of queries, part of one, and a decoder's step. */
const sizes = [
  { N: 2, T: 77, S: 83 },
  { N: 1, T: 1, S: 70 },
  { N: 2, T: 7, S: 5 },
  { N: 1, T: 3, S: 0 },
];
const square = sizes.slice(0, 3);
const takes = ({ template }) => template === 'attention';

const heads = (keyHeads = 4, length = 'S') =>
  `%q: float32[N, 4, T, 8], %k: float32[N, ${keyHeads}, ${length}, 8], %v: float32[N, ${keyHeads}, ${length}, 12]`;
const DOTS = '%kt = Transpose(%k, perm=[0, 1, 3, 2]) %dots = MatMul(%q, %kt)';
const SUMS = '%p = Softmax(%s) %y = MatMul(%p, %v)';
const POSITIONS = `%shape = Shape(%q) %length = Gather(%shape, 2) %keys = Range(0, %length, 1)
  %queries = Unsqueeze(%keys, [1]) %later = Greater(%keys, %queries)`;
const causal = (hidden) =>
  `${POSITIONS} ${DOTS} %bias = Where(%later, float32[]{${hidden}}, float32[]{0}) %s = Add(%dots, %bias) ${SUMS}`;
const repeated = (x, width) =>
  `%${x}1 = Unsqueeze(%${x}, [2]) %${x}2 = Expand(%${x}1, [1, 1, 2, 1, 1]) %${x}3 = Reshape(%${x}2, [0, 4, -1, ${width}])`;

const SPELLINGS = {
  'the operator': [heads(2), '%y, %a, %b, %c = Attention(%q, %k, %v) return %y'],
  'the causal operator': [heads(2, 'T'), '%y, %a, %b, %c = Attention(%q, %k, %v, is_causal=true) return %y'],
  'the operator with a padding mask': [
    `${heads(1, 'T')}, %m: bool[N, 1, 1, T]`,
    '%t = Shape(%q, start=2, end=3) %u = Concat(%t, [1], axis=0) %w = Expand(%m, %u) %y, %a, %b, %c = Attention(%q, %k, %v, %w, is_causal=true) return %y',
  ],
  'a mask that is added': [heads(4, 'T'), causal('-3.4028235e38')],
  'a mask that is chosen': [heads(4, 'T'), `${POSITIONS} ${DOTS} %s = Where(%later, float32[]{-inf}, %dots) ${SUMS}`],
  'a window': [
    heads(4, 'T'),
    `${POSITIONS} ${DOTS} %oldest = Sub(%queries, 9) %old = Less(%keys, %oldest) %hidden = Or(%later, %old)
     %scaled = Div(%dots, float32[]{3}) %s = Where(%hidden, float32[]{-1e9}, %scaled) ${SUMS}`,
  ],
  'heads merged with the batch': [
    `${heads()}, %m: float32[N, 1, 1, S]`,
    `%qs = Shape(%q, start=2) %ks = Shape(%k, start=2) %vs = Shape(%v, start=2) %lead = Shape(%q, end=3)
     %qr = Concat([-1], %qs, axis=0) %kr = Concat([-1], %ks, axis=0) %vr = Concat([-1], %vs, axis=0)
     %q3 = Reshape(%q, %qr) %k3 = Reshape(%k, %kr) %v3 = Reshape(%v, %vr) %kt = Transpose(%k3, perm=[0, 2, 1])
     %dots = MatMul(%q3, %kt) %keys = Shape(%k, start=2, end=3) %whole = Concat(%lead, %keys, axis=0)
     %apart = Reshape(%dots, %whole) %masked = Add(%apart, %m) %merged = Shape(%dots) %s = Reshape(%masked, %merged)
     %p = Softmax(%s) %y = MatMul(%p, %v3)`,
  ],
  'repeated heads, scaled keys and zeros for NaN': [
    heads(2),
    `${repeated('k', 8)} ${repeated('v', 12)} %kt = Transpose(%k3, perm=[0, 1, 3, 2]) %a = Mul(%q, float32[]{0.6})
     %b = Mul(%kt, float32[]{0.6}) %s = MatMul(%a, %b) %p = Softmax(%s) %nan = IsNaN(%p)
     %w = Where(%nan, float32[]{0}, %p) %y = MatMul(%w, %v3)`,
  ],
  'einsum, with the keys first': [
    '%q: float32[N, T, 4, 8], %k: float32[N, S, 4, 8], %v: float32[N, S, 4, 12], %m: float32[N, 1, 1, S]',
    `%dots = Einsum(%k, %q, equation="aecd,abcd->acbe") %s = Add(%dots, %m) %p = Softmax(%s)
     %y = Einsum(%p, %v, equation="acbe,aecd->abcd")`,
  ],
  'einsum over grouped heads': [
    '%q: float32[N, T, 2, 3, 8], %k: float32[N, S, 2, 8], %v: float32[N, S, 2, 12], %m: float32[N, 1, 1, 1, S]',
    `%grouped = Einsum(%q, %k, equation="btkgh,bskh->bkgts") %s = Add(%grouped, %m) %p = Softmax(%s)
     %y = Einsum(%p, %v, equation="bkgts,bskh->btkgh")`,
  ],
  'one head, capped, with the softmax spelt out': [
    '%q: float32[T, 8], %kt: float32[8, S], %v: float32[S, 5]',
    `%dots = MatMul(%q, %kt) %s = Tanh(%dots) %top = ReduceMax(%s, [1]) %d = Sub(%s, %top) %x = Exp(%d)
     %sum = ReduceSum(%x, [1]) %p = Div(%x, %sum) %o = MatMul(%p, %v) %y = Relu(%o)`,
  ],
};

describeCompiled('attention', [
  ...Object.values(SPELLINGS).map(([params, nodes]) => [params, nodes, { sizes: square, takes }]),
  [heads(), `${DOTS} %s = Neg(%dots) ${SUMS}`, { sizes, takes }],
  [
    `${heads()}, %ids: int64[N, 1]`,
    `${DOTS} %s = Neg(%dots) ${SUMS} %known = Equal(%ids, [1, 1152921504606846976]) return %y, %known`,
    { sizes: square, takes },
  ],
  [heads(), `${DOTS} %s = Neg(%dots) ${SUMS} return %y, %p`, { sizes: square, takes }],
  [heads(), `${DOTS} %s = Neg(%dots) ${SUMS} return %y, %dots`, { sizes: square, takes }],
  [
    heads(2, 'T'),
    SPELLINGS['the causal operator'][1],
    { sizes: [{ N: 1, T: 150 }], options: { threads: 2 }, takes: (kernel) => takes(kernel) && kernel.parts },
  ],
]);

describe('keys that a mask hides', () => {
  const LENGTH = 100;
  const settings = (given) => ({ sizes: [{ N: 1, T: LENGTH }], given, takes });
  /** Small numbers, but for one in the last step of the first head. */
  const endingIn = (last, width) =>
    Tensor.generate('float32', [1, 4, LENGTH, width], (i) => (i === LENGTH * width - 1 ? last : Math.sin(i)));
  const params = heads(4, 'T');
  const maskOf = (bias) =>
    Tensor.generate('float32', [LENGTH, LENGTH], (i) => bias(Math.floor(i / LENGTH), i % LENGTH));
  const masked = [`${params}, %m: float32[T, T]`, `${DOTS} %s = Add(%dots, %m) ${SUMS}`];

  describeCompiled('count where their value is NaN', [
    [params, causal('-inf'), settings({ v: endingIn(Number.NaN, 12) })],
  ]);
  describeCompiled('count where their value is infinite', [
    [params, causal('-inf'), settings({ v: endingIn(Infinity, 12) })],
  ]);
  describeCompiled('count where they are NaN', [[params, causal('-inf'), settings({ k: endingIn(Number.NaN, 8) })]]);
  describeCompiled('count where they outweigh the mask', [
    [params, causal('-10000'), settings({ k: endingIn(1e7, 8) })],
  ]);
  for (const hidden of [-Infinity, -3.4028235e38])
    describeCompiled(`count in a row that is all ${hidden}`, [
      [...masked, settings({ m: maskOf((query, key) => (key > query || query === 5 ? hidden : 0)) })],
    ]);
});

describe('the memory that attention takes', () => {
  const arenaAt = (params, nodes, length) => {
    const fixed = params.replace(/\b[TS]\b/g, length).replace(/\bN\b/g, 1);
    return toProgram(modelFrom(fixed, nodes)).arenaBytes;
  };

  test.each(Object.entries(SPELLINGS))('is linear in the length, for %s', (_, [params, nodes]) => {
    expect(arenaAt(params, nodes, 16384)).toBeLessThan(16384 * 2048);
  });

  test('has no copy of a repeated head whose shape is asked for', () => {
    const nodes = `${repeated('k', 8)} ${repeated('v', 12)} %kt = Transpose(%k3, perm=[0, 1, 3, 2]) %s = MatMul(%q, %kt)
      %p = Softmax(%s) %y = MatMul(%p, %v3) %keys = Shape(%k3) %scores = Shape(%p) return %y, %keys, %scores`;
    const kernels = kernelsIn(toProgram(modelFrom(heads(2), nodes)).run);
    // Those with no label write the shapes.
    const others = kernels.filter(({ template, label }) => !['attention', 'pack'].includes(template) && label !== '');
    expect(others.map(({ label }) => label)).toEqual([]);
  });

  test('has no copy of a head that is repeated', () => {
    const grouped = (count) => `%q: float32[1, ${count}, 1, 64], %k: float32[1, 2, T, 64], %v: float32[1, 2, T, 64]`;
    const [, nodes] = SPELLINGS['the operator'];
    expect(arenaAt(grouped(16), nodes, 4096)).toBeLessThan(1.05 * 2 * (2 * 4096 * 64 * 4));
  });
});

test.each(['the causal operator', 'a mask that is added', 'a mask that is chosen', 'a window'])(
  'a block of queries goes through only some of the keys, for %s',
  (name) => {
    const [params, nodes] = SPELLINGS[name];
    const [kernel] = kernelsIn(toProgram(modelFrom(params.replace(/\bT\b/g, 960), nodes)).run).filter(takes);
    const loops = everyStatement(kernel.body).filter(({ kind }) => kind === 'repeat');
    expect(loops.map(({ count }) => count)).not.toContain(960);
  },
);
