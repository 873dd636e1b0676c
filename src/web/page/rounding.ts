// What rounding has done to a model, as lines. The worker words them, since the page's own script holds none of the IR.
import { formatOutputError, formatShare, type OutputError } from '../../analysis/output-error.ts';
import { describeInputs, describeSizes, type QuantizationReport } from '../../analysis/quantize/report.ts';
import type { StorageReport } from '../../analysis/storage-error.ts';

const errorsOn = (inputs: string, report: { outputs: readonly OutputError[]; whyNoOutputs?: string }): string[] =>
  report.whyNoOutputs
    ? [`The error in the outputs is unknown: ${report.whyNoOutputs}`]
    : report.outputs.map((error) => `${error.name}, on ${inputs}: ${formatOutputError(error)}`);

export const describeQuantization = (report?: QuantizationReport): string[] =>
  report ? [describeSizes(report), ...errorsOn(describeInputs(report), report)] : [];

export const describeStorage = (report?: StorageReport): string[] =>
  report
    ? [`The worst stored tensor has an error of ${formatShare(report.weights)}.`, ...errorsOn('seeded inputs', report)]
    : [];
