// The options of all the formats together, for callers that do not yet know which they will meet.
import type { CommonOptions, SessionOptions } from './common/options.ts';
import type { KerasOptions } from './keras/options.ts';
import type { OnnxOptions } from './onnx/options.ts';
import type { TensorFlowOptions } from './tensorflow/options.ts';
import type { TfliteOptions } from './tflite/options.ts';
import type { TorchOptions } from './torch/options.ts';

export type { PinValue, ShapeSpec } from './common/options.ts';

/** As the user gives them. */
export interface ReadingOptions extends CommonOptions, KerasOptions, TensorFlowOptions, TfliteOptions, TorchOptions {}

/** As the importers get them. */
export interface ImportOptions
  extends SessionOptions,
    KerasOptions,
    OnnxOptions,
    TensorFlowOptions,
    TfliteOptions,
    TorchOptions {}
