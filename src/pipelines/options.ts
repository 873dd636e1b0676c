import type { Limits } from '../base/limits.ts';
import type { NoticeOptions } from '../base/notices.ts';
import type { RewriteOptions } from '../rewrite/rewriter.ts';

export interface Progress {
  /** What is starting: "reading", "downloading", "simplifying", "writing", "compiling". */
  readonly stage: string;
  /** What is being downloaded. */
  readonly file?: string;
  /** Where a stage has steps that can be counted, or a download's bytes. */
  readonly done?: number;
  readonly total?: number;
}

/** What every long call takes. */
export interface CallOptions extends NoticeOptions {
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: Progress) => void;
  /** Limits to raise or lower, by name. */
  readonly limits?: Limits;
  /** For looking into the rewrites: trace them, stop after some, or verify after each. */
  readonly rewrites?: Omit<RewriteOptions, 'signal'>;
}

export interface RunOptions extends CallOptions {
  /** Make a loop fail in place of taking more steps than this. */
  readonly maxSteps?: number;
}
