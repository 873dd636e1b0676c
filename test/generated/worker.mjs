// The process in which graphs are made and run. onnxruntime, or native code, may end it at any time.
import { check, checkTogether, knownFault } from './check.mjs';
import { everyForm, someForms } from './forms.mjs';
import { generate } from './generate.mjs';
import { encodeGraph } from './graph/encode.mjs';
import { Judge } from './oracle/judge.mjs';
import { openFile, runAll, Unjudged } from './oracle/onnxruntime.mjs';
import { Random } from './random.mjs';
import { smallerGraphs } from './smaller.mjs';

const CALLS = {
  generate(seed) {
    const graph = generate(seed);
    return { graph, forms: someForms(Random.seeded(seed), graph) };
  },
  everyForm,
  async check(graph, forms) {
    const judge = await Judge.of(graph);
    const verdicts = [];
    for (const form of forms) verdicts.push(await check(judge, form));
    return verdicts;
  },
  checkTogether,
  knownFault: async (graph, form, verdict) => knownFault(await Judge.of(graph), form, verdict),
  runSource: async (graph) => runAll(await openFile(encodeGraph(graph)), graph),
  smaller: (graph) => [...smallerGraphs(graph)],
};

process.on('message', async ([name, ...args]) => {
  try {
    process.send({ value: await CALLS[name](...args) });
  } catch (error) {
    process.send(error instanceof Unjudged ? { unjudged: error.message } : { error: error.stack });
  }
});
