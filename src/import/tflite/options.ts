export interface TfliteOptions {
  /** Computes a quantised TFLite model in floats. Its inputs, outputs and variables keep their types. */
  readonly dequantize?: boolean;
}
