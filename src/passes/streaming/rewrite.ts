// Rewrites a whole-sequence model to take a chunk at a time.

import { isDefined } from '../../base/arrays.ts';
import { describeNode, fail, isError } from '../../base/errors.ts';
import type { Notify } from '../../base/notices.ts';
import { failOnObstacles } from '../../base/obstacles.ts';
import { option } from '../../base/option-names.ts';
import { reachable } from '../../base/traversal.ts';
import * as dim from '../../dim/index.ts';
import { eraseDeadNodes, setResults } from '../../ir/edit.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import { cloneModel, type Model } from '../../ir/model.ts';
import type { StreamOutput, StreamPlan } from '../../ir/stream.ts';
import { dimsIn, tensorType } from '../../ir/types.ts';
import { sizeOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { decompose } from '../../rewrite/legalize.ts';
import type { Rewriter } from '../../rewrite/rewriter.ts';
import { AnyLength } from './any-length.ts';
import { LONG, longSize } from './axes.ts';
import { Chunk, unusedSize } from './chunk.ts';
import {
  type Built,
  cannotStream,
  type Flow,
  Reschedule,
  type Schedule,
  type State,
  Unstreamable,
  unstreamableFrom,
} from './flow.ts';
import { lagOf } from './plan.ts';
import { type Prepared, prepared } from './prepare.ts';
import { type Assumption, leastRemainder, Remainders } from './remainders.ts';
import { streamAssertion } from './rules/assertions.ts';
import { streamNode, whyNoRule } from './rules/index.ts';
import { withStates } from './state-ports.ts';
import type { TimeAxes } from './time-axis.ts';

export interface RewriteContext {
  readonly rewriter: Rewriter;
  readonly notify: Notify;
  /** The input positions that every call will take, if that is fixed. */
  readonly chunkLength?: number;
  readonly legacyState?: boolean;
}

/** A copy whose open time axes are a whole number of steps and a fixed remainder, so that strides divide them. */
function measuredInSteps({ model: source, axes, shortest }: Prepared, { step, keepsLag }: Schedule) {
  const model = cloneModel(source);
  const { params } = model.graph;
  const extents = [...axes].map(([input, axis]) => params[input].shape[axis]);
  const fixed = extents.filter((extent) => typeof extent === 'number');
  if (new Set(fixed).size > 1) fail('usage', `the time axes differ in length: ${fixed.join(', ')}`);
  const steps = fixed.length > 0 ? Math.ceil(fixed[0] / step) : longSize(step);
  const sizes = new AnyLength(model.graph, axes, shortest, fixed[0]);
  const remainder = keepsLag ? 0 : leastRemainder(sizes, step);
  const length = fixed[0] ?? dim.add(dim.mul(steps, step), remainder);
  const types = params.map((param, i) => {
    const axis = axes.get(i);
    return axis === undefined ? param.type : tensorType(param.dtype, param.shape.with(axis, length));
  });
  try {
    inferRegion(model.graph, types);
  } catch (error) {
    if (!isError(error, 'ill-typed')) throw error;
    fail('unsupported', 'cannot stream, since its sizes do not fit a long sequence, though the time axis is open', {
      node: error.node,
      hint: 'The length that it was exported with may be fixed in it.',
      cause: error,
    });
  }
  return { model, steps, remainder, sizes };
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
function visit(chunk: Chunk, node: Node, { rewriter, notify, legacyState }: RewriteContext): boolean {
  chunk.ending.sizes.follow(node);
  // The first release's streams saved what these read with its zero point taken off.
  const isOfIntegers = node.op === ops.ConvInteger || node.op === ops.QLinearConv;
  if (legacyState && isOfIntegers && rewriter.apply(decompose, node) === true) return true;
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
    const barrier = flow.kind === 'paired' ? flow.refusal : flow;
    if (barrier instanceof Unstreamable) barrier.node ??= node.sources[0] ?? { name: '', op: node.op.name };
    if (!isKnown(output))
      chunk.flows.set(output, flow.kind === 'timed' ? { ...flow, source: output, shape: output.shape } : flow);
  }
  return false;
}

/** The flow of an output, with nothing in it that a crop may take back, or that priming would drop. */
function outputFlow(chunk: Chunk, result: Value): Built | Unstreamable {
  try {
    const flow = chunk.need(result);
    // What priming gives is dropped, so a sequence that adds nothing to that must give it again.
    if (flow.kind === 'latest' && flow.skip < chunk.priming) chunk.ending.hold();
    if (flow.kind !== 'timed') return flow;
    if (flow.outer !== 1 || flow.inner !== 1)
      cannotStream(
        'an output has time and the batch on one axis',
        `Fix the batch at 1 with ${option('shapes')} or ${option('dims')}.`,
      );
    const settled = chunk.settled(flow);
    return chunk.delayed(settled, chunk.priming * settled.step - settled.delay);
  } catch (thrown) {
    const barrier = unstreamableFrom(thrown);
    barrier.node ??= result.producer?.sources[0];
    return barrier;
  }
}

/** Fails with every reason why an output cannot stream. */
function outputFlows(chunk: Chunk, results: readonly Value[]): Built[] {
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

function planOf({ priming, ending }: Chunk, flow: Built, output: number, remainders: Remainders): StreamOutput {
  // Unless the plan says otherwise, a remainder counts as a whole step.
  const unlessWhole = (added: number[], step: number) => (added.slice(1).every((n) => n === step) ? undefined : added);
  if (flow.kind === 'steady') return { output, kind: 'latest', skip: 0 };
  if (flow.kind === 'latest') {
    const skip = Math.max(flow.skip - priming, 0);
    if (!ending.holds) return { output, kind: 'latest', skip, remainders: unlessWhole(remainders.changes(flow), 1) };
    const tail = Math.max(...flow.reads.map(({ sequence }) => Math.ceil(sequence.tail / sequence.step)));
    return { output, kind: 'latest', skip, tail };
  }
  const { axis, step, delay, tail } = flow;
  const skip = delay - priming * step;
  return { output, kind: 'joined', axis, step, skip, tail, remainders: unlessWhole(remainders.addedTo(flow), step) };
}

/** Drops the states that no output needs: those of a rule that gave up half way, say. */
function neededStates({ b }: Chunk, states: readonly State[], results: readonly Value[]): State[] {
  const nextOf = new Map(states.map(({ param, next }) => [param, next]));
  const roots = [...results, ...b.region.nodes().flatMap((node) => (node.outputs.length === 0 ? node.operands : []))];
  const needed = reachable(roots, (value) => value.producer?.operands ?? [nextOf.get(value) ?? value]);
  return states.filter(({ param }) => needed.has(param));
}

interface Attempt {
  readonly model: Model & { readonly stream: StreamPlan };
  readonly schedule: Schedule;
  readonly primingWanted: number;
  readonly misplacing?: Assumption;
  /** Whether `keepsLag` gives another graph that is just as exact. */
  readonly couldLag: boolean;
}

function attempt(given: Prepared, schedule: Schedule, context: RewriteContext): Attempt {
  const { model: source, axes } = given;
  const { rewriter, chunkLength } = context;
  const { step, priming } = schedule;
  const { model, ...measures } = measuredInSteps(given, schedule);
  const [[input, axis]] = axes;
  const name = dim.asSymbol(source.graph.params[input].shape[axis])?.name;
  const length = name ? dim.named(name) : unusedSize(source, 'time');
  const chunk = new Chunk(model, { ...schedule, ...measures, axes, length, hasFixedChunks: chunkLength !== undefined });
  const { b } = chunk;
  rewriter.sweep(model.graph, (node) => node.parent === model.graph && visit(chunk, node, context));
  const flows = outputFlows(chunk, model.graph.results);
  const remainders = new Remainders(
    measures.sizes,
    chunk.flows,
    { ...schedule, ...measures },
    chunk.ending.assumptions,
  );
  const outputs = flows.map((flow, i) => planOf(chunk, flow, i, remainders));
  const hasTail = outputs.some((output) => 'tail' in output && Boolean(output.tail));
  const end = chunk.ending.finish(chunk.first, remainders, hasTail);

  if (step > 1) {
    const remainder = b.op(ops.Mod, [sizeOf(b, b.region.params[input], axis), step]);
    b.node(ops.Assert, [b.op(ops.Equal, [remainder, 0])], { message: `a chunk must be a multiple of ${step} long` });
  }
  chunk.clock.finish(chunk.length(1));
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
    priming: priming || undefined,
  };
  const stream = { states: streamed.stream?.states ?? [], ...timing, ...lagOf(timing) };
  return {
    model: { ...streamed, stream },
    schedule,
    misplacing: remainders.misplacing,
    primingWanted: chunk.primingWanted,
    couldLag: chunk.isHurried && measures.remainder === 0,
  };
}

/** Starts again for as long as a node asks for another schedule: a stride that the step is no multiple of, say. */
function scheduled(given: Prepared, first: Schedule, context: RewriteContext): Attempt {
  for (let schedule = first; schedule.step <= LONG; ) {
    try {
      return attempt(given, schedule, context);
    } catch (thrown) {
      if (!(thrown instanceof Reschedule)) throw thrown;
      schedule = { ...schedule, ...thrown.change(schedule) };
    }
  }
  return fail('limit', `cannot stream, since a step would be more than ${LONG} positions long`);
}

const skipsOf = ({ model }: Attempt): number[] => model.stream.outputs.map((each) => ('skip' in each ? each.skip : 0));

/** Whether a result comes earlier from one than from the other. */
const isEarlier = (one: Attempt, other: Attempt): boolean => skipsOf(one).some((skip, i) => skip < skipsOf(other)[i]);

/** Nothing, where branches then have to wait and one cannot, as when its time axis holds the batch too. */
function alternative(given: Prepared, schedule: Schedule, context: RewriteContext): Attempt | undefined {
  try {
    return scheduled(given, schedule, context);
  } catch (error) {
    if (isError(error, 'unsupported')) return undefined;
    throw error;
  }
}

const FIRST: Schedule = { step: 1, priming: 0, holdsAtEnd: false, keepsLag: false };

function primed(given: Prepared, plain: Attempt, context: RewriteContext): Attempt | undefined {
  if (plain.primingWanted === 0 || skipsOf(plain).every((skip) => skip === 0)) return undefined;
  const { step } = plain.schedule;
  const stepsPerCall = Math.ceil((context.chunkLength ?? step) / step);
  const priming = stepsPerCall * Math.ceil(plain.primingWanted / stepsPerCall);
  return alternative(given, { ...FIRST, step, priming }, context);
}

/** A stream is hurried, or primed as well, only where that brings a result forward. */
function earliest(given: Prepared, context: RewriteContext): Attempt {
  const plain = scheduled(given, FIRST, context);
  const lagging = plain.couldLag
    ? alternative(given, { ...FIRST, step: plain.schedule.step, keepsLag: true }, context)
    : undefined;
  const candidates = [lagging, plain, primed(given, plain, context)].filter(isDefined);
  return candidates.reduce((best, each) => (isEarlier(each, best) ? each : best));
}

/** For a simplified model. */
export function rewriteInChunks(source: Model, axes: TimeAxes, context: RewriteContext): Model {
  const given = prepared(source, axes, context.rewriter, context.legacyState);
  const { model, schedule, misplacing } = context.legacyState
    ? scheduled(given, { ...FIRST, keepsLag: true }, context)
    : earliest(given, context);
  if (misplacing) {
    const culprit = misplacing.node ? describeNode(misplacing.node) : 'the model';
    context.notify(
      'whole-steps',
      `${culprit} pads or crops the start of a sequence by an amount that depends on its length, so a stream is right only for multiples of ${schedule.step} positions`,
    );
  }
  return model;
}
