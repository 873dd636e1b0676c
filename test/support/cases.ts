// Runs the cases that the scripts in record/ wrote, against the outputs of the framework that made them.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { modelIn } from '../../src/api/handles.ts';
import { decodeNpz } from '../../src/codec/npy.ts';
import { compile, load, runReference, toOnnx } from '../../src/node/index.ts';
import { compileOrDefer } from '../../src/pipelines/compile-for.ts';
import { toOutput } from '../../src/pipelines/tensors.ts';
import { expectClose } from './graphs.ts';
import { onnxruntimeRunner } from './onnxruntime.ts';

export const fixture = (...parts) => join(fileURLToPath(new URL('../fixtures', import.meta.url)), ...parts);

const readSpec = (family, name) => JSON.parse(readFileSync(fixture(family, name, 'case.json'), 'utf8'));

export function readCase(family, name) {
  const spec = readSpec(family, name);
  const sets = [];
  for (const [key, tensor] of decodeNpz(readFileSync(fixture(family, name, 'data.npz')))) {
    const [, index, side, port] = /^(\d+)\/(in|out)\/(.*)$/s.exec(key);
    sets[index] ??= { in: {}, out: {} };
    sets[index][side][port] = toOutput(tensor);
  }
  if (spec.options?.weights) spec.options.weights = fixture(family, name, spec.options.weights);
  return { ...spec, path: fixture(family, name, spec.model), sets };
}

/** `tolerances` has those of single outputs, by name. */
export async function expectCaseResults({ sets, rtol, atol, tolerances = {} }, run) {
  expect(sets.length).toBeGreaterThan(0);
  for (const [index, set] of sets.entries()) {
    const results = await run(set.in);
    const names = Object.keys(results).filter((name) => !name.startsWith('state_out.'));
    expect(names.sort()).toEqual(Object.keys(set.out).sort());
    for (const [name, want] of Object.entries(set.out))
      expectClose(results[name], want, { rtol, atol, ...tolerances[name], label: `set ${index}, ${name}` });
  }
}

/** Each engine turns a model into a function of its feeds. */
const ENGINES = {
  reference: async (model) => (feeds) => runReference(model, feeds),
  async onnxruntime(model, { convert, expect: { has = [], lacks = [] } = {} }) {
    const { bytes, report } = await toOnnx(model, convert);
    const written = (type) => Object.hasOwn(report.operators, type);
    expect({ has: has.filter(written), holds: lacks.filter(written) }).toEqual({ has, holds: [] });
    return onnxruntimeRunner(bytes);
  },
  async wasm(model) {
    const runnerFor = await compileOrDefer(modelIn(model), compile);
    return async (feeds) => {
      const runner = await runnerFor(feeds);
      // Each set is the first call of a model that keeps state.
      runner.reset();
      return runner.run(feeds);
    };
  },
};

/** One test for each case of a family, in each engine. A case may have its model in `others` files too. */
export function describeCases(family) {
  describe.each(readdirSync(fixture(family)))(`${family}/%s`, (name) => {
    const { model: first, others = [] } = readSpec(family, name);
    const runs = [first, ...others].flatMap((file) => Object.keys(ENGINES).map((engine) => [engine, file]));
    test.each(runs)(others.length > 0 ? '%s, from %s' : '%s', async (engine, file) => {
      const recorded = readCase(family, name);
      const model = await load(fixture(family, name, file), recorded.options);
      if (engine === 'onnxruntime' && recorded.beyondOnnx)
        await expect(toOnnx(model)).rejects.toThrow(/no opset has the string operator/);
      else await expectCaseResults(recorded, await ENGINES[engine](model, recorded));
    });
  });
}
