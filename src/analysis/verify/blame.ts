// Finding where a stage goes wrong, by bisection: over the rewrites, and over the model's nodes.

import { range } from '../../base/arrays.ts';
import type { Datum } from '../../base/datum.ts';
import { isFloat } from '../../base/dtype.ts';
import { isError, type SourceNode } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import { reachable } from '../../base/traversal.ts';
import { Builder } from '../../ir/builder.ts';
import { setResults } from '../../ir/edit.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { MAX_CONTENTS, tensorType } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import type { AssumingModel } from '../../passes/assumptions.ts';
import type { RewriteEvent, RewriteOptions } from '../../rewrite/rewriter.ts';
import { Baseline, runTensors } from './baseline.ts';
import { cannotTakeModel, type Stage } from './stages.ts';

export interface BlamedRewrite {
  readonly rule: string;
  /** `rewrites.stopAfter` with one less than this leaves it out. */
  readonly number: number;
  readonly node?: SourceNode;
}

/** A model and its inputs. */
export interface Excerpt {
  readonly model: AssumingModel;
  readonly feeds: readonly Tensor[];
}

/** Whether the stage gets the baseline's model wrong, or breaks on it. */
async function goesWrong(stage: Stage, baseline: Baseline, rewrites: RewriteOptions = {}): Promise<boolean> {
  try {
    const run = await stage.prepare(baseline.model, { ...baseline.options, rewrites });
    return baseline.rejects(await run(baseline.feeds));
  } catch (error) {
    if (isError(error, 'aborted')) throw error;
    return !cannotTakeModel(error);
  }
}

/** A count at which `isBad` turns true, given that it is false at 0 and true at `last`. */
async function bisect(last: number, isBad: (count: number) => Promise<boolean>): Promise<number> {
  let good = 0;
  let bad = last;
  while (bad - good > 1) {
    const middle = (good + bad) >> 1;
    if (await isBad(middle)) bad = middle;
    else good = middle;
  }
  return bad;
}

/** The optional rewrite that brings the difference in. There is none where it shows without any. */
export async function blameRewrite(stage: Stage, baseline: Baseline): Promise<BlamedRewrite | undefined> {
  const applied: RewriteEvent[] = [];
  const trace = (event: RewriteEvent) => {
    if (event.number !== undefined) applied[event.number - 1] = event;
  };
  await goesWrong(stage, baseline, { trace });
  if (applied.length === 0 || (await goesWrong(stage, baseline, { stopAfter: 0 }))) return undefined;
  const number = await bisect(applied.length, (stopAfter) => goesWrong(stage, baseline, { stopAfter }));
  const { rule, sources } = applied[number - 1];
  return { rule, number, node: sources[0] };
}

/** The part of a model that makes `wanted`. It takes the model's inputs, or else starts from the tensors `given`. */
function excerpt({ model, feeds }: Excerpt, wanted: readonly Value[], given?: ReadonlyMap<Value, Tensor>): Excerpt {
  const b = new Builder();
  const known = new Map<Value, Value>();
  const taken = [] as Tensor[];
  for (const [value, tensor] of given ?? model.graph.params.map((param, i) => [param, feeds[i]] as const)) {
    const isShapeLike = given && !isFloat(tensor.dtype) && value.tensor.contents && tensor.size <= MAX_CONTENTS;
    const type = given ? tensorType(tensor.dtype, tensor.dims) : value.type;
    known.set(value, isShapeLike ? b.constant(tensor) : b.region.addParam(type));
    if (!isShapeLike) taken.push(tensor);
  }
  setResults(b.region, b.transplant(model.graph, known, wanted));
  const ports = (stem: string, count: number) => range(count).map((i) => ({ name: `${stem}${i}` }));
  const inputs = ports('input', taken.length);
  const outputs = ports('output', wanted.length);
  const { source, assumeRightPadded } = model;
  return { model: { graph: b.region, inputs, outputs, source, assumeRightPadded, metadata: new Map() }, feeds: taken };
}

const isTensor = ({ type }: Value): boolean => type.kind === 'tensor';

/** The tensors that some nodes make for the rest of the graph. */
function madeBy(nodes: readonly Node[]): Value[] {
  const within = new Set(nodes);
  const leaves = (value: Value) => [...value.users].some((user) => !within.has(user));
  return nodes.flatMap(({ outputs }) => outputs.filter((value) => isTensor(value) && leaves(value)));
}

/** The tensors that `wanted` needs from outside some nodes. Constants and lists are made again, not fed. */
function neededBy(wanted: readonly Value[], within: ReadonlySet<Node>): Value[] {
  const isRemade = (value: Value) =>
    value.producer && (within.has(value.producer) || value.constant || !isTensor(value));
  const reached = reachable(wanted, (value) => (isRemade(value) ? (value.producer?.operands ?? []) : []));
  return [...reached].filter((value) => !isRemade(value));
}

/** The first node after which the stage has gone wrong, and a small part of the model in which it still does. */
export async function blameNode(stage: Stage, baseline: Baseline): Promise<{ node?: SourceNode; excerpt: Excerpt }> {
  const { model, feeds, options } = baseline;
  const shows = (part: Excerpt) => goesWrong(stage, new Baseline(part.model, part.feeds, options));
  const nodes = model.graph.nodes().filter(({ op }) => op !== ops.Constant);
  const count = await bisect(nodes.length, async (end) => {
    const wanted = madeBy(nodes.slice(0, end));
    return wanted.length > 0 && shows(excerpt(baseline, wanted));
  });
  const node = nodes.at(count - 1)?.sources[0];
  const wanted = madeBy(nodes.slice(count - 1, count));
  for (let length = 1; wanted.length > 0 && length < 2 * count; length *= 2) {
    const needed = new Set(neededBy(wanted, new Set(nodes.slice(Math.max(count - length, 0), count))));
    const given = new Map<Value, Tensor>();
    const observe = (value: Value, datum: Datum) => needed.has(value) && given.set(value, datum as Tensor);
    runTensors(model, feeds, { ...options, observe });
    const part = excerpt(baseline, wanted, given);
    if (await shows(part)) return { node, excerpt: part };
  }
  return { node, excerpt: baseline };
}
