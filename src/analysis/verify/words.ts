// What `verify` found, as the command line and the page both say it.
import { product } from '../../base/arrays.ts';
import { describeNode } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import type { Scalar } from '../../base/tensor.ts';
import { plural } from '../../base/text.ts';
import { formatShape } from '../../ir/types.ts';
import type { Finding, OutputCheck } from './report.ts';

const show = (value: Scalar) => (typeof value === 'number' ? String(Number(value.toPrecision(6))) : String(value));

export function describeVerdict(output: OutputCheck): string {
  const { labels } = output;
  const counted = labels ? `; ${labels.changed} of ${plural(labels.total, 'label')} changed` : '';
  return describeGap(output) + counted;
}

function describeGap({ verdict, mismatches, dims, actualDims, worst }: OutputCheck): string {
  if (verdict === 'same') return 'ok';
  if (verdict === 'random') return 'ok in shape; its values are random';
  const where = worst
    ? `${mismatches} of ${plural(product(dims), 'element')}, such as ${show(worst.actual)} for ${show(worst.expected)}`
    : `shape ${formatShape(actualDims)} for ${formatShape(dims)}`;
  return verdict === 'rounding' ? `ok, as rounding moves it that far: ${where}` : `DIFFERS: ${where}`;
}

export function describeFinding({ stage, sample, node, rewrite }: Finding): string[] {
  const at = rewrite?.node ? ` at ${describeNode(rewrite.node)}` : '';
  const blame = rewrite
    ? `The rewrite to blame is '${rewrite.rule}'${at}. ${option('rewrites.stopAfter', rewrite.number - 1)} stops just before it.`
    : 'No optional rewrite is to blame.';
  const where = node
    ? `the first node that differs is ${describeNode(node).replace(/^node /, '')}`
    : 'no node was found to blame';
  return [`${stage}, run ${sample + 1}: ${where}.`, ...(stage === 'other' ? [] : [blame])];
}
