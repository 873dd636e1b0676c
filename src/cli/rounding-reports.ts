// What --quantize and --store-weights have done to a model.
import { formatOutputError, formatShare, type OutputError } from '../analysis/output-error.ts';
import {
  describeInputs,
  describeSizes,
  type LayerError,
  type QuantizationReport,
} from '../analysis/quantize/report.ts';
import type { StorageReport } from '../analysis/storage-error.ts';
import { describeNode } from '../base/errors.ts';
import { formatBytes, plural } from '../base/text.ts';
import { withFlags } from './flags.ts';
import { formatTable } from './terminal.ts';

function describeErrors(outputs: readonly OutputError[], whyNoOutputs: string | undefined, inputs: string): string[] {
  if (whyNoOutputs) return [`the error in the outputs is unknown: ${withFlags(whyNoOutputs)}`];
  return [`the error on ${inputs}:`, ...formatTable(outputs.map((error) => [error.name, formatOutputError(error)]))];
}

export const describeStorage = ({ bytes, weights, outputs, whyNoOutputs }: StorageReport): string[] => [
  `stored ${formatBytes(bytes.expanded)} of weights in ${formatBytes(bytes.stored)}, with an error of ${formatShare(weights)} in the worst tensor`,
  ...describeErrors(outputs, whyNoOutputs, 'seeded inputs'),
];

function describeLayers(heading: string, layers: readonly LayerError[]): string[] {
  const rows = layers.map(({ node, error }) => [
    Number.isFinite(error) ? formatShare(error) : 'unbounded',
    node ? describeNode(node) : 'a node with no name',
  ]);
  return rows.length > 0 ? [heading, ...formatTable(rows)] : [];
}

export const describeQuantization = (report: QuantizationReport): string[] => [
  describeSizes(report),
  ...describeErrors(report.outputs, report.whyNoOutputs, describeInputs(report)),
  ...describeLayers(`kept ${plural(report.kept.length, 'layer')} in floats, which would each cost:`, report.kept),
  ...describeLayers('the layers that cost most, each alone:', report.costliest),
];
