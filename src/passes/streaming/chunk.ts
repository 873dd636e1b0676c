// The graph for one chunk, as it is built: what has become of each value, and the state so far.

import { getOrInsert } from '../../base/arrays.ts';
import { option } from '../../base/option-names.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import { dimsIn, type Shape, symbolsIn, tensorType } from '../../ir/types.ts';
import { arithmetic, countTo, Extents, reshape, sizeOf, sliceAxis } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { isZeros } from '../facts.ts';
import { uniformValue } from '../match.ts';
import type { AnyLength } from './any-length.ts';
import { plainAxis } from './axes.ts';
import { extentAmong } from './by-hand.ts';
import { Clock } from './clock.ts';
import { Ending } from './ending.ts';
import {
  type Built,
  cannotStream,
  divideStep,
  END,
  type Flow,
  type Padding,
  type Schedule,
  type State,
  type Timed,
} from './flow.ts';
import type { TimeAxes } from './time-axis.ts';

export interface ChunkOptions extends Schedule {
  readonly axes: TimeAxes;
  /** The number of steps in the whole sequence: a symbol, unless the model fixes its length. */
  readonly steps: dim.Dim;
  /** The input positions that the whole sequence has beyond those steps. */
  readonly remainder: number;
  /** The input positions in a chunk. */
  readonly length: dim.Dim;
  readonly sizes: AnyLength;
  /** Whether every call will take the same number of steps, so that the sequence may end in the middle of one. */
  readonly hasFixedChunks: boolean;
}

/** A size with a name that none of the model's inputs uses. */
export function unusedSize({ graph }: Model, wanted: string): dim.Dim {
  const taken = new Set(graph.params.flatMap(({ type }) => symbolsIn(type)));
  let name = wanted;
  while (taken.has(dim.named(name))) name += '_';
  return dim.named(name);
}

/** A window that slides along time, over a sequence with `before` positions of `fill` ahead of it. */
export interface Window {
  readonly span: number;
  readonly stride: number;
  readonly before?: number;
  readonly fill?: Padding;
}

export class Chunk {
  readonly b = new Builder();
  readonly flows = new Map<Value, Flow>();
  readonly states: State[] = [];
  readonly ending: Ending;
  readonly clock = new Clock(this.b, () =>
    Object.assign(this.addState('int64', [1], undefined, ''), { doc: 'the steps taken, as far as that matters' }),
  );
  /** The first timed input. */
  readonly first: Timed;
  readonly steps: dim.Dim;
  readonly priming: number;
  /** The further steps of priming with which no result of padding alone would hold up those after it. */
  primingWanted = 0;
  /** Whether any value is timed otherwise than under `keepsLag`. */
  isHurried = false;
  readonly #keepsLag: boolean;
  readonly #model: Model;
  readonly #sizes = new Extents(this.b);
  readonly #known = new Set<dim.Dim>();
  readonly #withoutLead = new Map<Timed, Timed>();

  constructor(model: Model, options: ChunkOptions) {
    const { axes, step, steps, remainder, priming, length, sizes } = options;
    this.ending = new Ending(this.b, sizes, options);
    this.priming = priming;
    this.#keepsLag = options.keepsLag;
    this.#model = model;
    this.steps = steps;
    for (const [i, param] of model.graph.params.entries()) {
      const axis = axes.get(i);
      const type = axis === undefined ? param.type : tensorType(param.dtype, param.shape.with(axis, length));
      const value = this.b.region.addParam(type, param.name);
      if (type.kind === 'tensor' && type.shape) this.#sizes.of(value);
      for (const symbol of symbolsIn(type)) this.#known.add(symbol);
      const timed = axis !== undefined && {
        ...plainAxis(axis),
        value,
        source: param,
        shape: param.shape,
        step,
        delay: priming * step,
        tail: remainder,
      };
      this.flows.set(param, timed ? { kind: 'timed', ...timed } : { kind: 'steady', value });
    }
    this.first = [...this.flows.values()].find((flow) => flow.kind === 'timed') as Timed;
  }

  /** Constants and sizes are made anew where they are read, since a chunk's shape is not the sequence's. */
  flowOf(source: Value): Flow {
    const flow = this.flows.get(source);
    if (flow) return flow;
    if (this.ending.sizes.dependsOnLength(source)) cannotStream('it depends on the length of the sequence');
    const sizes = source.type.kind === 'tensor' ? dimsIn(source.type) : undefined;
    const built = () =>
      ops.castTo(this.b, reshape(this.b, this.vector(sizes ?? []), source.shape.map(Number)), source.dtype);
    const value = source.constant ? this.b.constant(source.constant, source.name) : built();
    this.flows.set(source, { kind: 'steady', value });
    return { kind: 'steady', value };
  }

  /** The same, for a value that is needed. */
  need(source: Value): Built {
    const flow = this.flowOf(source);
    if (flow.kind === 'unstreamable') throw flow;
    if (flow.kind === 'paired') throw flow.refusal;
    return flow;
  }

  /** A value that is the same for every chunk. */
  steady(source: Value, role = 'an operand'): Value {
    const flow = this.need(source);
    return flow.kind === 'steady' ? flow.value : cannotStream(`${role} depends on the sequence`);
  }

  /** A value along whose time axis a node is about to work. */
  sequence(source: Value): Timed {
    const flow = this.need(source);
    if (flow.kind !== 'timed')
      cannotStream('it takes the sequence together with something of its own length, or made from all of it');
    return flow.outer === 1 && flow.inner === 1
      ? flow
      : cannotStream('it works along an axis that holds more than time');
  }

  growsWithTime = (extent: dim.Dim): boolean => dim.dependsOn(extent, this.steps);

  /** Asks for a longer step, where that would make a size a plain multiple of the steps. */
  regroupFor(extent: dim.Dim): void {
    for (const atom of dim.atomsOf(extent)) {
      if (atom.kind === 'symbol' || !this.growsWithTime(dim.fromAtom(atom))) continue;
      for (const operand of atom.operands) this.regroupFor(operand);
      const [dividend, divisor] = atom.operands;
      const slope = dim.slopeOf(dividend, this.steps);
      if (atom.kind === 'floorDiv' && typeof divisor === 'number' && typeof slope === 'number')
        divideStep(Math.abs(slope), divisor);
    }
  }

  /** The number that all of a value is made of, whatever the length of the sequence: a padding, say. */
  fillOf(source: Value): number | undefined {
    let element = source;
    while (element.producer?.op.moves || element.producer?.op === ops.Expand) element = element.producer.input(0);
    if (element.constant && this.ending.sizes.dependsOnLength(element)) return undefined;
    return uniformValue(source) ?? (isZeros(source) ? 0 : undefined);
  }

  /** A number of positions, which must not depend on the sequence. */
  amount(extent: dim.Dim | undefined, what: string): number {
    return typeof extent === 'number' ? extent : cannotStream(`${what} is not fixed`);
  }

  /** Sizes that follow from the inputs, as an int64 vector. */
  vector(extents: readonly dim.Dim[]): Value {
    if (extents.some(this.growsWithTime)) cannotStream('it depends on the length of the sequence');
    const plain = extents.map((extent) => dim.broadcastParts(extent).reduce(dim.max));
    const isKnown = (extent: dim.Dim) => dim.symbolsOf(extent).every((symbol) => this.#known.has(symbol));
    if (!plain.every((extent) => isKnown(extent) && !dim.keyOf(extent).includes('broadcast(')))
      cannotStream(
        'it needs a size that does not follow from the inputs',
        `Fix the batch with ${option('shapes')} or ${option('dims')}.`,
      );
    return this.#sizes.vector(plain);
  }

  /** The number of positions in this chunk, of something with so many in a step. */
  length(step: number): Value {
    const { value, axis, step: own } = this.first;
    return this.b.op(ops.Mul, [this.b.op(ops.Div, [sizeOf(this.b, value, axis), own]), step]);
  }

  /** One that keeps all of a sequence, `grown`, is open on the time axis of that. */
  addState(dtype: Value['dtype'], sizes: Shape, initial: Tensor | undefined, role: string, grown?: Timed): State {
    const fed = [...this.#model.inputs.keys()];
    const hint = `Fix the batch with ${option('shapes')} or ${option('dims')}.`;
    const shape = sizes.map(
      (extent) =>
        (this.growsWithTime(extent) ? undefined : extentAmong(this.#model, fed, extent)) ??
        cannotStream('the size of its state is not that of any input', hint),
    );
    const extents = shape.map((extent) =>
      typeof extent === 'number'
        ? extent
        : dim.mul(this.b.region.params[extent.input].shape[extent.axis], extent.times ?? 1),
    );
    if (grown) extents[grown.axis] = unusedSize(this.#model, grown.step === 1 ? 'past' : `past_by_${grown.step}`);
    const owner = this.b.sources[0]?.name;
    const param = this.b.region.addParam(tensorType(dtype, extents));
    const state = { param, shape, grows: grown !== undefined, initial, doc: owner ? `${role} of ${owner}` : role };
    this.states.push(state);
    return state;
  }

  /** State that starts as a steady value, or as zeros. `current` is what it holds as the chunk begins. */
  carry(start: Value | undefined, dtype: Value['dtype'], sizes: Shape): { state: State; current: Value } {
    const isKnown = !start || isZeros(start) || start.constant !== undefined;
    const state = this.addState(dtype, sizes, start?.constant, 'the state');
    if (isKnown) return { state, current: state.param };
    return { state, current: this.atFirst(this.steady(start, 'its initial state'), state) };
  }

  /** The value in the stream's first chunk, and in later ones what the state holds. */
  atFirst(value: Value, { param }: State): Value {
    return this.b.op(ops.Where, [this.b.op(ops.Equal, [this.clock.stepsTaken(1), 0]), value, param]);
  }

  /** The same sequence, with `fill` for its warm-up positions. */
  precededBy(x: Timed, fill: number): Timed {
    if (x.delay === 0) return x;
    return { ...x, value: this.b.op(ops.Where, [this.clock.isReal(x, x.value.rank - 1 - x.axis), x.value, fill]) };
  }

  /** The chunk, after the `count` positions before it. Those before the sequence are `fill`, where that is given. */
  withHistory(x: Timed, count: number, fill?: Padding): Value {
    const { b } = this;
    if (typeof fill === 'string') return this.#paddedWithItself(x, count, fill);
    const { value } = fill === undefined ? x : this.precededBy(x, fill);
    if (count === 0) return value;
    if (x.outer !== 1 || x.inner !== 1) cannotStream('it has to wait for an axis that holds more than time');
    const initial = fill === undefined || Object.is(fill, 0) ? undefined : Tensor.scalar(value.dtype, fill);
    const state = this.addState(value.dtype, x.shape.with(x.axis, count), initial, 'the history');
    const joined = b.op(ops.Concat, [state.param, value], { axis: x.axis });
    state.next = b.op(ops.Slice, [joined, [-count], [END], [x.axis]]);
    return joined;
  }

  #paddedWithItself(x: Timed, count: number, mode: Exclude<Padding, number>): Value {
    const { b } = this;
    const { add, sub, mul, min, max } = arithmetic(b);
    const joined = this.withHistory(x, count);
    const length = sizeOf(b, joined, x.axis);
    const positions = countTo(b, length);
    const start = add(this.clock.startOf(x, count), count);
    const taken = max(positions, mode === 'edge' ? start : sub(mul(start, 2), positions));
    return b.op(ops.Gather, [joined, min(taken, sub(length, 1))], { axis: x.axis });
  }

  /** The chunk, after all the positions that the stream has had: a state that grows. */
  withPast(x: Timed): Value {
    const state = this.addState(x.value.dtype, x.shape.with(x.axis, 0), undefined, 'the cache', x);
    state.next = this.b.op(ops.Concat, [state.param, x.value], { axis: x.axis });
    return state.next;
  }

  /** Asked where a value could come earlier than under `keepsLag`. */
  mayHurry(): boolean {
    this.isHurried = !this.#keepsLag;
    return this.isHurried;
  }

  /** The timing of a window's results. Their `value` is still what it is to slide over, with no padding. */
  windowed(x: Timed, { span, stride, before = 0, fill }: Window): Timed {
    const { b } = this;
    const step = divideStep(x.step, stride);
    // The last position of the sequence that the first window reads, if only to copy it into the padding.
    const copied = typeof fill === 'string' && before > 0 ? (fill === 'edge' ? 0 : before) : -Infinity;
    const awaited = span < stride && !this.mayHurry() ? stride : span;
    const last = Math.max(awaited - 1 - before, copied);
    const earliest = Math.floor((x.delay + last) / stride);
    this.primingWanted += Math.ceil(Math.max(-earliest, 0) / step);
    const delay = Math.max(earliest, 0);
    const history = delay * stride + before - x.delay;
    const joined = this.withHistory(x, Math.max(history, 0), before > 0 ? fill : undefined);
    // A window that is shorter than its stride may skip the chunk's first positions, and a late one may skip its last.
    const spare = history - (span - 1);
    const value =
      history < 0 || spare > 0
        ? b.op(ops.Slice, [joined, [Math.max(-history, 0)], [spare > 0 ? -spare : END], [x.axis]])
        : joined;
    const tail = delay + 1 + Math.floor((x.tail - x.delay + before - span) / stride);
    return { ...x, value, step, delay, tail };
  }

  /** The same sequence, `count` positions later. */
  delayed(x: Timed, count: number, fill?: number): Timed {
    if (count <= 0) return x;
    const value = sliceAxis(this.b, this.withHistory(x, count, fill), x.axis, 0, -count);
    return { ...x, value, delay: x.delay + count, tail: x.tail + count };
  }

  /** The same sequence, with its leading padding in the stream itself. */
  plain(x: Timed): Timed {
    const { lead } = x;
    if (!lead) return x;
    const { count, fill } = lead;
    const bare = { ...x, lead: undefined };
    return getOrInsert(this.#withoutLead, x, () =>
      typeof fill === 'number' && x.delay > 0 && !this.mayHurry()
        ? { ...this.delayed(bare, count, fill), delay: x.delay }
        : this.windowed(bare, { span: 1, stride: 1, before: count, fill }),
    );
  }

  /** The same sequence, with nothing in the stream that a crop of its end may yet take back. */
  settled(x: Timed): Timed {
    const plain = this.plain(x);
    return this.delayed(plain, -plain.tail);
  }

  /** Sequences of one rate, made to wait for the latest of them. */
  aligned(sequences: readonly Timed[]): Timed[] {
    const plain = sequences.map((x) => this.plain(x));
    const [first] = plain;
    const differs = (x: Timed) => x.step !== first.step || x.outer !== first.outer || x.inner !== first.inner;
    if (plain.some(differs)) cannotStream('its operands advance at different rates');
    const delay = Math.max(...plain.map((x) => x.delay));
    return plain.map((x) => this.delayed(x, delay - x.delay));
  }
}
