// If, Scan and While, as branches and loops of the compiled program.
import { sameItems } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { AnyOp, Op } from '../../ir/op.ts';
import type { Shape } from '../../ir/types.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import {
  Assert,
  If,
  type Returned,
  Scan,
  type ScanNode,
  Trap,
  viewScan,
  viewWhile,
  While,
  type WhileNode,
} from '../../ops/index.ts';
import { denseView, rowOf, type View } from '../memory/view.ts';
import { type Lazy, viewOf } from './lazy.ts';
import type { Scheduler } from './scheduler.ts';

/** Where one result of a region goes. */
interface Landing {
  /** Set where the result is known to fit, so that it can be computed in place. */
  readonly destination?: () => View;
  receive(result: Lazy): void;
}

/** What is fused must not be computed again in each step, nor stored in only one branch. */
const settled = (s: Scheduler, x: Lazy): Lazy => (x.cost > 0 ? s.fuser.stored(x) : x);

function fixedLanding(s: Scheduler, view: View, shape: Shape, result: Value | undefined, complaint: string): Landing {
  return {
    destination: result && sameItems(result.shape, shape) ? () => view : undefined,
    receive(value) {
      s.sizes.match(shape, value.shape, complaint);
      s.fuser.write(value, view);
    },
  };
}

/** For a result whose size is known only once it is there. It binds the symbols of `shape`. */
function growingLanding(s: Scheduler, buffer: Buffer, shape: Shape, complaint: string): Landing {
  return {
    receive(value) {
      s.sizes.match(shape, value.shape, complaint);
      s.fuser.write(value, denseView(s.memory.reserve(buffer, shape), shape));
    },
  };
}

function runRegion(
  s: Scheduler,
  node: Node<unknown>,
  index: number,
  args: readonly Lazy[],
  landings: readonly Landing[],
): void {
  const results = s.region(
    node.regions[index],
    args,
    landings.map((landing) => landing.destination),
  );
  for (const [i, result] of results.entries()) landings[i].receive(result);
}

function scheduleIf(s: Scheduler, node: Node<unknown>, [condition, ...captured]: readonly Lazy[]): Lazy[] {
  const args = captured.map((x) => settled(s, x));
  const test = s.scalar(condition);
  const outputs = node.outputs.map(({ dtype, shape }) => {
    const fixed = s.sizes.areBound(shape);
    return { shape, fixed, view: fixed ? s.allocate(dtype, shape) : denseView(s.memory.growable(dtype), shape) };
  });
  const complaint = 'a branch gives a result of an unexpected shape';
  const branch = (index: number) => () =>
    s.sizes.scoped(() => {
      const { results } = node.regions[index];
      const landings = outputs.map(({ shape, fixed, view }, i) =>
        fixed ? fixedLanding(s, view, shape, results[i], complaint) : growingLanding(s, view.buffer, shape, complaint),
      );
      runRegion(s, node, index, args, landings);
    });
  s.code.if(test, branch(0), branch(1));
  for (const symbol of outputs.flatMap(({ shape }) => shape.flatMap(dim.symbolsOf))) s.sizes.markBound(symbol);
  return outputs.map(({ view, shape }) => viewOf(view, shape));
}

/** A loop's state: each step reads one buffer and writes the other. */
function carry(s: Scheduler, initial: Lazy, { param, result, output }: { param: Value } & Returned, place: string) {
  const { shape } = param;
  const complaint = `${place}: a step changes the shape of the state`;
  // The sizes that vary from step to step, each with a symbol for its next value.
  const varying = new Map(shape.filter((size) => !s.sizes.areBound([size])).map((size) => [size, dim.fresh()]));
  const [current, next] = s.memory.pair(param.dtype, varying.size === 0 ? shape : undefined);
  growingLanding(s, current, shape, complaint).receive(initial);
  const view = denseView(current, shape);
  const landing =
    varying.size === 0
      ? fixedLanding(s, denseView(next, shape), shape, result, complaint)
      : growingLanding(
          s,
          next,
          shape.map((size) => varying.get(size) ?? size),
          complaint,
        );
  // A state that a step only scatters into stays where it is.
  let inPlace = false;
  return {
    operand: Object.assign(viewOf(view, shape), { reusableInPlace: true }),
    landing: {
      destination: landing.destination,
      receive(value: Lazy) {
        inPlace = value.view === view;
        if (!inPlace) landing.receive(value);
      },
    },
    advance() {
      if (inPlace) return;
      s.memory.swap(current, next);
      for (const [size, after] of varying) s.code.bind(size, e.size(after));
    },
    finish(): Lazy {
      s.sizes.match(output.shape, shape, complaint);
      return viewOf(denseView(current, output.shape), output.shape);
    },
  };
}

/** What a loop stacks. Where its size is not known beforehand, it grows as the steps come. */
function collect(s: Scheduler, { result, output }: Returned, place: string) {
  const [steps, ...element] = output.shape;
  const complaint = `${place}: the steps give results of different shapes`;
  const fixed = s.sizes.areBound(output.shape);
  const view = fixed
    ? s.allocate(output.dtype, output.shape)
    : denseView(s.memory.growable(output.dtype), output.shape);
  const open = element.flatMap((size, axis) => (s.sizes.areBound([size]) ? [] : [axis]));
  for (const axis of open) s.sizes.bind(element[axis], () => e.size(0));

  const grow = (row: Dim, taken: Dim, value: Lazy) => {
    s.code.if(e.eq(e.size(taken), 0), () => {
      for (const axis of open) s.code.bind(element[axis], e.size(value.shape[axis]));
    });
    const known = s.sizes.areBound([steps]);
    const filled = [taken, ...element];
    s.memory.reserve(
      view.buffer,
      [known ? steps : dim.add(row, 1), ...element],
      known ? undefined : (buffer) => s.fuser.write(viewOf({ ...view, buffer }, filled), view),
    );
  };
  return {
    /** For the step that fills `row`, after `taken` others. */
    landing(row: Dim, taken: Dim): Landing {
      const landing = fixedLanding(s, rowOf(view, row), element, result, complaint);
      if (fixed) return landing;
      return {
        receive(value) {
          grow(row, taken, value);
          landing.receive(value);
        },
      };
    },
    finish(taken: Dim): Lazy {
      s.sizes.bind(steps, () => e.size(taken));
      return viewOf(view, output.shape);
    },
  };
}

function scheduleScan(s: Scheduler, node: ScanNode, operands: readonly Lazy[], place: string): Lazy[] {
  const { states, sliced, reverse } = node.attrs;
  const loop = viewScan(node);
  const sequences = operands.slice(states, states + sliced).map((x) => settled(s, x));
  const invariants = operands.slice(states + sliced).map((x) => settled(s, x));
  const state = loop.state.map((slot, i) => carry(s, operands[i], slot, place));
  const collected = loop.collected.map((slot) => collect(s, slot, place));
  const [steps] = sequences[0].shape;
  s.code.repeat(steps, (taken) =>
    s.sizes.scoped(() => {
      const t = reverse ? dim.sub(dim.sub(steps, 1), taken) : taken;
      const slices = sequences.map((x) =>
        s.fuser.map(x.shape.slice(1), x.view ? [x] : [], (index) => x.at([t, ...index])),
      );
      const landings = [...state.map((slot) => slot.landing), ...collected.map((slot) => slot.landing(t, taken))];
      runRegion(s, node, 0, [...state.map((slot) => slot.operand), ...slices, ...invariants], landings);
      for (const slot of state) slot.advance();
    }),
  );
  return [...state.map((slot) => slot.finish()), ...collected.map((slot) => slot.finish(steps))];
}

function scheduleWhile(s: Scheduler, node: WhileNode, inputs: readonly Lazy[], place: string): Lazy[] {
  const { code } = s;
  const [limit, condition, ...operands]: readonly [Lazy?, ...Lazy[]] = inputs as [Lazy];
  const loop = viewWhile(node);
  const invariants = operands.slice(node.attrs.states).map((x) => settled(s, x));
  const state = loop.state.map((slot, i) => carry(s, operands[i], slot, place));
  const collected = loop.collected.map((slot) => collect(s, slot, place));
  const most = code.variable(
    limit ? e.cast(e.clamp(s.scalar(limit), 0, dim.MAX_EXTENT), 'int32') : e.size(dim.MAX_EXTENT),
  );
  const going = code.variable(s.scalar(condition));
  const taken = dim.fresh();
  code.bind(taken, e.size(0));
  code.while(e.and(going, e.lt(e.size(taken), most)), () =>
    s.sizes.scoped(() => {
      const count = s.fuser.map([], [], () => e.cast(e.size(taken), 'int64'));
      s.sizes.bind(loop.iteration.tensor.contents?.[0] ?? 0, () => e.size(taken));
      const proceed = { receive: (value: Lazy) => code.assign(going, s.scalar(value)) };
      const landings = [
        proceed,
        ...state.map((slot) => slot.landing),
        ...collected.map((slot) => slot.landing(taken, taken)),
      ];
      runRegion(s, node, 0, [count, ...state.map((slot) => slot.operand), ...invariants], landings);
      for (const slot of state) slot.advance();
      code.bind(taken, e.size(dim.add(taken, 1)));
    }),
  );
  return [...state.map((slot) => slot.finish()), ...collected.map((slot) => slot.finish(taken))];
}

function scheduleTrap(s: Scheduler, node: Node<{ message: string }>): Lazy[] {
  s.code.trap(node.attrs.message);
  return [];
}

function scheduleAssert(s: Scheduler, node: Node<{ message: string }>, [condition]: readonly Lazy[]): Lazy[] {
  s.code.require(s.scalar(condition), node.attrs.message);
  return [];
}

type Handler<A, Input> = (s: Scheduler, node: Node<A>, inputs: readonly Input[], place: string) => Lazy[];

const handler = <A>(op: Op<A>, schedule: Handler<A, Lazy>) =>
  [op, schedule as Handler<unknown, Lazy | undefined>] as const;

/** The operators that the scheduler handles itself, and that therefore have no `lower`. */
export const CONTROL_FLOW = new Map<AnyOp, Handler<unknown, Lazy | undefined>>([
  handler(If, scheduleIf),
  handler(Scan, scheduleScan),
  handler(While, scheduleWhile),
  handler(Trap, scheduleTrap),
  handler(Assert, scheduleAssert),
]);
