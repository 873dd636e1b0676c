import { range, sum } from '../base/arrays.ts';
import { type ByteSource, readAll } from '../base/bytes.ts';
import { fail, locate } from '../base/errors.ts';
import { containedPath } from '../base/files.ts';
import { withLimits } from '../base/limits.ts';
import { CHANGES, Notices } from '../base/notices.ts';
import { failOnObstacles, type Obstacle } from '../base/obstacles.ts';
import { option } from '../base/option-names.ts';
import { suggestNames } from '../base/text.ts';
import { NEWEST_OPSET, OLDEST_WRITTEN_OPSET } from '../codec/onnx/opsets.ts';
import { STANDARD_OPERATORS, signatureOf } from '../codec/onnx/signatures.ts';
import { adjustPorts } from '../export/common/ports.ts';
import { narrowPorts, requireStatic } from '../export/common/restrictions.ts';
import { carriedBy, writeModel } from '../export/onnx/model.ts';
import { joinNamesakes, separateNamesakes } from '../export/onnx/namesakes.ts';
import { fitToOpset, type OnnxTarget } from '../export/onnx/target.ts';
import type { Model } from '../ir/model.ts';
import { DequantizeLinear, Equal, MatMulNBits } from '../ops/index.ts';
import { calleeOf } from '../ops/text/define.ts';
import type { AssumingModel } from '../passes/assumptions.ts';
import { decomposeExtensions, refuseForeign } from '../passes/extensions.ts';
import { fitListsToOnnx } from '../passes/loops/index.ts';
import { composeOperators } from '../passes/patterns/index.ts';
import { expandAllQuantized } from '../passes/qdq.ts';
import { listRecurrences, type Recurrence } from '../passes/recurrent/index.ts';
import { dropOptionalAssertions } from '../passes/simplify/assertions.ts';
import { simplifyWith } from '../passes/simplify/index.ts';
import type { Pass } from '../rewrite/rewriter.ts';
import { type ConvertOptions, type ConvertReport, describePorts, formOf, mostFirst } from './exporting.ts';
import { warnOfFixedTime } from './fixed-time.ts';
import { withUsualRanks } from './open-ranks.ts';
import { transform } from './pipeline.ts';
import { requireInputRanks, withLikeliestRanks } from './ranks.ts';

export interface OnnxOptions extends ConvertOptions {
  /** 18 by default, or 20 for operators on strings. A model that came from ONNX at 13 or later keeps its own. */
  readonly opset?: number;
  /** ONNX operators to write in terms of others. It is an error where one cannot be. */
  readonly avoidOps?: readonly string[];
  /** Write the operators of other domains in terms of standard ones. It is an error where one cannot be. */
  readonly standardOps?: boolean;
  /** Put the weights in a file of their own even below 2 GB. */
  readonly externalData?: boolean;
  /** That file's name, relative to the model's. `model.onnx.data` by default. */
  readonly externalDataName?: string;
}

export interface OnnxReport extends ConvertReport {
  readonly opset: number;
  readonly irVersion: number;
}

export interface OnnxResult {
  readonly bytes: Uint8Array;
  /** The files to put beside the model, by name. They are read from the source's files only when asked. */
  readonly externalData: ReadonlyMap<string, ByteSource>;
  readonly report: OnnxReport;
}

const DEFAULT_OPSET = 18;
const OLDEST_KEPT_OPSET = 13;

/** The first opsets in which DequantizeLinear takes the blocks of the model's weights as they are. */
const opsetsForBlocks = ({ graph }: Model): Set<number> =>
  new Set(graph.allNodes().flatMap((node) => (node.is(MatMulNBits) ? (node.attrs.bits === 2 ? 25 : 21) : [])));

/** Integers of 4 and 16 bits came in opset 21. */
const opsetsForLevels = ({ graph }: Model): Set<number> =>
  new Set(
    graph
      .allNodes()
      .flatMap(({ op, inputs }) => (op === DequantizeLinear && /int(4|16)/.test(inputs[0]?.dtype ?? '') ? 21 : [])),
  );

/** Splitting, joining and matching strings came in opset 20, and comparing them just before. */
const opsetsForStrings = ({ graph }: Model): number[] =>
  graph.allNodes().some((node) => calleeOf(node) ?? (node.is(Equal) && node.input(0).dtype === 'string')) ? [20] : [];

function chooseOpset(model: Model, { opset: asked, standardOps }: OnnxOptions): number {
  const own = carriedBy(model)?.opset ?? 0;
  const usual = own >= OLDEST_KEPT_OPSET ? own : Math.max(DEFAULT_OPSET, ...opsetsForStrings(model));
  const needed = [...(standardOps ? opsetsForBlocks(model) : []), ...(model.quantizedTo ? opsetsForLevels(model) : [])];
  const opset = asked ?? Math.max(usual, ...needed);
  if (Number.isInteger(opset) && opset >= OLDEST_WRITTEN_OPSET && opset <= NEWEST_OPSET) return opset;
  return fail('usage', `the opset must be from ${OLDEST_WRITTEN_OPSET} to ${NEWEST_OPSET}, and is ${opset}`);
}

function avoidedOperators(names: readonly string[]): Set<string> {
  const stray = names.find((name) => !STANDARD_OPERATORS.includes(name));
  if (stray !== undefined)
    fail('usage', `ONNX has no operator '${stray}'`, { hint: suggestNames(stray, STANDARD_OPERATORS) });
  return new Set(names);
}

/** What leaves the graph in its highest form. */
function preparation(
  model: AssumingModel,
  { int32 }: OnnxOptions,
  { optimize, standardOps, notify }: OnnxTarget,
): Pass[] {
  return [
    dropOptionalAssertions(notify),
    ...(standardOps ? [decomposeExtensions()] : []),
    ...(int32 ? [narrowPorts] : []),
    ...(optimize ? [simplifyWith(model)] : []),
    ...(standardOps ? [refuseForeign('write only standard operators')] : []),
  ];
}

/** What comes between that and making the graph legal. */
function shaping(options: OnnxOptions, { opset, avoid, optimize }: OnnxTarget): Pass[] {
  const fused = composeOperators(({ name }) => !avoid.has(name) && signatureOf(name, opset) !== undefined);
  return [...formOf(options).passes(optimize), ...(optimize ? [fused] : []), fitListsToOnnx];
}

function fitted(model: AssumingModel, options: OnnxOptions, target: OnnxTarget) {
  let obstacles: Obstacle[] = [];
  let recurrences: Recurrence[] = [];
  const fit: Pass = (graph, rewriter) => {
    recurrences = listRecurrences(graph, model);
    warnOfFixedTime(model, graph, target.notify);
    rewriter.run(graph, shaping(options, target));
    obstacles = fitToOpset(graph, rewriter, target);
  };
  const passes = [
    separateNamesakes(model),
    expandAllQuantized,
    ...preparation(model, options, target),
    fit,
    joinNamesakes,
  ];
  return { model: transform(model, passes, options), obstacles, recurrences };
}

/** Fails with every obstacle, and the lowest opset that has none. */
function explain(obstacles: readonly Obstacle[], model: Model, options: OnnxOptions, target: OnnxTarget): void {
  const fits = (opset: number) =>
    fitted(
      model,
      { ...options, rewrites: undefined },
      { ...target, opset, notify: new Notices({ accept: CHANGES }).notify },
    ).obstacles.length === 0;
  const later = range(NEWEST_OPSET - target.opset, target.opset + 1);
  const lowest = later.length > 0 && fits(NEWEST_OPSET) ? later.find(fits) : undefined;
  const hint =
    lowest === undefined ? undefined : `The lowest opset that would do is ${lowest}: use ${option('opset', lowest)}.`;
  failOnObstacles(
    obstacles.map((obstacle) => ({ hint, ...obstacle })),
    `write opset ${target.opset}`,
  );
}

function convert(source: Model, options: OnnxOptions): Omit<OnnxResult, 'bytes'> & { file: ByteSource; model: Model } {
  const { notify, list: notices } = new Notices(options);
  const opset = chooseOpset(source, options);
  const avoid = avoidedOperators([...(options.avoidOps ?? []), ...formOf(options).lacks]);
  const target = {
    opset,
    avoid,
    standardOps: options.standardOps ?? false,
    optimize: options.optimize ?? true,
    notify,
  };
  try {
    options.onProgress?.({ stage: 'simplifying' });
    const ranked = withLikeliestRanks(source, notify);
    requireInputRanks(ranked);
    const adjusted = adjustPorts(ranked, options);
    const { model, obstacles, recurrences } = fitted(adjusted, options, target);
    if (obstacles.length > 0) explain(obstacles, adjusted, options, target);
    if (options.static) requireStatic(model);
    options.onProgress?.({ stage: 'writing' });
    const { file, externalData, irVersion, operators, weightBytes } = writeModel(withUsualRanks(model), {
      opset,
      external: options.externalData ?? false,
      externalName: containedPath(options.externalDataName ?? 'model.onnx.data'),
      notify,
    });
    // The writer has nodes of its own: the Identity that gives a value a second name, say.
    const unavoidable = [...target.avoid].find((type) => operators.has(type));
    if (unavoidable) fail('unsupported', `${unavoidable} is to be avoided, and the file cannot be written without it`);
    const report: OnnxReport = {
      opset,
      irVersion,
      inputs: describePorts(model.inputs, model.graph.params),
      outputs: describePorts(model.outputs, model.graph.results),
      nodes: sum([...operators.values()]),
      operators: mostFirst(operators),
      weightBytes,
      recurrences,
      notices,
    };
    return { file, externalData, report, model };
  } catch (error) {
    throw locate(error, { file: source.source.file });
  }
}

/** `toOnnx`, with the model's own file left unread too, for writing it out a piece at a time. @internal */
export const toOnnxFiles = (source: Model, options: OnnxOptions = {}) =>
  withLimits(options.limits, () => convert(source, options));

/** Simplifies a model and writes it as standard ONNX. The same model and options always give the same bytes. */
export async function toOnnx(model: Model, options: OnnxOptions = {}): Promise<OnnxResult> {
  const { file, externalData, report } = toOnnxFiles(model, options);
  return { bytes: readAll(file), externalData, report };
}
