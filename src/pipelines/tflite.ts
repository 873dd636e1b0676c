import { sum } from '../base/arrays.ts';
import { type ByteSource, readAll } from '../base/bytes.ts';
import { fail, locate } from '../base/errors.ts';
import { withLimits } from '../base/limits.ts';
import { Notices } from '../base/notices.ts';
import { failOnObstacles, type Obstacle } from '../base/obstacles.ts';
import { option } from '../base/option-names.ts';
import { adjustPorts } from '../export/common/ports.ts';
import { narrowPorts, requireStatic } from '../export/common/restrictions.ts';
import { arenaBytes } from '../export/tflite/arena.ts';
import type { Runtime } from '../export/tflite/kernels.ts';
import { writeModel } from '../export/tflite/model.ts';
import { fitToTflite, objectionToValue, type TfliteTarget } from '../export/tflite/target.ts';
import type { Node } from '../ir/graph.ts';
import { type Model, ownPorts } from '../ir/model.ts';
import type { AnyOp } from '../ir/op.ts';
import { formatType, staticShape } from '../ir/types.ts';
import * as ops from '../ops/index.ts';
import type { AssumingModel } from '../passes/assumptions.ts';
import { decomposeExtensions } from '../passes/extensions.ts';
import { legalizeLists, resolveBranchRanks } from '../passes/loops/index.ts';
import { composeOperators } from '../passes/patterns/index.ts';
import { expandForKernels } from '../passes/qdq.ts';
import { listRecurrences, type Recurrence } from '../passes/recurrent/index.ts';
import { dropOptionalAssertions } from '../passes/simplify/assertions.ts';
import { simplifyWith } from '../passes/simplify/index.ts';
import type { Pass } from '../rewrite/rewriter.ts';
import { type ConvertOptions, type ConvertReport, describePorts, formOf, mostFirst } from './exporting.ts';
import { warnOfFixedTime } from './fixed-time.ts';
import { transform } from './pipeline.ts';
import { requireInputRanks, withLikeliestRanks } from './ranks.ts';

export interface TfliteOptions extends ConvertOptions {
  /** Keep to what TensorFlow Lite Micro runs. With `int32`, it also computes in 32 bits wherever the model has 64. */
  readonly micro?: boolean;
}

export interface TfliteReport extends ConvertReport {
  /** Under `micro`: a size for the interpreter's arena that is enough for its reference kernels. */
  readonly arenaBytes?: number;
}

export interface TfliteResult {
  readonly bytes: Uint8Array;
  readonly report: TfliteReport;
}

const runtimeFor = ({ micro = false, int32 = false }: TfliteOptions): Runtime => ({
  name: micro ? 'TensorFlow Lite Micro' : 'LiteRT',
  isMicro: micro,
  narrows: micro && int32,
});

/** The operators that are worth composing, since each is one builtin. */
const BUILTINS: readonly AnyOp[] = [ops.Gelu, ops.HardSwish, ops.Clip, ops.Softmax];

function portObstacles({ inputs, outputs, graph }: Model, runtime: Runtime): Obstacle[] {
  const values = [...graph.params, ...graph.results];
  return [...inputs, ...outputs].flatMap(({ name }, i): Obstacle[] => {
    const { type } = values[i];
    const isOpen = runtime.isMicro && i < inputs.length && type.kind === 'tensor' && !staticShape(type.shape);
    const objection = isOpen
      ? {
          reason: `${runtime.name} needs fixed sizes, and it is ${formatType(type)}`,
          hint: `Fix them with ${option('shapes')} or ${option('dims')}.`,
        }
      : objectionToValue(values[i], runtime);
    return objection ? [{ code: 'unsupported', ...objection, reason: `'${name}': ${objection.reason}` }] : [];
  });
}

function fitted(source: AssumingModel, options: TfliteOptions, target: TfliteTarget) {
  const { optimize, notify, runtime } = target;
  let obstacles: Obstacle[] = [];
  let recurrences: Recurrence[] = [];
  const fit: Pass = (graph, rewriter) => {
    recurrences = listRecurrences(graph, source);
    warnOfFixedTime(source, graph, notify);
    const composing = optimize ? [composeOperators((op) => BUILTINS.includes(op))] : [];
    rewriter.run(graph, [resolveBranchRanks, ...formOf(options).passes(optimize), legalizeLists, ...composing]);
    obstacles = fitToTflite(graph, rewriter, target);
  };
  const passes = [
    expandForKernels,
    dropOptionalAssertions(notify, 'TFLite'),
    decomposeExtensions(),
    ...(options.int32 ? [narrowPorts] : []),
    ...(optimize ? [simplifyWith(source)] : []),
    fit,
  ];
  const model = transform(source, passes, options);
  failOnObstacles([...portObstacles(model, runtime), ...obstacles], `write TFLite for ${runtime.name}`);
  return { model, recurrences };
}

/** Rounding a layer's input changes results, so it is done only where the user asked for it or the source did it too. */
const dynamicRangeIn =
  ({ source, quantizedTo }: Model) =>
  ({ sources }: Node): boolean =>
    quantizedTo !== undefined || (source.format === 'tflite' && !sources.some(({ op }) => op === 'DEQUANTIZE'));

function convert(source: Model, options: TfliteOptions) {
  const { notify, list: notices } = new Notices(options);
  const runtime = runtimeFor(options);
  try {
    if (options.rnn === 'scan') fail('usage', `TFLite has no Scan: use ${option('rnn', 'loop')}`);
    options.onProgress?.({ stage: 'simplifying' });
    const target = { runtime, optimize: options.optimize ?? true, notify };
    const ranked = withLikeliestRanks(source, notify);
    requireInputRanks(ranked);
    const { model, recurrences } = fitted(adjustPorts(ranked, options), options, target);
    if (options.static) requireStatic(model);
    options.onProgress?.({ stage: 'writing' });
    const { file, subgraphs, operators, weightBytes } = writeModel(model, {
      runtime,
      isDynamicRange: dynamicRangeIn(source),
    });
    const report: TfliteReport = {
      inputs: describePorts(ownPorts(model, model.inputs), model.graph.params),
      outputs: describePorts(ownPorts(model, model.outputs), model.graph.results),
      nodes: sum([...operators.values()]),
      operators: mostFirst(operators),
      weightBytes,
      recurrences,
      notices,
      ...(runtime.isMicro && { arenaBytes: arenaBytes(subgraphs) }),
    };
    return { format: 'tflite' as const, file, externalData: new Map<string, ByteSource>(), report, model };
  } catch (error) {
    throw locate(error, { file: source.source.file });
  }
}

/** `toTflite`, with the file left unread, for writing it out a piece at a time. @internal */
export const toTfliteFiles = (source: Model, options: TfliteOptions = {}) =>
  withLimits(options.limits, () => convert(source, options));

/** Simplifies a model and writes it as TFLite. The same model and options always give the same bytes. */
export async function toTflite(model: Model, options: TfliteOptions = {}): Promise<TfliteResult> {
  const { file, report } = toTfliteFiles(model, options);
  return { bytes: readAll(file), report };
}
