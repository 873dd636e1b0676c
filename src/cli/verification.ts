// What `verify` and `convert --verify` print.
import type { Check, Verification } from '../analysis/verify/index.ts';
import { describeFinding, describeVerdict } from '../analysis/verify/words.ts';
import { formatShapes } from '../base/text.ts';
import { withFlags } from './flags.ts';
import { formatTable } from './terminal.ts';

function rowsOf({ stage, status, reason, outputs }: Check): string[][] {
  if (reason !== undefined)
    return [[stage, '', '', `${status === 'failed' ? 'FAILED' : status}: ${withFlags(reason)}`]];
  return outputs.map((output, i) => [
    i === 0 ? stage : '',
    output.name,
    output.maxError === 0 ? '0' : output.maxError.toExponential(1),
    describeVerdict(output),
  ]);
}

export function describeVerification({ samples, checks, finding }: Verification): string[] {
  const runs = samples.map((dims, i) => [`run ${i + 1}`, formatShapes(dims)]);
  const table = [['against the import', 'output', 'max error', ''], ...checks.flatMap(rowsOf)];
  const found = finding ? ['', ...describeFinding(finding).map(withFlags)] : [];
  return [...formatTable(runs, ''), '', ...formatTable(table, ''), ...found];
}

/** For `--json`, which has no use for a file's bytes. */
export const withoutBytes = ({ finding, ...rest }: Verification) => ({
  ...rest,
  finding: finding && { ...finding, reproduction: undefined },
});
