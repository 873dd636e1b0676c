// What `verify` finds, as plain data.
import type { SourceNode } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Results } from '../tensors.ts';
import type { Baseline, Judgement, Verdict } from './baseline.ts';
import type { BlamedRewrite } from './blame.ts';

/** An output in the sample where it did worst. `expected` means the imported model, which every check is held to. */
export interface OutputCheck extends Judgement {
  readonly name: string;
  readonly sample: number;
  readonly dims: readonly number[];
  readonly actualDims: readonly number[];
}

export interface Check {
  /** `recorded`, `simplified`, `written`, `compiled`, `other`, or the name of a runtime. */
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

/** Judges what a stage gave for each sample. An output that it does not give is left out. */
export function checkOf(
  stage: string,
  baselines: readonly Baseline[],
  results: readonly (readonly (Tensor | undefined)[])[],
): Check {
  const outputs = baselines[0].model.outputs.flatMap(({ name }, output) => {
    const judged = baselines.flatMap((baseline, sample) => {
      const [actual, { dims }] = [results[sample][output], baseline.results[output]];
      return actual ? [{ name, sample, dims, actualDims: actual.dims, ...baseline.judge(output, actual) }] : [];
    });
    const rank = ({ verdict }: OutputCheck) => SEVERITY.indexOf(verdict);
    return judged.sort((a, b) => rank(b) - rank(a) || b.maxError - a.maxError || 0).slice(0, 1);
  });
  return { stage, status: outputs.some(({ verdict }) => verdict === 'different') ? 'failed' : 'passed', outputs };
}
