// A counted While that reads tensors at its iteration is a Scan.
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import { cloneRegion } from '../../../ir/edit.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { inferRegion } from '../../../ir/infer.ts';
import { refuse } from '../../../ir/op.ts';
import { erased } from '../../../ir/types.ts';
import { asIndex, moveAxis, reversed, sliceAxis } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { isAtMost } from '../../facts.ts';
import { dimIn, soleSlicedAxis } from '../../match.ts';
import { copyOf, isCounted, outside, rebuild, varyingIn, type WhileLoop, whileRule } from '../loop.ts';
import { countOf, slopesIn } from './counting.ts';

/**
 * Whether the tensors of the state keep their shapes. A size counts as kept where the body only broadcasts it
 * against another, as with a fed state that has a batch symbol of its own: a Scan checks that when it runs. A
 * size of 1 is there to be broadcast, so it does not count.
 */
export function keepsShapes(loop: WhileLoop): boolean {
  const tensors = loop.state.filter(({ param }) => param.type.kind === 'tensor');
  if (tensors.some(({ param }) => !param.tensor.shape)) return false;
  if (tensors.every(({ operand, param }) => param.shape.every((extent, axis) => extent === operand.shape[axis])))
    return true;
  const step = cloneRegion(loop.body);
  const initial = new Map(tensors.map(({ param, operand }) => [param, erased(operand.type)]));
  inferRegion(
    step,
    loop.body.params.map((param) => initial.get(param) ?? param.type),
  );
  const links = step
    .allNodes()
    .flatMap(({ guards }) => guards)
    .flatMap(({ relation, left, right }) => (relation === 'atMost' ? [] : [[left, right] as const]));
  return tensors.every((slot) => {
    const after = step.results[1 + loop.state.indexOf(slot)].tensor.shape;
    const isKept = (extent: dim.Dim, axis: number) =>
      after !== undefined &&
      (extent === after[axis] ||
        (extent !== 1 && dim.equal(extent, after[axis]) !== false && ops.linked(extent, after[axis], links)));
    return slot.operand.shape.every(isKept);
  });
}

/** A node that takes one position of an axis of an invariant, a position that moves evenly with the steps. */
interface Read {
  readonly node: Node;
  readonly axis: number;
  readonly slope: number;
  /** The position at the first step: symbolic, or else the value of the body to work it out from. */
  readonly first?: dim.Dim;
  readonly index?: Value;
}

function readsIn(loop: WhileLoop): Read[] {
  const varying = varyingIn(loop);
  const slopeOf = slopesIn(loop);
  const iteration = dimIn(loop.iteration) ?? 0;
  const atStart = (position: dim.Dim) => dim.substitute(position, (symbol) => (symbol === iteration ? 0 : undefined));
  return loop.body.nodes().flatMap((node): Read[] => {
    if (!(node.is(ops.Gather) || node.is(ops.Slice)) || varying.has(node.input(0)) || !node.input(0).tensor.shape)
      return [];
    if (node.is(ops.Gather)) {
      const index = node.input(1);
      const slope = slopeOf(index);
      const position = dimIn(index);
      if (!slope || index.rank > 1) return [];
      return [
        { node, axis: node.attrs.axis, slope, index, first: position === undefined ? undefined : atStart(position) },
      ];
    }
    const taken = soleSlicedAxis(node);
    if (taken?.start === undefined || taken.length !== 1) return [];
    const slope = dim.slopeOf(taken.start, iteration);
    const first = atStart(taken.start);
    const last = dim.sub(node.input(0).shape[taken.axis], 1);
    const fromAnEnd = slope === 1 ? typeof first === 'number' : slope === -1 && first === last;
    return fromAnEnd ? [{ node, axis: taken.axis, slope: Number(slope), first }] : [];
  });
}

/** What a read takes at all the steps, along the first axis. */
function allSteps(b: Builder, loop: WhileLoop, { node, axis, slope, first, index }: Read, steps: Value): Value {
  const [x] = outside(b, loop, [node.input(0)]);
  const extent = x.shape[axis];
  const backwards = slope === -1 && first === dim.sub(extent, 1);
  const skipped = backwards ? 0 : slope === 1 && typeof first === 'number' && first >= 0 ? first : undefined;
  // A Gather fails where it runs off the end, and a Slice would not.
  if (index && (skipped === undefined || !isAtMost(steps, dim.sub(extent, skipped)))) {
    const start = asIndex(b, outside(b, loop, [index], b.scalar('int64', 0))[0]);
    const end = b.op(ops.Add, [start, b.op(ops.Mul, [steps, slope])]);
    return moveAxis(b, b.op(ops.Gather, [x, b.op(ops.Range, [start, end, slope])], { axis }), axis, 0);
  }
  const whole = backwards ? reversed(b, moveAxis(b, x, axis, 0)) : moveAxis(b, x, axis, 0);
  if (!skipped) return dimIn(steps) === extent ? whole : sliceAxis(b, whole, 0, 0, steps);
  return sliceAxis(b, whole, 0, skipped, b.op(ops.Add, [steps, skipped]));
}

export const whileToScan = whileRule('while-to-scan', (loop, b) => {
  if (loop.limit === undefined || loop.tests.length > 0) return undefined;
  const reads = readsIn(loop);
  if (reads.length === 0) return undefined;
  if (loop.state.some(({ param }) => param.type.kind !== 'tensor')) return refuse('its state holds a list');
  if (!keepsShapes(loop)) return refuse('its state may change its shape');
  const count = countOf(b, loop.limit);
  const steps = isCounted(loop) ? count : b.op(ops.Where, [b.op(ops.Reshape, [loop.condition, []]), count, 0]);
  const sliced = [
    ...reads.map((read) => ({ operand: allSteps(b, loop, read, steps), param: read.node.output })),
    { operand: b.op(ops.Range, [0, steps, 1]), param: loop.iteration },
  ];
  const scan = { ...loop, kind: 'scan', sliced, reverse: false, allow_empty: true, tests: undefined } as const;
  return rebuild(b, scan, (inner, known) => {
    for (const { node, axis } of reads) {
      if (node.output.rank === node.input(0).rank)
        known.set(node.output, inner.op(ops.Unsqueeze, [copyOf(known, node.output), [axis]]));
    }
  });
});
