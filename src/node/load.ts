// Loading in Node, where a model may be a path.
import { fileURLToPath } from 'node:url';
import { fail } from '../base/errors.ts';
import type { ImportedModel } from '../pipelines/import.ts';
import { type LoadOptions, loadWith } from '../pipelines/load.ts';
import type { Opener } from '../pipelines/read/sources.ts';
import { type ModelSource, openSource } from '../pipelines/read/sources.ts';
import { openPath, type Witness } from './read.ts';

function pathAt(url: string): string {
  try {
    return fileURLToPath(url);
  } catch {
    return fail('usage', 'that file: URL names no path on this machine');
  }
}

export const openerFor =
  (witness?: Witness): Opener =>
  async (source, signal) => {
    if (typeof source !== 'string' && !(source instanceof URL)) return openSource(source, signal);
    const text = String(source);
    if (/^file:/i.test(text)) return openPath(pathAt(text), witness);
    // A URL that cannot be fetched is still no path, which messages would show whole.
    return /^\s*([a-z][a-z\d+.-]+:\/\/|(https?|blob|data):)/i.test(text)
      ? openSource(source, signal)
      : openPath(text, witness);
  };

export const openPathOrSource = openerFor();

export const load = (source: ModelSource, options: LoadOptions = {}): Promise<ImportedModel> =>
  loadWith(openPathOrSource, source, options);
