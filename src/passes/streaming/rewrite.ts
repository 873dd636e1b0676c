// Rewrites a whole-sequence model to take a chunk at a time.
import { fail } from '../../base/errors.ts';
import { failOnObstacles } from '../../base/obstacles.ts';
import * as dim from '../../dim/index.ts';
import { eraseDeadNodes, setResults } from '../../ir/edit.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import { cloneModel, type Model, withStates } from '../../ir/model.ts';
import { latencyOf, type StreamOutput } from '../../ir/stream.ts';
import { dimsIn, symbolsIn, tensorType } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { decompose } from '../../rewrite/legalize.ts';
import type { Rewriter } from '../../rewrite/rewriter.ts';
import { LONG, longSize } from './axes.ts';
import { Barred, bar, barrierIn, Chunk, type Flow, Regroup } from './chunk.ts';
import { streamNode, whyNoRule } from './rules.ts';
import type { TimeAxes } from './time-axis.ts';

/** A copy whose open time axes are a whole number of steps, so that strides divide them. */
function measuredInSteps(source: Model, axes: TimeAxes, step: number): { model: Model; steps: dim.Dim } {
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
  return { model, steps };
}

/** Whether a value is made anew from its type, wherever it is needed. */
const isKnown = ({ type }: Value): boolean => type.kind === 'tensor' && Boolean(type.constant ?? dimsIn(type));

/** Says whether it replaced the node by simpler ones, which come next. */
function visit(chunk: Chunk, node: Node, rewriter: Rewriter): boolean {
  for (const { type } of node.outputs)
    if (type.kind === 'tensor')
      for (const extent of [...(type.shape ?? []), ...(type.contents ?? [])]) chunk.regroupFor(extent ?? 0);
  if (node.outputs.length > 0 && node.outputs.every(isKnown)) return false;
  let flows: readonly Flow[] | undefined;
  try {
    // What is asserted of a whole sequence need not hold of a chunk.
    if (node.is(ops.Assert) && chunk.flowOf(node.input(0)).kind !== 'steady') return false;
    flows = chunk.b.from(node.sources, () => streamNode(chunk, node));
    const earlier = node.operands.map((operand) => chunk.flows.get(operand)).find((flow) => flow instanceof Barred);
    if (!flows && !earlier && rewriter.apply(decompose, node) === true) return true;
    flows ??= node.outputs.map(() => earlier ?? new Barred(whyNoRule(node)));
  } catch (thrown) {
    const barrier = barrierIn(thrown);
    flows = node.outputs.map(() => barrier);
  }
  for (const [i, output] of node.outputs.entries()) {
    const flow = flows[i];
    if (flow instanceof Barred) flow.node ??= node.sources[0] ?? { name: '', op: node.op.name };
    if (!isKnown(output)) chunk.flows.set(output, flow.kind === 'timed' ? { ...flow, shape: output.shape } : flow);
  }
  return false;
}

function outputOf(chunk: Chunk, result: Value, output: number): { value: Value; plan: StreamOutput } | Barred {
  try {
    const flow = chunk.need(result);
    if (flow.kind !== 'timed')
      return { value: flow.value, plan: { output, kind: 'latest', skip: flow.kind === 'latest' ? flow.skip : 0 } };
    if (flow.outer !== 1 || flow.inner !== 1)
      bar('an output has time and the batch on one axis', 'Fix the batch at 1 with --shape or --dim.');
    const { value, axis, step, delay, tail } = chunk.settled(flow);
    return { value, plan: { output, kind: 'joined', axis, step, skip: delay, tail } };
  } catch (thrown) {
    const barrier = barrierIn(thrown);
    barrier.node ??= result.producer?.sources[0];
    return barrier;
  }
}

/** Drops the states that no output needs: those of a rule that gave up half way, say. */
function neededStates({ states }: Chunk, results: readonly Value[]) {
  const nextOf = new Map(states.map(({ param, next }) => [param, next]));
  const needed = new Set(results);
  for (const value of needed)
    for (const source of value.producer?.operands ?? [nextOf.get(value) ?? value]) needed.add(source);
  return states.filter(({ param }) => needed.has(param));
}

function attempt(source: Model, axes: TimeAxes, step: number, rewriter: Rewriter): Model {
  const { model, steps } = measuredInSteps(source, axes, step);
  const [[input, axis]] = axes;
  const name = dim.asSymbol(source.graph.params[input].shape[axis])?.name;
  const chunk = new Chunk(model, axes, step, steps, dim.named(name ?? unusedName(source)));
  const { b } = chunk;
  rewriter.sweep(model.graph, (node) => node.parent === model.graph && visit(chunk, node, rewriter));
  const made = model.graph.results.map((result, i) => outputOf(chunk, result, i));
  const barriers = new Set(made.filter((output) => output instanceof Barred));
  const obstacles = [...barriers].map(({ reason, node, hint }) => ({
    code: 'unsupported' as const,
    reason: `cannot stream, since ${reason}`,
    node,
    hint,
  }));
  failOnObstacles(obstacles, 'stream the model');
  const outputs = made.flatMap((output) => (output instanceof Barred ? [] : [output]));

  if (step > 1) {
    const remainder = b.op(ops.Mod, [ops.sizeOf(b, b.region.params[input], axis), step]);
    b.node(ops.Assert, [b.op(ops.Equal, [remainder, 0])], { message: `a chunk must be a multiple of ${step} long` });
  }
  chunk.finishClock();
  const results = outputs.map(({ value }) => value);
  const states = neededStates(chunk, results);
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
    outputs: outputs.map(({ plan }) => plan),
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
export function rewriteInChunks(model: Model, axes: TimeAxes, rewriter: Rewriter): Model {
  for (let step = 1; step <= LONG; ) {
    try {
      return attempt(model, axes, step, rewriter);
    } catch (thrown) {
      if (!(thrown instanceof Regroup)) throw thrown;
      step *= thrown.factor;
    }
  }
  return fail('limit', `cannot stream, since a step would be more than ${LONG} positions long`);
}
