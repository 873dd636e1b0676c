// One LSTM and one GRU, as six frameworks save them, must become one operator. See record/same_cell.py.
import { describe, expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { compile, load, toOnnx } from '../../src/node/index.ts';
import { isRecurrent, Scan, While } from '../../src/ops/index.ts';
import { expectCaseResults, readCase } from '../support/cases.ts';
import { expectClose } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';

const FRAMEWORKS = ['tensorflow', 'keras', 'tflite', 'cntk', 'mxnet', 'onnx'];

/** The recurrent node of a written file, without what can be said in more than one way. */
async function cellIn(bytes) {
  const nodes = (await load(bytes)).graph.allNodes();
  const [node, ...others] = nodes.filter((each) => isRecurrent(each) || each.is(Scan) || each.is(While));
  expect(others).toEqual([]);
  const [W, R, B] = [1, 2, 3].map((position) => node.input(position).constant);
  // Only the sum of a gate's two biases counts, but for the GRU's candidate, whose reset gate comes between them.
  const [biases, half] = [[...B.numbers()], B.size / 2];
  const summed = half - (node.op.name === 'GRU' ? node.attrs.hidden_size : 0);
  const merged = biases.map((bias, i) =>
    i < summed ? bias + biases[half + i] : i >= half && i < half + summed ? 0 : bias,
  );
  const { allow_empty: _, ...attrs } = node.attrs;
  return { form: { op: node.op.name, ...attrs }, weights: [W, R, Tensor.of('float32', B.dims, merged)] };
}

/** The only tensor of a set, steps first. */
function stepsOf(tensors, batchFirst) {
  const [{ type, dims, data }] = Object.values(tensors);
  return new Tensor(type, dims, data).transpose(batchFirst ? [1, 0, 2] : [0, 1, 2]);
}

describe.each(['lstm', 'gru'])('the same %s', (kind) => {
  const standard = readCase('same-cell', `onnx-${kind}`);

  test.each(FRAMEWORKS)('from %s', async (framework) => {
    const recorded = readCase('same-cell', `${framework}-${kind}`);
    const model = await load(recorded.path, { ...recorded.options, resetState: true });
    const { bytes } = await toOnnx(model);

    const [cell, expected] = [await cellIn(bytes), await cellIn(standard.path)];
    expect(cell.form).toEqual({ ...expected.form, op: kind.toUpperCase() });
    for (const [i, weights] of cell.weights.entries()) expectClose(weights, expected.weights[i], { atol: 1e-7 });

    const compiled = await compile(model);
    for (const run of [await onnxruntimeRunner(bytes), (feeds) => compiled.run(feeds)]) {
      await expectCaseResults(recorded, run);
      for (const [i, set] of recorded.sets.entries())
        expectClose(stepsOf(await run(set.in), recorded.batchFirst), stepsOf(standard.sets[i].out));
    }
  });
});
