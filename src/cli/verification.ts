// What `verify` and `convert --verify` print.
import type { Check, Finding, OutputCheck, Verification } from '../api/verify/index.ts';
import { product } from '../base/arrays.ts';
import { describeNode } from '../base/errors.ts';
import type { Scalar } from '../base/tensor.ts';
import { oneLine, plural } from '../base/text.ts';
import { formatShape } from '../ir/types.ts';
import { formatShapes, formatTable } from './terminal.ts';

const show = (value: Scalar) => (typeof value === 'number' ? String(Number(value.toPrecision(6))) : String(value));

function describeVerdict({ verdict, mismatches, dims, actualDims, worst }: OutputCheck): string {
  if (verdict === 'same') return 'ok';
  if (verdict === 'random') return 'ok in shape; its values are random';
  const where = worst
    ? `${mismatches} of ${plural(product(dims), 'element')}, such as ${show(worst.actual)} for ${show(worst.expected)}`
    : `shape ${formatShape(actualDims)} for ${formatShape(dims)}`;
  return verdict === 'rounding' ? `ok, as rounding moves it that far: ${where}` : `DIFFERS: ${where}`;
}

function rowsOf({ stage, status, reason, outputs }: Check): string[][] {
  if (reason !== undefined)
    return [[stage, '', '', `${status === 'failed' ? 'FAILED' : status}: ${reason.replace(/\n\s*/g, ' ')}`]];
  return outputs.map((output, i) => [
    i === 0 ? stage : '',
    output.name,
    output.maxError === 0 ? '0' : output.maxError.toExponential(1),
    describeVerdict(output),
  ]);
}

function describeFinding({ stage, sample, node, rewrite }: Finding): string[] {
  const at = rewrite?.node ? ` at ${describeNode(rewrite.node)}` : '';
  const blame = rewrite
    ? `The rewrite to blame is '${rewrite.rule}'${at}. --stop-after ${rewrite.number - 1} stops just before it.`
    : 'No optional rewrite is to blame.';
  const where = node
    ? `the first node that differs is ${describeNode(node).replace(/^node /, '')}`
    : 'no node was found to blame';
  return [`${stage}, run ${sample + 1}: ${where}.`, ...(stage === 'other' ? [] : [blame])];
}

export function describeVerification({ samples, checks, finding }: Verification): string {
  const runs = samples.map((dims, i) => [`run ${i + 1}`, formatShapes(dims)]);
  const table = [['against the import', 'output', 'max error', ''], ...checks.flatMap(rowsOf)];
  const found = finding ? [describeFinding(finding).map(oneLine).join('\n')] : [];
  return [formatTable(runs, ''), formatTable(table, ''), ...found].join('\n\n');
}

/** For `--json`, which has no use for a file's bytes. */
export const withoutBytes = ({ finding, ...rest }: Verification) => ({
  ...rest,
  finding: finding && { ...finding, reproduction: undefined },
});
