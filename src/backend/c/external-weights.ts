// A C library's model.bin, which its caller loads.
import { ALIGNMENT } from '../../runtime/header.ts';
import { STAMP_BYTES } from '../../runtime/load/files.ts';
import { stampOf } from '../module/stamp.ts';

/** The stamp comes first, since C cannot tell where another model's file ends. It comes last too, for a short read. */
export const WEIGHTS_START = ALIGNMENT;

export interface ExternalWeights {
  readonly file: Uint8Array;
  readonly stamp: Uint8Array;
}

export function asExternal(weights: Uint8Array): ExternalWeights {
  const stamp = stampOf(weights);
  const file = new Uint8Array(WEIGHTS_START + weights.length + STAMP_BYTES);
  file.set(stamp);
  file.set(weights, WEIGHTS_START);
  file.set(stamp, WEIGHTS_START + weights.length);
  return { file, stamp };
}

/** Statements that refuse any other weights in `context`. */
export const weightsCheck = ({ file, stamp }: ExternalWeights, upper: string): string =>
  `  static const unsigned char stamp[] = {${stamp.join(', ')}};
  const unsigned char *file = (const unsigned char *)context->weights;
  if (!file || (uintptr_t)file % 8 != 0)
    return refuse(context, ${upper}_BAD_WEIGHTS, "the weights are missing, or do not start at a multiple of 8 bytes");
  if (memcmp(file, stamp, sizeof stamp) || memcmp(file + ${file.length - STAMP_BYTES}, stamp, sizeof stamp))
    return refuse(context, ${upper}_BAD_WEIGHTS, "model.bin is another model's, or is cut off");
`;
