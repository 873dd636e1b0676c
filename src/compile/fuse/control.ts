// If, Scan and While, as branches and loops of the compiled program.
import { sameItems } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Node, Region, Value } from '../../ir/graph.ts';
import type { AnyOp, Op } from '../../ir/op.ts';
import type { Shape } from '../../ir/types.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Buffer, Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import {
  Assert,
  If,
  type Returned,
  Scan,
  type ScanNode,
  scanParts,
  Trap,
  While,
  type WhileNode,
  whileParts,
} from '../../ops/index.ts';
import type { Memory } from '../memory/buffers.ts';
import type { CacheView } from '../memory/caches.ts';
import { denseView, rowOf, type View } from '../memory/view.ts';
import type { Fuser } from './fuser.ts';
import { type Lazy, viewOf } from './lazy.ts';
import type { Sizes } from './sizes.ts';

/** What control flow is lowered with. */
export interface ControlContext {
  readonly code: Code;
  readonly memory: Memory;
  readonly sizes: Sizes;
  readonly fuser: Fuser;
  /** Where the values lie that are a cache, or in some branch may be. */
  readonly caches: ReadonlyMap<Value, CacheView>;
  /** The results of a region. One that is stored on the way goes straight to its destination, if it has one. */
  region(region: Region, args: readonly Lazy[], destinations: readonly ((() => View) | undefined)[]): Lazy[];
  /** The one element of an operand, for use outside any kernel. */
  scalar(x: Lazy): Expr;
  /** Row-major memory. */
  allocate(dtype: DType, shape: Shape): View;
}

/** Where one result of a region goes. */
interface Destination {
  /** Set where the result is known to fit, so that it can be computed in place. */
  readonly view?: () => View;
  receive(result: Lazy): void;
}

/** What is fused must not be computed again in each step, nor stored in only one branch. */
const settled = (context: ControlContext, x: Lazy): Lazy => (x.cost > 0 ? context.fuser.stored(x) : x);

function fixedDestination(
  context: ControlContext,
  view: View,
  shape: Shape,
  result: Value | undefined,
  complaint: string,
): Destination {
  return {
    view: result && sameItems(result.shape, shape) ? () => view : undefined,
    receive(value) {
      context.sizes.match(shape, value.shape, complaint);
      context.fuser.write(value, view);
    },
  };
}

/** For a result whose size is known only once it is there. It binds the symbols of `shape`. */
function growingDestination(context: ControlContext, buffer: Buffer, shape: Shape, complaint: string): Destination {
  return {
    receive(value) {
      context.sizes.match(shape, value.shape, complaint);
      context.fuser.write(value, denseView(context.memory.reserve(buffer, shape), shape));
    },
  };
}

/** The result of an If that is a cache in some branch. It points to that, or to memory with no room to spare. */
function cacheDestination(context: ControlContext, output: Value, result: Value, complaint: string): Destination {
  const { code, caches } = context;
  const { view, axis, capacity } = caches.get(output) as CacheView;
  const grown = caches.get(result);
  return {
    receive(value) {
      if (grown) {
        context.sizes.match(output.shape, value.shape, complaint);
        code.bind(view.buffer.address, e.size(grown.view.buffer.address));
      } else {
        growingDestination(context, view.buffer, output.shape, complaint).receive(value);
      }
      code.bind(capacity, e.size(grown?.capacity ?? output.shape[axis]));
    },
  };
}

function runRegion(
  context: ControlContext,
  node: Node<unknown>,
  index: number,
  args: readonly Lazy[],
  destinations: readonly Destination[],
): void {
  const results = context.region(
    node.regions[index],
    args,
    destinations.map((destination) => destination.view),
  );
  for (const [i, result] of results.entries()) destinations[i].receive(result);
}

function lowerIf(context: ControlContext, node: Node<unknown>, [condition, ...captured]: readonly Lazy[]): Lazy[] {
  const args = captured.map((x) => settled(context, x));
  const test = context.scalar(condition);
  const outputs = node.outputs.map((output) => {
    const { dtype, shape } = output;
    const fixed = context.sizes.areBound(shape);
    const own = () => (fixed ? context.allocate(dtype, shape) : denseView(context.memory.growable(dtype), shape));
    return { shape, fixed, view: context.caches.get(output)?.view ?? own() };
  });
  const complaint = 'a branch gives a result of an unexpected shape';
  const branch = (index: number) => () =>
    context.sizes.scoped(() => {
      const { results } = node.regions[index];
      const destinations = outputs.map(({ shape, fixed, view }, i) => {
        if (context.caches.has(node.outputs[i]))
          return cacheDestination(context, node.outputs[i], results[i], complaint);
        return fixed
          ? fixedDestination(context, view, shape, results[i], complaint)
          : growingDestination(context, view.buffer, shape, complaint);
      });
      runRegion(context, node, index, args, destinations);
    });
  context.code.if(test, branch(0), branch(1));
  for (const symbol of outputs.flatMap(({ shape }) => shape.flatMap(dim.symbolsOf))) context.sizes.markBound(symbol);
  return outputs.map(({ view, shape }) => viewOf(view, shape));
}

/** A loop's state: each step reads one buffer and writes the other. */
function carry(
  context: ControlContext,
  initial: Lazy,
  { param, result, output }: { param: Value } & Returned,
  place: string,
) {
  const { shape } = param;
  const complaint = `${place}: a step changes the shape of the state`;
  // The sizes that vary from step to step, each with a symbol for its next value.
  const varying = new Map(shape.filter((size) => !context.sizes.areBound([size])).map((size) => [size, dim.fresh()]));
  const [current, next] = context.memory.pair(param.dtype, varying.size === 0 ? shape : undefined);
  growingDestination(context, current, shape, complaint).receive(initial);
  const view = denseView(current, shape);
  const destination =
    varying.size === 0
      ? fixedDestination(context, denseView(next, shape), shape, result, complaint)
      : growingDestination(
          context,
          next,
          shape.map((size) => varying.get(size) ?? size),
          complaint,
        );
  // A state that a step only scatters into stays where it is.
  let inPlace = false;
  return {
    operand: Object.assign(viewOf(view, shape), { reusableInPlace: true }),
    destination: {
      view: destination.view,
      receive(value: Lazy) {
        inPlace = value.view === view;
        if (!inPlace) destination.receive(value);
      },
    },
    advance() {
      if (inPlace) return;
      context.memory.swap(current, next);
      for (const [size, after] of varying) context.code.bind(size, e.size(after));
    },
    finish(): Lazy {
      context.sizes.match(output.shape, shape, complaint);
      return viewOf(denseView(current, output.shape), output.shape);
    },
  };
}

/** What a loop stacks. Where its size is not known beforehand, it grows as the steps come. */
function collect(context: ControlContext, { result, output }: Returned, place: string) {
  const [steps, ...element] = output.shape;
  const complaint = `${place}: the steps give results of different shapes`;
  const fixed = context.sizes.areBound(output.shape);
  const view = fixed
    ? context.allocate(output.dtype, output.shape)
    : denseView(context.memory.growable(output.dtype), output.shape);
  const open = element.flatMap((size, axis) => (context.sizes.areBound([size]) ? [] : [axis]));
  for (const axis of open) context.sizes.bind(element[axis], () => e.size(0));

  const grow = (row: Dim, taken: Dim, value: Lazy) => {
    context.code.if(e.eq(e.size(taken), 0), () => {
      for (const axis of open) context.code.bind(element[axis], e.size(value.shape[axis]));
    });
    const known = context.sizes.areBound([steps]);
    const filled = [taken, ...element];
    context.memory.reserve(
      view.buffer,
      [known ? steps : dim.add(row, 1), ...element],
      known ? undefined : (buffer) => context.fuser.write(viewOf({ ...view, buffer }, filled), view),
    );
  };
  return {
    /** For the step that fills `row`, after `taken` others. */
    destination(row: Dim, taken: Dim): Destination {
      const destination = fixedDestination(context, rowOf(view, row), element, result, complaint);
      if (fixed) return destination;
      return {
        receive(value) {
          grow(row, taken, value);
          destination.receive(value);
        },
      };
    },
    finish(taken: Dim): Lazy {
      context.sizes.bind(steps, () => e.size(taken));
      return viewOf(view, output.shape);
    },
  };
}

function lowerScan(context: ControlContext, node: ScanNode, operands: readonly Lazy[], place: string): Lazy[] {
  const { states, sliced, reverse } = node.attrs;
  const loop = scanParts(node);
  const sequences = operands.slice(states, states + sliced).map((x) => settled(context, x));
  const invariants = operands.slice(states + sliced).map((x) => settled(context, x));
  const state = loop.state.map((slot, i) => carry(context, operands[i], slot, place));
  const collected = loop.collected.map((slot) => collect(context, slot, place));
  const [steps] = sequences[0].shape;
  context.code.repeat(steps, (taken) =>
    context.sizes.scoped(() => {
      const t = reverse ? dim.sub(dim.sub(steps, 1), taken) : taken;
      const slices = sequences.map((x) =>
        context.fuser.map(x.shape.slice(1), x.view ? [x] : [], (index) => x.at([t, ...index])),
      );
      const destinations = [
        ...state.map((slot) => slot.destination),
        ...collected.map((slot) => slot.destination(t, taken)),
      ];
      runRegion(context, node, 0, [...state.map((slot) => slot.operand), ...slices, ...invariants], destinations);
      for (const slot of state) slot.advance();
    }),
  );
  return [...state.map((slot) => slot.finish()), ...collected.map((slot) => slot.finish(steps))];
}

function lowerWhile(context: ControlContext, node: WhileNode, inputs: readonly Lazy[], place: string): Lazy[] {
  const { code } = context;
  const [limit, condition, ...operands]: readonly [Lazy?, ...Lazy[]] = inputs as [Lazy];
  const loop = whileParts(node);
  const invariants = operands.slice(node.attrs.states).map((x) => settled(context, x));
  const state = loop.state.map((slot, i) => carry(context, operands[i], slot, place));
  const collected = loop.collected.map((slot) => collect(context, slot, place));
  const most = code.variable(
    limit ? e.cast(e.clamp(context.scalar(limit), 0, dim.MAX_EXTENT), 'int32') : e.size(dim.MAX_EXTENT),
  );
  const going = code.variable(context.scalar(condition));
  const taken = dim.fresh();
  code.bind(taken, e.size(0));
  code.while(e.and(going, e.lt(e.size(taken), most)), () =>
    context.sizes.scoped(() => {
      const count = context.fuser.map([], [], () => e.cast(e.size(taken), 'int64'));
      context.sizes.bind(loop.iteration.tensor.contents?.[0] ?? 0, () => e.size(taken));
      const proceed = { receive: (value: Lazy) => code.assign(going, context.scalar(value)) };
      const destinations = [
        proceed,
        ...state.map((slot) => slot.destination),
        ...collected.map((slot) => slot.destination(taken, taken)),
      ];
      runRegion(context, node, 0, [count, ...state.map((slot) => slot.operand), ...invariants], destinations);
      for (const slot of state) slot.advance();
      code.bind(taken, e.size(dim.add(taken, 1)));
    }),
  );
  return [...state.map((slot) => slot.finish()), ...collected.map((slot) => slot.finish(taken))];
}

function lowerTrap(context: ControlContext, node: Node<{ message: string }>): Lazy[] {
  context.code.trap(node.attrs.message);
  return [];
}

function lowerAssert(context: ControlContext, node: Node<{ message: string }>, [condition]: readonly Lazy[]): Lazy[] {
  context.code.require(context.scalar(condition), node.attrs.message);
  return [];
}

type Handler<A, Input> = (context: ControlContext, node: Node<A>, inputs: readonly Input[], place: string) => Lazy[];

const handler = <A>(op: Op<A>, lower: Handler<A, Lazy>) => [op, lower as Handler<unknown, Lazy | undefined>] as const;

/** The operators that are lowered here, and have no `lower` of their own. */
export const CONTROL_FLOW = new Map<AnyOp, Handler<unknown, Lazy | undefined>>([
  handler(If, lowerIf),
  handler(Scan, lowerScan),
  handler(While, lowerWhile),
  handler(Trap, lowerTrap),
  handler(Assert, lowerAssert),
]);
