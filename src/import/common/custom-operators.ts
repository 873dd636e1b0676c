// How a user tells an importer what an operator of their own does.
import type { DType } from '../../base/dtype.ts';

/** A tensor of the graph that is being built. It has no data yet. */
export interface LayerValue {
  readonly dtype: DType;
  readonly rank: number;
}

/** A literal becomes a constant, and `undefined` leaves an optional operand out. */
type LayerOperand = LayerValue | number | bigint | boolean | string | readonly (number | bigint)[] | undefined;

export interface GraphCall {
  /** Adds an operator, by its name and attributes in the newest ONNX. A number takes the other operands' type. */
  op(name: string, inputs: readonly LayerOperand[], attributes?: Readonly<Record<string, unknown>>): LayerValue;
}

export interface OperatorCall extends GraphCall {
  /** The operands that are tensors, in order. One that the node leaves out is `undefined`. */
  readonly inputs: readonly (LayerValue | undefined)[];
  /** The node's attributes. PyTorch's other arguments go by their keywords, or else by their positions. */
  readonly attributes: Readonly<Record<string, unknown>>;
}

export interface CustomOperator {
  build(call: OperatorCall): LayerValue | readonly LayerValue[];
}

/** By the name that an error gives the operator. */
export type CustomOperators = Readonly<Record<string, CustomOperator>>;
