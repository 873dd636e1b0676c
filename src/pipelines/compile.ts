import type { Emitter } from '../backend/backend.ts';
import type { COptions } from '../backend/c/files.ts';
import { statesOf } from '../backend/module/signature.ts';
import { restoring, storeWeights } from '../backend/module/storage.ts';
import { wasmEmitter } from '../backend/wasm/backend.ts';
import { type CompiledWasm, startWasm, type WasmOptions } from '../backend/wasm/build.ts';
import type { FileOptions } from '../backend/wasm/files.ts';
import { fail, locate } from '../base/errors.ts';
import { withLimits } from '../base/limits.ts';
import { Notices } from '../base/notices.ts';
import { failOnObstacles } from '../base/obstacles.ts';
import { option } from '../base/option-names.ts';
import { assignByConcat } from '../compile/legalize/assignments.ts';
import { findAttention, fuseSmallAttention } from '../compile/legalize/attention.ts';
import { blockProduct } from '../compile/legalize/block-products.ts';
import { byteProductRules } from '../compile/legalize/byte-products.ts';
import { flushDenormalStates } from '../compile/legalize/denormals.ts';
import { checkEmptyReshapes } from '../compile/legalize/empty-reshapes.ts';
import { decodeAhead, encodingRules } from '../compile/legalize/encoded-weights.ts';
import { keepExactHalves } from '../compile/legalize/exact-halves.ts';
import { checkFedSizes, fixOperandLengths } from '../compile/legalize/fed-sizes.ts';
import { factorFourier } from '../compile/legalize/fourier.ts';
import { groupNormRules } from '../compile/legalize/group-norms.ts';
import { HalfChains, roundInPlace } from '../compile/legalize/halves.ts';
import { integerPasses, mergeOffsets } from '../compile/legalize/integers/index.ts';
import { joinScans } from '../compile/legalize/joined-scans.ts';
import { joinEncoded } from '../compile/legalize/joined-weights.ts';
import { objectionToCompiling, objectionToValue } from '../compile/legalize/legality.ts';
import { permuteColumns } from '../compile/legalize/permutations.ts';
import { type Precision, precisionRules } from '../compile/legalize/precision.ts';
import { widenRoundedFunctions } from '../compile/legalize/rounded-functions.ts';
import { hoistStrides } from '../compile/legalize/strides.ts';
import { numberStrings } from '../compile/legalize/strings.ts';
import { tiedTableRules } from '../compile/legalize/tied-tables.ts';
import { type Program, scheduleProgram, verifyProgram } from '../compile/program.ts';
import type { WeightStorage } from '../compile/weights/narrow.ts';
import type { Model } from '../ir/model.ts';
import { MAX_THREADS } from '../loop-ir/machine.ts';
import { MatMulNBits } from '../ops/index.ts';
import type { AssumingModel } from '../passes/assumptions.ts';
import { decomposeExtensions, refuseForeign } from '../passes/extensions.ts';
import { hoistPerStepWork, legalizeLists, resolveBranchRanks } from '../passes/loops/index.ts';
import { boundSteps } from '../passes/loops/legalize/step-bound.ts';
import { branchOnOpenSqueezes } from '../passes/open-squeezes.ts';
import { mergeDuplicates } from '../passes/simplify/duplicates.ts';
import { foldingRules } from '../passes/simplify/fold.ts';
import { simplifyWith, structureRules } from '../passes/simplify/index.ts';
import { canonicalize } from '../rewrite/canonicalize.ts';
import { legalize } from '../rewrite/legalize.ts';
import type { Pass } from '../rewrite/rewriter.ts';
import type { Rule } from '../rewrite/rule.ts';
import type { Engine } from '../runtime/instance.ts';
import type { Manifest, StringLayout } from '../runtime/manifest.ts';
import { createModel } from '../runtime/model.ts';
import type { Runner } from '../runtime/runner.ts';
import type { Stream } from '../runtime/stream/stream.ts';
import type { Inputs, Outputs } from '../runtime/tensors.ts';
import { warnOfFixedTime } from './fixed-time.ts';
import type { RunOptions } from './options.ts';
import { transform } from './pipeline.ts';
import { requireInputRanks } from './ranks.ts';
import { noStream } from './run-stream.ts';

export interface CompileOptions extends RunOptions, WasmOptions {
  /** By default WebAssembly. Native code needs Node and a C compiler. */
  readonly target?: 'wasm' | 'native';
  /** Lets products round their operands, where the target gains by it. `onWarning` hears of the error. */
  readonly precision?: Precision;
  /** Rounds the large float32 weights, so that a module stores them in 16 or 8 bits. They are expanded on loading. */
  readonly storeWeights?: WeightStorage;
}

export interface BuildOptions extends Omit<CompileOptions, 'target'>, COptions, FileOptions {
  readonly target?: 'wasm' | 'native' | 'webgpu' | 'c';
}

/** `Results` says which outputs are strings. Without it, all are typed as numbers. */
export interface CompiledModel<Results = Outputs> extends Omit<Runner, 'run'> {
  /** Synchronous. The results are the caller's to keep. Given `outputs`, it fills those and allocates nothing. */
  run(inputs: Inputs, outputs?: Results): Results;
  /** For a model that was loaded as a stream. Each stream has its own state, and all share the weights. */
  createStream(): Stream;
}

export const compiledModel = (manifest: Manifest, engine: Engine): CompiledModel => ({
  createStream: noStream,
  ...createModel(manifest, engine),
});

/** Work that is folded is not done on each call, so weights may grow for it: from four bits to float32, say. */
const folding = foldingRules({ growth: 2 ** 18, factor: 8, work: 2 ** 30 });

/** Leaves a graph in which the back end accepts every node. */
function lowering(
  model: AssumingModel,
  backend: Emitter<unknown>,
  options: BuildOptions,
  onStrings: (layout: StringLayout) => void,
): Pass[] {
  const { accepts, machine, hasStateSegment } = backend;
  const halves = new HalfChains();
  const legalizing = (cleanups: readonly Rule[]) =>
    legalize({
      task: 'compile',
      objection: (node) => objectionToCompiling(node, accepts),
      // A GPU gains nothing by rounding a product's input to bytes.
      rules: [halves.rule, ...(machine.workgroups ? [] : [blockProduct(halves)]), ...byteProductRules(machine)],
      cleanups: [...cleanups, ...folding, factorFourier],
    });
  return [
    decomposeExtensions([MatMulNBits]),
    checkEmptyReshapes,
    simplifyWith(model),
    refuseForeign('compile'),
    (graph) => options.onWarning && warnOfFixedTime(model, graph, new Notices(options).notify),
    branchOnOpenSqueezes,
    resolveBranchRanks,
    legalizeLists,
    // A C library and a GPU cannot call the runtime.
    ...(options.target === 'c' || options.target === 'webgpu' ? [] : [numberStrings(model, onStrings)]),
    fixOperandLengths,
    checkFedSizes,
    canonicalize([widenRoundedFunctions, ...groupNormRules, ...tiedTableRules]),
    // Firmware expects the very integers that its model was tested with.
    ...integerPasses(machine, { exact: options.target === 'c' }),
    legalizing([...encodingRules(halves, hasStateSegment), joinEncoded]),
    hoistPerStepWork,
    findAttention,
    ...(machine.workgroups ? [canonicalize([fuseSmallAttention])] : []),
    canonicalize([
      decodeAhead,
      ...folding,
      ...structureRules,
      assignByConcat,
      permuteColumns,
      roundInPlace,
      mergeOffsets,
      hoistStrides,
    ]),
    canonicalize(precisionRules(options.precision, machine)),
    mergeDuplicates,
    // Only float32 weights can be stored in another form.
    ...(options.storeWeights ? [] : [keepExactHalves]),
    legalizing([]),
    ...(machine.lanes > 1 ? [joinScans] : []),
    flushDenormalStates,
    boundSteps(options.maxSteps),
  ];
}

function checkPorts({ inputs, outputs, graph }: Model, { accepts }: Emitter<unknown>): void {
  const values = [...graph.params, ...graph.results];
  const obstacles = [...inputs, ...outputs].flatMap(({ name }, i) => {
    const objection = objectionToValue(values[i], accepts);
    return objection ? [{ code: 'unsupported' as const, ...objection, reason: `'${name}': ${objection.reason}` }] : [];
  });
  failOnObstacles(obstacles, 'compile');
}

/** The options that only some targets take. */
const TARGETS_OF = {
  singleFile: ['wasm'],
  worklet: ['wasm'],
  relaxedSimd: ['wasm'],
  storeWeights: ['wasm'],
  threads: ['wasm', 'native'],
  prefix: ['c'],
  cpu: ['c', 'native'],
  externalWeights: ['c'],
  capacity: ['c'],
};

function checkTargetOptions(options: BuildOptions): void {
  const { target = 'wasm' } = options;
  for (const [name, targets] of Object.entries(TARGETS_OF)) {
    const value = options[name as keyof typeof TARGETS_OF];
    const [first, ...others] = targets;
    const takers = [option('target', first), ...others].join(' or ');
    if (value && value !== 1 && !targets.includes(target))
      fail('usage', `${option(name as keyof typeof TARGETS_OF)} is for ${takers}, and the target is ${target}`);
  }
}

/** The one path from a model to any target's code: it legalises, schedules and emits. */
export function build<Build>(source: Model, backend: Emitter<Build>, options: BuildOptions): Build {
  checkTargetOptions(options);
  const { threads = 1 } = options;
  if (threads !== 'auto' && (!Number.isInteger(threads) || threads < 1 || threads > MAX_THREADS))
    fail('usage', `the threads must number from 1 to ${MAX_THREADS}, and number ${threads}`);
  try {
    options.onProgress?.({ stage: 'simplifying' });
    requireInputRanks(source);
    const specialized = backend.specialize?.(source) ?? source;
    let strings: StringLayout | undefined;
    const passes = lowering(specialized, backend, options, (layout) => {
      strings = layout;
    });
    const model = transform(specialized, passes, options);
    checkPorts(model, backend);
    options.onProgress?.({ stage: 'compiling' });
    const residents = backend.hasStateSegment ? { states: statesOf(model) } : undefined;
    const schedule = () => scheduleProgram(model.graph, backend.machine, residents, backend.profiles);
    return withLimits(options.limits, () => backend.emit({ ...schedule(), strings }, model));
  } catch (error) {
    throw locate(error, { file: source.source.file });
  }
}

/** The program that WebAssembly is made from, verified. */
export function toProgram(model: Model, options: CompileOptions = {}): Program {
  const program = build(model, { ...wasmEmitter(options), emit: (scheduled) => scheduled }, options);
  verifyProgram(program);
  return program;
}

export function requireWasm({ target = 'wasm' }: BuildOptions): void {
  if (target === 'native') fail('usage', 'native code is built only in Node');
  if (target !== 'wasm') fail('usage', `'${target}' is no target that can be run`);
}

/** Its weights are rounded as a module would store them. */
export const wasmStarter =
  ({ storeWeights: storage }: BuildOptions) =>
  (compiled: CompiledWasm): Promise<Engine> =>
    startWasm(compiled, storage && restoring(storeWeights(compiled.weights, storage)));

/** Compiles a model to WebAssembly, ready to run. It measures nothing. */
export async function compile(model: Model, options: CompileOptions = {}): Promise<CompiledModel> {
  requireWasm(options);
  const compiled = build(model, wasmEmitter(options), options);
  return compiledModel(compiled.manifest, await wasmStarter(options)(compiled));
}
