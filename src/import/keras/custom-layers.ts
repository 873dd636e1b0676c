// How a user of the library tells the Keras importer what a layer of their own does.
import type { DType } from '../../base/dtype.ts';
import type { JsonObject } from '../../codec/json.ts';

/** A tensor of the graph that is being built. It has no data yet. */
export interface LayerValue {
  readonly dtype: DType;
  readonly rank: number;
}

/** A literal becomes a constant, and `undefined` leaves an optional operand out. */
type LayerOperand = LayerValue | number | bigint | boolean | string | readonly (number | bigint)[] | undefined;

export interface CustomCall {
  /** The layer's settings, as its `get_config` gave them. */
  readonly config: JsonObject;
  /** The tensors that the layer is called with, in order. */
  readonly inputs: readonly LayerValue[];
  /** The call's keyword arguments that are not tensors. */
  readonly keywords: JsonObject;
  /** The mask of the first input. */
  readonly mask?: LayerValue;
  readonly weights: Readonly<Record<string, LayerValue>>;
  /** Adds an operator, by its name and attributes in the newest ONNX. A number takes the other operands' type. */
  op(name: string, inputs: readonly LayerOperand[], attributes?: Readonly<Record<string, unknown>>): LayerValue;
  /** Calls one of the layer's `sublayers`. */
  call(sublayer: string, ...inputs: LayerValue[]): LayerValue;
}

export interface CustomLayer {
  /** The names of the layer's own weights, in the order in which it makes them. */
  readonly weights?: readonly string[];
  /** Those of them that are not trainable. */
  readonly frozen?: readonly string[];
  /** The layers within it, as Keras serialises them, by the attribute that holds each and in the order they are made. */
  sublayers?(config: JsonObject): Readonly<Record<string, { class_name: string; config: JsonObject }>>;
  /** Whether the input's mask passes on to the results. */
  readonly supportsMasking?: boolean;
  build(call: CustomCall): LayerValue | readonly LayerValue[];
}

/** By class name, or for one layer, such as a Lambda, by its own name. */
export type CustomLayers = Readonly<Record<string, CustomLayer>>;
