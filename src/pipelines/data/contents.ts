// What a file of inputs or outputs holds, before it is fitted to a model.
import { fail, locate } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import { suggestNames } from '../../base/text.ts';
import { isJsonObject, parseJson } from '../../codec/json.ts';
import type { Row } from '../../codec/media/csv.ts';
import type { Sound } from '../../codec/media/wav.ts';
import { decodeNpy, decodeNpz, isNpy } from '../../codec/npy.ts';
import { isZip } from '../../codec/zip.ts';
import { type Listed, listedIn } from './json.ts';
import { UNNAMED } from './ports.ts';

export type Content =
  | Tensor
  | Listed
  | { readonly kind: 'table'; readonly rows: readonly Row[] }
  | { readonly kind: 'sound'; readonly sound: Sound }
  | { readonly kind: 'picture'; readonly pixels: Tensor };

/** By the names that they were given. */
export type Data = ReadonlyMap<string, { readonly file: string; readonly content: Content }>;

/** The formats that start with a signature, as Latin-1. Each decoder is loaded only when it is needed. */
const MEDIA: readonly (readonly [RegExp, (bytes: Uint8Array) => Promise<Content>])[] = [
  [
    /^(RIFF|RIFX|RF64).{4}WAVE/s,
    async (bytes) => ({ kind: 'sound', sound: (await import('../../codec/media/wav.ts')).decodeWav(bytes) }),
  ],
  [
    /^\x89PNG/,
    async (bytes) => ({ kind: 'picture', pixels: (await import('../../codec/media/pictures.ts')).decodePng(bytes) }),
  ],
  [
    /^\xff\xd8\xff/,
    async (bytes) => ({
      kind: 'picture',
      pixels: await (await import('../../codec/media/pictures.ts')).decodeJpeg(bytes),
    }),
  ],
];

function textIn(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    return fail('invalid-input', 'it is not UTF-8 text', { hint: 'Save it as UTF-8.', cause });
  }
}

/** Text has no signature, so its file's name says what it is. */
async function contentsOf(file: string, bytes: Uint8Array): Promise<Map<string, Content>> {
  const only = (content: Content) => new Map([[UNNAMED, content]]);
  if (isZip(bytes) && !/\.xlsx$/i.test(file)) return decodeNpz(bytes);
  if (isNpy(bytes) || /\.npy$/i.test(file)) return only(decodeNpy(bytes));
  const head = String.fromCharCode(...bytes.subarray(0, 12));
  const decode = MEDIA.find(([signature]) => signature.test(head))?.[1];
  if (decode) return only(await decode(bytes));
  if (/\.(csv|tsv|txt)$/i.test(file))
    return only({ kind: 'table', rows: (await import('../../codec/media/csv.ts')).decodeCsv(textIn(bytes)) });
  if (!/\.json$/i.test(file))
    fail('invalid-input', 'it is not a .npy or .npz file, nor WAV, PNG or JPEG', {
      hint: 'Save it as one of those, or as text in a file whose name ends in .csv or .json.',
    });
  const json = parseJson(bytes);
  if (!isJsonObject(json) || Array.isArray(json.dims)) return only(listedIn(json));
  return new Map(Object.entries(json).map(([name, item]) => [name, listedIn(item)]));
}

function chosen(contents: Map<string, Content>, name: string): Map<string, Content> {
  const only = contents.size === 1 ? [...contents.values()][0] : undefined;
  const hint = suggestNames(name, contents.keys());
  return new Map([
    [name, contents.get(name) ?? only ?? fail('invalid-input', `it holds no array '${name}'`, { hint })],
  ]);
}

/** All that a file holds, or its one tensor under `name`. */
export async function dataIn(file: string, bytes: Uint8Array, name?: string): Promise<Data> {
  try {
    const contents = await contentsOf(file, bytes);
    const wanted = name === undefined ? contents : chosen(contents, name);
    return new Map([...wanted].map(([key, content]) => [key, { file, content }]));
  } catch (error) {
    throw locate(error, { file });
  }
}

export function joinData(parts: readonly Data[]): Data {
  const all = parts.flatMap((data) => [...data]);
  if (all.filter(([name]) => name === UNNAMED).length > 1)
    fail('usage', 'several arrays have no name', { hint: 'Give each as NAME=FILE.npy.' });
  return new Map(all);
}
