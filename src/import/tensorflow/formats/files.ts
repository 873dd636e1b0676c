// Finding and decoding the files of TensorFlow's formats.
import { type ByteSource, readAll } from '../../../base/bytes.ts';
import { fail } from '../../../base/errors.ts';
import type { ModelFiles } from '../../../base/files.ts';
import { quoteAll } from '../../../base/text.ts';
import { decode } from '../../../codec/protobuf/decode.ts';
import type { Message } from '../../../codec/protobuf/schema.ts';
import { parseText } from '../../../codec/protobuf/text.ts';
import { CheckpointState } from '../../../codec/tensorflow/model-schema.ts';
import { CHECKPOINT_PART, isProtobufText } from '../recognize.ts';

/** Reads a message in whichever of the binary and the text format it is in. */
export function readMessage<T>(schema: Message<T>, source: ByteSource): T {
  const bytes = readAll(source);
  return isProtobufText(bytes) ? parseText(schema, bytes) : decode(schema, bytes);
}

/** The prefix of a checkpoint's files, from one of them, from the prefix itself, or from their folder. */
export async function checkpointPrefix({ folder, name, file }: ModelFiles): Promise<string> {
  if (name !== undefined && name !== 'checkpoint') return file ? name.replace(CHECKPOINT_PART, '') : name;
  const listing = await folder.list('');
  // In the first format, the prefix is the one file.
  const present = listing
    .filter((entry) => entry.endsWith('.index') || listing.includes(`${entry}.meta`))
    .map((entry) => entry.replace(CHECKPOINT_PART, ''));
  const state = await folder.open('checkpoint');
  // The path that it records may be that of the machine which trained the model.
  const latest = state && parseText(CheckpointState, readAll(state)).model_checkpoint_path?.split(/[/\\]/).at(-1);
  if (latest && (present.includes(latest) || present.length === 0)) return latest;
  if (present.length === 1) return present[0];
  return present.length === 0
    ? fail('io', 'this folder holds no checkpoint')
    : fail('unknown-name', 'this folder holds several checkpoints', { hint: `Give one of ${quoteAll(present)}.` });
}
