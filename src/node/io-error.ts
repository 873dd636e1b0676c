import { constants } from 'node:os';
import { getSystemErrorMap } from 'node:util';
import { UnspoolError } from '../base/errors.ts';

/** Our own error for a failed system call. Any other error stays as it is. */
export function ioError(file: string, verb: 'read' | 'write', cause: unknown): unknown {
  const { errno, message } = cause as NodeJS.ErrnoException;
  if (errno === undefined) return cause;
  // Node's table lacks this one.
  const known = errno === -constants.errno.EDQUOT ? 'disk quota exceeded' : getSystemErrorMap().get(errno)?.[1];
  return new UnspoolError('io', `cannot ${verb} it: ${known ?? message}`, { file, cause });
}

/** Runs a file-system call, and turns its failure into our own error. */
export function onFile<T>(file: string, verb: 'read' | 'write', action: () => T): T {
  try {
    return action();
  } catch (cause) {
    throw ioError(file, verb, cause);
  }
}
