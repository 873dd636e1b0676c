// The lower forms of a recurrence: an operator becomes a Scan, and a Scan becomes a While or straight-line code.
import { limitOf, pastLimit } from '../../../base/limits.ts';
import { option } from '../../../base/option-names.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Region, Value } from '../../../ir/graph.ts';
import { symbolsIn } from '../../../ir/types.ts';
import { reversed, sizeOf, sizeValue, sliceAxis, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { legalize, type Objection } from '../../../rewrite/legalize.ts';
import type { Pass } from '../../../rewrite/rewriter.ts';
import { dimIn } from '../../match.ts';
import { foldingRules } from '../../simplify/fold.ts';
import { isReshape } from '../../simplify/reshapes.ts';
import { copyOf, type Loop, loopOf, loopRule, rebuild, type ScanLoop, scanRule, stepsOf } from '../loop.ts';
import { dropIdleLoop, unrolled } from './unroll.ts';

export const recurrentToScans: Pass = legalize({
  task: 'write recurrences as Scan',
  objection: (node) => (ops.isRecurrent(node) ? { reason: 'it is a recurrent operator' } : undefined),
});

export const scanToWhile = scanRule('scan-to-while', (loop, b) => {
  const limit = sizeValue(b, sizeOf(b, loop.sliced[0].operand, 0));
  const last = b.op(ops.Sub, [limit, 1]);
  // The body has no iteration of its own, and a slice serves as the key for it until it is bound below.
  const header = { kind: 'while', limit, condition: b.scalar('bool', true), iteration: loop.sliced[0].param } as const;
  const outputs = rebuild(b, { ...loop, ...header, sliced: [], tests: [] }, (inner, known) => {
    const iteration = copyOf(known, header.iteration);
    const position = loop.reverse ? inner.op(ops.Sub, [last, iteration]) : iteration;
    for (const { param, operand } of loop.sliced) known.set(param, inner.op(ops.Gather, [operand, position]));
  });
  if (loop.reverse) for (const { output } of loop.collected) outputs.set(output, reversed(b, copyOf(outputs, output)));
  return outputs;
});

export const scansToWhiles: Pass = legalize({
  task: 'write recurrences as Loop',
  objection: (node) => (node.op === ops.Scan ? { reason: 'it is a Scan' } : undefined),
  rules: [scanToWhile],
});

const lengthsOf = ({ sliced }: Loop): dim.Dim[] => sliced.flatMap(({ operand }) => operand.tensor.shape?.[0] ?? []);

/** The most steps that a Scan can take, where only data decides how many it does take. */
function mostSteps(loop: Loop): number | undefined {
  const most = Math.min(...lengthsOf(loop).map((length) => dim.intervalOf(length)[1]));
  return most * loop.body.nodes().length <= limitOf('unrolling') ? most : undefined;
}

const unrolledSize = (loop: Loop, steps: number): number =>
  steps * (loop.body.allNodes().length + loop.sliced.length + loop.collected.length + 1);

/** A Scan of `most` steps, whose state stands still in those that were added. */
function padded(b: Builder, loop: ScanLoop, most: number) {
  const steps = sizeOf(b, loop.sliced[0].operand, 0);
  const sliced = loop.sliced.map(({ operand }) => {
    const amounts = vectorOf(b, [0, b.op(ops.Sub, [most, sizeOf(b, operand, 0)])]);
    return b.op(ops.Pad, [operand, amounts, undefined, [0]]);
  });
  const real = b.op(ops.Less, [b.op(ops.Range, [0, most, 1]), steps]);
  const operands = { ...loop, state: loop.state.map(({ operand }) => operand), sliced: [real, ...sliced] };
  const { state, collected } = ops.buildScan(b, operands, (inner, before, [isReal, ...slices]) => {
    const results = inner.inline(loop.body, [...before, ...slices, ...loop.invariants.map(({ operand }) => operand)]);
    return {
      state: before.map((old, i) => inner.op(ops.Where, [isReal, results[i], old])),
      collected: results.slice(before.length),
    };
  });
  return [...state, ...collected.map((rows) => sliceAxis(b, rows, 0, 0, steps))];
}

const unroll = loopRule('unroll', (loop, b) => {
  const steps = stepsOf(loop);
  if (typeof steps !== 'number') {
    const most = mostSteps(loop);
    return most === undefined || loop.kind !== 'scan' ? undefined : padded(b, loop, most);
  }
  return steps === 0 || unrolledSize(loop, steps) > limitOf('unrolling') ? undefined : unrolled(b, loop, steps);
});

/** The input of the model that a count is, give or take its type and shape. */
function inputBehind(graph: Region, count: Value): Value | undefined {
  const { producer } = count;
  if (!producer) return count.region === graph ? count : undefined;
  return producer.op === ops.Cast || isReshape(producer) ? inputBehind(graph, producer.input(0)) : undefined;
}

function whyNotUnrolled(graph: Region, node: Node): Objection {
  const loop = loopOf(node);
  const steps = stepsOf(loop) ?? (loop.kind === 'while' && loop.tests.length === 0 ? dimIn(loop.limit) : undefined);
  if (typeof steps === 'number') return pastLimit('unrolling', `its ${steps} steps make`, unrolledSize(loop, steps));
  const lengths = [steps ?? 0, ...lengthsOf(loop)].flatMap(dim.symbolsOf);
  const bounds = lengths.flatMap((symbol) => dim.symbolsOf(dim.asSymbol(symbol)?.max ?? 0));
  const given = new Set(graph.params.flatMap(({ type }) => symbolsIn(type)));
  const symbols = [...new Set([...lengths, ...bounds])].filter((symbol) => given.has(symbol));
  const spell = (extent: dim.Dim) =>
    symbols.includes(extent) && dim.asSymbol(extent)?.name === undefined ? 'STEPS' : dim.format(extent);
  const options = graph.params.flatMap(({ type, name }) => {
    const shape = type.kind === 'tensor' ? type.shape : undefined;
    const open = shape?.some((extent) => symbols.includes(extent));
    return shape && open
      ? [
          option('shapes', {
            [String(name)]: shape.map((extent) => (typeof extent === 'number' ? extent : spell(extent))),
          }),
        ]
      : [];
  });
  if (options.length === 0) {
    const input = loop.kind === 'while' && loop.tests.length === 0 && loop.limit && inputBehind(graph, loop.limit);
    const hint = input
      ? `Give ${option('pins', { [String(input.name)]: 'N' })}, or use ${option('rnn', 'loop')}.`
      : `Use ${option('rnn', 'loop')}.`;
    return { code: 'needs-constant', reason: 'its number of steps depends on the data', hint };
  }
  return {
    code: 'needs-constant',
    reason: 'its number of steps depends on the shape of an input',
    hint: `Give ${options.join(' ')}, with a number for ${symbols.map(spell).join(' and ')}.`,
  };
}

/** Leaves no Scan and no While, or fails on those whose length is unknown. */
export const unrollLoops: Pass = (graph, rewriter) =>
  legalize({
    task: 'unroll the loops',
    objection: (node) => (node.op === ops.Scan || node.op === ops.While ? whyNotUnrolled(graph, node) : undefined),
    rules: [dropIdleLoop, unroll],
    cleanups: foldingRules(),
  })(graph, rewriter);
