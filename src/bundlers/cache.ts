// A compiled module for each model, kept for as long as the model's files, its options and unspool stay the same.
//
//   FOLDER/module.unspool.mjs   what the bundler takes for the module. It holds only the model's path.
//   FOLDER/entry.json           what was compiled last, and from what
//   FOLDER/VERSION/model.*      its files, under a new name each time, since bundlers take node_modules for unchanging
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, realpathSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { serialize } from 'node:v8';
import { BUILD_ID } from '#build-id';
import { handleOf } from '../api/handles.ts';
import { piecesOf } from '../base/bytes.ts';
import { fail } from '../base/errors.ts';
import type { Notice } from '../base/notices.ts';
import { toModule } from '../node/index.ts';
import { openerFor } from '../node/load.ts';
import { isFolder, namesIn, openFile } from '../node/read.ts';
import { writeFiles } from '../node/write.ts';
import { loadWith } from '../pipelines/load.ts';
import type { Opener } from '../pipelines/read/sources.ts';
import type { ModelOptions } from './options.ts';

export const STUB = 'module.unspool.mjs';
const ENTRY = 'entry.json';
const PIECE_BYTES = 2 ** 22;

export interface Entry {
  readonly version: string;
  /** The digest of each file that was read. */
  readonly sources: Readonly<Record<string, string>>;
  /** What each path that was looked up led to. A link that moves, or a new file, may make it another model. */
  readonly lookups: Readonly<Record<string, string>>;
  readonly warnings: readonly string[];
}

function digestOf(pieces: Iterable<string | Uint8Array>): string {
  const hash = createHash('sha256');
  for (const piece of pieces) hash.update(piece);
  return hash.digest('hex').slice(0, 24);
}

const digestOfFile = (path: string): string =>
  statSync(path, { throwIfNoEntry: false })?.isFile() ? digestOf(piecesOf(openFile(path), PIECE_BYTES)) : 'absent';

const foundAt = (path: string): string =>
  existsSync(path) ? JSON.stringify([realpathSync(path), isFolder(path) && namesIn(path)]) : 'absent';

const notingLookups =
  (open: Opener, lookups: Record<string, string>): Opener =>
  async (source, options) => {
    const files = await open(source, options);
    const { label, name, folder } = files;
    const noted = <T>(inner: string, found: T): T => {
      const path = join(name === undefined ? label : dirname(label), inner);
      lookups[path] ??= foundAt(path);
      return found;
    };
    return {
      ...files,
      folder: {
        open: async (inner) => noted(inner, await folder.open(inner)),
        list: async (inner) => noted(inner, await folder.list(inner)),
      },
    };
  };

/** Nothing tells whether the user's functions, or this machine's C compiler, still do what they did. */
const isRepeatable = ({ layers, operators, target }: ModelOptions): boolean =>
  !layers && !operators && target !== 'native';

/** The file that stands for a model under these options. */
export function stubFor(root: string, path: string, options: ModelOptions): string {
  const plain = serialize({ ...options, layers: undefined, operators: undefined });
  const stub = join(root, 'node_modules/.cache/unspool', digestOf([path, plain]), STUB);
  if (!existsSync(stub)) writeFiles(new Map([[stub, `export default ${JSON.stringify(path)};`]]));
  return stub;
}

export const modelPathIn = (stub: string): string =>
  JSON.parse(readFileSync(stub, 'utf8').slice('export default '.length, -1));

const versionOf = (sources: Entry['sources']): string => digestOf([BUILD_ID, JSON.stringify(sources)]);

function reusableEntry(folder: string): Entry | undefined {
  if (!existsSync(join(folder, ENTRY))) return undefined;
  const entry: Entry = JSON.parse(readFileSync(join(folder, ENTRY), 'utf8'));
  const sources = Object.fromEntries(Object.keys(entry.sources).map((path) => [path, digestOfFile(path)]));
  if (entry.version !== versionOf(sources) || !existsSync(join(folder, entry.version))) return undefined;
  return Object.entries(entry.lookups).every(([path, found]) => foundAt(path) === found) ? entry : undefined;
}

/** `watch` hears of each file as it is opened, so that mending a model which failed starts a new build. */
export async function compiledFor(stub: string, options: ModelOptions, watch: (path: string) => void): Promise<Entry> {
  if (options.target === 'c') fail('usage', 'a bundle cannot hold C');
  const folder = dirname(stub);
  const kept = isRepeatable(options) ? reusableEntry(folder) : undefined;
  if (kept) {
    Object.keys(kept.sources).forEach(watch);
    return kept;
  }
  const sources: Record<string, string> = {};
  const witness = (file: string) => {
    watch(file);
    sources[file] ??= digestOfFile(file);
  };
  const lookups: Record<string, string> = {};
  const opener = notingLookups(openerFor(witness), lookups);
  const warnings: string[] = [];
  const onWarning = (message: string, { level }: Notice) => level === 'warning' && warnings.push(message);
  const path = modelPathIn(stub);
  const model = await loadWith(opener, path, { ...options, onWarning });
  const files = await toModule(handleOf(model), { ...options, onWarning });
  // What else lies beside a model of one file is nothing to it.
  if (Object.keys(sources).length === 1 && path in sources) delete lookups[dirname(path)];
  const entry = { version: isRepeatable(options) ? versionOf(sources) : randomUUID(), sources, lookups, warnings };
  const contents = [...files].map(([name, content]) => [join(folder, entry.version, name), content] as const);
  writeFiles(new Map([...contents, [join(folder, ENTRY), JSON.stringify(entry)]]));
  for (const old of readdirSync(folder, { withFileTypes: true }))
    if (old.isDirectory() && old.name !== entry.version)
      rmSync(join(folder, old.name), { recursive: true, force: true });
  return entry;
}
