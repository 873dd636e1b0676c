// A whole graph as a program in the loop IR, with its memory planned. It knows a target only as a `Machine`.

import { range } from '../base/arrays.ts';
import { bytesPerElement, type DType } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { Region } from '../ir/graph.ts';
import { type Shape, staticShape } from '../ir/types.ts';
import { type Block, Code } from '../loop-ir/code.ts';
import * as e from '../loop-ir/expr.ts';
import type { Machine } from '../loop-ir/machine.ts';
import { verifyLoops } from '../loop-ir/verify.ts';
import { cpuScheduler } from './cpu/scheduler.ts';
import { partSymbol, shareKernels } from './cpu/threads.ts';
import { GraphLowering } from './fuse/graph-lowering.ts';
import { viewOf } from './fuse/lazy.ts';
import { asAddress, bytesFor } from './memory/buffers.ts';
import { CELLS, type Header } from './memory/header.ts';
import { lifetimesIn } from './memory/live-ranges.ts';
import { aligned, layOutWeights, placeFixed, shareSlots, type Tenant, type WeightLayout } from './memory/plan.ts';
import { isDense, type View } from './memory/view.ts';
import { tieWeights } from './weights/tied.ts';

/** An input or an output. Its address, in bytes from the arena's start, is in a cell of the header. */
export interface ProgramPort {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly cell: number;
}

/**
 * The arena starts with a header of int32 cells, through which a caller and the program talk. The caller
 * writes the inputs' sizes and calls `prepare`, unless they are as before; then writes the inputs where
 * their cells say and calls `run`. An output's cell is followed by one for each of its dimensions.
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
  /** The values of the symbols that stand for addresses: within the weights, or within the arena. */
  readonly addresses: ReadonlyMap<Dim, Dim>;
  /** The symbol for the part of a kernel that a thread has taken. It is 0 in a kernel that is not shared. */
  readonly part: Dim;
  readonly weights: WeightLayout;
  readonly headerBytes: number;
  /** What `prepare` extends the arena to, where that is the same for all inputs. */
  readonly arenaBytes?: number;
}

/** Lays the slots out one after another from `start`, and returns where each begins and where the last ends. */
function layOutSlots(code: Code, slots: readonly Tenant[][], start: number): Dim[] {
  const bounds: Dim[] = [start];
  for (const [i, slot] of slots.entries()) {
    const distinct = new Map(
      slot.map((tenant) => [[tenant.buffer.dtype, ...tenant.shape.map(dim.keyOf)].join(), tenant]),
    );
    const size = [...distinct.values()].map(({ buffer, shape }) => bytesFor(buffer.dtype, shape)).reduce(e.max);
    bounds.push(code.symbol(asAddress(e.add(e.cast(e.size(bounds[i]), 'float64'), size))));
  }
  return bounds;
}

/** Gives the symbols their values from the inputs' sizes, which may be such as `2*T + 1`. */
function readSizes(sizes: readonly Dim[], header: Header): Block {
  const [code, bound] = [new Code(), new Set<Dim>()];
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

export function scheduleProgram(graph: Region, machine: Machine): Program {
  const sizes = [...new Set(graph.params.flatMap(({ shape }) => shape.filter((size) => typeof size !== 'number')))];
  const part = partSymbol(machine.threads);
  const lowering = new GraphLowering(machine, new Set(sizes.flatMap(dim.symbolsOf)), (code, memory) =>
    cpuScheduler({ code, memory, machine, part }),
  );
  const { memory, fuser, code, prologue, header } = lowering;

  const inputViews = graph.params.map(({ dtype, shape }) => lowering.allocate(dtype, shape));
  const homes = graph.results.map((result) => once(() => lowering.allocate(result.dtype, result.shape)));
  const results = lowering.region(
    graph,
    graph.params.map(({ shape }, i) => viewOf(inputViews[i], shape)),
    homes,
  );
  const outputViews = results.map((result, i): View => {
    const { view, shape } = result;
    if (view && !view.buffer.constant && isDense(view, shape)) return view;
    fuser.write(result, homes[i]());
    return homes[i]();
  });

  header.take(sizes.length);
  const inputs = graph.params.map(({ dtype, shape }) => ({ dtype, shape, cell: header.take() }));
  const outputs = graph.results.map(({ dtype, shape }) => ({ dtype, shape, cell: header.take(1 + shape.length) }));
  for (const [i, { dtype, shape, cell }] of outputs.entries()) {
    const { buffer, offset } = outputViews[i];
    header.write(code, cell, [dim.add(buffer.address, dim.mul(offset, bytesPerElement(dtype))), ...shape]);
  }

  const statements = tieWeights(code.statements, memory.packedTables);
  const lifetimes = lifetimesIn(
    statements,
    memory.backing,
    inputViews.map((view) => view.buffer),
    outputViews.map((view) => view.buffer),
  );
  const tenants = [...memory.planned].map(([buffer, shape]) => ({ buffer, shape, lifetime: lifetimes.get(buffer) }));
  const living = tenants.flatMap(({ lifetime, ...tenant }) => (lifetime ? [{ ...tenant, ...lifetime }] : []));
  const fixed = placeFixed(living.filter(({ shape }) => staticShape(shape)));
  const slots = shareSlots(living.filter(({ shape }) => !staticShape(shape)));
  const weights = layOutWeights(lifetimes.keys());

  const firstBound = header.take(slots.length + 1);
  const headerBytes = aligned(4 * header.cells);
  const bounds = layOutSlots(prologue, slots, headerBytes + fixed.bytes);
  const addresses = new Map<Dim, Dim>(tenants.map(({ buffer }) => [buffer.address, 0]));
  for (const [buffer, offset] of weights.offsets) addresses.set(buffer.address, offset);
  for (const [buffer, offset] of fixed.offsets) addresses.set(buffer.address, headerBytes + offset);
  for (const [i, slot] of slots.entries()) for (const { buffer } of slot) addresses.set(buffer.address, bounds[i]);

  prologue.extend(e.size(bounds[slots.length]));
  header.write(prologue, firstBound, bounds);
  for (const [i, { cell }] of inputs.entries()) header.write(prologue, cell, [inputViews[i].buffer.address]);
  const shapesKnown = outputs.every(({ shape }) => memory.followsFromInputs(shape));
  if (shapesKnown) for (const { cell, shape } of outputs) header.write(prologue, cell + 1, shape);

  const [start, layout] = [readSizes(sizes, header), new Code()];
  for (const i of range(slots.length, 1)) layout.bind(bounds[i], header.read(firstBound + i));
  layout.bind(memory.top, e.size(bounds[slots.length]));
  const prepare = [...start, ...prologue.statements];
  const body = machine.threads > 1 ? shareKernels(statements, part, machine.threads) : statements;
  const run = [...start, ...layout.statements, ...body];
  const arenaBytes = slots.length === 0 ? headerBytes + fixed.bytes : undefined;
  return {
    machine,
    sizes,
    inputs,
    outputs,
    shapesKnown,
    prepare,
    run,
    addresses,
    part,
    weights,
    headerBytes,
    arenaBytes,
  };
}

export function verifyProgram({ prepare, run, addresses, part }: Program): void {
  for (const block of [prepare, run]) verifyLoops(block, [...addresses.keys(), part]);
}

function once<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => {
    made ??= make();
    return made;
  };
}
