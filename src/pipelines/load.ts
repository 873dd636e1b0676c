import { checkAborted, fail, locate } from '../base/errors.ts';
import type { ModelFiles } from '../base/files.ts';
import { withLimitsAsync } from '../base/limits.ts';
import { type Notice, Notices } from '../base/notices.ts';
import type { Obstacle } from '../base/obstacles.ts';
import { option } from '../base/option-names.ts';
import { ImportSession, type Signatures } from '../import/common/session.ts';
import type { ImportOptions, ReadingOptions } from '../import/options.ts';
import type { Model } from '../ir/model.ts';
import { withDescribedStream } from '../passes/streaming/metadata.ts';
import { asksForStream, type StreamOptions } from '../passes/streaming/options.ts';
import type { CallOptions } from './options.ts';
import { discover } from './read/discover.ts';
import { checkedWeights } from './read/mistakes.ts';
import type { ModelSource } from './read/sources.ts';
import { readInTime } from './streams.ts';

export interface LoadOptions extends ReadingOptions, StreamOptions, CallOptions {
  /** Where recognition is ambiguous. */
  readonly format?: string;
  /** Where the weights lie, if not beside the model. */
  readonly weights?: ModelSource;
}

/** A model as it was imported. Converting and compiling leave it unchanged. */
export interface ImportedModel extends Model {
  readonly notices: readonly Notice[];
  readonly signatures?: Signatures;
  /** For a stream that was rewritten from a model which takes a whole sequence: that model. */
  readonly whole?: Model;
  /** What could not be read. There is none unless `keepBlocked` was given, and with any the model cannot run. */
  readonly obstacles: readonly Obstacle[];
}

export type Opener = (source: ModelSource, signal?: AbortSignal) => Promise<ModelFiles>;

export async function loadWith(open: Opener, source: ModelSource, options: LoadOptions): Promise<ImportedModel> {
  checkAborted(options.signal);
  options.onProgress?.({ stage: 'reading' });
  const given = await open(source, options.signal);
  return withLimitsAsync(options.limits, () => readModel(open, given, options));
}

async function readModel(open: Opener, given: ModelFiles, options: LoadOptions): Promise<ImportedModel> {
  try {
    const { files, format } = await discover(given, options.format);
    const weights =
      options.weights === undefined ? undefined : checkedWeights(await open(options.weights, options.signal));
    const stream = asksForStream(options);
    const notices = new Notices(options);
    const importer = await format.importer();
    const read = async (sizes: Pick<ImportOptions, 'shapes' | 'dims'> = {}): Promise<ImportedModel> => {
      const settings = { ...options, ...sizes, weights, restoresState: true };
      const session = new ImportSession({ file: files.label, format: format.name }, settings, notices);
      const model = {
        ...(await importer(files, session)),
        assumeRightPadded: options.assumeRightPadded,
        givenSizeNames: Object.values(settings.shapes ?? {}).flatMap((shape) =>
          shape.filter((size) => typeof size === 'string'),
        ),
      };
      const { signatures, obstacles } = session;
      // A part of a stream is not one.
      const isWhole = options.inputs === undefined && options.outputs === undefined && obstacles.length === 0;
      return { ...(isWhole ? withDescribedStream(model) : model), notices: notices.list, signatures, obstacles };
    };
    if (format.hasLengths && options.lengths !== undefined && !stream) return await read();
    if (stream || options.lengths !== undefined) return await readInTime(read, options, notices);
    if (Object.keys(options.timeAxes ?? {}).length > 0)
      fail('usage', `${option('timeAxes')} goes with ${option('stream')} or ${option('lengths')}`);
    return await read();
  } catch (error) {
    throw locate(error, { file: given.label });
  }
}
