// What a standalone module has in place of base/errors.ts. Its errors need no file, node or hint.
import type { ErrorCode } from '../base/errors.ts';
import { oneLine } from '../base/text.ts';

export class UnspoolError extends Error {
  override readonly name = 'UnspoolError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, reason: string) {
    super(oneLine(reason));
    this.code = code;
  }
}

export function fail(code: ErrorCode, reason: string): never {
  throw new UnspoolError(code, reason);
}
