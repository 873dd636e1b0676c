import { fail } from '../../base/errors.ts';

/** What a library's decoder throws is the fault of the file. */
export function decodeWith<T>(format: string, decode: () => T): T {
  try {
    return decode();
  } catch (cause) {
    return fail('invalid-input', `it cannot be read as ${format}: ${(cause as Error).message}`, { cause });
  }
}
