// Holds every form that unspool makes of a graph to what onnxruntime gives for the graph as it stands.
import { compile, runReference } from '../../src/node/index.ts';
import { modelFrom } from '../compile/support.ts';
import { argumentsFor, expectClose, feedsOf } from './graphs.ts';
import { onnxruntimeRunner } from './onnxruntime.ts';

/** Each case has tensors by the names of parameters, and sizes by the names of symbols. */
export async function expectEveryForm(params, nodes, cases, settings = {}) {
  const { opsets = [18], optimised = true, options = {}, ...tolerance } = settings;
  const model = modelFrom(params, nodes);
  const oracle = await onnxruntimeRunner(model, { optimize: false, opset: 23 });
  const compiled = await compile(model, { target: process.env.TEST_TARGET });
  const forms = { interpreted: (feeds) => runReference(model, feeds), compiled: (feeds) => compiled.run(feeds) };
  for (const opset of opsets) {
    forms[`opset ${opset}`] = await onnxruntimeRunner(model, { ...options, opset });
    if (optimised) forms[`opset ${opset}, optimised`] = await onnxruntimeRunner(model, { ...options, opset }, 'all');
  }
  for (const given of cases) {
    const feeds = feedsOf(model, argumentsFor(model.graph, given, given));
    const expected = await oracle(feeds);
    for (const [label, run] of Object.entries(forms)) {
      const results = await run(feeds);
      for (const { name } of model.outputs) expectClose(results[name], expected[name], { ...tolerance, label });
    }
  }
  compiled.dispose();
}
