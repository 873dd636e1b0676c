// Damages files in ways that get past the outer layers of a reader: inside archives, and with JSON and protobuf
// still well formed. Each mutator takes bytes and chance, and gives new bytes, or nothing where it does not apply.
import { gunzipSync, gzipSync } from 'node:zlib';
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { unzipSync, zipSync } from 'fflate';
import { seededStream } from '../../src/base/random.ts';

export function chanceFrom(seed) {
  const next = seededStream(seed);
  const below = (count) => Math.floor(next() * count);
  const weighted = (items, weigh) => {
    let left = next() * items.reduce((total, item) => total + weigh(item), 0);
    return items.find((item) => {
      left -= weigh(item);
      return left <= 0;
    });
  };
  return { below, weighted, odds: (share) => next() < share, pick: (items) => items[below(items.length)] };
}

const EDGES = [0, 0, 1, 1, 2, 3, 5, 7, -1, -1, -2, -7, 127, 255, 65536, 1e6, 2 ** 30, 2 ** 31 - 1, -(2 ** 31), 2 ** 40];
const near = (number, chance) => (chance.odds(0.3) ? number + chance.pick([-1, 1]) : chance.pick(EDGES));
const ODD_TEXT = ['', '__proto__', 'constructor', 'toString', '../x', ':', '^', 'x:9', 'ü\n'];

function inBytes(original, chance) {
  const bytes = Buffer.from(original);
  if (bytes.length < 8 || chance.odds(0.04)) return bytes.subarray(0, chance.below(bytes.length));
  const word = () => 4 * chance.below(bytes.length >> 2);
  // Small words are sizes, counts and offsets. The rest is mostly weights, text and padding.
  const smallWord = () => {
    for (let tries = 0; ; tries++) {
      const at = word();
      if (tries > 30 || (bytes.readUInt32LE(at) < 2 ** 20 && (bytes.readUInt32LE(at) > 0 || chance.odds(0.03))))
        return at;
    }
  };
  const at = smallWord();
  const anywhere = chance.below(bytes.length);
  chance.pick([
    () => bytes.writeInt32LE(near(bytes.readInt32LE(at), chance) | 0, at),
    () => bytes.writeInt32LE(near(bytes.readInt32LE(at), chance) | 0, at),
    () => bytes.writeInt32LE(bytes.readInt32LE(smallWord()), at),
    () => bytes.writeUInt8(chance.below(256), at + chance.below(4)),
    () => bytes.writeUInt8(near(bytes[anywhere], chance) & 255, anywhere),
    () => bytes.writeUInt8(bytes[anywhere] ^ (1 << chance.below(8)), anywhere),
  ])();
  return bytes;
}

/** Every place in a tree, as its holder and its key there. */
function placesIn(holder, childrenOf, places = []) {
  for (const key of Object.keys(holder)) {
    places.push([holder, key]);
    const children = childrenOf(holder[key]);
    if (children) placesIn(children, childrenOf, places);
  }
  return places;
}

function inJson(bytes, chance) {
  let root;
  try {
    root = JSON.parse(Buffer.from(bytes).toString());
  } catch {
    return undefined;
  }
  const places = placesIn(root, (item) => typeof item === 'object' && item);
  if (places.length === 0) return undefined;
  const [holder, key] = chance.pick(places);
  const old = holder[key];
  const alike = places.map(([other, name]) => other[name]).filter((item) => typeof item === typeof old);
  const ofItsKind = () => {
    if (typeof old === 'number') return near(old, chance);
    if (typeof old === 'boolean') return !old;
    if (Array.isArray(old) && old.length > 0) return chance.pick([old.slice(1), [...old, old[0]], old.toReversed()]);
    // Some formats spell their numbers as text.
    if (typeof old === 'string' && /^[-\d(), ]*\d[-\d(), ]*$/.test(old) && chance.odds(0.8))
      return old.replace(/-?\d+/g, (digits) => (chance.odds(0.6) ? near(Number(digits), chance) : digits));
    return structuredClone(chance.pick(alike));
  };
  const ofAnyKind = () => chance.pick([null, undefined, true, -1, 0, 1.5, 1e9, [], {}, [old], [[]], ...ODD_TEXT]);
  holder[key] = chance.odds(0.55) ? ofItsKind() : ofAnyKind();
  return Buffer.from(JSON.stringify(root));
}

/** A Lambda layer's function lies in the JSON as base64, which starts with the tag of a code object. */
function inBytecode(bytes, chance) {
  if (bytes[0] !== '{'.charCodeAt(0)) return undefined;
  const text = Buffer.from(bytes).toString();
  const codes = text.match(/"[4Y]w[\w+/=\\]{60,}"/g);
  if (!codes || chance.odds(0.1)) return undefined;
  const old = chance.pick(codes);
  const code = Buffer.from(JSON.parse(old), 'base64');
  // Much of it is cache entries and names, so a byte that is set is often put in the place of another.
  const set = [...code.keys()].filter((at) => code[at] > 0);
  const changed = chance.odds(0.5) ? code.with(chance.pick(set), code[chance.pick(set)]) : inBytes(code, chance);
  return Buffer.from(text.replace(old, `"${Buffer.from(changed).toString('base64')}"`));
}

/** A Keras HDF5 file holds its architecture as JSON, which is changed in place: Python's spaces leave room. */
function inEmbeddedJson(original, chance) {
  const bytes = Buffer.from(original);
  const start = bytes.indexOf('{"class_name"');
  if (start < 8 || chance.odds(0.5)) return undefined;
  const length = bytes.readUInt32LE(start - 8);
  const json = inJson(bytes.subarray(start, start + length), chance);
  if (!json || json.length > length) return undefined;
  json.copy(bytes.fill(' ', start, start + length), start);
  return bytes;
}

/** Protobuf without a schema: whatever parses as a message, and is not text, is taken for one. */
function fieldsOf(bytes) {
  const [reader, fields] = [new BinaryReader(bytes), []];
  try {
    while (reader.pos < bytes.length) {
      const [number, wire] = reader.tag();
      if (number > 200 || wire === WireType.StartGroup) return undefined;
      const value =
        wire === WireType.Varint
          ? reader.int64()
          : wire === WireType.LengthDelimited
            ? reader.bytes()
            : reader.skip(wire);
      const isText = wire === WireType.LengthDelimited && value.every((byte) => byte >= 32 && byte < 127);
      const inner = wire === WireType.LengthDelimited && !isText ? fieldsOf(value) : undefined;
      fields.push({ number, wire, value, isText, inner });
    }
  } catch {
    return undefined;
  }
  return fields;
}

function encodeFields(fields) {
  const writer = new BinaryWriter();
  for (const { number, wire, value, inner } of fields) {
    writer.tag(number, wire);
    if (wire === WireType.Varint) writer.int64(value);
    else if (wire === WireType.LengthDelimited) writer.bytes(inner ? encodeFields(inner) : value);
    else writer.raw(value);
  }
  return writer.finish();
}

const parsed = new WeakMap();

function inProtobuf(bytes, chance) {
  if (!parsed.has(bytes)) {
    const root = fieldsOf(bytes) ?? [];
    parsed.set(bytes, { root, places: placesIn(root, ({ inner }) => inner) });
  }
  const { root, places } = parsed.get(bytes);
  if (places.length === 0) return undefined;
  const [holder, key] = chance.pick(places);
  const [before, field] = [[...holder], holder[key]];
  const alike = places
    .map(([other, at]) => other[at])
    .filter(({ number, wire, isText }) => number === field.number && wire === field.wire && isText === field.isText);
  const changed = () => {
    if (field.wire === WireType.Varint) return { ...field, value: BigInt(near(Number(field.value) % 2 ** 50, chance)) };
    if (field.inner || (field.isText && chance.odds(0.85))) return { ...chance.pick(alike), inner: undefined };
    if (field.isText) return { ...field, value: Buffer.from(chance.pick(ODD_TEXT)) };
    const padded = Buffer.concat([field.value, Buffer.alloc(Math.max(8 - field.value.length, 0))]);
    const value = Buffer.from(field.value);
    inBytes(padded, chance).copy(value);
    return { ...field, value };
  };
  holder.splice(key, 1, ...(chance.odds(0.7) ? [changed()] : chance.pick([[], [], [field, field]])));
  const encoded = encodeFields(root);
  holder.splice(0, holder.length, ...before);
  return encoded;
}

function inText(bytes, chance) {
  if (!bytes.subarray(0, 200).every((byte) => byte < 127 && (byte >= 32 || byte === 10))) return undefined;
  const text = Buffer.from(bytes).toString();
  const tokens = [...text.matchAll(chance.pick([/-?\b\d+\b/g, /"[^"\n]*"/g, /\b[A-Z_\d]{4,}\b/g, /.*\n/g]))];
  if (tokens.length === 0) return undefined;
  const { 0: old, index } = chance.pick(tokens);
  const other = /^-?\d+$/.test(old) ? near(Number(old), chance) : chance.odds(0.2) ? '' : chance.pick(tokens)[0];
  return Buffer.from(text.slice(0, index) + other + text.slice(index + old.length));
}

const unzipped = new WeakMap();

function inZip(bytes, chance) {
  if (bytes[0] !== 0x50 || bytes[1] !== 0x4b) return undefined;
  try {
    if (!unzipped.has(bytes)) unzipped.set(bytes, unzipSync(bytes));
  } catch {
    return undefined;
  }
  if (Object.keys(unzipped.get(bytes)).length === 0) return undefined;
  return zipSync(mutateFiles(unzipped.get(bytes), chance), { level: 0, mtime: new Date(2000, 0, 1) });
}

function inGzip(bytes, chance) {
  try {
    return gzipSync(mutate(gunzipSync(bytes), chance));
  } catch {
    return undefined;
  }
}

const TABLE_MAGIC = Buffer.from('57fb808b247547db', 'hex');

/** A checkpoint's index is one block of entries, and then the meta index. */
function inSortedTable(original, chance) {
  if (!TABLE_MAGIC.equals(original.subarray(-8))) return undefined;
  const bytes = Buffer.from(original);
  const end = new BinaryReader(bytes.subarray(-48)).uint32() - 4;
  if (end < 1 || end + 4 > bytes.length) return undefined;
  const at = chance.below(end);
  bytes[at] = near(bytes[at], chance);
  return bytes;
}

const STRUCTURED = [inZip, inGzip, inSortedTable, inBytecode, inJson, inEmbeddedJson, inText, inProtobuf];

function mutate(bytes, chance) {
  for (const mutator of chance.odds(0.88) ? STRUCTURED : []) {
    const mutated = mutator(bytes, chance);
    if (mutated) return mutated;
  }
  return inBytes(bytes, chance);
}

const isMostlyWeights = (name) => /\.data-|\.bin$|metadata\.json$|fingerprint|assets\//.test(name);

/** Bytes by name, with one of them damaged or lost. */
export function mutateFiles(files, chance) {
  const name = chance.weighted(Object.keys(files), (key) => (isMostlyWeights(key) ? 1 : /\.json$/.test(key) ? 30 : 12));
  const { [name]: bytes, ...others } = files;
  return chance.odds(0.01) && Object.keys(others).length > 0 ? others : { ...files, [name]: mutate(bytes, chance) };
}
