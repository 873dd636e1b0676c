import { sameBytes } from '../../base/bytes.ts';

const startsWith = (head: Uint8Array, prefix: readonly number[]) =>
  sameBytes(head.subarray(0, prefix.length), Uint8Array.from(prefix));

/** "BCN" in UTF-16: the format of BrainScript, which is no protobuf. */
export const isVersion1 = (head: Uint8Array): boolean => startsWith(head, [0x42, 0, 0x43, 0, 0x4e, 0, 0, 0]);

/** Past protobuf's limit of 2 GiB, the tensors follow the message. */
export const isLargeForm = (head: Uint8Array): boolean => startsWith(head, [0x6b, 0x74, 0x6e, 0x63]);
