// What passes between the page and its worker.
import type { Notice } from '../../base/notices.ts';
import type { Jobs } from './jobs.ts';
import type { Given } from './request.ts';

export interface Call {
  readonly job: keyof Jobs;
  readonly request: Given;
}

export type Remark = Pick<Notice, 'level' | 'message'>;

export type Reply =
  | { readonly stage: string }
  | { readonly notice: Remark }
  | { readonly result: unknown }
  | { readonly failure: string }
  | { readonly unfetched: true };

/** Whether an error is a browser's for a script that it could not import. They have no class of their own. */
export const isUnfetched = (error: unknown): boolean =>
  error instanceof TypeError && /dynamically imported module|module script/.test(error.message);
