// What a page and its compiling worker say to each other.
import { type ErrorCode, type ErrorContext, UnspoolError } from '../../base/errors.ts';
import type { Job, ModelSource, Shapes, Variant } from '../compiler/interface.ts';

export type Task =
  | readonly [method: 'describe']
  | readonly [method: 'general', job: Job, shapes: Shapes]
  | readonly [method: 'variant', job: Job, variant: Variant];

export interface Question {
  /** Tells the page's models apart. */
  readonly model: number;
  readonly source: ModelSource;
  readonly task: Task;
}

/** A copy of an error would lose its class and its fields. */
type SentError = { readonly ours: readonly [ErrorCode, string, ErrorContext] } | { readonly other: unknown };

/** Compiled code has its `weights` in place of `fill`. */
export type Answer = { readonly result: object; readonly weights?: Uint8Array } | { readonly error: SentError };

export const sentError = (error: unknown): SentError =>
  error instanceof UnspoolError ? { ours: error.parts } : { other: error };

export const receivedError = (sent: SentError): unknown =>
  'ours' in sent ? new UnspoolError(...sent.ours) : sent.other;
