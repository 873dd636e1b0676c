// Protobuf's JSON mapping, read with the same tables as the binary format.
import { base64Decode } from '@bufbuild/protobuf/wire';
import { sourceOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { checkSyntaxDepth } from '../../base/limits.ts';
import { scalarFromText } from './scalars.ts';
import { create, type FieldType, type Message, resolveType } from './schema.ts';

const isObject = (json: unknown): json is object => typeof json === 'object' && json !== null && !Array.isArray(json);

function fromBase64(text: string): Uint8Array | undefined {
  try {
    return base64Decode(text);
  } catch {
    return undefined;
  }
}

function readValue(fieldType: FieldType, json: unknown, depth: number): unknown {
  const type = resolveType(fieldType);
  if (typeof type === 'object' && 'fields' in type) return readMessage(type, json, depth + 1);
  if (type === 'string') return typeof json === 'string' ? json : undefined;
  if (type !== 'bytes' && type !== 'blob') return scalarFromText(type, String(json));
  const bytes = Array.isArray(json) ? Uint8Array.from(json) : fromBase64(String(json));
  return bytes && type === 'blob' ? sourceOf(bytes) : bytes;
}

function readMessage(schema: Message<unknown>, json: unknown, depth: number): unknown {
  checkSyntaxDepth(depth);
  if (!isObject(json)) fail('invalid-model', `a ${schema.name} must be an object`);
  const record = create(schema) as Record<string, unknown>;
  for (const [key, given] of Object.entries(json)) {
    const name = key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    if (!Object.hasOwn(schema.fields, name) || given === null || given === undefined) continue;
    const [, type, repeated] = schema.fields[name];
    const read = (item: unknown) =>
      readValue(type, item, depth) ?? fail('invalid-model', `${schema.name}.${name} has a value of the wrong kind`);
    const entries = (map: object) => Object.entries(map).map(([key, value]) => ({ key, value }));
    record[name] = repeated ? (isObject(given) ? entries(given) : [given].flat()).map(read) : read(given);
  }
  return schema.isDeferred ? () => record : record;
}

export const fromJson = <T>(schema: Message<T>, json: unknown): T => readMessage(schema, json, 0) as T;
