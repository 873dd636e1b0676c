export interface TensorFlowOptions {
  /** Which of a SavedModel's graphs to read. */
  readonly tag?: string;
  /** Placeholders that keep their defaults though they are named as inputs. */
  readonly useDefaults?: readonly string[];
  /** Placeholders that have defaults and are to be inputs. */
  readonly ignoreDefaults?: readonly string[];
  /** Which traced form of a SavedModel's `__call__` to read, in place of a signature. */
  readonly concreteFunction?: number;
  /** Operators to write as they are, each in the ONNX domain given. */
  readonly customOps?: Readonly<Record<string, string>>;
}
