// Caches that grow in place. Where an output is an input with more joined to its end, the two share their memory, which
// the caller provides with room to spare in each row. The call then writes only what is new.
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Region, Value } from '../../ir/graph.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import { Concat, If } from '../../ops/index.ts';
import type { CacheCells } from '../../runtime/manifest.ts';
import { type Memory, newBuffer } from './buffers.ts';
import type { Header } from './header.ts';
import type { LayoutCode } from './state.ts';
import { denseView, type View } from './view.ts';

export interface CacheView {
  readonly view: View;
  /** The axis that grows, and the length that there is room for. */
  readonly axis: number;
  readonly capacity: Dim;
}

/** How a value of a region comes from one of its parameters, in at least one branch. */
interface Growth {
  readonly param: number;
  readonly axis: number;
  readonly length: Dim;
  readonly joined: Value;
  /** The results of the Ifs that it passes through. */
  readonly merged: readonly Value[];
}

function growthOf(value: Value): Growth | undefined {
  const { producer, region } = value;
  if (producer?.is(Concat)) {
    const { axis } = producer.attrs;
    const param = region.params.indexOf(producer.input(0));
    return param < 0 ? undefined : { param, axis, length: value.shape[axis], joined: value, merged: [] };
  }
  if (producer?.op !== If) return undefined;
  for (const { results } of producer.regions) {
    const result = results[producer.outputs.indexOf(value)];
    const growth = result && results.indexOf(result) === results.lastIndexOf(result) ? growthOf(result) : undefined;
    // The condition comes before what the branches capture.
    const param = growth ? region.params.indexOf(producer.input(growth.param + 1)) : -1;
    if (growth && param >= 0) return { ...growth, param, merged: [...growth.merged, value] };
  }
  return undefined;
}

/** Whether some output is an input with more joined to its end. */
export const isDecoder = ({ results }: Region): boolean => results.some(growthOf);

type Found = Growth & { readonly output: number };

function findCaches({ params, results }: Region, memory: Memory): Found[] {
  const found: Found[] = [];
  for (const [output, result] of results.entries()) {
    const growth = growthOf(result);
    if (!growth || found.some(({ param }) => param === growth.param)) continue;
    // An input of one length cannot be fed what came out.
    const isOpen = typeof params[growth.param].shape[growth.axis] !== 'number';
    if (isOpen && memory.followsFromInputs([growth.length])) found.push({ ...growth, output });
  }
  return found;
}

function viewWithRoom({ shape }: Value, buffer: Buffer, axis: number): CacheView {
  const capacity = dim.fresh();
  return { view: denseView(buffer, shape.with(axis, capacity)), axis, capacity };
}

export class Caches {
  /** For the inputs that are caches, and for the values that they become. */
  readonly views = new Map<Value, CacheView>();
  /** The buffers that point to an input's memory, or may. */
  readonly pointers: ReadonlySet<Buffer>;
  readonly cells: Omit<CacheCells, 'start'>;
  readonly #found: readonly Found[];
  readonly #params: readonly Value[];
  /** Every input is read where its cell says, so that one which is fed again and again need be copied in only once. */
  readonly #inputs: readonly Buffer[];

  /** Gives nothing where the graph has none. */
  static of(graph: Region, memory: Memory, header: Header): Caches | undefined {
    const found = findCaches(graph, memory);
    return found.length > 0 ? new Caches(graph.params, found, memory, header) : undefined;
  }

  private constructor(params: readonly Value[], found: readonly Found[], memory: Memory, header: Header) {
    this.#params = params;
    this.#found = found;
    this.#inputs = params.map(({ dtype }) => newBuffer(dtype));
    for (const { param, axis, joined, merged } of found) {
      const shared = viewWithRoom(params[param], this.#inputs[param], axis);
      this.views.set(params[param], shared).set(joined, shared);
      for (const value of merged) this.views.set(value, viewWithRoom(value, memory.growable(value.dtype), axis));
    }
    this.pointers = new Set([...this.#inputs, ...[...this.views.values()].map(({ view }) => view.buffer)]);
    const caches = found.map(({ param: input, output, axis }) => ({
      input,
      output,
      axis,
      lengthCell: header.take(),
      capacityCell: header.take(),
    }));
    this.cells = { caches, segmentBytes: header.take() };
  }

  grows(output: number): boolean {
    return this.#found.some((cache) => cache.output === output);
  }

  /** The inputs as the program reads them, given where they lie unless the caller says otherwise. */
  asRead(inputs: readonly View[], memory: Memory): View[] {
    return inputs.map((view, i) => {
      memory.backing.set(this.#inputs[i], [view.buffer]);
      return { ...view, buffer: this.#inputs[i] };
    });
  }

  layOut({ header, prepare, run }: LayoutCode, inputs: readonly { readonly cell: number }[]): void {
    for (const [i, { cell }] of inputs.entries()) run.bind(this.#inputs[i].address, header.read(cell));
    for (const [i, { input, lengthCell, capacityCell }] of this.cells.caches.entries()) {
      header.write(prepare, lengthCell, [this.#found[i].length]);
      run.bind((this.views.get(this.#params[input]) as CacheView).capacity, header.read(capacityCell));
    }
  }
}
