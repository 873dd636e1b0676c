// `load`: finds a model's files, imports them, and takes the steps that the options ask for.
//
//   files → import, under the user's facts → the stream that its metadata describes → lengths, or a stream
//
// Where the facts are known only once the model is, it is imported under fewer and then specialised: see `importGeneral`.
import { checkAborted, fail, locate } from '../base/errors.ts';
import type { ModelFiles } from '../base/files.ts';
import { type Resume, withLimitsAsync } from '../base/limits.ts';
import { Notices } from '../base/notices.ts';
import { needsFacts } from '../base/obstacles.ts';
import { option } from '../base/option-names.ts';
import { sameName } from '../base/text.ts';
import type { ImportOptions, ReadingOptions } from '../import/options.ts';
import type { Model } from '../ir/model.ts';
import { asksForStream, type StreamOptions } from '../passes/streaming/options.ts';
import { Rewriter } from '../rewrite/rewriter.ts';
import { type ImportedModel, importGeneral, importModel, type Reader } from './import.ts';
import { withLengths } from './lengths.ts';
import type { CallOptions } from './options.ts';
import { likeliestShapes, withRanksFromUse } from './ranks.ts';
import { type DiscoveryOptions, discover } from './read/discover.ts';
import { checkedWeights } from './read/mistakes.ts';
import type { HubOptions, ModelSource, Opener, OpenOptions } from './read/sources.ts';
import type { InputFacts } from './specialize.ts';
import { asStream, described, readForStream } from './streams.ts';

export interface LoadOptions extends ReadingOptions, DiscoveryOptions, StreamOptions, CallOptions {
  /** Where the weights lie, if not beside the model. */
  readonly weights?: ModelSource;
  /** For a model that is given as `hf:OWNER/NAME/PATH`. */
  readonly hub?: HubOptions;
}

/** Gives as much of the model as can be read, which is enough to know its inputs. */
type PartialReader = () => Promise<Model>;

/** What a caller knows of the inputs, and the user did not say of this model. */
export interface CallerFacts {
  /** For a model that cannot be loaded without them. */
  readonly fedShapes?: (partial: PartialReader) => Promise<InputFacts['shapes']>;
  /** Another model's pins, for the inputs that this one shares with it. */
  readonly sharedPins?: ReadingOptions['pins'];
}

/** Reads a model, and makes of it the stream that the options ask for, or gives it lengths. */
export async function prepare(
  read: Reader,
  options: LoadOptions,
  notices = new Notices(options),
): Promise<ImportedModel> {
  const { shapes, dims, pins, lengths } = options;
  const context = { rewriter: new Rewriter({ ...options.rewrites, signal: options.signal }), notify: notices.notify };
  if (lengths === undefined && asksForStream(options)) {
    const { model, chunk } = await readForStream(read, options, context.rewriter);
    return model.obstacles.length > 0 ? model : asStream(described(model, options), options, context, chunk);
  }
  const model = described(await read({ shapes, dims, pins }), options);
  return lengths === undefined || model.obstacles.length > 0 ? model : withLengths(model, lengths, options, context);
}

async function withSharedPins(
  read: Reader,
  pins: NonNullable<InputFacts['pins']>,
  partial: PartialReader,
): Promise<Reader> {
  const general = await importGeneral(read, {});
  const { inputs } = general.model ?? (await partial());
  const shared = Object.entries(pins).filter(([name]) => inputs.some((port) => sameName(port.name, name)));
  return (facts) => general.read({ ...facts, pins: Object.fromEntries(shared) });
}

/** Importers wait for nothing but their folders, so none has to know of `resume`. */
function resuming({ folder, ...files }: ModelFiles, resume: Resume): ModelFiles {
  return { ...files, folder: { open: (path) => resume(folder.open(path)), list: (path) => resume(folder.list(path)) } };
}

const openOptionsOf = ({ signal, onProgress, hub }: LoadOptions): OpenOptions => ({ signal, onProgress, hub });

async function readModel(open: Opener, given: ModelFiles, options: LoadOptions, known: CallerFacts, resume: Resume) {
  const { files, format } = await discover(resuming(given, resume), options, resume);
  const weights =
    options.weights === undefined
      ? undefined
      : checkedWeights(resuming(await resume(open(options.weights, openOptionsOf(options))), resume));
  const notices = new Notices(options);
  const source = { importer: await resume(format.importer()), format: format.name, files };
  const importWith = (settings: ImportOptions) =>
    importModel(source, { ...options, ...settings, weights, restoresState: true }, notices);
  const isTimed = asksForStream(options) || options.lengths !== undefined;
  if (!isTimed && Object.keys(options.timeAxes ?? {}).length > 0)
    fail('usage', `${option('timeAxes')} goes with ${option('stream')} or ${option('lengths')}`);

  if (options.legacyState && !asksForStream(options))
    fail('usage', `${option('legacyState')} goes with ${option('stream')}`);

  if (options.spectralOutput && !options.stft) fail('usage', `${option('spectralOutput')} goes with ${option('stft')}`);

  const { fedShapes, sharedPins } = known;
  const partial = async () => described(await importWith({ keepBlocked: true }), options);
  const readPartly: Reader = (facts) =>
    importModel(source, {
      ...options,
      ...facts,
      weights,
      restoresState: true,
      keepBlocked: true,
      onWarning: undefined,
    });
  const ranked: Reader = async (facts) => withRanksFromUse(await importWith(facts), notices.notify);
  const read = sharedPins ? await withSharedPins(ranked, sharedPins, partial) : ranked;
  const steps = format.hasLengths && !asksForStream(options) ? { ...options, lengths: undefined } : options;
  const withMoreShapes = async () => {
    const given = options.shapes ?? {};
    const shapes = fedShapes
      ? { ...(await fedShapes(partial)), ...given }
      : await likeliestShapes(readPartly, given, notices.notify);
    return Object.keys(shapes).length > Object.keys(given).length && prepare(read, { ...steps, shapes }, notices);
  };
  return prepare(read, steps, notices).then(
    async (model) => (model.obstacles.some(({ code }) => code === 'unknown-rank') && (await withMoreShapes())) || model,
    async (error) => (needsFacts(error) && (await withMoreShapes())) || Promise.reject(error),
  );
}

export async function loadWith(
  open: Opener,
  source: ModelSource,
  options: LoadOptions,
  known: CallerFacts = {},
): Promise<ImportedModel> {
  checkAborted(options.signal);
  options.onProgress?.({ stage: 'reading' });
  const given = await open(source, openOptionsOf(options));
  return withLimitsAsync(options.limits, (resume) =>
    readModel(open, given, options, known, resume).catch((error) => {
      throw locate(error, { file: given.label });
    }),
  );
}
