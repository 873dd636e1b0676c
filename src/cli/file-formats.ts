// The formats that a model is written in, and the flags that only one of them takes.
import { fail } from '../base/errors.ts';

export const FORMATS = ['onnx', 'tflite'] as const;
export type Format = (typeof FORMATS)[number];

const FLAGS_OF: Record<Format, Readonly<Record<string, string>>> = {
  onnx: {
    opset: '--opset',
    avoidOps: '--avoid-ops',
    standardOps: '--standard-ops',
    externalData: '--external-data',
    large_model: '--large_model',
    customOps: '--custom-ops',
  },
  tflite: { micro: '--micro' },
};

export function requireOptionsOf(format: Format, flags: object): void {
  for (const other of FORMATS.filter((each) => each !== format))
    for (const [name, flag] of Object.entries(FLAGS_OF[other]))
      if (Reflect.get(flags, name) !== undefined)
        fail('usage', `${flag} is for --to ${other}, and the format is ${format}`);
}
