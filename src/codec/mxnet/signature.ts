import { type ByteSource, sameBytes } from '../../base/bytes.ts';
import { jsonTextOf } from '../json-signature.ts';

const PARAMS_MARK = Uint8Array.of(0x12, 0x01, 0, 0, 0, 0, 0, 0);

export const isParams = (head: Uint8Array): boolean => sameBytes(head.subarray(0, PARAMS_MARK.length), PARAMS_MARK);

/** MXNet writes `nodes` first, so a file that is cut off may have no other key. */
export const isSymbol = (file: ByteSource): boolean =>
  /^\s*\{\s*"nodes"\s*:|"(arg_nodes|node_row_ptr)"\s*:\s*\[|"heads"\s*:\s*\[\s*\[/.test(jsonTextOf(file));
