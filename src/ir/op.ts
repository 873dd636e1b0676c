// One operator, one definition: its schema, shape rule, evaluation, and lowering or decomposition.
import type { AttrSchema, Attrs, AttrsInit, AttrsOf } from './attrs.ts';
import type { Builder } from './builder.ts';
import type { Node, Value } from './graph.ts';
import { type AnyOp, defineSchema, type Loose, type Op, type Operands, type SchemaDefinition } from './schema.ts';

export {
  type AnyOp,
  type AttrsOfOp,
  asList,
  type EvalContext,
  type Guard,
  type InferContext,
  type Op,
  operandSpec,
} from './schema.ts';

/** Why a rewrite or decomposition does not apply to a node that it was meant for. */
export class Refusal {
  readonly reason: string;
  constructor(reason: string) {
    this.reason = reason;
  }
}

export const refuse = (reason: string): Refusal => new Refusal(reason);

/** Values for a node's results. One that nothing uses may be left out. */
export type Replacement = Value | readonly (Value | undefined)[];

/** What an operator says in terms of other operators. */
interface Expansion<A, Values> {
  /** Adds assertions for the fed values that the operator refuses, and that its decomposition would let through. */
  check?(b: Builder, inputs: Values, attrs: A): void;
  /** The same results from simpler operators. */
  decompose?(b: Builder, inputs: Values, attrs: A, node: Node<A>): Replacement | Refusal;
}

export const defineOp: <const I extends readonly string[], S extends AttrSchema = Record<never, never>>(
  definition: SchemaDefinition<I, S> & Expansion<AttrsOf<S>, Operands<I, Value>>,
) => Op<AttrsOf<S>, AttrsInit<S>> = defineSchema;

/** A node holds its operator by the schema alone, so that the graph does not depend on what builds it. */
export const expansionOf = (op: AnyOp) => op as Expansion<Attrs, Loose<Value>>;

/** An operator from a family's helper, with a decomposition of its own. */
export const withDecomposition = <A, Init>(
  op: Op<A, Init>,
  decompose: Expansion<A, Loose<Value>>['decompose'],
): Op<A, Init> => Object.assign({ ...op }, { decompose });
