import { fail, locate } from '../base/errors.ts';
import { failOnObstacles } from '../base/obstacles.ts';
import type { Model } from '../ir/model.ts';
import { mergeDuplicates } from '../passes/duplicates.ts';
import { foldingRules } from '../passes/fold.ts';
import { hoistPerStepWork, lowerLists, resolveBranchRanks } from '../passes/loops/index.ts';
import { flushDenormalStates } from '../passes/lowering/denormals.ts';
import { factorFourier } from '../passes/lowering/fourier.ts';
import { widenHalves } from '../passes/lowering/halves.ts';
import { integerProductRules, pairingRules } from '../passes/lowering/integers.ts';
import { simplifyWith, structureRules } from '../passes/simplify.ts';
import { canonicalize } from '../rewrite/canonicalize.ts';
import { legalize } from '../rewrite/legalize.ts';
import type { Pass } from '../rewrite/rewriter.ts';
import { objectionToCompiling, objectionToValue } from '../schedule/primitives.ts';
import { importBuiltin } from '../target/module/loader.ts';
import { createRunner, type Runner } from '../target/module/runtime.ts';
import { buildWasm, type CompiledWasm, type WasmOptions } from '../target/wasm/build.ts';
import { type ModuleFiles, moduleFiles } from '../target/wasm/files.ts';
import { engineOf, engineWithWorkers, firstAccepted, importsWith } from '../target/wasm/start.ts';
import type { CallOptions } from './options.ts';
import { transform } from './pipeline.ts';

export interface CompileOptions extends CallOptions, WasmOptions {}

export interface ModuleOptions extends CompileOptions {
  /** Put everything inside `model.mjs`. */
  readonly singleFile?: boolean;
}

const MAX_THREADS = 64;

/** Work that is folded is not done on each call, so weights may grow for it: from four bits to float32, say. */
const folding = foldingRules({ growth: 2 ** 18, factor: 8, work: 2 ** 30 });
const toPrimitives = legalize({
  task: 'compile',
  objection: objectionToCompiling,
  rules: [widenHalves, ...pairingRules],
  cleanups: [...folding, factorFourier],
});

const lowering = (model: Model): Pass[] => [
  simplifyWith(model),
  resolveBranchRanks,
  lowerLists,
  canonicalize(integerProductRules),
  toPrimitives,
  hoistPerStepWork,
  canonicalize([...folding, ...structureRules]),
  mergeDuplicates,
  toPrimitives,
  flushDenormalStates,
];

function checkPorts({ inputs, outputs, graph }: Model): void {
  const values = [...graph.params, ...graph.results];
  const obstacles = [...inputs, ...outputs].flatMap(({ name }, i) => {
    const objection = objectionToValue(values[i]);
    return objection ? [{ code: 'unsupported' as const, ...objection, reason: `'${name}': ${objection.reason}` }] : [];
  });
  failOnObstacles(obstacles, 'compile');
}

function build(source: Model, options: CompileOptions): CompiledWasm {
  const { threads = 1 } = options;
  if (!Number.isInteger(threads) || threads < 1 || threads > MAX_THREADS)
    fail('usage', `the threads must number from 1 to ${MAX_THREADS}, and number ${threads}`);
  try {
    options.onProgress?.({ stage: 'simplifying' });
    const model = transform(source, lowering(source), options);
    checkPorts(model);
    options.onProgress?.({ stage: 'compiling' });
    return buildWasm(model, options);
  } catch (error) {
    throw locate(error, { file: source.source.file });
  }
}

/** Compiles a model to WebAssembly, ready to run. */
export async function compile(model: Model, options: CompileOptions = {}): Promise<Runner> {
  const { binaries, weights, manifest, memory, threads } = build(model, options);
  const source = await WebAssembly.instantiate(firstAccepted([...binaries.values()]), importsWith(weights, memory));
  const engine = threads > 1 ? engineWithWorkers(source, threads - 1, importBuiltin) : engineOf(source);
  await engine.ready;
  return createRunner(manifest, engine, fail);
}

/** The files of a standalone module, by name. */
export async function toModule(model: Model, options: ModuleOptions = {}): Promise<ModuleFiles> {
  return moduleFiles(build(model, options), options.singleFile ?? false);
}
