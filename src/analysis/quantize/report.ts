import { sum } from '../../base/arrays.ts';
import type { SourceNode } from '../../base/errors.ts';
import { packedSize } from '../../base/packed.ts';
import { formatBytes, plural } from '../../base/text.ts';
import type { Model } from '../../ir/model.ts';
import { Constant } from '../../ops/index.ts';
import { formatOutputError, type OutputError } from '../output-error.ts';

export interface LayerError {
  readonly node?: SourceNode;
  /** The relative error of the output that suffers most, with this layer alone quantised. */
  readonly error: number;
}

export interface QuantizationReport {
  readonly type: 'int8' | 'int4' | 'float16';
  /** Of all the model's constants. */
  readonly bytes: { readonly before: number; readonly after: number };
  /** How many layers are quantised. */
  readonly layers: number;
  /** Those that `maxError` left as they were. */
  readonly kept: readonly LayerError[];
  /** Of the quantised ones, the few that cost most. */
  readonly costliest: readonly LayerError[];
  readonly measuredOn: 'calibration' | 'given' | 'seeded';
  /** Empty where the model could not be run, and `whyNoOutputs` then says why. */
  readonly outputs: readonly OutputError[];
  readonly whyNoOutputs?: string;
}

export function constantBytes({ graph }: Model): number {
  const constants = new Set(graph.allNodes().flatMap((node) => (node.is(Constant) ? node.attrs.value : [])));
  return sum([...constants].map(({ dtype, size }) => (dtype === 'string' ? 0 : packedSize(dtype, size))));
}

export const describeSizes = ({ type, layers, bytes }: QuantizationReport): string =>
  `quantised ${plural(layers, 'layer')} to ${type}, from ${formatBytes(bytes.before)} of weights to ${formatBytes(bytes.after)}`;

export const describeInputs = ({ measuredOn }: QuantizationReport): string =>
  `${measuredOn === 'seeded' ? '' : 'the '}${measuredOn} inputs`;

/** In one line, for a notice. */
export function summarize(report: QuantizationReport): string {
  const { outputs, whyNoOutputs } = report;
  const errors = outputs.map((error) => `'${error.name}' ${formatOutputError(error)}`).join('; ');
  const measured = whyNoOutputs ? `is unknown: ${whyNoOutputs}` : `on ${describeInputs(report)}: ${errors}`;
  return `${describeSizes(report)}. The error ${measured}`;
}
