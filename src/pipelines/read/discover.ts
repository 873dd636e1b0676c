// From what the user pointed at to a model and its format: through archives, and past the usual mistakes.
import { type ByteSource, headOf, sourceOf } from '../../base/bytes.ts';
import { fail, isError } from '../../base/errors.ts';
import { archiveFolder, type Folder, type ModelFiles, subfolder } from '../../base/files.ts';
import type { Resume } from '../../base/limits.ts';
import { option } from '../../base/option-names.ts';
import { quoteAll, suggestNames } from '../../base/text.ts';
import { gunzip, isGzip } from '../../codec/deflate.ts';
import { isTar, tarMembers } from '../../codec/tar.ts';
import { kindOfZip } from '../../codec/torch/archive.ts';
import { isZip, openZip } from '../../codec/zip.ts';
import { FORMAT_NAMES, type Format, formatNamed, recognize } from './formats.ts';
import { refuseMistakenFile, refuseTorchCheckpoint, refusingStandIns } from './mistakes.ts';

export interface Found {
  readonly files: ModelFiles;
  readonly format: Format;
}

const MAX_SEARCHED = { entries: 500, depth: 4 };
const MODELS_SHOWN = 5;

/** A `.keras` file and PyTorch's are zip archives too, which their importers open. */
async function archiveIn(file: ByteSource): Promise<Folder | undefined> {
  const head = headOf(file, 512);
  if (isTar(head)) return archiveFolder(tarMembers(file));
  if (!isZip(head)) return undefined;
  const archive = openZip(file);
  const kind = await kindOfZip(archive);
  if (kind === 'checkpoint') refuseTorchCheckpoint();
  const names = await archive.list('');
  const isKeras = names.includes('config.json') && names.some((name) => /^(metadata\.json|model\.weights)/.test(name));
  return isKeras || kind ? undefined : archive;
}

/** The models in a folder that are nearest to its top, by their paths. Where there is none, what could not be read says why. */
export async function modelsBelow(
  { folder, label }: ModelFiles,
  isArchive: boolean,
  mayNest = true,
): Promise<Map<string, Found>> {
  const found = new Map<string, Found>();
  const failures: unknown[] = [];
  const passedOver: ByteSource[] = [];
  let parents = [''];
  let budget = MAX_SEARCHED.entries;
  for (let depth = 0; depth < MAX_SEARCHED.depth && found.size === 0; depth++) {
    const children: string[] = [];
    for (const parent of parents) {
      const names = (await folder.list(parent)).filter((name) => !/^(\.|__MACOSX$|node_modules$)/.test(name));
      for (const name of names.slice(0, Math.max(budget, 0))) {
        const path = parent + name;
        try {
          const file = await folder.open(path);
          if (!file && (await folder.list(path)).length > 0) children.push(`${path}/`);
          const inside = refusingStandIns(subfolder(folder, file ? parent : path));
          const files = { label, folder: inside, ...(file && { name, file }) };
          const format = await recognize(files);
          // A MediaPipe bundle may hold others.
          const nested = isArchive && file && !format && mayNest ? await archiveIn(file) : undefined;
          if (format) found.set(path, { files, format });
          else if (file) passedOver.push(file);
          if (nested)
            for (const [inner, model] of await modelsBelow({ label, folder: nested }, true, false))
              found.set(`${path}/${inner}`, model);
        } catch (error) {
          if (!isError(error, 'io', 'unknown-format', 'invalid-model')) throw error;
          // Damage must not make another model of an archive pass for its only one.
          if (isArchive && error.code === 'invalid-model') throw error;
          failures.push(error);
        }
      }
      budget -= names.length;
    }
    parents = children;
  }
  if (found.size > 0) return found;
  // Damage may be why a member was not recognised, and a read verifies its checksum.
  if (isArchive) for (const file of passedOver) file.read(0, 0);
  if (failures.length > 0) throw failures[0];
  return found;
}

/** Whether a folder is a model, or holds any. */
export async function hasModels(files: ModelFiles): Promise<boolean> {
  const unlessUnknown = (error: unknown) => {
    if (!isError(error, 'unknown-format')) throw error;
  };
  const format = await recognize(files).catch(unlessUnknown);
  return Boolean(format ?? (await modelsBelow(files, false).catch(unlessUnknown))?.size);
}

/** A folder stands for the one model file in it, and an archive for its one model, however deep, or for its `member`. */
async function modelInside(files: ModelFiles, isArchive: boolean, member?: string): Promise<Found> {
  const models = await modelsBelow(files, isArchive);
  const paths = [...models.keys()];
  if (member !== undefined) {
    const hint = suggestNames(member, paths);
    return models.get(member) ?? fail('unknown-name', `this archive holds no model '${member}'`, { hint });
  }
  const [only] = models.values();
  if (paths.length === 1 && (isArchive || (only.files.file && !paths[0].includes('/')))) return only;
  const what = isArchive ? 'this archive' : 'this folder';
  if (paths.length === 0) return unknown(`${what} holds no model`);
  const shown = paths
    .slice(0, MODELS_SHOWN)
    .map((path) => (isArchive ? path : `${files.label.replace(/\/$/, '')}/${path}`));
  const choice = `${paths.length > 1 ? 'one of ' : ''}${quoteAll(shown)}${paths.length > shown.length ? ', …' : '.'}`;
  return fail('unknown-format', `${what} is not a model, but holds ${paths.length > 1 ? 'several' : 'one'}`, {
    hint: isArchive ? `With ${option('member')}, choose ${choice}` : `Give ${choice}`,
  });
}

const unknown = (reason: string): never =>
  fail('unknown-format', reason, {
    hint: `The formats are ${FORMAT_NAMES.join(', ')}. If it is one of them, name it with ${option('format')}.`,
  });

export interface DiscoveryOptions {
  /** Where recognition is ambiguous. */
  readonly format?: string;
  /** Which model to read, of an archive that holds several, by its path there. */
  readonly member?: string;
}

export async function discover(
  given: ModelFiles,
  { format: formatName, member }: DiscoveryOptions,
  resume: Resume,
): Promise<Found> {
  const named = formatName === undefined ? undefined : formatNamed(formatName);
  const isPacked = given.file && isGzip(headOf(given.file, 3));
  const file = given.file && isPacked ? sourceOf(await resume(gunzip(given.file))) : given.file;
  if (file?.size === 0) fail('unknown-format', 'the file is empty');
  if (file) refuseMistakenFile(file);
  const archive = file && (await archiveIn(file));
  if (!archive && member !== undefined)
    fail('usage', `${option('member')} is for an archive of models, and this is none`);
  const unguarded: ModelFiles = archive ? { label: given.label, folder: archive } : { ...given, file };
  const files = { ...unguarded, folder: refusingStandIns(unguarded.folder) };
  const format = member === undefined && ((archive ? undefined : named) ?? (await recognize(files)));
  if (format) return { files, format: named ?? format };
  if (files.name === undefined) {
    const inside = await modelInside(unguarded, archive !== undefined, member);
    return { ...inside, format: named ?? inside.format };
  }
  return file
    ? unknown('this is not a model in any format that unspool reads')
    : fail('io', 'there is no such file or folder');
}
