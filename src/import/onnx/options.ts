export interface OnnxOptions {
  /** Whether a file that unspool wrote keeps its state again, which it does not in onnxruntime. */
  readonly restoresState?: boolean;
}
