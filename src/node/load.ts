// Loading in Node, where a model may be a path.
import { fileURLToPath } from 'node:url';
import { type ImportedModel, type LoadOptions, loadWith, type Opener } from '../api/load.ts';
import { type ModelSource, openSource } from '../api/sources.ts';
import { openPath, type Witness } from './read.ts';

export const openerFor =
  (witness?: Witness): Opener =>
  async (source, signal) => {
    if (typeof source !== 'string' && !(source instanceof URL)) return openSource(source, signal);
    const text = String(source);
    if (/^(https?|blob|data):/i.test(text)) return openSource(source, signal);
    return openPath(/^file:/i.test(text) ? fileURLToPath(source) : text, witness);
  };

export const openPathOrSource = openerFor();

export const load = (source: ModelSource, options: LoadOptions = {}): Promise<ImportedModel> =>
  loadWith(openPathOrSource, source, options);
