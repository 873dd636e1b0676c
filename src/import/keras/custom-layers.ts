// How a user tells the Keras importer what a layer of their own does.
import type { JsonObject } from '../../codec/json.ts';
import type { GraphCall, LayerValue } from '../common/custom-operators.ts';

export interface CustomCall extends GraphCall {
  /** The layer's settings, as its `get_config` gave them. */
  readonly config: JsonObject;
  /** The tensors that the layer is called with, in order. */
  readonly inputs: readonly LayerValue[];
  /** The call's keyword arguments that are not tensors. */
  readonly keywords: JsonObject;
  /** The mask of the first input. */
  readonly mask?: LayerValue;
  readonly weights: Readonly<Record<string, LayerValue>>;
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
