// Verdicts on the forms of a graph, had from the sandbox, with a crash as one more.

export const isFailure = ({ detail }) => detail !== undefined;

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

async function isOnnxruntimes(sandbox, graph, form, verdict) {
  if (form.kind !== 'written' || !isFailure(verdict)) return false;
  if ((await sandbox.call('isKnownFault', graph, form, verdict)).value) return true;
  // Where its optimiser breaks the source too, we have made nothing worse.
  if (!form.optimized) return false;
  const { verdicts = [] } = await plainVerdicts(sandbox, graph, [{ kind: 'source', optimized: true }]);
  return verdicts.some(isFailure);
}

/** Gives `{ verdicts }`, one for each form, or else `{ unjudged }` with the reason. */
export async function verdictsOn(sandbox, graph, forms) {
  const { verdicts, unjudged } = await plainVerdicts(sandbox, graph, forms);
  for (const [i, verdict] of verdicts?.entries() ?? [])
    if (await isOnnxruntimes(sandbox, graph, forms[i], verdict)) verdicts[i] = { outcome: 'onnxruntime' };
  return { verdicts, unjudged };
}
