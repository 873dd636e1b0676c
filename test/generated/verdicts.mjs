// Verdicts on the forms of a graph, had from the sandbox, with a crash as one more.
//
// A verdict has an `outcome`. Unless that is 'right' it has a `detail`, and unless it is a failure a `reason` too.

export const isFailure = ({ outcome, reason }) => outcome !== 'right' && reason === undefined;

async function plainVerdicts(sandbox, graph, forms) {
  const { value, unjudged, error, crash } = await sandbox.call('check', graph, forms);
  if (error) throw new Error(error);
  if (!crash) return { verdicts: value, unjudged };
  if (forms.length === 0) return { unjudged: `onnxruntime ends with ${crash}` };
  const source = await plainVerdicts(sandbox, graph, []);
  if (source.unjudged) return source;
  if (forms.length === 1) return { verdicts: [{ outcome: 'crashed', detail: `the process ends with ${crash}` }] };
  const verdicts = [];
  for (const form of forms) {
    const alone = await plainVerdicts(sandbox, graph, [form]);
    if (alone.unjudged) return alone;
    verdicts.push(...alone.verdicts);
  }
  return { verdicts };
}

/** The fault of onnxruntime's, if any, by which a file that we wrote fails in it. */
async function faultBehind(sandbox, graph, form, verdict) {
  const { value: known } = await sandbox.call('knownFault', graph, form, verdict);
  if (known || !form.optimized) return known;
  const source = { kind: 'source', optimized: true, run: verdict.run };
  const { verdicts: [own] = [] } = await plainVerdicts(sandbox, graph, [source]);
  return own?.outcome === verdict.outcome ? 'its optimiser breaks the source file in the same way' : undefined;
}

/** Gives `{ verdicts }`, one for each form, or else `{ unjudged }` with the reason. */
export async function verdictsOn(sandbox, graph, forms) {
  const { verdicts, unjudged } = await plainVerdicts(sandbox, graph, forms);
  for (const [i, verdict] of verdicts?.entries() ?? []) {
    if (forms[i].kind !== 'written' || !isFailure(verdict)) continue;
    const reason = await faultBehind(sandbox, graph, forms[i], verdict);
    if (reason) verdicts[i] = { ...verdict, outcome: 'onnxruntime', reason };
  }
  return { verdicts, unjudged };
}
