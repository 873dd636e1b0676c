// One token of a small Mamba: our stream of the unrolled model, beside a hand-written step in onnxruntime-web.
//
//   npm run script -- bench/mamba.mjs [WIDTH]
import { range } from '../src/base/arrays.ts';
import { Tensor } from '../src/base/tensor.ts';
import { compile, load, toOnnx } from '../src/node/index.ts';
import * as ops from '../src/ops/index.ts';
import { importWeb } from './hosts.mjs';
import { model, weights } from './models.mjs';
import { compareRounds, race, timerFor } from './timing.mjs';

const WIDTH = Number(process.argv[2] ?? 32);
const INNER = 2 * WIDTH;
const RANK = Math.ceil(WIDTH / 16);
const STATE = 16;
const TAPS = 4;
const TRACED_STEPS = 8;

const LAYERS = range(2).map(() => ({
  scale: weights([WIDTH], 1),
  into: weights([WIDTH, 2 * INNER]),
  taps: weights([INNER, 1, TAPS], TAPS),
  tapBias: weights([INNER]),
  select: weights([INNER, RANK + 2 * STATE]),
  delta: weights([RANK, INNER]),
  deltaBias: weights([INNER]),
  a: Tensor.generate('float32', [INNER, STATE], (i) => -1 - (i % STATE)),
  skip: weights([INNER], 1),
  out: weights([INNER, WIDTH]),
}));

/** One layer, for a sequence or for a token. `convolve` and `scan` are the two parts that work along time. */
function layer(b, x, w, convolve, scan) {
  const [add, mul, matmul] = [ops.Add, ops.Mul, ops.MatMul].map((op) => (left, right) => b.op(op, [left, right]));
  const split = (whole, sizes) => b.ops(ops.Split, [whole, sizes], { axis: -1, num_outputs: sizes.length });
  const silu = (z) => mul(z, b.op(ops.Sigmoid, [z]));
  const column = (z) => b.op(ops.Unsqueeze, [z, [-1]]);
  const normal = b.op(ops.RMSNormalization, [x, w.scale]);
  const [signal, gate] = split(matmul(normal, w.into), [INNER, INNER]);
  const u = silu(convolve(signal));
  const [low, write, read] = split(matmul(u, w.select), [RANK, STATE, STATE]);
  const delta = b.op(ops.Softplus, [add(matmul(low, w.delta), w.deltaBias)]);
  const decay = b.op(ops.Exp, [mul(column(delta), w.a)]);
  const drive = mul(column(mul(delta, u)), b.op(ops.Unsqueeze, [write, [-2]]));
  const y = scan([decay, drive, read], (h, [decayNow, driveNow, readNow]) => {
    const next = add(mul(decayNow, h), driveNow);
    return { next, y: b.op(ops.Squeeze, [matmul(next, column(readNow)), [-1]]) };
  });
  return add(x, matmul(mul(add(y, mul(u, w.skip)), silu(gate)), w.out));
}

function unrolledLayer(b, x, w) {
  const swapped = (z) => b.op(ops.Transpose, [z], { perm: [0, 2, 1] });
  const convolve = (z) =>
    swapped(b.op(ops.Conv, [swapped(z), w.taps, w.tapBias], { group: INNER, pads: [TAPS - 1, 0] }));
  return layer(b, x, w, convolve, (sequences, step) => {
    let h = Tensor.zeros('float32', [1, INNER, STATE]);
    const ys = range(TRACED_STEPS).map((t) => {
      const { next, y } = step(
        h,
        sequences.map((z) => b.op(ops.Gather, [z, t], { axis: 1 })),
      );
      h = next;
      return b.op(ops.Unsqueeze, [y, [1]]);
    });
    return b.op(ops.Concat, ys, { axis: 1 });
  });
}

/** As `Mamba.step` does it. The new states are added to `after`. */
function stepLayer(b, x, w, [window, h], after) {
  const convolve = (z) => {
    const older = b.op(ops.Slice, [window, [1], [TAPS], [2]]);
    const next = b.op(ops.Concat, [older, b.op(ops.Unsqueeze, [z, [2]])], { axis: 2 });
    after.push(next);
    const products = b.op(ops.Mul, [next, b.op(ops.Reshape, [w.taps, [INNER, TAPS]])]);
    return b.op(ops.Add, [b.op(ops.ReduceSum, [products, [2]], { keepdims: false }), w.tapBias]);
  };
  return layer(b, x, w, convolve, (now, step) => {
    const { next, y } = step(h, now);
    after.push(next);
    return y;
  });
}

const STATES = LAYERS.flatMap((_, i) => [
  [`window${i}`, [1, INNER, TAPS]],
  [`h${i}`, [1, INNER, STATE]],
]);
const unrolled = model({ x: [1, TRACED_STEPS, WIDTH] }, (b, x) => LAYERS.reduce((z, w) => unrolledLayer(b, z, w), x));
const byHand = model({ x: [1, WIDTH], ...Object.fromEntries(STATES) }, (b, x, ...before) => {
  const after = [];
  return [LAYERS.reduce((z, w, i) => stepLayer(b, z, w, before.slice(2 * i), after), x), ...after];
});

const { bytes } = await toOnnx(unrolled, { optimize: false });
const streamed = await load(bytes, { stream: true, timeAxes: { x: 1 } });
const stream = (await compile(streamed)).createStream();
const token = weights([WIDTH], 1).values();
const inputs = { x: { type: 'float32', dims: [1, 1, WIDTH], data: token } };
const outputs = { y0: { ...inputs.x, data: new Float32Array(WIDTH) } };
const ours = () => stream.push(inputs, outputs);

const ort = await importWeb();
ort.env.wasm.numThreads = 1;
const session = await ort.InferenceSession.create((await toOnnx(byHand)).bytes);
const feeds = { x: new ort.Tensor('float32', token, [1, WIDTH]) };
for (const [name, dims] of STATES)
  feeds[name] = new ort.Tensor('float32', Tensor.zeros('float32', dims).values(), dims);
async function theirs() {
  const results = await session.run(feeds);
  for (const [i, [name]] of STATES.entries()) feeds[name] = results[`y${i + 1}`];
  return results.y0.data;
}

for (let t = 0; t < 4 * TRACED_STEPS; t++) {
  ours();
  if (!(await theirs()).every((want, i) => Math.abs(outputs.y0.data[i] - want) < 1e-4))
    throw new Error(`token ${t} differs from onnxruntime's`);
}
const [unspool, peer] = compareRounds(Object.values(await race({ ours: timerFor(ours), theirs: timerFor(theirs) }, 1)));
console.log(`width ${WIDTH}, microseconds a token: unspool ${unspool}, onnxruntime-web ${peer}`);
