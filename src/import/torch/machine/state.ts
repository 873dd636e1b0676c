// What a call leaves changed in the model is state: the buffers that it writes, and the attributes that it assigns.
import { complete } from '../../../base/arrays.ts';
import { checkCount } from '../../../base/limits.ts';
import { option } from '../../../base/option-names.ts';
import { Tensor } from '../../../base/tensor.ts';
import { evaluateConstant } from '../../../interp/constants.ts';
import { sameAttrs } from '../../../ir/attrs.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { staticShape, type Type } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import type { Output } from '../../common/session.ts';
import type { Machine } from './control.ts';
import { Lost } from './heap.ts';
import { type Leaf, Merge, type Path } from './merge.ts';

/** One call of the model, on the heap as it stands. */
export type Call = (b: Builder) => readonly Output[];

interface Ran extends Path {
  readonly outputs: readonly Output[];
}

const fixedShapeOf = (type: Type) => (type.kind === 'tensor' ? staticShape(type.shape) : undefined);

/** Whether values are proved equal: each pair is of equal constants, or of one operator on such pairs. */
function computeTheSame(xs: readonly Value[], ys: readonly Value[]): boolean {
  const pairs = new Map<Value, Set<Value>>();
  const pending: [Value | undefined, Value | undefined][] = xs.map((x, i) => [x, ys[i]]);
  const areAlike = (p: Node, q: Node) =>
    p.op === q.op &&
    p.regions.length === 0 &&
    !p.op.impure &&
    p.inputs.length === q.inputs.length &&
    sameAttrs(p.attrs, q.attrs);
  for (const [x, y] of pending) {
    if (x === y || (x && y && pairs.get(x)?.has(y))) continue;
    if (!x?.producer || !y?.producer) return false;
    pairs.set(x, (pairs.get(x) ?? new Set<Value>()).add(y));
    const p = x.producer;
    const q = y.producer;
    if (!x.constant && areAlike(p, q) && p.outputs.indexOf(x) === q.outputs.indexOf(y)) {
      for (const [i, input] of p.inputs.entries()) pending.push([input, q.inputs[i]]);
      continue;
    }
    const [known, other] = [x, y].map(evaluateConstant);
    if (!known || !other?.equals(known)) return false;
  }
  return xs.length === ys.length;
}

/** State has a fixed shape. What has none does no harm, unless a later call reads it. */
function unlessFixed(leaf: Leaf): Lost | undefined {
  if (fixedShapeOf(leaf.type)) return undefined;
  if (leaf.type.kind === 'list' || !Merge.isSteady(leaf)) {
    const hint = `Give ${option('resetState')} to start each call from the saved model.`;
    return new Lost(`the state '${leaf.name}' changes its size from call to call, which is not supported`, { hint });
  }
  const reason = `the size of the state '${leaf.name}' must be fixed, and follows those of the inputs`;
  return new Lost(reason, { code: 'needs-constant', hint: `Give them with ${option('shapes')}.` });
}

class Calls {
  readonly #machine: Machine;
  readonly #call: Call;
  readonly #start: number;
  /** The heap after each call that has been tried. Their merge is the state. */
  #paths: Path[] = [];

  constructor(machine: Machine, call: Call) {
    this.#machine = machine;
    this.#call = call;
    this.#start = machine.heap.now;
  }

  get merge(): Merge {
    return new Merge(this.#machine.heap, this.#paths, unlessFixed);
  }

  /** A call from a state, or else from the model as it was saved. */
  run(b: Builder, state?: readonly Value[]): Ran {
    const merge = state && this.merge;
    const { result, writes } = this.#machine.heap.isolate(() => {
      if (state) merge?.apply(b, state);
      return this.#call(b);
    }, this.#start);
    return { b, writes, outputs: result };
  }

  /** The state that a call leaves. */
  stateAfter(ran: Ran): Value[] {
    return new Merge(this.#machine.heap, [...this.#paths, ran], unlessFixed).valuesOn(ran);
  }

  /** Makes the state general enough for all the calls that follow these. Gives false if one meets an obstacle. */
  settle(paths: readonly Path[]): boolean {
    const { b, obstacles } = this.#machine.session;
    this.#paths = [...paths];
    for (let { merge } = this; ; ) {
      const inner = b.nested();
      const params = merge.types.map((type) => inner.region.addParam(type));
      const ran = this.#machine.session.node({ name: 'a later call', op: 'call' }, inner, () =>
        this.run(inner, params),
      );
      if (!ran || obstacles.length > 0) return false;
      this.#paths.push(ran);
      const { key } = merge;
      merge = this.merge;
      if (merge.key === key) return true;
      checkCount('nesting', this.#paths.length, 'the types of the state go on changing through');
    }
  }
}

const valuesOf = ({ outputs }: Ran): Value[] => outputs.map(({ value }) => value as Value);

/**
 * Builds a call, and declares the state that it keeps.
 *
 * Many models make their state in the first call, from `None` or an empty tensor, so that call is unlike the later
 * ones. Mostly it is just a later one from a state of zeros. Otherwise a flag chooses between the two.
 */
export function buildCall(machine: Machine, call: Call): readonly Output[] {
  const { session } = machine;
  const { b, obstacles } = session;
  const rewind = session.checkpoint();
  const calls = new Calls(machine, call);
  const first = calls.run(b);
  if (first.writes.size === 0 || session.options.resetState || obstacles.length > 0) return first.outputs;

  const saved: Path = { b, writes: new Map() };
  const forget = session.checkpoint();
  const isSaved = calls.settle([saved, first]);
  if (!isSaved) forget();
  if (!isSaved && !calls.settle([first])) return first.outputs;
  const { merge } = calls;
  const zeros = merge.types.map((type) => Tensor.zeros(type.dtype, fixedShapeOf(type) ?? []));
  const initial = isSaved
    ? complete(merge.leaves.map(({ values }) => values.get(saved)).map((value) => value && evaluateConstant(value)))
    : undefined;
  const resultsOf = (ran: Ran) => [...valuesOf(ran), ...calls.stateAfter(ran)];
  const fromZeros = () =>
    calls.run(
      b,
      zeros.map((tensor) => b.constant(tensor)),
    );
  const isUniform = initial !== undefined || computeTheSame(resultsOf(first), resultsOf(fromZeros()));

  const states = merge.leaves.map(({ name }, i) => session.state(name, (initial ?? zeros)[i]));
  const reads = states.map(({ read }) => read);
  // The calls so far only served to learn the state.
  rewind();
  const laterCall = (inner: Builder) => resultsOf(calls.run(inner, reads));
  const firstCall = (inner: Builder) => resultsOf(calls.run(inner));
  const flagged = () => {
    const started = session.state('started', Tensor.scalar('bool', false));
    started.final = b.scalar('bool', true);
    return ops.buildIf(b, started.read, laterCall, firstCall);
  };
  const results = isUniform ? laterCall(b) : flagged();
  for (const [i, state] of states.entries()) state.final = results[first.outputs.length + i];
  return first.outputs.map((output, i) => ({ ...output, value: results[i] }));
}
