// A failure is `{ seed, graph, form, verdict }`.
import { printGraph } from './graph/text.mjs';
import { verdictsOn } from './verdicts.mjs';

/** The judge may itself trip over a graph that is no longer valid. */
const invalid = () => ({});

/** Takes any smaller graph that fails in the same way, until there is none. */
export async function shrunk(sandbox, failure) {
  const tried = new Set([printGraph(failure.graph)]);
  const step = async ({ graph, form, verdict }) => {
    const { value: candidates = [] } = await sandbox.call('smaller', graph);
    for (const candidate of candidates) {
      if (tried.size === tried.add(printGraph(candidate)).size) continue;
      const own = form.run === undefined ? form : { ...form, run: Math.min(form.run, candidate.runs.length - 1) };
      const [next] = (await verdictsOn(sandbox, candidate, [own]).catch(invalid)).verdicts ?? [];
      if (next?.outcome === verdict.outcome && next.code === verdict.code && next.reason === verdict.reason)
        return { graph: candidate, form: own, verdict: next };
    }
  };
  let smallest = failure;
  for (let next = failure; next; next = await step(next)) smallest = { ...failure, ...next };
  return smallest;
}

/** A failure as a file that can be run again, or kept in `found`. */
export function describeFailure({ seed, graph, form, verdict }) {
  const { outcome, reason = [], detail } = verdict;
  const heading = [`seed ${seed}: ${outcome} as ${JSON.stringify(form)}`, reason, detail.split('\n', 6)].flat();
  return [...heading.map((line) => `# ${line}`), printGraph(graph), ''].join('\n');
}
