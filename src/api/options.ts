import type { RewriteOptions } from '../rewrite/rewriter.ts';

export interface Progress {
  /** What is starting: "reading", "simplifying", "writing", "compiling". */
  readonly stage: string;
}

/** What every long call takes. */
export interface CallOptions {
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: Progress) => void;
  /** For looking into the rewrites: trace them, stop after some, or verify after each. */
  readonly rewrites?: Omit<RewriteOptions, 'signal'>;
}
