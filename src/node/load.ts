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

/** Gives `openUrl` the text that is no path. */
const opener =
  (openUrl: Opener, witness?: Witness): Opener =>
  async (source, options) => {
    if (typeof source !== 'string' && !(source instanceof URL)) return openSource(source);
    const text = String(source);
    if (/^file:/i.test(text)) return openPath(pathAt(text), witness);
    // A URL that cannot be fetched is still no path, which messages would show whole.
    return /^\s*([a-z][a-z\d+.-]+:\/\/|(https?|hf|blob|data):)/i.test(text)
      ? openUrl(source, options)
      : openPath(text, witness);
  };

/** This one keeps no downloads, and knows nothing of the Hub. */
export const openPathOrSource = opener(openSource);

export const openerFor = (witness?: Witness): Opener =>
  opener(async (source, options) => (await import('./remote.ts')).openRemote(source, options), witness);

export const load = (source: ModelSource, options: LoadOptions = {}): Promise<ImportedModel> =>
  loadWith(openerFor(), source, options);
