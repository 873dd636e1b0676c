// Which versions of Keras may have written an architecture that does not say.
//
// First its spelling narrows the releases down: an InputLayer with `ragged` and no `optional` is from 3.9 to 3.12. The
// model is then read as the last of those wrote it, and the Writer notes each release about which it is asked. If 3.10
// is among them, the model is read again as 3.9 and as 3.10, and it is an error for the graphs to differ.
import { range } from '../../base/arrays.ts';
import { fail, isError } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { isJsonObject, type Json, type JsonObject } from '../../codec/json.ts';
import { Writer } from './spec.ts';

/** The releases that we know, in order. A later one is read as the last. */
const RELEASES = [...range(23).map((minor) => `2.${minor}`), ...range(17).map((minor) => `3.${minor}`)];

function* objectsIn(json: Json | undefined): Generator<JsonObject> {
  if (isJsonObject(json)) yield json;
  if (typeof json === 'object' && json !== null) for (const item of Object.values(json)) yield* objectsIn(item);
}

const classOf = (entry: Json | undefined) => (isJsonObject(entry) ? entry.class_name : undefined);

/** Before 3.16, Keras adds a `mask` to the saved call of a recurrent layer that has no keyword and casts nothing. */
function hasBareCall({ inbound_nodes: calls }: JsonObject, { dtype }: JsonObject): boolean {
  const policy = isJsonObject(dtype) && isJsonObject(dtype.config) ? dtype.config.name : undefined;
  return [calls].flat().some((call) => {
    if (!isJsonObject(call) || !isJsonObject(call.kwargs) || !Array.isArray(call.args)) return false;
    const [tensor, another] = call.args;
    const isUncast = isJsonObject(tensor) && isJsonObject(tensor.config) && tensor.config.dtype === policy;
    return isUncast && another === undefined && Object.keys(call.kwargs).length === 0;
  });
}

/** A release, and whether the writer is at least that one. */
type Clue = readonly [release: string, since: boolean];

function* cluesIn(entry: JsonObject): Generator<Clue> {
  if ('args' in entry && 'kwargs' in entry) yield ['3.0', true];
  const { class_name: name, config } = entry;
  if (typeof name !== 'string' || !isJsonObject(config)) return;
  if ('batch_input_shape' in config) yield ['3.0', false];
  if (name.endsWith('DTypePolicy')) yield ['3.4', true];
  if (name === 'InputLayer' && 'batch_shape' in config) {
    yield ['3.0', true];
    yield ['3.9', 'ragged' in config];
    yield ['3.13', 'optional' in config];
  }
  if (name === 'GlorotUniform') yield ['3.15', 'input_axes' in config];
  // The rest show only in what `to_json` writes, which names modules.
  if (!('module' in entry)) return;
  if ('trainable' in config && typeof config.dtype === 'string') yield ['3.4', false];
  const [first] = [config.layers].flat();
  if (name === 'Sequential' && classOf(first) === 'InputLayer' && JSON.stringify(first).includes('"batch_shape"'))
    yield ['3.16', !('build_input_shape' in config)];
  if (/^(SimpleRNN|GRU|LSTM|Bidirectional)$/.test(name) && hasBareCall(entry, config)) yield ['3.16', true];
}

/** The releases that spell an architecture as this one is. Clues that disagree show an edit, and do not count. */
function releasesSpelling(architecture: Json | undefined): string[] {
  const clues = [...objectsIn(architecture)].flatMap((entry) => [...cluesIn(entry)]);
  const fitting = (counted: readonly Clue[]) =>
    RELEASES.filter((_, i) => counted.every(([release, since]) => i >= RELEASES.indexOf(release) === since));
  const major = clues.filter(([release]) => release === '3.0');
  return [fitting(clues), fitting(major)].find(({ length }) => length > 0) ?? RELEASES;
}

/** Only the first releases of Keras 1 did not name themselves. An edited file may be any, as the user says. */
export function keras1Spelling(architecture: Json | undefined, given: string | undefined): string | undefined {
  const isKeras1 = [...objectsIn(architecture)].some(
    (config) => 'input_dtype' in config && 'batch_input_shape' in config && !('dtype' in config),
  );
  return isKeras1 ? (given ?? '1.0') : undefined;
}

const releaseOf = (version: string) => /^\d+\.\d+/.exec(version)?.[0];

export interface Evidence {
  readonly architecture: Json | undefined;
  /** The version that the model's own file names. */
  readonly named?: string;
  /** That of the weights, which another Keras may have saved. */
  readonly ofWeights?: string;
  /** The user's word. */
  readonly given?: string;
}

/** The versions that may have written a model, in order. */
export function possibleVersions({ architecture, named, ofWeights, given }: Evidence): string[] {
  if (given !== undefined && !/^[123]\.\d+(\.\S+)?$/.test(given))
    fail('usage', `'${given}' is not a version of Keras`, { hint: 'Write it as 2.15 or 3.16.0.' });
  if (named !== undefined && given !== undefined && releaseOf(given) !== releaseOf(named))
    fail('usage', `the file says that Keras ${named} wrote it, and not ${given}`, {
      hint: `Leave out ${option('kerasVersion')}.`,
    });
  const known = named ?? given;
  if (known !== undefined) return [known];
  const releases = releasesSpelling(architecture);
  if (ofWeights === undefined) return releases;
  const saver = new Writer(ofWeights);
  const release = RELEASES.findLast((each) => saver.since(...(each.split('.').map(Number) as [number, number])));
  return release && releases.includes(release) ? [ofWeights] : releases;
}

/** A version under which the model cannot be read differs from one under which it can. */
function orReason(read: () => string): string {
  try {
    return read();
  } catch (error) {
    if (isError(error, 'ill-typed', 'invalid-model')) return error.reason;
    throw error;
  }
}

/**
 * Fails unless the model reads the same under each of the `versions`. `read` gives its graph as text. Only a version
 * about which a reading asked can differ from the one before, so the others are not tried.
 */
export function checkVersionsAgree(versions: readonly string[], used: Writer, read: (writer: Writer) => string): void {
  const [oldest, ...later] = versions;
  const asked = new Set(used.asked);
  if (!later.some((version) => asked.has(version))) return;
  const readAs = (version: string) => {
    const writer = new Writer(version, used.backend);
    const reading = orReason(() => read(writer));
    // An older version may take other branches, and so ask about other releases.
    for (const release of writer.asked) asked.add(release);
    return reading;
  };
  const first = readAs(oldest);
  const differing = later.find((version) => asked.has(version) && readAs(version) !== first);
  if (!differing) return;
  const reason = `the file does not say which Keras wrote it (${oldest} to ${later.at(-1)})`;
  const hint = `Give the version with ${option('kerasVersion')}, or save the model as a .keras file.`;
  fail('unsupported', `${reason}, and the model differs from ${differing} on`, { hint });
}
