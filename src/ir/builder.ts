import { getOrInsert } from '../base/arrays.ts';
import type { DType } from '../base/dtype.ts';
import { assert, type SourceNode } from '../base/errors.ts';
import { type Scalar, Tensor } from '../base/tensor.ts';
import { type Attrs, completeAttrs } from './attrs.ts';
import { Constant } from './builtins.ts';
import { cloneRegion, insertBefore } from './edit.ts';
import { hasEffect, Node, Region, Value } from './graph.ts';
import { inferNode } from './infer.ts';
import { type AnyOp, type Op, operandSpec } from './schema.ts';

/**
 * An operand. A literal becomes a constant, scalar or vector, of the type that its position calls for:
 * that of the other `same` operands, or else bool or int64.
 */
export type Input = Value | Tensor | Scalar | boolean | readonly (number | bigint)[] | undefined;

type AttrsArgument<Init> = Record<never, never> extends Init ? [attrs?: NoInfer<Init>] : [attrs: NoInfer<Init>];

/** Adds nodes to a region, inferring each as it goes. */
export class Builder {
  readonly region: Region;
  /** What new nodes record as their origin. */
  sources: readonly SourceNode[] = [];
  /** The outside values that this region has read, in the order of the parameters that were added for them. */
  readonly captured: Value[] = [];
  readonly #anchor: Node;
  readonly #outer?: Builder;
  /** Every try of a rule has a builder, and few of them need this. */
  #locals?: Map<Value, Value>;

  /** Nodes go before `position` where it is a node, and at the end where it is a region. */
  constructor(position: Region | Node = new Region(), outer?: Builder) {
    this.#anchor = position instanceof Region ? position.end : position;
    this.region = this.#anchor.parent;
    this.#outer = outer;
    this.sources = outer?.sources ?? this.#anchor.sources;
  }

  /** A builder for a new region, in which values of this one may be used: they are captured as they are read. */
  nested(): Builder {
    return new Builder(new Region(), this);
  }

  /** `value` as this region sees it. */
  local(value: Value): Value {
    if (value.region === this.region) return value;
    const outer = this.#outer;
    assert(outer, 'a value is used outside its region');
    this.#locals ??= new Map();
    return getOrInsert(this.#locals, value, () => {
      // A constant is repeated, not captured: its tensor is shared, and rules inside can then fold it.
      if (value.constant) return this.constant(value.constant, value.name);
      const source = outer.local(value);
      if (source !== value) return this.local(source);
      this.captured.push(source);
      return this.region.addParam(source.type, source.name);
    });
  }

  /** Adds a node and returns its first result. */
  op<A, Init>(op: Op<A, Init>, inputs: readonly Input[], ...[attrs]: AttrsArgument<Init>): Value {
    return this.node(op, inputs, attrs as Attrs).output;
  }

  /** Adds a node and returns all its results. */
  ops<A, Init>(op: Op<A, Init>, inputs: readonly Input[], ...[attrs]: AttrsArgument<Init>): readonly Value[] {
    return this.node(op, inputs, attrs as Attrs).outputs;
  }

  /** Adds a node whose operator is not known statically. Its attributes are still checked. */
  node(op: AnyOp, inputs: readonly Input[], attrs: Attrs = {}, regions: readonly Region[] = []): Node {
    const node = new Node(
      op,
      this.#operands(op, inputs),
      completeAttrs(op.name, op.attrs, attrs),
      regions,
      this.region,
    );
    node.sources = this.sources;
    inferNode(node);
    insertBefore(node, this.#anchor);
    return node;
  }

  constant(value: Tensor, name?: string): Value {
    return Object.assign(this.op(Constant, [], { value }), { name });
  }

  scalar(dtype: DType, value: Scalar | boolean): Value {
    return this.constant(Tensor.scalar(dtype, value));
  }

  /** An int64 vector. */
  ints(values: readonly (number | bigint)[]): Value {
    return this.constant(Tensor.vector('int64', values));
  }

  /** Adds a copy of a node, with other operands. */
  copy<A>(node: Node<A>, inputs: readonly Input[], attrs?: Partial<A>): readonly Value[] {
    const merged = { ...node.attrs, ...attrs } as Attrs;
    const { outputs } = this.from(node.sources, () =>
      this.node(node.op, inputs, merged, node.regions.map(cloneRegion)),
    );
    for (const [i, output] of outputs.entries()) output.name = node.outputs[i]?.name;
    return outputs;
  }

  /**
   * Copies a region's nodes here and returns its results, or the `wanted` values of it. Only what those
   * need is copied, so a parameter that they do not depend on may have no argument.
   */
  inline(region: Region, args: readonly (Value | undefined)[], wanted?: readonly Value[]): Value[] {
    const known = new Map(region.params.flatMap((param, i) => (args[i] ? [[param, args[i]] as const] : [])));
    return this.transplant(region, known, wanted ?? region.results, { effects: !wanted });
  }

  /**
   * Copies what the `wanted` values of a region need, back to the values in `known`, which may be any of the
   * region's and gains the copies. With `effects`, the nodes that have an effect come along.
   */
  transplant(region: Region, known: Map<Value, Value>, wanted: readonly Value[], { effects = false } = {}): Value[] {
    const needed = new Set<Value | undefined>(wanted);
    const nodes = region
      .nodes()
      .reverse()
      .filter((node) => {
        const keep =
          node.outputs.some((output) => needed.has(output) && !known.has(output)) || (effects && hasEffect(node));
        if (keep) for (const input of node.inputs) needed.add(input);
        return keep;
      });
    const copyOf = (value: Value): Value => {
      const copy = known.get(value);
      assert(copy, 'an inlined region needs a parameter that has no argument');
      return this.local(copy);
    };
    for (const node of nodes.reverse()) {
      const outputs = this.copy(
        node,
        node.inputs.map((input) => input && copyOf(input)),
      );
      for (const [i, output] of node.outputs.entries()) if (!known.has(output)) known.set(output, outputs[i]);
    }
    return wanted.map(copyOf);
  }

  /** Runs `build`, with the nodes that it adds attributed to `sources`. */
  from<T>(sources: readonly SourceNode[], build: () => T): T {
    const before = this.sources;
    if (sources.length > 0) this.sources = sources;
    try {
      return build();
    } finally {
      this.sources = before;
    }
  }

  #operands(op: AnyOp, inputs: readonly Input[]): (Value | undefined)[] {
    const kindAt = (position: number) => operandSpec(op, position)?.kind;
    const literalType = (position: number): DType => {
      if (kindAt(position) === 'bool') return 'bool';
      if (kindAt(position) !== 'same') return 'int64';
      const typed = inputs.find(
        (input, i) => kindAt(i) === 'same' && (input instanceof Value || input instanceof Tensor),
      );
      return (typed as Value | Tensor | undefined)?.dtype ?? 'int64';
    };
    const slots = op.inputs.filter((spec) => !spec.variadic).length;
    return Array.from({ length: Math.max(slots, inputs.length) }, (_, position) => {
      const input = inputs[position];
      if (input === undefined || input instanceof Value) return input && this.local(input);
      if (input instanceof Tensor) return this.constant(input);
      const dtype = literalType(position);
      return this.constant(typeof input === 'object' ? Tensor.vector(dtype, input) : Tensor.scalar(dtype, input));
    });
  }
}
