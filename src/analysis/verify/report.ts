// What `verify` finds, as plain data.
import { isDefined, sum } from '../../base/arrays.ts';
import type { SourceNode } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Results } from '../../pipelines/tensors.ts';
import type { BlamedRewrite } from './blame.ts';
import { countLabels, type LabelCount } from './compare.ts';
import type { Judgement, Reference, Verdict } from './reference.ts';

/** An output in the sample where it did worst. `expected` means the imported model, which every check is held to. */
export interface OutputCheck extends Judgement {
  readonly name: string;
  readonly sample: number;
  readonly dims: readonly number[];
  readonly actualDims: readonly number[];
  /** Over all the samples, where weights may have been rounded. A label is an integer, or the greatest of a row of scores. */
  readonly labels?: LabelCount;
}

export interface Check {
  /** Such as `recorded`, `simplified`, `written`, `compiled`, `streamed`, `other`, or the name of a runtime. */
  readonly stage: string;
  readonly status: 'passed' | 'failed' | 'skipped';
  /** Why it was skipped, or the error that it failed with. */
  readonly reason?: string;
  readonly outputs: readonly OutputCheck[];
}

/** Where the first check that failed goes wrong. */
export interface Finding {
  readonly stage: string;
  readonly sample: number;
  /** The first source node whose result differs. */
  readonly node?: SourceNode;
  /** Absent where the difference shows with no optional rewrite. */
  readonly rewrite?: BlamedRewrite;
  /** Under `reproduce`: a small model that shows the difference, as ONNX with no optional rewrite, and its inputs. */
  readonly reproduction?: { readonly bytes: Uint8Array; readonly feeds: Results };
}

export interface Verification {
  readonly passed: boolean;
  /** The dims of each input, in each run. */
  readonly samples: readonly Readonly<Record<string, readonly number[]>>[];
  readonly checks: readonly Check[];
  readonly finding?: Finding;
  readonly notices: readonly Notice[];
}

/** A run that could be compared says more than one that could not. */
const SEVERITY: readonly Verdict[] = ['random', 'same', 'rounding', 'different'];

type Made = readonly (readonly (Tensor | undefined)[])[];

function labelsOver(references: readonly Reference[], results: Made, output: number): LabelCount | undefined {
  const counts = references
    .map((reference, sample) => {
      const actual = results[sample][output];
      return actual && !reference.isRandom(output) ? countLabels(reference.results[output], actual) : undefined;
    })
    .filter(isDefined);
  if (counts.length === 0) return undefined;
  return { changed: sum(counts.map(({ changed }) => changed)), total: sum(counts.map(({ total }) => total)) };
}

/** Judges what a stage gave for each sample. An output that it does not give is left out. */
export function checkOf(
  stage: string,
  references: readonly Reference[],
  results: Made,
  { countsLabels = false } = {},
): Check {
  const outputs = references[0].outputs.flatMap(({ name }, output) => {
    const judged = references.flatMap((reference, sample) => {
      const actual = results[sample][output];
      const { dims } = reference.results[output];
      return actual ? [{ name, sample, dims, actualDims: actual.dims, ...reference.judge(output, actual) }] : [];
    });
    const rank = ({ verdict }: OutputCheck) => SEVERITY.indexOf(verdict);
    const worst = judged.sort((a, b) => rank(b) - rank(a) || b.maxError - a.maxError || 0).slice(0, 1);
    const labels = countsLabels ? labelsOver(references, results, output) : undefined;
    return labels ? worst.map((each) => ({ ...each, labels })) : worst;
  });
  return { stage, status: outputs.some(({ verdict }) => verdict === 'different') ? 'failed' : 'passed', outputs };
}
