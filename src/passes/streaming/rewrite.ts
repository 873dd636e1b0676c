// Rewrites a whole-sequence model to take a chunk at a time.

import { fail } from '../../base/errors.ts';
import type { Notify } from '../../base/notices.ts';
import { failOnObstacles } from '../../base/obstacles.ts';
import { option } from '../../base/option-names.ts';
import { reachable } from '../../base/traversal.ts';
import * as dim from '../../dim/index.ts';
import { eraseDeadNodes, setResults } from '../../ir/edit.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import { cloneModel, type Model } from '../../ir/model.ts';
import type { StreamOutput } from '../../ir/stream.ts';
import { dimsIn, symbolsIn, tensorType } from '../../ir/types.ts';
import { sizeOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { decompose } from '../../rewrite/legalize.ts';
import type { Rewriter } from '../../rewrite/rewriter.ts';
import { AnyLength } from './any-length.ts';
import { streamAssertion } from './assertions.ts';
import { LONG, longSize } from './axes.ts';
import { Chunk } from './chunk.ts';
import { cannotStream, type Flow, NeedsLongerStep, type State, Unstreamable, unstreamableFrom } from './flow.ts';
import { latencyOf } from './plan.ts';
import { Remainders } from './remainders.ts';
import { streamNode, whyNoRule } from './rules.ts';
import { withStates } from './state-ports.ts';
import type { TimeAxes } from './time-axis.ts';

export interface RewriteContext {
  readonly rewriter: Rewriter;
  readonly notify: Notify;
  /** Whether every call will take the same number of steps. */
  readonly hasFixedChunks?: boolean;
}

/** A copy whose open time axes are a whole number of steps, so that strides divide them. */
function measuredInSteps(source: Model, axes: TimeAxes, step: number) {
  const model = cloneModel(source);
  const { params } = model.graph;
  const extents = [...axes].map(([input, axis]) => params[input].shape[axis]);
  const fixed = extents.filter((extent) => typeof extent === 'number');
  if (new Set(fixed).size > 1) fail('usage', `the time axes differ in length: ${fixed.join(', ')}`);
  const steps = fixed.length > 0 ? Math.ceil(fixed[0] / step) : longSize(step);
  const types = params.map((param, i) => {
    const axis = axes.get(i);
    return axis === undefined
      ? param.type
      : tensorType(param.dtype, param.shape.with(axis, fixed[0] ?? dim.mul(steps, step)));
  });
  inferRegion(model.graph, types);
  return { model, steps, sizes: new AnyLength(model.graph, axes, fixed[0]) };
}

/** Whether a value is made anew from its type, wherever it is needed. */
const isKnown = ({ type }: Value): boolean => type.kind === 'tensor' && Boolean(type.constant ?? dimsIn(type));

/** Streams an assertion, or a branch that holds only those. */
function visitCheck(chunk: Chunk, node: Node, notify: Notify): void {
  try {
    chunk.b.from(node.sources, () =>
      node.is(ops.Assert) ? streamAssertion(chunk, node) : (streamNode(chunk, node) ?? cannotStream(whyNoRule(node))),
    );
  } catch (thrown) {
    unstreamableFrom(thrown);
    const what = node.is(ops.Assert) ? `"${node.attrs.message}"` : 'in a branch';
    notify('unchecked-stream', `a stream cannot check the assertion ${what}, which is about the whole sequence`);
  }
}

/** Says whether it replaced the node by simpler ones, which come next. */
function visit(chunk: Chunk, node: Node, { rewriter, notify }: RewriteContext): boolean {
  chunk.ending.sizes.follow(node);
  if (node.outputs.length === 0) {
    visitCheck(chunk, node, notify);
    return false;
  }
  for (const { type } of node.outputs)
    if (type.kind === 'tensor')
      for (const extent of [...(type.shape ?? []), ...(type.contents ?? [])]) chunk.regroupFor(extent ?? 0);
  if (node.outputs.every(isKnown)) return false;
  let flows: readonly Flow[] | undefined;
  try {
    flows = chunk.b.from(node.sources, () => streamNode(chunk, node));
    const earlier = node.operands
      .map((operand) => chunk.flows.get(operand))
      .find((flow) => flow instanceof Unstreamable);
    if (!flows && !earlier && rewriter.apply(decompose, node) === true) return true;
    flows ??= node.outputs.map(() => earlier ?? new Unstreamable(whyNoRule(node)));
  } catch (thrown) {
    const barrier = unstreamableFrom(thrown);
    flows = node.outputs.map(() => barrier);
  }
  for (const [i, output] of node.outputs.entries()) {
    const flow = flows[i];
    if (flow instanceof Unstreamable) flow.node ??= node.sources[0] ?? { name: '', op: node.op.name };
    if (!isKnown(output))
      chunk.flows.set(output, flow.kind === 'timed' ? { ...flow, source: output, shape: output.shape } : flow);
  }
  return false;
}

/** The flow of an output, with nothing in it that a crop may take back. */
function outputFlow(chunk: Chunk, result: Value): Flow {
  try {
    const flow = chunk.need(result);
    if (flow.kind !== 'timed') return flow;
    if (flow.outer !== 1 || flow.inner !== 1)
      cannotStream(
        'an output has time and the batch on one axis',
        `Fix the batch at 1 with ${option('shapes')} or ${option('dims')}.`,
      );
    return chunk.settled(flow);
  } catch (thrown) {
    const barrier = unstreamableFrom(thrown);
    barrier.node ??= result.producer?.sources[0];
    return barrier;
  }
}

/** Fails with every reason why an output cannot stream. */
function outputFlows(chunk: Chunk, results: readonly Value[]): Exclude<Flow, Unstreamable>[] {
  const flows = results.map((result) => outputFlow(chunk, result));
  const barriers = new Set(flows.filter((flow) => flow instanceof Unstreamable));
  const obstacles = [...barriers].map(({ reason, node, hint }) => ({
    code: 'unsupported' as const,
    reason: `cannot stream, since ${reason}`,
    node,
    hint,
  }));
  failOnObstacles(obstacles, 'stream the model');
  return flows.flatMap((flow) => (flow instanceof Unstreamable ? [] : flow));
}

function planOf(flow: Exclude<Flow, Unstreamable>, output: number, remainders: Remainders): StreamOutput {
  // Unless the plan says otherwise, a remainder counts as a whole step.
  const unlessWhole = (added: number[], step: number) => (added.slice(1).every((n) => n === step) ? undefined : added);
  if (flow.kind === 'steady') return { output, kind: 'latest', skip: 0 };
  if (flow.kind === 'latest')
    return { output, kind: 'latest', skip: flow.skip, remainders: unlessWhole(remainders.changes(flow), 1) };
  const { axis, step, delay: skip, tail } = flow;
  return { output, kind: 'joined', axis, step, skip, tail, remainders: unlessWhole(remainders.addedTo(flow), step) };
}

/** Drops the states that no output needs: those of a rule that gave up half way, say. */
function neededStates({ b }: Chunk, states: readonly State[], results: readonly Value[]): State[] {
  const nextOf = new Map(states.map(({ param, next }) => [param, next]));
  const roots = [...results, ...b.region.nodes().flatMap((node) => (node.outputs.length === 0 ? node.operands : []))];
  const needed = reachable(roots, (value) => value.producer?.operands ?? [nextOf.get(value) ?? value]);
  return states.filter(({ param }) => needed.has(param));
}

function attempt(source: Model, axes: TimeAxes, step: number, context: RewriteContext): Model {
  const { rewriter, hasFixedChunks = false } = context;
  const { model, steps, sizes } = measuredInSteps(source, axes, step);
  const [[input, axis]] = axes;
  const name = dim.asSymbol(source.graph.params[input].shape[axis])?.name;
  const length = dim.named(name ?? unusedName(source));
  const chunk = new Chunk(model, { axes, step, steps, length, sizes, hasFixedChunks });
  const { b } = chunk;
  rewriter.sweep(model.graph, (node) => node.parent === model.graph && visit(chunk, node, context));
  const flows = outputFlows(chunk, model.graph.results);
  const remainders = new Remainders(sizes, chunk.flows, step, chunk.ending.assumptions);
  const outputs = flows.map((flow, i) => planOf(flow, i, remainders));
  const hasTail = outputs.some((output) => output.kind === 'joined' && output.tail > 0);
  const end = chunk.ending.finish(chunk.first, remainders, hasTail);

  if (step > 1) {
    const remainder = b.op(ops.Mod, [sizeOf(b, b.region.params[input], axis), step]);
    b.node(ops.Assert, [b.op(ops.Equal, [remainder, 0])], { message: `a chunk must be a multiple of ${step} long` });
  }
  chunk.finishClock();
  const results = flows.map(({ value }) => value);
  const states = neededStates(chunk, end ? [...chunk.states, end] : chunk.states, results);
  const graph = b.region;
  setResults(graph, [...results, ...states.map(({ param, next }) => next ?? param)]);
  eraseDeadNodes(graph);
  graph.params = [...graph.params.slice(0, model.inputs.length), ...states.map(({ param }) => param)];
  const ports = model.outputs.map(({ name, doc }) => ({ name, doc }));
  const streamed = withStates(
    { ...model, graph, outputs: ports, stream: undefined },
    states.map(({ shape, grows, initial, doc }) => ({ shape, grows, initial, doc })),
  );
  const timing = {
    inputs: [...axes].map(([input, axis]) => ({ input, axis, step, window: step })),
    outputs,
    end: end && states.includes(end) ? states.indexOf(end) : undefined,
  };
  return { ...streamed, stream: { states: streamed.stream?.states ?? [], ...timing, latency: latencyOf(timing) } };
}

function unusedName({ graph }: Model): string {
  const taken = new Set(graph.params.flatMap(({ type }) => symbolsIn(type)));
  let name = 'time';
  while (taken.has(dim.named(name))) name += '_';
  return name;
}

/** For a simplified model. Each stride that the step is no multiple of makes it longer, and the work start again. */
export function rewriteInChunks(model: Model, axes: TimeAxes, context: RewriteContext): Model {
  for (let step = 1; step <= LONG; ) {
    try {
      return attempt(model, axes, step, context);
    } catch (thrown) {
      if (!(thrown instanceof NeedsLongerStep)) throw thrown;
      step *= thrown.factor;
    }
  }
  return fail('limit', `cannot stream, since a step would be more than ${LONG} positions long`);
}
