// Tries a form of a graph, and gives a verdict: see verdicts.mjs.
import { ModelProto } from '../../src/codec/onnx/schema.ts';
import { decode } from '../../src/codec/protobuf/decode.ts';
import { DEPARTURES } from './departures.mjs';
import { ENGINES, writtenFile } from './forms.mjs';
import { encodeGraph } from './graph/encode.mjs';
import { merged } from './graph/graph.mjs';
import { Judge } from './oracle/judge.mjs';
import { runAll } from './oracle/onnxruntime.mjs';
import { WRITTEN_FAULTS } from './oracle/written-faults.mjs';
import { reasonToRefuse } from './refusals.mjs';
import { isFailure } from './verdicts.mjs';

const failure = (outcome, { code, message, stack }) => ({
  outcome,
  code,
  detail: code && code !== 'internal' ? message : stack,
});

/** `open` gives an engine. With `form.run`, only that run is made. */
async function verdictOn(judge, open, form) {
  const { graph } = judge;
  let engine;
  let results;
  try {
    engine = await open();
  } catch (error) {
    const reason = reasonToRefuse(error, graph, form);
    return reason ? { ...failure('declined', error), reason } : failure('refused', error);
  }
  try {
    results = await runAll(engine, graph, form.run);
  } catch (error) {
    return failure('threw', error);
  }
  return judge.verdictOn(results);
}

/** The graph with only the run that a verdict is about, where it names one. */
const atFault = (graph, { run }) => (run === undefined ? graph : { ...graph, runs: [graph.runs[run]] });

export async function check(judge, form) {
  const verdict = await verdictOn(judge, () => ENGINES[form.kind](judge.bytes, form, judge.graph), form);
  if (!isFailure(verdict) || form.kind === 'source') return verdict;
  const facts = { source: atFault(judge.graph, verdict), form, ...verdict };
  const departure = DEPARTURES.find(({ when }) => when(facts));
  return departure ? { ...verdict, outcome: 'departs', reason: departure.reason } : verdict;
}

/** The reason for a written file's failure, where that is one of onnxruntime's known faults. */
export async function knownFault(judge, form, verdict) {
  const { bytes } = await writtenFile(judge.bytes, form);
  const facts = { source: atFault(judge.graph, verdict), file: decode(ModelProto, bytes).graph, form, ...verdict };
  const fault = WRITTEN_FAULTS.find(({ when }) => when(facts));
  const readBack = fault && (await verdictOn(judge, () => ENGINES.imported(bytes), {}));
  return readBack?.outcome === 'right' ? fault.reason : undefined;
}

/** Whether a form is right for graphs of one opset, when they are joined to be built at once. */
export async function checkTogether(graphs, form) {
  const whole = merged(graphs);
  const results = await runAll(await ENGINES[form.kind](encodeGraph(whole), form, whole), whole);
  const verdicts = [];
  for (const graph of graphs) {
    const own = results.map((outputs) => outputs.splice(0, graph.outputs.length));
    verdicts.push((await Judge.of(graph)).verdictOn(own));
  }
  return verdicts;
}
