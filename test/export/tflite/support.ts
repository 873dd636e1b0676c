// What runs a written file: our interpreter, on the file read back. With TEST_TARGET=litert, the real runtimes do.
import { LiteRt } from '../../../scripts/litert/client.mjs';
import { load, runReference } from '../../../src/node/index.ts';

const python = process.env.TEST_TARGET === 'litert' ? new LiteRt() : undefined;

/** Keeps the state from call to call, as the runtimes do. */
async function readBack({ bytes }) {
  const model = await load(bytes);
  let state = {};
  return async (feeds) => {
    const results = Object.entries(await runReference(model, { ...feeds, ...state }));
    const isState = ([name]) => name.startsWith('state_out.');
    state = Object.fromEntries(results.filter(isState).map(([name, value]) => [name.replace('out', 'in'), value]));
    return Object.fromEntries(results.filter((entry) => !isState(entry)));
  };
}

/** For each runtime, a function that opens the file anew. Only the one that was opened last may be run. */
export function openersOf(written) {
  if (!python) return [() => readBack(written)];
  const runtimes = ['builtin', 'xnnpack', ...(written.report.arenaBytes ? ['micro'] : [])];
  return runtimes.map((runtime) => async () => python.open(written, runtime).run);
}
