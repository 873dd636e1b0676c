// onnxruntime through its binding, which unlike its public interface can be called synchronously.
import { env } from 'onnxruntime-node';
// biome-ignore lint/correctness/noUnresolvedImports: Node gives a CommonJS module's exports as its default
import ort from 'onnxruntime-node/dist/binding.js';
import { DTYPES } from '../../../src/base/dtype.ts';
import { fromResult, mapValues, toFeed } from '../graph/graph.mjs';

env.logLevel = 'fatal';
ort.initOrt();

/** A graph or a node that is invalid, or for some other reason has no result to hold others to. */
export class Unjudged extends Error {}

/** The types that the binding can feed and fetch. */
export const isPortable = (dtype) =>
  dtype === 'string' || dtype === 'float16' || (DTYPES[dtype].bits >= 8 && !DTYPES[dtype].format);

const QUIET = { logSeverityLevel: 4 };

/** The session is ready on return, unless `loaded` then rejects with the reason. */
export function start(bytes, optimized = false) {
  const session = new ort.binding.InferenceSession();
  const options = { ...QUIET, intraOpNumThreads: 1, graphOptimizationLevel: optimized ? 'all' : 'disabled' };
  return { session, loaded: session.loadModel(bytes.buffer, bytes.byteOffset, bytes.length, options) };
}

export function runSession(session, feeds) {
  const fetches = Object.fromEntries(session.outputMetadata.map(({ name }) => [name, null]));
  return session.run(
    mapValues(feeds, (feed) => ({ ...feed, location: 'cpu' })),
    fetches,
    QUIET,
  );
}

/** A file, as an engine with `run` and `dispose`. */
export async function openFile(bytes, { optimized = false } = {}) {
  const { session, loaded } = start(bytes, optimized);
  await loaded;
  return { run: (feeds) => runSession(session, feeds), dispose: () => session.dispose() };
}

/** An engine's outputs for each of a graph's runs, or for `only` one of them. */
export async function runAll(engine, { runs, outputs }, only = undefined) {
  try {
    const all = [];
    for (const [i, run] of runs.entries()) {
      const results = i === (only ?? i) ? await engine.run(mapValues(run, toFeed)) : undefined;
      all.push(results && outputs.map(({ name }) => fromResult(results[name])));
    }
    return all;
  } finally {
    engine.dispose?.();
  }
}
