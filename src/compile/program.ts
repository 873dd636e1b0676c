// A whole graph as a program in the loop IR, with its memory planned. It knows a target only as a `Machine`.

import { bytesPerElement, type DType } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { Region } from '../ir/graph.ts';
import { type Shape, staticShape } from '../ir/types.ts';
import { type Block, Code } from '../loop-ir/code.ts';
import type { Buffer } from '../loop-ir/expr.ts';
import * as e from '../loop-ir/expr.ts';
import type { Machine } from '../loop-ir/machine.ts';
import { verifyLoops } from '../loop-ir/verify.ts';
import { CELLS, type StateCells } from '../runtime/header.ts';
import type { CacheCells, StringLayout } from '../runtime/manifest.ts';
import type { Threads } from './cpu/context.ts';
import { cpuScheduler } from './cpu/scheduler.ts';
import { shareKernels, threadsOf } from './cpu/threads.ts';
import { GraphLowering } from './fuse/graph-lowering.ts';
import { viewOf } from './fuse/lazy.ts';
import { layOutRegions } from './gpu/regions.ts';
import { GpuScheduler } from './gpu/scheduler.ts';
import { weightBytesIn } from './legalize/encoded-weights.ts';
import type { Memory } from './memory/buffers.ts';
import { Caches } from './memory/caches.ts';
import { Header } from './memory/header.ts';
import { placeLate } from './memory/late.ts';
import { type LiveRange, liveRangesIn } from './memory/live-ranges.ts';
import { Persistent } from './memory/persistent.ts';
import { layOutSlots, layOutWeights, placeFixed, shareSlots, type WeightLayout } from './memory/plan.ts';
import {
  type Feedback,
  fitsSegment,
  type LayoutCode,
  measureSegment,
  type StateBlock,
  StateSegment,
} from './memory/state.ts';
import { isDense, type View } from './memory/view.ts';
import { type ProfileLayout, Profiler } from './profile/profiler.ts';
import { tieWeights } from './weights/tied.ts';

/** An input or an output. Its address is in a cell of the header. */
export interface ProgramPort {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly cell: number;
  /** For a state in the state segment, the cell with the base that its address counts from. */
  readonly baseCell?: number;
}

/**
 * The caller writes the inputs' sizes into the header and calls `prepare`, unless they are as before; then writes the
 * inputs where their cells say and calls `run`. An output's cell is followed by one for each of its dimensions.
 * runtime/header.ts has a picture of the memory.
 */
export interface Program {
  /** What it was scheduled for. */
  readonly machine: Machine;
  /** The inputs' sizes that vary, in the cells from `CELLS.firstSize` on. */
  readonly sizes: readonly Dim[];
  readonly inputs: readonly ProgramPort[];
  readonly outputs: readonly ProgramPort[];
  /** Whether `prepare` already gives every output's dimensions. */
  readonly shapesKnown: boolean;
  readonly prepare: Block;
  readonly run: Block;
  /** The values of the symbols that stand for addresses: from the start of the weights, or from that of the header. */
  readonly addresses: ReadonlyMap<Dim, Dim>;
  readonly threads: Threads;
  /** Where the number of threads is the host's to say, the cell that it is to be in from the start. */
  readonly threadsCell?: number;
  readonly weights: WeightLayout;
  readonly headerBytes: number;
  /** What `prepare` extends the memory to, less the state segment, where that is the same for all inputs. */
  readonly arenaBytes?: number;
  /** Present where the states lie in the state segment. */
  readonly stateCells?: StateCells;
  /** Present where caches grow in place, in the state segment. */
  readonly cacheCells?: CacheCells;
  /** With caches, the buffers that lie wherever the caller says that an input does. */
  readonly pointers?: ReadonlySet<Buffer>;
  /** Present where some of its int32 stand for strings. */
  readonly strings?: StringLayout;
  /** For a buffer that is a moving pointer, those that it may point to. */
  readonly backing: Memory['backing'];
  /** Present where it profiles itself. */
  readonly profile?: ProfileLayout;
}

export const mostThreads = ({ threads }: Program): number => dim.intervalOf(threads.count)[1];

/** Gives the symbols their values from the inputs' sizes, which may be such as `2*T + 1`. */
function readSizes(sizes: readonly Dim[], header: Header): Block {
  const code = new Code();
  const bound = new Set<Dim>();
  const plainFirst = [...sizes.entries()].sort(([, a], [, b]) => Number(!dim.asSymbol(a)) - Number(!dim.asSymbol(b)));
  for (const [i, size] of plainFirst) {
    const given = header.read(CELLS.firstSize + i);
    const [symbol, ...others] = dim.symbolsOf(size).filter((each) => !bound.has(each));
    const step = symbol && dim.slopeOf(size, symbol);
    if (symbol && (others.length > 0 || typeof step !== 'number'))
      fail('unsupported', `the size ${dim.format(size)} of an input cannot be solved`);
    if (symbol)
      code.bind(
        symbol,
        size === symbol
          ? given
          : e.max(e.div(e.sub(given, e.size(dim.sub(size, dim.mul(symbol, step as number)))), step as number), 0),
      );
    if (size !== symbol) code.require(e.eq(e.size(size), given), `a size must be ${dim.format(size)}`);
    bound.add(symbol);
  }
  return code.statements;
}

/** Lowers the graph, and gives the views in which its inputs and outputs lie. */
function lowerGraph(lowering: GraphLowering, graph: Region, segment?: StateSegment, caches?: Caches) {
  const inputs = graph.params.map(
    (param, i) =>
      segment?.current.views.get(i) ?? lowering.caches.get(param)?.view ?? lowering.allocate(param.dtype, param.shape),
  );
  const destinations = graph.results.map(({ dtype, shape }, i) =>
    once(() => segment?.next.views.get(i) ?? lowering.allocate(dtype, shape)),
  );
  const read = caches?.asRead(inputs, lowering.memory) ?? inputs;
  const args = graph.params.map(({ shape }, i) => viewOf(read[i], shape));
  const outputs = lowering.region(graph, args, destinations).map((result, i): View => {
    const { view, shape } = result;
    // An output in the state segment would be at another address in each call.
    // A GPU copies whole words.
    const startsWord = !lowering.machine.workgroups || view?.offset === 0 || bytesPerElement(result.dtype) >= 4;
    const mayStay = view && startsWord && !view.buffer.constant && !segment?.next.views.has(i) && !segment?.holds(view);
    if (mayStay && (caches?.grows(i) || (isDense(view, shape) && !caches?.pointers.has(view.buffer)))) return view;
    lowering.fuser.write(result, destinations[i]());
    return destinations[i]();
  });
  return { inputs, outputs };
}

/**
 * Places the arena's buffers after the state segment: those of fixed sizes, and then the slots of the others.
 * It gives their addresses, and the `arenaBytes` of the program.
 */
function layOutArena(
  code: LayoutCode,
  memory: Memory,
  liveRanges: ReadonlyMap<Buffer, LiveRange>,
  segmentCell: number | undefined,
) {
  const { header, prepare, run } = code;
  const live = [...memory.planned].flatMap(([buffer, shape]) => {
    const range = liveRanges.get(buffer);
    return range ? { buffer, dtype: buffer.dtype, shape, ...range } : [];
  });
  const fixed = placeFixed(live.filter(({ shape }) => staticShape(shape)));
  const slots = shareSlots(live.filter(({ shape }) => !staticShape(shape)));

  const firstBound = header.take(slots.length + 1);
  const fixedBytes = header.bytes + fixed.bytes;
  const stateBytes = segmentCell === undefined ? 0 : measureSegment(code, segmentCell, fixedBytes);
  const bounds = layOutSlots(prepare, slots, dim.add(stateBytes, fixedBytes));
  prepare.extend(e.size(bounds[slots.length]));
  header.handOver(prepare, run, firstBound, bounds);
  run.bind(memory.top, e.size(bounds[slots.length]));

  const addresses = new Map<Dim, Dim>([...memory.planned.keys()].map(({ address }) => [address, 0]));
  for (const [{ address }, offset] of fixed.offsets) addresses.set(address, dim.add(stateBytes, header.bytes + offset));
  for (const [i, slot] of slots.entries()) for (const { buffer } of slot) addresses.set(buffer.address, bounds[i]);
  return { addresses, arenaBytes: slots.length === 0 ? fixedBytes : undefined };
}

const baseCellOf = (block: StateBlock | undefined, port: number) =>
  block?.views.has(port) ? block.cells.base : undefined;

/** What the target's runtime can keep in a state segment: the caches if there are any, and else the states, if they fit. */
export interface Residents {
  readonly states: readonly Feedback[] | undefined;
}

export function scheduleProgram(graph: Region, machine: Machine, residents?: Residents, profiles = false): Program {
  const sizes = [...new Set(graph.params.flatMap(({ shape }) => shape.filter((size) => typeof size !== 'number')))];
  const threads = threadsOf(machine);
  const given = typeof threads.count === 'number' ? sizes : [...sizes, threads.count];
  const header = new Header();
  header.take(given.length);
  const profiler = profiles ? new Profiler(header, machine) : undefined;
  const persistent = residents && new Persistent(header);
  const weightBytes = weightBytesIn(graph);
  const lowering = new GraphLowering(machine, header, new Set(given.flatMap(dim.symbolsOf)), (code, memory) => {
    if (machine.workgroups) return new GpuScheduler(code, memory, machine);
    const scheduler = cpuScheduler({ code, memory, machine, threads, persistent, weightBytes });
    return profiler?.counting(scheduler, code) ?? scheduler;
  });
  const { memory, code, prologue } = lowering;
  lowering.persistent = persistent;

  const caches = residents && Caches.of(graph, memory, header);
  if (caches) lowering.caches = caches.views;
  const states = caches ? undefined : residents?.states;
  const segment = states && fitsSegment(graph, states, memory) ? new StateSegment(graph, states, header) : undefined;
  const views = lowerGraph(lowering, graph, segment, caches);
  const inputs = graph.params.map(({ dtype, shape }, i) => ({
    dtype,
    shape,
    cell: header.take(),
    baseCell: baseCellOf(segment?.current, i),
  }));
  const outputs = graph.results.map(({ dtype, shape }, i) => ({
    dtype,
    shape,
    cell: header.take(1 + shape.length),
    baseCell: baseCellOf(segment?.next, i),
  }));
  for (const [i, { dtype, shape, cell, baseCell }] of outputs.entries()) {
    const { buffer, offset } = views.outputs[i];
    if (!baseCell)
      header.write(code, cell, [dim.add(buffer.address, dim.mul(offset, bytesPerElement(dtype))), ...shape]);
  }

  const steps = [...(persistent?.finish() ?? []), ...lowering.finish()];
  const statements = tieWeights(profiler?.timed(steps) ?? steps, memory, machine);
  const buffersOf = (ports: readonly View[]) => ports.map(({ buffer }) => buffer);
  const liveRanges = liveRangesIn(statements, memory.backing, buffersOf(views.inputs), buffersOf(views.outputs));
  const layout = { header, prepare: prologue, run: new Code() };
  const { addresses, arenaBytes } = machine.workgroups
    ? layOutRegions(layout, memory, liveRanges)
    : layOutArena(layout, memory, liveRanges, (caches ?? segment)?.cells.segmentBytes);
  caches?.layOut(layout, inputs);
  const late = placeLate(statements, memory, liveRanges);
  for (const [address, slot] of [...late.addresses, ...(persistent?.addresses ?? [])]) addresses.set(address, slot);
  segment?.current.layOut(layout, inputs, addresses);
  segment?.next.layOut(layout, outputs, addresses);
  const weights = layOutWeights(liveRanges.keys());
  for (const [buffer, offset] of weights.offsets) addresses.set(buffer.address, offset);

  for (const [i, { cell, baseCell }] of inputs.entries())
    if (!baseCell && !lowering.caches.has(graph.params[i]))
      header.write(prologue, cell, [views.inputs[i].buffer.address]);
  const shapesKnown = outputs.every(({ shape }) => memory.followsFromInputs(shape));
  for (const { cell, shape, baseCell } of outputs) if (shapesKnown || baseCell) header.write(prologue, cell + 1, shape);

  const start = readSizes(given, header);
  const body = threads.count === 1 ? late.body : shareKernels(late.body, threads);
  const run = [...start, ...layout.run.statements, ...body];
  return {
    machine,
    sizes,
    inputs,
    outputs,
    shapesKnown,
    prepare: [...start, ...prologue.statements],
    run,
    addresses,
    threads,
    threadsCell: given === sizes ? undefined : CELLS.firstSize + sizes.length,
    weights,
    headerBytes: header.bytes,
    arenaBytes,
    stateCells: segment?.cells,
    pointers: caches?.pointers,
    backing: memory.backing,
    cacheCells: caches && { ...caches.cells, start: header.bytes },
    ...profiler?.finish(run, weights),
  };
}

export function verifyProgram({ prepare, run, addresses, threads }: Program): void {
  for (const block of [prepare, run]) verifyLoops(block, [...addresses.keys(), threads.index]);
}

function once<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => {
    made ??= make();
    return made;
  };
}

export const callsRuntime = ({ strings }: Program): boolean => Boolean(strings?.calls.length);
