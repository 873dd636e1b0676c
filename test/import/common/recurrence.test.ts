// Where the builder chooses an operator, onnxruntime's kernel for it must give what the cell's own Scan does.
import { expect, test } from 'vitest';
import { Tensor } from '../../../src/base/tensor.ts';
import { buildRecurrence } from '../../../src/import/common/recurrence/build.ts';
import { Builder } from '../../../src/ir/builder.ts';
import { eraseDeadNodes, setResults } from '../../../src/ir/edit.ts';
import { tensorType } from '../../../src/ir/types.ts';
import { runReference } from '../../../src/node/index.ts';
import * as ops from '../../../src/ops/index.ts';
import {
  argumentsFor,
  expectClose,
  feedsOf,
  modelOf,
  opsOf,
  randomSource,
  randomTensor,
} from '../../support/graphs.ts';
import { runInOnnxruntime } from '../../support/onnxruntime.ts';

const STEPS = 4;
const HIDDEN = 3;
const LENGTHS = [4, 2, 0];
const BATCH = LENGTHS.length;

const named = (...names) => names.map((name) => ops.namedActivation(name));
const LSTM = { kind: 'LSTM', gates: 'ifco', activations: named('Sigmoid', 'Tanh', 'Tanh') };
const GRU = { kind: 'GRU', gates: 'rzh', activations: named('Sigmoid', 'Tanh') };
const RNN = { kind: 'RNN', gates: 'h', activations: named('Relu') };

/** A model of a cell, in both directions. `opaque` hides its description, which leaves only the Scan. */
function modelFor({ biases = 2, peepholes = '', width, hasInitial, whenMasked, ...given }, { opaque = false } = {}) {
  const b = new Builder();
  const random = randomSource(5);
  const weight = (...dims) => b.constant(randomTensor('float32', dims, random));
  const x = b.region.addParam(tensorType('float32', [STEPS, BATCH, 2]), 'x');
  const rows = given.gates.length * HIDDEN;
  const directions = [false, true].map((backwards) => {
    const cell = ops.buildCell(b, {
      ...given,
      hidden: HIDDEN,
      input: weight(rows, 2),
      recurrent: weight(rows, width ?? HIDDEN),
      biases: Array.from({ length: biases }, () => weight(rows)),
      peepholes: Object.fromEntries([...peepholes].map((gate) => [gate, weight(HIDDEN)])),
      projection: width && { weights: weight(width, HIDDEN) },
    });
    const initial = hasInitial ? Array.from({ length: cell.states }, () => weight(BATCH, HIDDEN)) : undefined;
    return { cell: opaque ? { ...cell, spec: undefined } : cell, backwards, initial, whenMasked };
  });
  const padding = whenMasked && {
    mask: b.constant(Tensor.generate('bool', [STEPS, BATCH], (i) => Math.floor(i / BATCH) < LENGTHS[i % BATCH])),
    lengths: b.constant(Tensor.vector('int32', LENGTHS)),
  };
  const results = buildRecurrence(b, { x, ...padding }, directions);
  setResults(
    b.region,
    results.flatMap(({ outputs, last, state }) => [outputs, last, ...state]),
  );
  eraseDeadNodes(b.region);
  return modelOf(b.region);
}

const loopsOf = ({ graph }) => opsOf(graph).filter((name) => ['RNN', 'GRU', 'LSTM', 'Scan'].includes(name));

test.each([
  ['an RNN with no bias', { ...RNN, biases: 0 }],
  ['a GRU', GRU],
  ['a GRU that resets after the product', { ...GRU, resetAfter: true }],
  ['the same with one bias', { ...GRU, resetAfter: true, biases: 1 }],
  ['an LSTM with peepholes', { ...LSTM, gates: 'icfo', peepholes: 'ifo', hasInitial: true }],
  ['an LSTM with no input gate', { ...LSTM, gates: 'fco', peepholes: 'fo' }],
  ['an LSTM with no forget gate', { ...LSTM, gates: 'oci' }],
  ['an LSTM that clips its gates', { ...LSTM, clip: 0.5 }],
  ['an LSTM whose clip is out of reach', { ...LSTM, cellClip: STEPS + 1, hasInitial: true }],
  ['padding that gives zeros', { ...LSTM, whenMasked: 'zeros', hasInitial: true }],
  ['padding that repeats the output', { ...GRU, whenMasked: 'repeat', hasInitial: true }],
  ['padding that gives the state', { ...RNN, whenMasked: 'state' }],
])('%s is one operator', async (_, description) => {
  const model = modelFor(description);
  const scans = modelFor(description, { opaque: true });
  expect([loopsOf(model), loopsOf(scans)]).toEqual([[description.kind], ['Scan', 'Scan']]);
  const feeds = feedsOf(model, argumentsFor(model.graph));
  const actual = await runReference(scans, feeds);
  for (const [label, expected] of Object.entries(await runInOnnxruntime(model, feeds)))
    expectClose(actual[label], expected, { label });
});

test.each([
  ['a projection', { ...LSTM, width: 2 }],
  ['a clip that the initial state brings within reach', { ...LSTM, cellClip: STEPS, hasInitial: true }],
  ['a clip on a cell that is not bounded', { ...LSTM, cellClip: 100, activations: named('Sigmoid', 'Relu', 'Relu') }],
  ['a peephole on one gate alone', { ...LSTM, peepholes: 'o' }],
  ['coupled gates that are no sigmoids', { ...LSTM, gates: 'fco', activations: named('Relu', 'Tanh', 'Tanh') }],
  ['a function of the sums', { ...LSTM, adjust: (b, sum) => b.op(ops.Abs, [sum]) }],
  ['an activation with no name', { ...RNN, activations: [{ apply: (b, sum) => b.op(ops.Sin, [sum]) }] }],
  ['padding that gives an initial state', { ...RNN, whenMasked: 'state', hasInitial: true }],
])('%s needs a Scan', (_, description) => expect(loopsOf(modelFor(description))).toEqual(['Scan', 'Scan']));
