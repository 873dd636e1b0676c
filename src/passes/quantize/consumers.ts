// Runtimes have different integer kernels, and a model is quantised for those of the one that is to run it.

export interface Consumer {
  /** The type of an activation of eight bits. */
  readonly bytes: 'uint8' | 'int8';
  /** With calibration, every operator that it has an integer kernel for takes and gives integers. */
  readonly isIntegerOnly?: boolean;
  /** It runs a convolution in QDQ on integers only if the result is rounded too. */
  readonly roundsConvolutions?: boolean;
  /** It has an integer kernel for ConvTranspose. */
  readonly hasTransposedConvolutions?: boolean;
  /** It rounds a product's input on the fly by itself, wherever only the weights are integers. */
  readonly roundsOnTheFly?: boolean;
  /** It has kernels for RNN, GRU and LSTM, which take rounded weights and beat a loop that rounds on the fly. */
  readonly hasRecurrences?: boolean;
  /** It takes a scale for each block of weights. */
  readonly hasBlocks?: boolean;
  /** It would dequantise a whole table to look up a row. */
  readonly dequantizesTables?: boolean;
}

export const CONSUMERS = {
  compiled: { bytes: 'int8', hasTransposedConvolutions: true, hasBlocks: true },
  onnx: { bytes: 'uint8', roundsConvolutions: true, hasRecurrences: true, hasBlocks: true, dequantizesTables: true },
  tflite: { bytes: 'int8', isIntegerOnly: true, roundsOnTheFly: true },
} as const satisfies Record<string, Consumer>;

export type ConsumerName = keyof typeof CONSUMERS;
