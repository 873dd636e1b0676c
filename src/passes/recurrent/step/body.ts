// The body of a Scan, and how its values are tied to those outside.
import { getOrInsert } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import * as ops from '../../../ops/index.ts';
import { uniformValue } from '../../match.ts';
import type { Place } from './places.ts';

const COPIES: readonly AnyOp[] = [
  ...ops.RESHAPES,
  ops.Identity,
  ops.Expand,
  ops.Tile,
  ops.Transpose,
  ops.Slice,
  ops.Split,
  ops.Gather,
];

export class ScanBody {
  readonly scan: ops.ScanNode;
  readonly parts: ReturnType<typeof ops.scanParts>;
  /** Whether anything reads a result of the Scan, or of the one that it is a trial copy of. */
  readonly isWanted: (output: Value) => boolean;
  readonly #operands: Map<Value, Value>;
  /** The values of the body that may differ between steps. */
  readonly #changing: Set<Value>;
  readonly #hoisted = new Map<Value, Value>();

  constructor(scan: ops.ScanNode, isWanted: ScanBody['isWanted']) {
    this.isWanted = isWanted;
    this.scan = scan;
    this.parts = ops.scanParts(scan);
    const { body, state, sliced } = this.parts;
    this.#operands = new Map(body.params.map((param, i) => [param, scan.input(i)]));
    this.#changing = new Set([...state, ...sliced].map(({ param }) => param));
    for (const node of body.nodes()) {
      if (node.op.impure || node.operands.some((operand) => this.#changing.has(operand)))
        for (const output of node.outputs) this.#changing.add(output);
    }
  }

  holds = (value: Value): boolean => value.region === this.parts.body;
  isInvariant = (value: Value): boolean => this.holds(value) && !this.#changing.has(value);
  isState = (value: Value): boolean => this.parts.state.some(({ param }) => param === value);
  isSlice = (value: Value): boolean => this.parts.sliced.some(({ param }) => param === value);

  /** For a place in a parameter, the place in the Scan's operand. A state gives its initial value. */
  outside(place: Place): Place | undefined {
    const value = this.#operands.get(place.value);
    if (!value || !this.isSlice(place.value)) return value && { ...place, value };
    return { value, time: 0, batch: place.batch === undefined ? undefined : place.batch + 1, columns: place.columns };
  }

  /** A value from outside, or an invariant of the body worked out before the loop. */
  hoist(b: Builder, value: Value): Value {
    if (!this.holds(value)) return value;
    return getOrInsert(this.#hoisted, value, () => b.inline(this.parts.body, this.scan.inputs, [value])[0]);
  }

  /** The number that every element of a value is at every step, if there is one. */
  uniform(start: Value): number | undefined {
    // Keras 2 makes its zero state by summing zeros in the shape of the input.
    let isSummed = false;
    for (let value: Value | undefined = start; value && !this.isState(value); ) {
      const node: Value['producer'] = value.producer;
      const number = uniformValue(value);
      if (number !== undefined || value.constant) return isSummed && number !== 0 ? undefined : number;
      isSummed ||= node?.op === ops.ReduceSum;
      const passes: boolean | undefined = node && (node.op === ops.ReduceSum || COPIES.includes(node.op));
      value = node ? (passes ? node.inputs[0] : undefined) : this.#operands.get(value);
    }
    return undefined;
  }
}
