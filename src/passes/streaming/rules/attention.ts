// Sums over the keys that a mask lets each query see. The queries are those of the chunk. The keys are kept: the last
// few where the mask limits the history, and otherwise all of them, in a state that grows.
import type * as dim from '../../../dim/index.ts';
import { type Node, producerOf, type Value } from '../../../ir/graph.ts';
import { arithmetic, type Size, sizeOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type Element, HIDDEN, isHidden } from '../../elements.ts';
import { regroups } from '../axes.ts';
import type { Chunk } from '../chunk.ts';
import { cannotStream, type Flow, type Timed } from '../flow.ts';
import { assertNoneWithin } from './assertions.ts';
import { type Role, resultAxis, type Term, Terms, takesAll, takesShape, timeAxesOf } from './pairs.ts';
import { Span, shapeWith } from './positions.ts';
import { mayHideRow, type Reach, reachOf } from './reach.ts';

/** The queries or the keys. */
interface Side {
  /** Any sequence on this side, at the delay that they are all brought to. Its `value` is not for use. */
  readonly timing: Timed;
  readonly span: Span;
  /** The terms that come from the stream, over the span. */
  readonly values: ReadonlyMap<Term, Value>;
}

const softmaxOf = ({ value, operands }: Term) => operands && producerOf(value, ops.Softmax);

/** The sequences on one side that come from the stream, and one that tells its timing even if there are none. */
function sequencesOn(chunk: Chunk, terms: readonly Term[], role: Role) {
  const timed = terms.filter(({ value, roles }) => {
    const flow = chunk.flows.get(value);
    return flow?.kind === 'timed' && roles[flow.axis] === role;
  });
  if (timed.length === 0) cannotStream('it sums over time');
  const ready = ({ value }: Term) => chunk.settled(chunk.sequence(value));
  const fed = new Map(timed.filter(({ operands }) => !operands).map((term) => [term, ready(term)]));
  const [first = ready(timed[0])] = fed.values();
  if ([...fed.values()].some(({ step }) => step !== first.step))
    cannotStream('its operands advance at different rates');
  return { fed, first, delay: Math.max(first.delay, ...[...fed.values()].map(({ delay }) => delay)) };
}

const atDelay = (x: Timed, delay: number): Timed => ({ ...x, delay, tail: x.tail + delay - x.delay });

/** The queries wait for the last key that they see. */
function sidesOf(chunk: Chunk, terms: readonly Term[], { ahead, behind }: Reach): Record<Role, Side> {
  const { b, ending, clock } = chunk;
  const { add, sub, mul } = arithmetic(b);
  const queries = sequencesOn(chunk, terms, 'query');
  const keys = sequencesOn(chunk, terms, 'key');
  const { step } = keys.first;
  if (queries.first.step !== step) cannotStream('its queries and its keys advance at different rates');
  const delay = Math.max(queries.delay, keys.delay + ahead);
  const history = delay - keys.delay + behind;
  const grows = history === Infinity;
  const own = sizeOf(b, queries.first.value, queries.first.axis);

  // A key outside the sequence has no weight, but it might be NaN.
  const kept = (given: Timed) => {
    const x = ending.followedBy(chunk.delayed(given, keys.delay - given.delay), 0);
    return grows ? chunk.withPast(chunk.precededBy(x, 0)) : chunk.withHistory(x, history, 0);
  };
  const keyValues = new Map([...keys.fed].map(([term, x]) => [term, kept(x)]));
  const [some] = keyValues.values();
  const past = (): Size => (grows ? mul(clock.stepsTaken(Infinity), step) : history);
  const length = some ? sizeOf(b, some, keys.first.axis) : add(past(), own);
  const keyTiming = atDelay(keys.first, keys.delay);
  const queryTiming = atDelay(queries.first, delay);
  return {
    key: {
      timing: keyTiming,
      span: new Span(chunk, keyTiming, length, grows ? sub(length, own) : history),
      values: keyValues,
    },
    query: {
      timing: queryTiming,
      span: new Span(chunk, queryTiming, own),
      values: new Map([...queries.fed].map(([term, x]) => [term, chunk.delayed(x, delay - x.delay).value])),
    },
  };
}

/** Builds terms for the queries and the keys in hand. */
class TermBuilder {
  readonly #chunk: Chunk;
  readonly #reach: Reach;
  readonly #sides: Record<Role, Side>;
  readonly #built = new Map<Term, Value>();

  constructor(chunk: Chunk, terms: readonly Term[], reach: Reach) {
    this.#chunk = chunk;
    this.#reach = reach;
    this.#sides = sidesOf(chunk, terms, reach);
    for (const term of terms) this.#built.set(term, term.operands ? this.#recomputed(term) : this.#given(term));
  }

  get queries(): Timed {
    return this.#sides.query.timing;
  }

  of(term: Term): Value {
    return this.#built.get(term) as Value;
  }

  /** With `fill` for the keys outside the sequence. */
  masked(term: Term, fill: number): Value {
    return this.#sides.key.span.masked(this.of(term), term.roles.indexOf('key'), fill);
  }

  /** Scores that are about to be compared. Where a finite mask hides a whole row, the model sees every key again. */
  scores(term: Term): Value {
    const { b } = this.#chunk;
    const scores = this.masked(term, -Infinity);
    if (!mayHideRow(term, this.#reach)) return scores;
    const best = b.op(ops.ReduceMax, [scores, [term.roles.indexOf('key')]]);
    const flags = {
      ...this.queries,
      axis: term.roles.indexOf('query'),
      value: b.op(ops.Less, [best, HIDDEN / 2]),
    };
    assertNoneWithin(
      this.#chunk,
      flags,
      'the mask hides every key from a position, which then attends to later ones too',
    );
    return scores;
  }

  /** A term with a fixed length on a time axis is a table, with an entry for each position. */
  #given(term: Term): Value {
    const { query, key } = this.#sides;
    const streamed = timeAxesOf(this.#chunk.flows.get(term.value));
    const whole = query.values.get(term) ?? key.values.get(term) ?? this.#chunk.steady(term.value);
    return term.roles.reduce(
      (value, role, axis) => (role && !streamed.includes(axis) ? this.#sides[role].span.entriesOf(value, axis) : value),
      whole,
    );
  }

  #recomputed(term: Term): Value {
    const { b } = this.#chunk;
    const { value, roles, operands = [] } = term;
    const node = value.producer as Node;
    const spans = roles.map((role) => role && this.#sides[role].span);
    const inputs = operands.map((operand) => operand && this.of(operand));
    const shape = () => shapeWith(this.#chunk, value.shape, (axis) => spans[axis]?.length);
    if (node.op === ops.Range) return (spans[0] as Span).countedBy(node);
    if (takesAll(node)) return inputs[0] as Value;
    if (regroups(node.op)) return b.op(ops.Reshape, [inputs[0], shape()]);
    if (takesShape(node)) return b.copy(node, [...inputs, shape()])[0];
    return b.copy(node, softmaxOf(term) ? [this.scores(operands[0] as Term)] : inputs)[node.outputs.indexOf(value)];
  }
}

const isZero = (element: Element): boolean => element === 0;

/** A MatMul, a ReduceSum or a ReduceMax over one time axis of pairs, or nothing for any other node. */
export function streamOverKeys(chunk: Chunk, node: Node<unknown>): Flow[] | undefined {
  const isMax = node.op === ops.ReduceMax;
  if (node.op !== ops.MatMul && node.op !== ops.ReduceSum && !isMax) return undefined;
  const factors = node.op === ops.MatMul ? node.operands : [node.input(0)];
  const at = factors.findIndex((factor) => chunk.flows.get(factor)?.kind === 'paired');
  const pairs = at < 0 ? [] : timeAxesOf(chunk.flows.get(factors[at]));
  const [axis, ...more] = pairs.flatMap((own) => resultAxis(node, at, own) ?? []);
  if (axis === undefined || more.length > 0) return undefined;

  const terms = new Terms(chunk);
  const operands = factors.map((factor, i) => {
    const roleOn = (extent: dim.Dim, own: number): Role | undefined => {
      const carried = resultAxis(node, i, own);
      if (carried === undefined) return node.op === ops.MatMul || pairs.includes(own) ? 'key' : undefined;
      return carried === axis && extent !== 1 ? 'query' : undefined;
    };
    return terms.of(factor, factor.shape.map(roleOn));
  });
  const softmaxes = terms.all.filter(softmaxOf);
  if (softmaxes.some((term) => term.roles[softmaxOf(term)?.attrs.axis ?? -1] !== 'key'))
    cannotStream('it normalises its scores along another axis than the one that it sums over');
  const reaches = [
    reachOf(operands[at], isMax ? isHidden : isZero),
    ...softmaxes.map((softmax) => reachOf(softmax, isZero)),
  ];
  const ahead = Math.max(...reaches.map((reach) => reach.ahead));
  if (ahead === Infinity)
    cannotStream('it attends to the whole sequence: no mask that follows from the positions hides the later ones');

  const built = new TermBuilder(chunk, terms.all, { ahead, behind: Math.max(...reaches.map(({ behind }) => behind)) });
  const weights = operands[at];
  const summed = isMax ? built.scores(weights) : built.masked(weights, 0);
  const rest = node.inputs.slice(factors.length).map((operand) => operand && chunk.steady(operand));
  const [value] = chunk.b.copy(node, [...operands.map((term) => built.of(term)).with(at, summed), ...rest]);
  return [{ ...built.queries, axis, value }];
}
