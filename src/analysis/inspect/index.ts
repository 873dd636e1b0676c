// All that there is to say of a model without running it, as plain data.

import { fail, type SourceNode, UnspoolError } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import { type Obstacle, obstaclesIn } from '../../base/obstacles.ts';
import { printProgram } from '../../compile/print.ts';
import * as dim from '../../dim/index.ts';
import type { Signatures } from '../../import/common/session.ts';
import { obstaclesAt, Unread } from '../../import/common/unread.ts';
import type { Value } from '../../ir/graph.ts';
import { type Model, namerFor, type Port } from '../../ir/model.ts';
import { printGraph } from '../../ir/print.ts';
import { formatType } from '../../ir/types.ts';
import { listRecurrences, type Recurrence } from '../../passes/recurrent/index.ts';
import { simplifyWith } from '../../passes/simplify/index.ts';
import { toProgram } from '../../pipelines/compile.ts';
import { type OnnxOptions, toOnnxFiles } from '../../pipelines/convert.ts';
import type { ConvertReport } from '../../pipelines/exporting.ts';
import type { ImportedModel } from '../../pipelines/import.ts';
import { transform } from '../../pipelines/pipeline.ts';
import { whyNoStream } from '../../pipelines/streams.ts';
import {
  countMultiplyAdds,
  countOperators,
  countSourceOperators,
  countWeights,
  type MultiplyAdds,
  type OperatorCounts,
  type Weights,
} from './cost.ts';

export interface PortReport {
  readonly name: string;
  /** Such as `float32[batch, T, 40]`. */
  readonly type: string;
  /** A number is fixed, and a string is a formula, in which `?` depends on the data. Absent where the rank is unknown. */
  readonly dims?: readonly (number | string)[];
  readonly doc?: string;
}

export interface Inspection {
  readonly file: string;
  readonly format: string;
  readonly name?: string;
  readonly metadata: Readonly<Record<string, string>>;
  readonly signatures?: Signatures;
  readonly inputs: readonly PortReport[];
  readonly outputs: readonly PortReport[];
  /** In the source's own terms, and after simplification in those of ONNX. */
  readonly operators: { readonly source: OperatorCounts; readonly simplified: OperatorCounts };
  readonly weights: Weights;
  readonly multiplyAdds: MultiplyAdds;
  readonly recurrences: readonly Recurrence[];
  /** What stands in the way of reading the model, and besides that of `convert`, `compile` (to any target) and `stream`. */
  readonly obstacles: Readonly<Record<'read' | 'convert' | 'compile' | 'stream', readonly Obstacle[]>>;
  /** The source nodes that were passed over, since they need the result of one that could not be read. */
  readonly behindObstacles: readonly SourceNode[];
  readonly notices: readonly Notice[];
  /** The text that `emit` asks for. Its form may change in any version. */
  readonly emitted?: string;
}

export interface InspectOptions extends OnnxOptions {
  /** Also print the graph IR, simplified unless `optimize` is false, or the kernels that WebAssembly is made from. */
  readonly emit?: 'graph' | 'loops';
}

/** Weights are shown by their shape alone. */
const ELEMENTS_PRINTED = 8;

function emit(model: Model, { emit: form, signal, limits }: InspectOptions): string | undefined {
  if (form === 'graph') return printGraph(model.graph, { maxElements: ELEMENTS_PRINTED });
  if (form === 'loops') return printProgram(toProgram(model, { signal, limits }));
  return form === undefined ? undefined : fail('usage', `emit must be graph or loops, and is '${form}'`);
}

function describePort({ name, doc, dimNames }: Port, { type }: Value, nameOf: dim.SymbolNamer): PortReport {
  const named = (extent: dim.Dim, axis: number) =>
    dim.format(extent, nameOf) === '?' && dimNames?.[axis] ? dim.named(dimNames[axis]) : extent;
  if (type.kind !== 'tensor') return { name, type: formatType(type, nameOf), doc };
  const shape = type.shape?.map(named);
  const dims = shape?.map((extent) => (typeof extent === 'number' ? extent : dim.format(extent, nameOf)));
  return { name, type: formatType({ ...type, shape }, nameOf), dims, doc };
}

/** What `task` gives, or why the model cannot be put through it. */
function attempt<T>(task: () => T): { result?: T; obstacles: readonly Obstacle[] } {
  try {
    return { result: task(), obstacles: [] };
  } catch (error) {
    if (!(error instanceof UnspoolError) || ['usage', 'aborted', 'internal', 'io'].includes(error.code)) throw error;
    return { obstacles: obstaclesIn(error) };
  }
}

/** Writes a model as a file, and gives the graph that the file holds. @internal */
export type Writer = (model: Model) => { readonly model: Model; readonly report: ConvertReport };

/** `inspect`, with the model as written and as simplified. That is the model itself where it cannot be simplified. @internal */
export function examine(
  model: ImportedModel,
  options: InspectOptions,
  write: Writer = (start) => toOnnxFiles(start, { ...options, onProgress: undefined, rewrites: undefined }),
) {
  const { signal, limits, onProgress } = options;
  onProgress?.({ stage: 'simplifying' });
  const simplified: Model = attempt(() => transform(model, [simplifyWith(model)], options)).result ?? model;
  const { graph } = simplified;
  const nameOf = namerFor(simplified);
  const unread = model.graph.allNodes().filter(({ op }) => op === Unread);
  // A list that an unread node takes has to stay a list, which it need not once that node can be read.
  const lists = unread.flatMap(({ operands }) => operands.filter(({ type }) => type.kind !== 'tensor'));
  const excused = new Set(
    [...unread, ...lists.flatMap(({ producer }) => producer ?? [])].flatMap(({ sources }) => sources),
  );
  const own = ({ obstacles }: { obstacles: readonly Obstacle[] }) =>
    obstacles.filter(({ node }) => unread.length === 0 || (node?.name && !excused.has(node)));

  onProgress?.({ stage: 'trying each target' });
  const start = options.optimize === false ? model : simplified;
  const converted = attempt(() => write(start));
  const compiled = attempt(() => toProgram(simplified, { signal, limits }));
  const noStream = model.stream || unread.length > 0 ? undefined : whyNoStream(simplified, { signal, limits });
  const stream = noStream ? obstaclesIn(noStream) : [];
  const inspection: Inspection = {
    ...model.source,
    name: model.name,
    metadata: Object.fromEntries(model.metadata),
    signatures: model.signatures,
    inputs: model.inputs.map((port, i) => describePort(port, graph.params[i], nameOf)),
    outputs: model.outputs.map((port, i) => describePort(port, graph.results[i], nameOf)),
    operators: { source: countSourceOperators(model.graph), simplified: countOperators(graph) },
    weights: countWeights(model.graph),
    multiplyAdds: attempt(() => countMultiplyAdds(simplified, nameOf)).result ?? {
      formula: '0',
      atUnitSizes: 0,
      isPartial: true,
    },
    recurrences: listRecurrences(graph, model),
    obstacles: { read: model.obstacles, convert: own(converted), compile: own(compiled), stream },
    behindObstacles: unread.flatMap((node) => (obstaclesAt(node).length === 0 ? node.sources : [])),
    notices: [...model.notices, ...(converted.result?.report.notices ?? [])],
    emitted: emit(start, options),
  };
  return { inspection, simplified, written: converted.result };
}

/** `options` are those that `toOnnx` would be given. Load with `keepBlocked` to inspect what cannot be converted. */
export const inspect = (model: ImportedModel, options: InspectOptions = {}): Inspection =>
  examine(model, options).inspection;
