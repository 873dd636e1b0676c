// Tells TensorFlow's formats from the first bytes of a file, or from the names in a folder.
import { decodeText } from '../../base/bytes.ts';
import { jsonTextOf } from '../../codec/json-signature.ts';
import { isSortedTable } from '../../codec/tensorflow/table-signature.ts';
import type { Sample } from '../common/importer.ts';

export const SAVED_MODEL_FILES = ['saved_model.pb', 'saved_model.pbtxt'];
export const CHECKPOINT_PART = /\.(meta|index|data-\d+-of-\d+)$/;

const VARINT = 0;
const DELIMITED = 2;
const tag = (field: number, wireType: number) => (field << 3) | wireType;

/** The first field's name, where the bytes are protobuf's text format. */
function firstTextField(bytes: Uint8Array): string | undefined {
  const text = decodeText(bytes.subarray(0, 4096));
  // A binary message that starts with its first field starts with a newline, and may go on like text for a while.
  if (/[^\P{Cc}\t\n\r]/u.test(text)) return undefined;
  return /^([a-z_]+)\s*[:{<]/.exec(text.replace(/#.*/g, '').trimStart())?.[1];
}

export const isProtobufText = (bytes: Uint8Array): boolean => firstTextField(bytes) !== undefined;

/** The content of the length-delimited field that starts the bytes, as far as they go, and what follows it. */
function firstField(bytes: Uint8Array | undefined, field: number): [content?: Uint8Array, rest?: Uint8Array] {
  if (bytes?.[0] !== tag(field, DELIMITED)) return [];
  let at = 1;
  let length = 0;
  for (let scale = 1, more = true; more && at < bytes.length; scale *= 128, at++) {
    length += (bytes[at] & 127) * scale;
    more = bytes[at] > 127;
  }
  return [bytes.subarray(at, at + length), bytes.subarray(at + length)];
}

/** A GraphDef starts with a node, and that with its name and its operator. */
export function isGraphDef({ head }: Pick<Sample, 'head'>): boolean {
  const [op] = firstField(firstField(firstField(head, 1)[0], 1)[1], 2);
  return op ? /^\w+$/.test(decodeText(op)) : /^(node|versions|library)$/.test(firstTextField(head) ?? '');
}

/** A MetaGraphDef starts with the operators that it uses or with its tags, or else with its graph. */
function isMetaGraph(head: Uint8Array | undefined): boolean {
  const [info] = firstField(head, 1);
  const [graph] = firstField(head, 2);
  const [version, rest = info] = firstField(info, 1);
  const [operators] = firstField(rest, 2);
  const isInfo = operators
    ? operators[0] === tag(1, DELIMITED)
    : !version && [4, 5].some((field) => firstField(info, field)[0]);
  return isInfo || Boolean(graph && isGraphDef({ head: graph }));
}

export async function isSavedModel({ head, files }: Sample): Promise<boolean> {
  if (files.name === undefined)
    return (await Promise.all(SAVED_MODEL_FILES.map((name) => files.folder.open(name)))).some(Boolean);
  if (/^(saved_model_schema_version|meta_graphs)$/.test(firstTextField(head) ?? '')) return true;
  return head[0] === tag(1, VARINT) && head[1] === 1 && isMetaGraph(firstField(head.subarray(2), 2)[0]);
}

export async function isCheckpoint({ head, listing, files: { name, folder, file } }: Sample): Promise<boolean> {
  if (name === undefined) return listing.some((entry) => entry.endsWith('.meta') || entry.endsWith('.index'));
  if (file && isSortedTable(file)) return true;
  if (isMetaGraph(head) || /^(meta_info_def|graph_def|model_checkpoint_path)$/.test(firstTextField(head) ?? ''))
    return true;
  return (
    (head.length === 0 || CHECKPOINT_PART.test(name)) &&
    Boolean(await folder.open(`${name.replace(CHECKPOINT_PART, '')}.index`))
  );
}

const GRAPH_MODEL = /"format"\s*:\s*"graph-model"|"modelTopology"\s*:\s*\{\s*"(node|library|versions)"/;

export async function isTfjsGraph({ files }: Sample): Promise<boolean> {
  return GRAPH_MODEL.test(jsonTextOf(files.name === undefined ? await files.folder.open('model.json') : files.file));
}
