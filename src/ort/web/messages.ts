// What a page and its compiling worker say to each other.
import { type ErrorCode, type ErrorContext, UnspoolError } from '../../base/errors.ts';
import type { EmitOptions, Shapes, Variant } from '../compiler/interface.ts';

export type Task =
  | readonly [method: 'describe']
  | readonly [method: 'general', options: EmitOptions, shapes: Shapes]
  | readonly [method: 'variant', options: EmitOptions, variant: Variant];

/** Each has all that its answer needs, so the worker keeps nothing. */
export interface Question {
  readonly label: string;
  readonly model: Uint8Array;
  readonly external: readonly (readonly [path: string, bytes: Uint8Array])[];
  readonly task: Task;
}

/** A copy of an error would lose its class and its fields. */
type SentError = { readonly ours: readonly [ErrorCode, string, ErrorContext] } | { readonly other: unknown };

interface Success {
  readonly result: object;
  /** Compiled code has these in place of `fill`. */
  readonly weights?: Uint8Array;
  /** A description hands the question's model back, since the next question will need it. */
  readonly model?: Uint8Array;
}

export type Answer = Success | { readonly error: SentError };

export const sentError = (error: unknown): SentError =>
  error instanceof UnspoolError ? { ours: error.parts } : { other: error };

export const receivedError = (sent: SentError): unknown =>
  'ours' in sent ? new UnspoolError(...sent.ours) : sent.other;
