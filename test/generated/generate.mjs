import { Builder } from './builder.mjs';
import { pruned } from './graph/graph.mjs';
import { habitsOf } from './habits.mjs';
import { isPortable } from './oracle/onnxruntime.mjs';
import { Random } from './random.mjs';
import { RECIPES } from './recipes/index.mjs';
import { extend } from './recipes/steps.mjs';
import { RUNS } from './sizes.mjs';

const MAX_TRIES = 1000;

/** A result of each node that nothing reads, and now and then another. */
function chooseOutputs(g) {
  const read = new Set(g.nodes.flatMap(({ inputs }) => inputs));
  const chosen = g.nodes.flatMap(({ outputs }) => {
    const wanted = outputs.some((name) => read.has(name)) ? undefined : g.pick(outputs);
    return outputs.filter((name) => name === wanted || g.chance(read.has(name) ? 0.04 : 0.6));
  });
  const fetched = (value) =>
    isPortable(value.dtype) ? value : g.attempt(() => g.op('Cast', [value], { to: 'float32' }));
  return chosen.map((name) => g.valueNamed(name)).flatMap((value) => (value.dims && fetched(value)) ?? []);
}

function finish(g) {
  const outputs = chooseOutputs(g).map(({ name }) => ({ name }));
  const inputs = g.inputs.map(({ port }) => port);
  const runs = RUNS.map((run) => Object.fromEntries(g.inputs.map(({ value }) => [value.name, value.data[run]])));
  return outputs.length > 0 ? pruned({ opset: g.opset, inputs, nodes: g.nodes, outputs, runs }) : undefined;
}

/** The graph of a seed. The seeds take turns to insist on each recipe, so that those of few opsets are not rare. */
export function generate(seed) {
  const random = Random.seeded(seed);
  const [recipe] = RECIPES[seed % RECIPES.length];
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const g = new Builder(random, { ...habitsOf(random), recipes: RECIPES });
    extend(g, tries < 3 ? g.pick([0, 1, 2, 4]) : Number(g.chance(0.1)));
    if (!g.attempt(() => recipe(g))) continue;
    extend(g, g.between(0, 5));
    const graph = finish(g);
    if (graph) return graph;
  }
  throw new Error(`this recipe suits no graph: ${recipe}`);
}
