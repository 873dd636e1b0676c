// The formats that a model is written in, and the flags that only one of them takes.
import { fail } from '../base/errors.ts';
import { keyOf } from '../pipelines/flags/flag.ts';
import { CONVERTING, TENSORFLOW } from '../pipelines/flags/table.ts';

export const FORMATS = ['onnx', 'tflite'] as const;
export type Format = (typeof FORMATS)[number];

const FLAGS = [
  ...Object.values({ ...CONVERTING, ...TENSORFLOW }),
  { ...CONVERTING['external-data'], name: 'large_model' },
];

export function requireOptionsOf(format: Format, flags: object): void {
  for (const flag of FLAGS)
    if (flag.format && flag.format !== format && Reflect.get(flags, keyOf(flag)) !== undefined)
      fail('usage', `--${flag.name} is for --to ${flag.format}, and the format is ${format}`);
}
