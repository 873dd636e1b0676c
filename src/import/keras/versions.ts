// Which versions of Keras may have written an architecture that does not say.
import { range } from '../../base/arrays.ts';
import { fail, isError } from '../../base/errors.ts';
import { isJsonObject, type Json, type JsonObject } from '../../codec/json.ts';
import { Writer } from './spec.ts';

/** The releases that we know, in order. A later one is read as the last. */
const RELEASES = [...range(23).map((minor) => `2.${minor}`), ...range(17).map((minor) => `3.${minor}`)];

function* objectsIn(json: Json | undefined): Generator<JsonObject> {
  if (isJsonObject(json)) yield json;
  if (typeof json === 'object' && json !== null) for (const item of Object.values(json)) yield* objectsIn(item);
}

const classOf = (entry: Json | undefined) => (isJsonObject(entry) ? entry.class_name : undefined);

/** Until 3.16, Keras adds a `mask` to the saved call of a recurrent layer that has no keyword and casts nothing. */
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

/** The releases that spell an architecture as this one is. Where the clues disagree, it was edited, and any may. */
export function releasesSpelling(architecture: Json | undefined): string[] {
  const clues = new Map([...objectsIn(architecture)].flatMap((entry) => [...cluesIn(entry)]).map((c) => [`${c}`, c]));
  const fitting = (counted: readonly Clue[]) =>
    RELEASES.filter((_, i) => counted.every(([release, since]) => i >= RELEASES.indexOf(release) === since));
  const all = [...clues.values()];
  return [all, all.filter(([release]) => release === '3.0'), []].map(fitting).find(({ length }) => length > 0) ?? [];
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
  if (given !== undefined && !/^[23]\.\d+(\.\S+)?$/.test(given))
    fail('usage', `'${given}' is not a version of Keras`, { hint: 'Write it as 2.15 or 3.16.0.' });
  if (named !== undefined && given !== undefined && releaseOf(given) !== releaseOf(named))
    fail('usage', `the file says that Keras ${named} wrote it, and not ${given}`, {
      hint: 'Leave out --keras-version.',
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
 * at which a reading turned can differ from the one before, so the others are not tried.
 */
export function checkVersionsAgree(versions: readonly string[], used: Writer, read: (writer: Writer) => string): void {
  const turns = new Set(versions.slice(1).filter((version) => used.asked.has(version)));
  if (turns.size === 0) return;
  const readings = new Map<string, string>();
  for (const version of versions) {
    if (readings.size > 0 && !turns.has(version)) continue;
    const writer = new Writer(version, used.backend);
    const reading = orReason(() => read(writer));
    if (readings.size > 0 && !readings.has(reading)) {
      const span = `${versions[0]} to ${versions.at(-1)}`;
      fail(
        'unsupported',
        `the file does not say which Keras wrote it (${span}), and the model differs from ${version} on`,
        {
          hint: 'Give the version with --keras-version, or save the model as a .keras file.',
        },
      );
    }
    readings.set(reading, version);
    for (const release of writer.asked) turns.add(release);
  }
}
