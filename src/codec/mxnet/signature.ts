import { decodeText, sameBytes } from '../../base/bytes.ts';

const PARAMS_MARK = Uint8Array.of(0x12, 0x01, 0, 0, 0, 0, 0, 0);

export const isParams = (head: Uint8Array): boolean => sameBytes(head.subarray(0, PARAMS_MARK.length), PARAMS_MARK);

/** MXNet writes `nodes` first. A tool that sorts keys puts `arg_nodes` there. */
export const isSymbol = (head: Uint8Array): boolean => /^\s*\{\s*"(arg_)?nodes"\s*:/.test(decodeText(head));
