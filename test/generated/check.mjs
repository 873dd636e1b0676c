// Tries a form of a graph. A verdict is `{ outcome }`, and that of a failure has a `detail` too.
import { groupBy } from '../../src/base/arrays.ts';
import { ModelProto } from '../../src/codec/onnx/schema.ts';
import { decode } from '../../src/codec/protobuf/decode.ts';
import { ENGINES, writtenFile } from './forms.mjs';
import { encodeGraph } from './graph/encode.mjs';
import { allNodes, merged } from './graph/graph.mjs';
import { hasNonFinite } from './oracle/cases.mjs';
import { Judge } from './oracle/judge.mjs';
import { runAll } from './oracle/onnxruntime.mjs';
import { meets } from './oracle/stepwise.mjs';
import { WRITTEN_FAULTS } from './oracle/written-faults.mjs';
import { isRightful } from './refusals.mjs';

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
    return isRightful(error, graph, form) ? { outcome: 'declined' } : failure('refused', error);
  }
  try {
    results = runAll(engine, graph, form.run);
  } catch (error) {
    return failure('threw', error);
  }
  return judge.verdictOn(results);
}

/** The graph with only the run that a verdict is about, where it names one. */
const atFault = (graph, { run }) => (run === undefined ? graph : { ...graph, runs: [graph.runs[run]] });

/** A cell that is raised may gain weights of 0, by which an infinity becomes NaN: see docs/simplifier.md. */
async function gainsNaNByRaising({ graph, bytes }, { kind }, verdict) {
  // What onnxruntime's own cells make of that NaN is anyone's guess.
  const isSuspect =
    kind === 'written' ? verdict.outcome === 'wrong' : kind !== 'imported' && /has NaN/.test(verdict.detail);
  if (!isSuspect || !meets(atFault(graph, verdict), hasNonFinite)) return false;
  const { report } = await writtenFile(bytes, {});
  const own = groupBy(allNodes(graph), ({ type }) => type);
  return ['RNN', 'GRU', 'LSTM'].some((type) => report.operators[type] > (own.get(type)?.length ?? 0));
}

export async function check(judge, form) {
  const verdict = await verdictOn(judge, () => ENGINES[form.kind](judge.bytes, form, judge.graph), form);
  return (await gainsNaNByRaising(judge, form, verdict)) ? { outcome: 'departs' } : verdict;
}

/** Whether a written file's failure is one of onnxruntime's known faults. */
export async function isKnownFault(judge, form, verdict) {
  const { bytes } = await writtenFile(judge.bytes, form);
  const facts = { source: atFault(judge.graph, verdict), file: decode(ModelProto, bytes).graph, form, ...verdict };
  if (!WRITTEN_FAULTS.some(({ when }) => when(facts))) return false;
  return !(await verdictOn(judge, () => ENGINES.imported(bytes), {})).detail;
}

/** Whether a form is right for graphs of one opset, when they are joined to be built at once. */
export async function checkTogether(graphs, form) {
  const whole = merged(graphs);
  const results = runAll(await ENGINES[form.kind](encodeGraph(whole), form, whole), whole);
  const verdicts = [];
  for (const graph of graphs) {
    const own = results.map((outputs) => outputs.splice(0, graph.outputs.length));
    verdicts.push((await Judge.of(graph)).verdictOn(own));
  }
  return verdicts;
}
