import { checkAborted, locate } from '../base/errors.ts';
import type { ModelFiles } from '../base/files.ts';
import type { Obstacle } from '../base/obstacles.ts';
import type { ImportOptions } from '../import/kit/importer.ts';
import { ImportSession, type Notice, type Signatures } from '../import/kit/session.ts';
import type { Model } from '../ir/model.ts';
import { asksForStream, type StreamOptions, toStream } from '../passes/streaming/index.ts';
import { chooseFormat } from './formats.ts';
import type { CallOptions } from './options.ts';
import type { ModelSource } from './sources.ts';

export interface LoadOptions extends Omit<ImportOptions, 'weights'>, StreamOptions, CallOptions {
  /** Where recognition is ambiguous. */
  readonly format?: string;
  /** Where the weights lie, if not beside the model. */
  readonly weights?: ModelSource;
}

/** A model as it was imported. Converting and compiling leave it unchanged. */
export interface LoadedModel extends Model {
  readonly notices: readonly Notice[];
  readonly signatures?: Signatures;
  /** What could not be read. There is none unless `keepBlocked` was given, and with any the model cannot run. */
  readonly obstacles: readonly Obstacle[];
}

export type Opener = (source: ModelSource, signal?: AbortSignal) => Promise<ModelFiles>;

export async function loadWith(open: Opener, source: ModelSource, options: LoadOptions): Promise<LoadedModel> {
  checkAborted(options.signal);
  options.onProgress?.({ stage: 'reading' });
  const files = await open(source, options.signal);
  try {
    const format = await chooseFormat(files, options.format);
    const weights = options.weights === undefined ? undefined : await open(options.weights, options.signal);
    const stream = asksForStream(options);
    const session = new ImportSession({ file: files.label, format: format.name }, { ...options, weights, stream });
    const imported = await (await format.importer())(files, session);
    const model = { ...imported, assumeRightPadded: options.assumeRightPadded };
    const { notices, signatures, obstacles } = session;
    return { ...(stream && obstacles.length === 0 ? toStream(model, options) : model), notices, signatures, obstacles };
  } catch (error) {
    throw locate(error, { file: files.label });
  }
}
