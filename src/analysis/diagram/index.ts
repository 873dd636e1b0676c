import { groupBy } from '../../base/arrays.ts';
import { describeNode, isError } from '../../base/errors.ts';
import type { Obstacle } from '../../base/obstacles.ts';
import { linesOf, oneLine } from '../../base/text.ts';
import type { OnnxOptions } from '../../pipelines/convert.ts';
import type { ImportedModel } from '../../pipelines/import.ts';
import type { LoadOptions } from '../../pipelines/load.ts';
import { examine, type Inspection, type Writer } from '../inspect/index.ts';
import { describeGraph, type ObstacleText } from './describe.ts';
import { type Diagram, itemsIn } from './diagram.ts';

const TASKS = { read: 'read', convert: 'converted', compile: 'compiled' };

function textsOf({ obstacles }: Inspection): ObstacleText[] {
  const all = Object.entries(TASKS).flatMap(([task, done]) =>
    obstacles[task as keyof typeof TASKS].map((obstacle: Obstacle) => ({ ...obstacle, done })),
  );
  return [...groupBy(all, ({ reason, node }) => JSON.stringify([reason, node])).values()].map((same) => {
    const [{ reason, hint, node }] = same;
    const tasks = [...new Set(same.map(({ done }) => done))].join(' or ');
    return { node, text: [`Cannot be ${tasks}: ${oneLine(reason)}`, ...linesOf(hint)].join('\n') };
  });
}

const MOST_FAILURES = 8;

/** Loads a model to be drawn. Where it fails at a node, it is loaded again with that node as an obstacle. @internal */
export async function loadToDraw(
  load: (options: LoadOptions) => Promise<ImportedModel>,
  keptFailures: readonly string[] = [],
): Promise<ImportedModel> {
  try {
    return await load({ keepBlocked: true, keptFailures });
  } catch (error) {
    const isAtNode = isError(error, 'ill-typed', 'invalid-model', 'runtime') && error.node;
    if (!isAtNode || keptFailures.includes(error.reason) || keptFailures.length === MOST_FAILURES) throw error;
    return loadToDraw(load, [...keptFailures, error.reason]).catch(() => Promise.reject(error));
  }
}

/** `toDiagram`, with the inspection that it rests on. What `saved` writes is drawn in place of the simplified model. @internal */
export function survey(
  model: ImportedModel,
  options: OnnxOptions = {},
  saved?: { readonly title: string; readonly write: Writer },
): { diagram: Diagram; inspection: Inspection } {
  const { inspection, simplified, written } = examine(model, options, saved?.write);
  options.onProgress?.({ stage: 'drawing' });
  const texts = textsOf(inspection);
  const graphs = [describeGraph('Imported', model, texts)];
  if (saved && written)
    graphs.push({ ...describeGraph(saved.title, written.model, texts), nodes: written.report.nodes });
  else if (options.optimize !== false && simplified !== model && model.obstacles.length === 0)
    graphs.push(describeGraph('Simplified', simplified, texts));
  const placed = new Set(graphs.flatMap(itemsIn).flatMap(({ obstacles }) => obstacles));
  const obstacles = texts.flatMap(({ text, node }) =>
    placed.has(text) ? [] : node ? `${text}\nAt ${describeNode(node)}.` : text,
  );
  const { file, format } = model.source;
  // A page gets passed around, and the folders on the way to the model are no part of it.
  const title = file.split(/[/\\]/).findLast(Boolean) ?? file;
  return { diagram: { title, format, graphs, obstacles }, inspection };
}

/**
 * A model as imported and as simplified, as plain data for a picture. The nodes that block it under `options` are
 * marked. Load with `keepBlocked` to draw what cannot be read.
 */
export const toDiagram = (model: ImportedModel, options: OnnxOptions = {}): Diagram => survey(model, options).diagram;
