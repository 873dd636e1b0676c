// Finds the symbol and the parameters that belong together, from either or from their folder.
import { type ByteSource, headOf, readAll } from '../../base/bytes.ts';
import { fail, locate } from '../../base/errors.ts';
import { type ModelFiles, openRequired } from '../../base/files.ts';
import { option } from '../../base/option-names.ts';
import type { Tensor } from '../../base/tensor.ts';
import { quoteAll } from '../../base/text.ts';
import { decodeParams } from '../../codec/mxnet/params.ts';
import { isParams, isSymbol } from '../../codec/mxnet/signature.ts';
import { decodeSymbol, type SymbolFile } from '../../codec/mxnet/symbol.ts';
import type { ImportSession } from '../common/session.ts';
import { endsIn, SYMBOL_ENDING, spellingIn } from './recognize.ts';

interface NamedFile {
  readonly name: string;
  readonly file: ByteSource;
}

const HEAD_BYTES = 8;

/** `net`, for `net-symbol.json`, `net-0012.params` and `net.params`. */
const prefixOf = (name: string): string => name.replace(/(-symbol)?\.json$|(-\d+)?\.params$/i, '');

const epochOf = (name: string): number => Number(/-(\d+)\.params$/i.exec(name)?.[1] ?? -1);

async function findSymbol({ folder, name: given }: ModelFiles): Promise<NamedFile> {
  const listing = await folder.list('');
  if (given !== undefined) {
    const usual = prefixOf(given) + SYMBOL_ENDING;
    const name = spellingIn(listing, usual) ?? usual;
    const file = await folder.open(name);
    if (file) return { name, file };
  }
  const found: NamedFile[] = [];
  for (const name of listing) {
    const file = endsIn(name, '.json') ? await folder.open(name) : undefined;
    if (file && isSymbol(file)) found.push({ name, file });
  }
  if (found.length === 1 && given === undefined) return found[0];
  const reason = found.length > 0 ? `which symbol file is meant: ${quoteAll(found.map(({ name }) => name))}?` : '';
  return fail('io', reason || `the model's graph, a file like NAME${SYMBOL_ENDING}, is missing`, {
    hint: `Give the symbol file as the model, and the parameters with ${option('weights')}.`,
  });
}

/** The last epoch under the symbol's prefix, or else the folder's only parameters, unless they are another model's. */
async function findParams({ folder }: ModelFiles, symbol: string, session: ImportSession) {
  const prefix = prefixOf(symbol);
  const listing = await folder.list('');
  const all = listing.filter((name) => endsIn(name, '.params'));
  const prefixes = listing.filter((name) => endsIn(name, SYMBOL_ENDING)).map(prefixOf);
  const ownerOf = (name: string) => spellingIn([prefix, ...prefixes], prefixOf(name));
  const own = all.filter((name) => ownerOf(name) === prefix).sort((a, b) => epochOf(a) - epochOf(b));
  const stray = all.filter((name) => ownerOf(name) === undefined);
  const name = own.at(-1) ?? (stray.length === 1 ? stray[0] : undefined);
  if (name === undefined) {
    // A server lists no files.
    const usual = `${prefix}-0000.params`;
    const file = await folder.open(usual);
    return file && { name: usual, file };
  }
  if (own.length !== 1)
    session.notify('weights-chosen', `reading the parameters in '${name}'. ${option('weights')} chooses others.`);
  return { name, file: await openRequired(folder, name) };
}

function decoded({ name, file }: NamedFile): Map<string, Tensor> {
  try {
    return decodeParams(file);
  } catch (error) {
    throw locate(error, { file: name });
  }
}

export interface Saved {
  readonly symbol: SymbolFile;
  /** Absent where no file was found, which is right for a model without weights. */
  readonly params?: ReadonlyMap<string, Tensor>;
}

export async function readSaved(files: ModelFiles, session: ImportSession): Promise<Saved> {
  const given = files.file && { name: files.name ?? '', file: files.file };
  const isParamsGiven = given && (isParams(headOf(given.file, HEAD_BYTES)) || endsIn(given.name, '.params'));
  const graph = given && !isParamsGiven ? given : await findSymbol(files);
  const symbol = decodeSymbol(readAll(graph.file));
  const { weights } = session.options;
  const named = weights && {
    name: weights.label,
    file: weights.file ?? fail('io', `the weights '${weights.label}' are not a file`),
  };
  const params = named ?? (isParamsGiven ? given : await findParams(files, graph.name, session));
  return { symbol, params: params && decoded(params) };
}
