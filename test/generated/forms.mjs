// The forms that unspool makes of a model. A form is plain data, `{ kind, ...options }`, and its kind opens it as an
// engine: something with `run(feeds)`, and perhaps `dispose()`.

import { getOrInsert, range } from '../../src/base/arrays.ts';
import { NEWEST_OPSET as NEWEST_WRITTEN, OLDEST_WRITTEN_OPSET } from '../../src/codec/onnx/opsets.ts';
import { interpret } from '../../src/interp/interpret.ts';
import { compile, load, runReference, toOnnx } from '../../src/node/index.ts';
import { simplifyWith } from '../../src/passes/simplify/index.ts';
import { transform } from '../../src/pipelines/pipeline.ts';
import { matchFeeds, toOutput } from '../../src/pipelines/tensors.ts';
import { mapValues } from './graph/graph.mjs';
import { NEWEST_OPSET } from './habits.mjs';
import { inferenceChecker } from './inference.mjs';
import { openFile } from './oracle/onnxruntime.mjs';

const CHECKED = { rewrites: { verifyEach: true } };

/** By source and options, since each file is run twice. */
const conversions = new WeakMap();

export function writtenFile(bytes, { kind, optimized, ...options }) {
  const byOptions = getOrInsert(conversions, bytes, () => new Map());
  return getOrInsert(byOptions, JSON.stringify(options), async () => toOnnx(await load(bytes), options));
}

const interpreted = (model) => ({ run: (feeds) => runReference(model, feeds) });

/** Each is given the source file, the form, and the graph. */
export const ENGINES = {
  /** Not ours: it shows what onnxruntime's optimiser does to the file as it came. */
  source: openFile,
  async imported(bytes) {
    const model = await load(bytes);
    return {
      run(feeds) {
        const results = interpret(model.graph, matchFeeds(model, feeds), { observe: inferenceChecker() });
        return Object.fromEntries(model.outputs.map(({ name }, i) => [name, toOutput(results[i])]));
      },
    };
  },
  async simplified(bytes) {
    const model = await load(bytes);
    return interpreted(transform(model, [simplifyWith(model)], CHECKED));
  },
  /** `optimized` turns on onnxruntime's own optimiser. The other options are those of `toOnnx`. */
  async written(bytes, form) {
    const { bytes: file } = await writtenFile(bytes, form);
    return form.opset > NEWEST_OPSET ? interpreted(await load(file)) : openFile(file, form);
  },
  /** With `run`, the sizes are fixed to those of that run. */
  async compiled(bytes, { target, run }, { runs }) {
    const shapes = run === undefined ? undefined : mapValues(runs[run], ({ dims }) => dims);
    return compile(await load(bytes, { shapes }), { target });
  },
};

const writtenAt = (opset, options = {}) =>
  (opset > NEWEST_OPSET ? [false] : [false, true]).map((optimized) => ({
    kind: 'written',
    opset,
    ...options,
    optimized,
  }));
const ownOpset = ({ opset }) => Math.max(opset, OLDEST_WRITTEN_OPSET);
const ALWAYS = [{ kind: 'imported' }, { kind: 'simplified' }, { kind: 'compiled', target: 'wasm' }];
const fixedAt = (run) => ({ kind: 'compiled', target: 'wasm', run });
const VARIANTS = [{ optimize: false }, { rnn: 'scan' }, { rnn: 'loop' }];

/** All but native code, which is built for many graphs at once. */
export const someForms = (random, graph) => [
  ...ALWAYS,
  fixedAt(random.between(0, graph.runs.length - 1)),
  ...writtenAt(ownOpset(graph)),
  ...writtenAt(random.between(OLDEST_WRITTEN_OPSET, ownOpset(graph)), random.maybe(...VARIANTS)),
  ...writtenAt(random.between(ownOpset(graph), NEWEST_WRITTEN), random.maybe(...VARIANTS)),
];

export const everyForm = (graph) => [
  ...ALWAYS,
  ...range(graph.runs.length).map(fixedAt),
  ...range(NEWEST_WRITTEN - OLDEST_WRITTEN_OPSET + 1, OLDEST_WRITTEN_OPSET).flatMap((opset) => writtenAt(opset)),
  ...VARIANTS.flatMap((options) => writtenAt(ownOpset(graph), options)),
];
