import { isParams, isSymbol } from '../../codec/mxnet/signature.ts';
import type { Sample } from '../common/importer.ts';

export const SYMBOL_ENDING = '-symbol.json';

/** Names are compared in any case, since some disks and archives change it. */
export const endsIn = (name: string, ending: string): boolean => name.toLowerCase().endsWith(ending);

/** The name as the folder spells it. An exact match comes first. */
export const spellingIn = (listing: readonly string[], name: string): string | undefined =>
  listing.includes(name) ? name : listing.find((other) => other.toLowerCase() === name.toLowerCase());

/** Either of the two files, their folder, or the prefix that their names share. */
export function isMxnet({ head, listing, files }: Sample): boolean {
  if (files.file) return isSymbol(files.file) || isParams(head) || /-\d+\.params$/i.test(files.name ?? '');
  if (files.name !== undefined) return spellingIn(listing, files.name + SYMBOL_ENDING) !== undefined;
  const holds = (ending: string) => listing.some((name) => endsIn(name, ending));
  return holds(SYMBOL_ENDING) || (holds('.params') && holds('.json'));
}
