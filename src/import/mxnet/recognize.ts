import { isParams, isSymbol } from '../../codec/mxnet/signature.ts';
import type { Sample } from '../kit/importer.ts';

export const SYMBOL_ENDING = '-symbol.json';

/** Either of the two files, their folder, or the prefix that their names share. */
export function isMxnet({ head, listing, files }: Sample): boolean {
  if (files.file) return isSymbol(head) || isParams(head) || /-\d+\.params$/.test(files.name ?? '');
  if (files.name !== undefined) return listing.includes(files.name + SYMBOL_ENDING);
  const holds = (ending: string) => listing.some((name) => name.endsWith(ending));
  return holds(SYMBOL_ENDING) || (holds('.params') && holds('.json'));
}
