import { linesOf, oneLine } from './text.ts';

/** What went wrong. Programs may rely on these strings. */
export type ErrorCode =
  /** The call itself is wrong: a bad option or argument. */
  | 'usage'
  /** A file is missing, unreadable or cannot be written. */
  | 'io'
  /** The file is in no format that we read. */
  | 'unknown-format'
  /** The file is in a known format, but damaged or inconsistent. */
  | 'invalid-model'
  /** The model is valid, but holds an operator, attribute or case that we do not handle. */
  | 'unsupported'
  /** An operator's operands do not fit it. */
  | 'ill-typed'
  /** A rank is needed and cannot be proved. */
  | 'unknown-rank'
  /** A value is needed ahead of time and depends on the model's inputs. */
  | 'needs-constant'
  /** The user named an input, output, signature or dimension that the model lacks. */
  | 'unknown-name'
  /** A tensor that was fed is missing, or has the wrong type or shape. */
  | 'invalid-input'
  /** The model failed on the data given: an index out of range, say. */
  | 'runtime'
  /** What was made of the model does not give the same results. */
  | 'mismatch'
  /** The model is past a limit on size or nesting. */
  | 'limit'
  /** The call's signal was aborted. */
  | 'aborted'
  /** A bug in unspool. */
  | 'internal';

/** A node of the file that the user gave. */
export interface SourceNode {
  readonly name: string;
  readonly op: string;
}

export interface ErrorContext {
  readonly file?: string;
  readonly node?: SourceNode;
  /** Lines that follow the reason, such as the items of a list. */
  readonly details?: readonly string[];
  /** What the user can do about it. */
  readonly hint?: string | readonly string[];
  readonly cause?: unknown;
}

/** Any text may go into one. It is escaped here, so that no caller has to know which part came from a model. */
export class UnspoolError extends Error {
  override readonly name = 'UnspoolError';
  readonly code: ErrorCode;
  /** The message without its location and hint, on one line. */
  readonly reason: string;
  readonly file?: string;
  readonly node?: SourceNode;
  readonly hint?: string;
  readonly #headline: string;
  readonly #context: ErrorContext;

  constructor(code: ErrorCode, reason: string, context: ErrorContext = {}) {
    const { file, node, details = [], hint, cause } = context;
    const located = [file, node && describeNode(node), reason].filter(Boolean).join(': ');
    const hints = linesOf(hint).filter(Boolean);
    super([...linesOf([located, ...details]), ...hints].join('\n'), { cause });
    this.code = code;
    this.reason = oneLine([reason, ...details.map((line) => line.trim())].join(' '));
    this.file = file;
    this.node = node;
    this.hint = hints.join(' ') || undefined;
    this.#headline = reason;
    this.#context = context;
  }

  /** What would make it again, in another thread. @internal */
  get parts(): [code: ErrorCode, reason: string, context: ErrorContext] {
    return [this.code, this.#headline, { ...this.#context, cause: undefined }];
  }

  /** The same error with more context. What it already says stays, being closer to the cause. @internal */
  within(context: ErrorContext): UnspoolError {
    const { file = context.file, node = context.node, hint = context.hint } = this.#context;
    const error = new UnspoolError(this.code, this.#headline, { ...this.#context, file, node, hint });
    return Object.assign(error, { stack: this.stack });
  }
}

export const describeNode = ({ name, op }: SourceNode): string =>
  oneLine(name ? `node '${name}' (${op})` : `a ${op} node`);

export function fail(code: ErrorCode, reason: string, context?: ErrorContext): never {
  throw new UnspoolError(code, reason, context);
}

export function assert(condition: unknown, what: string): asserts condition {
  if (!condition) fail('internal', what, { hint: 'This is a bug in unspool. Please report it.' });
}

export const isError = (error: unknown, ...codes: ErrorCode[]): error is UnspoolError =>
  error instanceof UnspoolError && codes.includes(error.code);

/** For `catch` blocks: adds context to our own errors and leaves any other as it is. */
export const locate = (error: unknown, context: ErrorContext): unknown =>
  error instanceof UnspoolError ? error.within(context) : error;

export function checkAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) fail('aborted', 'cancelled', { cause: signal.reason });
}
