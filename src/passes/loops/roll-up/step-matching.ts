// Proves that earlier code repeats a pattern, one step at a time from the last to the first.
import { complete } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as dim from '../../../dim/index.ts';
import { evaluateNode } from '../../../interp/interpret.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { staticShape } from '../../../ir/types.ts';
import { mapElements } from '../../../ops/elementwise/define.ts';
import * as ops from '../../../ops/index.ts';
import { isZeros, sameValue } from '../../facts.ts';
import { sameShape, uniformValue } from '../../match.ts';
import { repeatedIn } from '../../simplify/no-ops.ts';
import { alike, type Pattern } from './chains.ts';

/** What stands in one step for each value of the pattern. */
export type StepMatch = ReadonlyMap<Value, Value>;

/** Bounds the search among the orders of commuting operands. */
const TRIES_PER_NODE = 50;
/** How far a constant that another tool folded may be from ours. */
const FOLDING_TOLERANCE = 1e-6;

const broadcastsTo = (small: Value, large: Value): boolean =>
  small.rank <= large.rank &&
  small.shape.every((extent, axis) => {
    const full = large.shape[axis + large.rank - small.rank];
    return extent === full || (dim.equal(extent, full) !== false ? dim.broadcast(extent, full) === full : extent === 1);
  });

function sameWhenBroadcast(a: Value, b: Value): boolean {
  const fill = uniformValue(a);
  return (fill !== undefined && fill === uniformValue(b)) || sameValue(repeatedIn(a) ?? a, repeatedIn(b) ?? b);
}

/** Whether repeating an operand of `twin` to the shape that it has in `node` would only repeat the result. */
function commutesWithBroadcast(node: Node, twin: Node, position: number): boolean {
  if (node.op.elementwise) return true;
  const full = node.operands[position];
  const small = twin.operands[position];
  const isProduct = node.op === ops.MatMul || (node.op === ops.Gemm && !node.attrs.transA);
  const axis = isProduct ? full.rank - 1 : node.is(ops.Split) || node.is(ops.Concat) ? node.attrs.axis : undefined;
  return (
    (position === 0 || node.op === ops.Concat) &&
    axis !== undefined &&
    full.rank === small.rank &&
    full.shape[axis] === small.shape[axis]
  );
}

/**
 * A first step may be folded: simplified for an initial state that is smaller than the later ones, or zeros, or
 * another constant. Each value of the pattern then equals its match, broadcast.
 */
type Folding = 'none' | 'zeros' | 'constant';

/** Matches one step, from its results back. */
class Matcher {
  readonly found = new Map<Value, Value>();
  /** Values of the pattern that were folded: to that constant, or away as a zero. */
  readonly #folded: (readonly [Value, Tensor | 0])[] = [];
  readonly #pattern: Pattern;
  readonly #nodes: ReadonlySet<Node | undefined>;
  readonly #invariants: ReadonlySet<Value>;
  readonly #folding: Folding;
  #tries: number;

  constructor(pattern: Pattern, invariants: ReadonlySet<Value>, folding: Folding) {
    this.#pattern = pattern;
    this.#nodes = new Set(pattern.nodes);
    this.#invariants = invariants;
    this.#folding = folding;
    this.#tries = TRIES_PER_NODE * pattern.nodes.length;
  }

  /** `later` counts the steps after this one, the first of which is `next`. */
  matches(next: StepMatch, later: number): boolean {
    const { state, leaves, readouts } = this.#pattern;
    const readout = readouts?.at(-1 - later);
    return (
      state.every(({ before, after }) => this.#match(after, next.get(before) as Value, false)) &&
      (!readouts || (readout !== undefined && this.#match(readouts[readouts.length - 1], readout, false))) &&
      leaves.every((leaf) => this.found.has(leaf) || this.#invariants.has(leaf)) &&
      this.#foldsAgree()
    );
  }

  #isState = (value: Value): boolean => this.#pattern.state.some(({ before }) => before === value);

  #match(value: Value, actual: Value, mayBroadcast: boolean): boolean {
    if (this.#tries-- < 0 || value.dtype !== actual.dtype) return false;
    if (!sameShape(value, actual) && !(this.#folding !== 'none' && mayBroadcast && broadcastsTo(actual, value)))
      return false;
    if (this.#invariants.has(value)) return sameValue(value, actual);
    const known = this.found.get(value);
    if (known) return sameWhenBroadcast(known, actual);
    const node = value.producer;
    const holds =
      node && this.#nodes.has(node)
        ? this.#matchNode(node, value, actual, mayBroadcast)
        : this.#isState(value) || sameShape(value, actual);
    if (holds) this.found.set(value, actual);
    return holds;
  }

  #matchNode(node: Node, value: Value, actual: Value, mayBroadcast: boolean): boolean {
    const twin = actual.producer;
    if (twin && alike(node, twin) && node.outputs.indexOf(value) === twin.outputs.indexOf(actual)) {
      const orders = node.op.commutative ? [twin.operands, twin.operands.reverse()] : [twin.operands];
      const matchAll = (operands: readonly Value[]) =>
        node.operands.every((operand, i) => this.#match(operand, operands[i], commutesWithBroadcast(node, twin, i)));
      if (orders.some((operands) => this.#attempt(() => matchAll(operands)))) {
        for (const [i, output] of node.outputs.entries())
          if (!this.found.has(output)) this.found.set(output, twin.outputs[i]);
        return true;
      }
    }
    if (this.#folding === 'none') return false;
    if (actual.constant) {
      this.#folded.push([value, actual.constant]);
      return this.#folding === 'constant' || isZeros(actual) || !this.#vanishes(value, () => true);
    }
    const droppable = node.op === ops.Add ? [0, 1] : node.op === ops.Sub ? [1] : [];
    return droppable.some((i) =>
      this.#attempt(() => {
        this.#folded.push([node.input(i), 0]);
        return this.#vanishes(node.input(i), () => true) && this.#match(node.input(1 - i), actual, mayBroadcast);
      }),
    );
  }

  /** Forgets what `match` has found, unless it succeeds. */
  #attempt(match: () => boolean): boolean {
    const found = this.found.size;
    const folded = this.#folded.length;
    if (match()) return true;
    for (const value of [...this.found.keys()].slice(found)) this.found.delete(value);
    this.#folded.length = folded;
    return false;
  }

  /** Whether a value is zero where the states that `isZero` accepts are. */
  #vanishes(value: Value, isZero: (state: Value) => boolean): boolean {
    const node = value.producer;
    if (this.#tries-- < 0) return false;
    if (!node || !this.#nodes.has(node)) return this.#isState(value) && isZero(value);
    const vanishes = (operand: Value) => this.#vanishes(operand, isZero);
    if (node.op === ops.Mul || node.op === ops.MatMul) return node.operands.some(vanishes);
    if (node.op === ops.Gemm || node.op === ops.Conv) return !node.inputs[2] && node.operands.some(vanishes);
    return (node.op === ops.Split || node.op === ops.Slice || node.op === ops.Transpose) && vanishes(node.input(0));
  }

  /** A state that nothing matched is taken for zeros, and whatever was folded must follow from that. */
  #foldsAgree(): boolean {
    const startsAtZero = (state: Value) => !this.found.has(state) || isZeros(this.found.get(state) as Value);
    const constants = this.#folded.some(([, folded]) => folded !== 0) ? this.#evaluate(startsAtZero) : undefined;
    const isNear = (x: number, y: number) => Math.abs(x - y) <= FOLDING_TOLERANCE * Math.abs(y);
    return this.#folded.every(([value, folded]) => {
      if (folded === 0) return this.#vanishes(value, startsAtZero);
      const ours = isFloat(value.dtype) && constants?.get(value);
      return ours && mapElements<number>('bool', ours.dims, [ours, folded], isNear).numbers().every(Boolean);
    });
  }

  /** The values of the pattern that follow from constant weights and a constant initial state. */
  #evaluate(startsAtZero: (state: Value) => boolean): Map<Value | undefined, Tensor | undefined> {
    const known = new Map<Value | undefined, Tensor | undefined>([...this.#invariants].map((v) => [v, v.constant]));
    for (const { before } of this.#pattern.state) {
      const dims = staticShape(before.shape);
      const given = this.found.get(before);
      if (dims && startsAtZero(before)) known.set(before, Tensor.zeros(before.dtype, dims));
      else if (given && sameShape(given, before)) known.set(before, given.constant);
    }
    for (const node of this.#pattern.nodes) {
      if (!complete(node.operands.map((operand) => known.get(operand)))) continue;
      const inputs = node.inputs.map((input) => known.get(input));
      for (const [i, result] of evaluateNode(node, inputs).entries())
        if (result?.kind === 'tensor') known.set(node.outputs[i], result);
    }
    return known;
  }
}

export interface Steps {
  /** From the first to the last. The first has no match for a state that starts as zeros and was folded away. */
  readonly steps: readonly StepMatch[];
  /** The leaves that differ from step to step. */
  readonly inputs: readonly Value[];
  readonly isFirstFolded: boolean;
}

export function matchSteps(pattern: Pattern): Steps {
  const { nodes, state, leaves } = pattern;
  const own = [...nodes.flatMap(({ outputs }) => outputs), ...state.map(({ before }) => before), ...leaves];
  const steps: StepMatch[] = [new Map(own.map((value) => [value, value]))];
  let invariants = new Set<Value>();
  const addStep = (folding: Folding): boolean => {
    const matcher = new Matcher(pattern, invariants, folding);
    return matcher.matches(steps[steps.length - 1], steps.length) && steps.push(matcher.found) > 0;
  };
  if (addStep('none')) invariants = new Set(leaves.filter((leaf) => sameValue(leaf, steps[1].get(leaf) as Value)));
  while (addStep('none'));
  const isFirstFolded = addStep('zeros') || addStep('constant');
  return { steps: steps.reverse(), inputs: leaves.filter((leaf) => !invariants.has(leaf)), isFirstFolded };
}
