// Finds the symbol and the parameters that belong together, from either or from their folder.
import { type ByteSource, headOf, readAll } from '../../base/bytes.ts';
import { fail, locate } from '../../base/errors.ts';
import { type ModelFiles, openRequired } from '../../base/files.ts';
import type { Tensor } from '../../base/tensor.ts';
import { quoteAll } from '../../base/text.ts';
import { decodeParams } from '../../codec/mxnet/params.ts';
import { isParams, isSymbol } from '../../codec/mxnet/signature.ts';
import { decodeSymbol, type SymbolFile } from '../../codec/mxnet/symbol.ts';
import type { ImportSession } from '../kit/session.ts';
import { SYMBOL_ENDING } from './recognize.ts';

interface NamedFile {
  readonly name: string;
  readonly file: ByteSource;
}

const HEAD_BYTES = 256;

/** `net`, for `net-symbol.json`, `net-0012.params` and `net.params`. */
const prefixOf = (name: string): string => name.replace(/(-symbol)?\.json$|(-\d+)?\.params$/, '');

const epochOf = (name: string): number => Number(/-(\d+)\.params$/.exec(name)?.[1] ?? -1);

async function findSymbol({ folder, name: given }: ModelFiles): Promise<NamedFile> {
  if (given !== undefined) {
    const name = prefixOf(given) + SYMBOL_ENDING;
    const file = await folder.open(name);
    if (file) return { name, file };
  }
  const found: NamedFile[] = [];
  for (const name of await folder.list('')) {
    const file = name.endsWith('.json') ? await folder.open(name) : undefined;
    if (file && isSymbol(headOf(file, HEAD_BYTES))) found.push({ name, file });
  }
  if (found.length === 1 && given === undefined) return found[0];
  const reason = found.length > 0 ? `which symbol file is meant: ${quoteAll(found.map(({ name }) => name))}?` : '';
  return fail('io', reason || `the model's graph, a file like NAME${SYMBOL_ENDING}, is missing`, {
    hint: 'Give the symbol file as the model, and the parameters with --weights.',
  });
}

/** The last epoch under the symbol's prefix, or else the folder's only parameters, unless they are another model's. */
async function findParams({ folder }: ModelFiles, symbol: string, session: ImportSession) {
  const [prefix, listing] = [prefixOf(symbol), await folder.list('')];
  const all = listing.filter((name) => name.endsWith('.params'));
  const own = all.filter((name) => prefixOf(name) === prefix).sort((a, b) => epochOf(a) - epochOf(b));
  const stray = all.filter((name) => !listing.includes(prefixOf(name) + SYMBOL_ENDING));
  const name = own.at(-1) ?? (stray.length === 1 ? stray[0] : undefined);
  if (name === undefined) {
    // A server lists no files.
    const usual = `${prefix}-0000.params`;
    const file = await folder.open(usual);
    return file && { name: usual, file };
  }
  if (own.length !== 1)
    session.notify('weights-chosen', `reading the parameters in '${name}'. --weights chooses others.`);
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
  const isParamsGiven = given && (isParams(headOf(given.file, HEAD_BYTES)) || given.name.endsWith('.params'));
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
