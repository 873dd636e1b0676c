import { fail, UnspoolError } from '../base/errors.ts';

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file or folder',
  ENOTDIR: 'part of the path is not a folder',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
  EPERM: 'permission is denied',
  EROFS: 'the file system is read-only',
  EEXIST: 'part of the path is not a folder',
  ENAMETOOLONG: 'the name is too long',
  ELOOP: 'its links go round in a circle',
  EFBIG: 'the file would be too large',
  EDQUOT: 'the disk quota is used up',
  ENOSPC: 'the disk is full',
};

/** Runs a file-system call, and turns its failure into our own error. */
export function onFile<T>(file: string, verb: 'read' | 'write', action: () => T): T {
  try {
    return action();
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    if (cause instanceof UnspoolError || code === undefined) throw cause;
    return fail('io', `cannot ${verb} it: ${CAUSES[code] ?? message}`, { file, cause });
  }
}
