import type { CustomLayers } from './custom-layers.ts';

export interface KerasOptions {
  /** The version of Keras that wrote a model whose files do not say, such as '3.16'. */
  readonly kerasVersion?: string;
  /** What the custom layers of a Keras model do. */
  readonly layers?: CustomLayers;
}
