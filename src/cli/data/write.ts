// The file that `run` writes, in the format that its name promises.
import { encodeText } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import { quoteAll } from '../../base/text.ts';
import { encodeNpy, encodeNpz } from '../../codec/npy.ts';
import { encodeJson } from '../../pipelines/data/json.ts';
import type { DataFlags } from '../../pipelines/data/options.ts';
import { pictureOf } from '../../pipelines/data/pictures.ts';
import type { DataPort } from '../../pipelines/data/ports.ts';
import { rowsOf } from '../../pipelines/data/tables.ts';

export const FORMATS = ['npz', 'npy', 'json', 'csv', 'wav', 'png', 'jpg', 'jpeg'] as const;
export type Format = (typeof FORMATS)[number];

export interface Output {
  readonly port: DataPort;
  readonly tensor: Tensor;
}

export function onlyOf<T extends Pick<Output, 'port'>>(outputs: readonly T[], format: Format): T {
  if (outputs.length === 1) return outputs[0];
  const names = quoteAll(outputs.map(({ port }) => port.name));
  return fail('usage', `a .${format} file holds one array, and the model gives ${outputs.length}: ${names}`, {
    hint: 'Give a name that ends in .npz, or choose one with --outputs.',
  });
}

/** Sound is apart, since it is written as it was heard. */
export async function encodeOutputs(
  outputs: readonly Output[],
  format: Exclude<Format, 'wav'>,
  flags: DataFlags,
): Promise<Uint8Array> {
  const tensors = new Map(outputs.map(({ port, tensor }) => [port.name, tensor]));
  if (format === 'npz') return encodeNpz(tensors);
  if (format === 'json') return encodeText(encodeJson(tensors));
  if (format === 'csv') return encodeText((await import('../../codec/media/csv.ts')).encodeCsv(rowsOf(tensors)));
  const { port, tensor } = onlyOf(outputs, format);
  if (format === 'npy') return encodeNpy(tensor);
  const { encodeJpeg, encodePng } = await import('../../codec/media/pictures.ts');
  const picture = pictureOf(tensor, port, flags);
  if (format === 'png') return encodePng(picture);
  if (picture.dims[2] < 4) return encodeJpeg(picture);
  return fail('usage', `'${port.name}' has alpha, which a JPEG file cannot hold`, {
    hint: 'Give a name that ends in .png.',
  });
}
