// PNG and JPEG files, as float32[height, width, channels] from 0 to 255. The channels are gray or RGB, and perhaps alpha.
import * as exifr from 'exifr/dist/mini.esm.mjs';
import * as png from 'fast-png';
import * as jpeg from 'jpeg-js';
import { range } from '../../base/arrays.ts';
import { dataViewOf } from '../../base/bytes.ts';
import { stridedOffsets } from '../../base/indexing.ts';
import { checkSize, Tensor } from '../../base/tensor.ts';
import { decodeWith } from './damage.ts';

const JPEG_QUALITY = 95;
/** Where a PNG file gives its width and height. */
const PNG_SIZE_AT = 16;

/** Fewer than 8 bits are packed into each row's bytes, and are the positions in a palette of grays. */
function grayPalette(depth: number): number[][] {
  const count = 2 ** depth;
  return range(count).map((level) => [(255 * level) / (count - 1)]);
}

export function decodePng(bytes: Uint8Array): Tensor {
  const header = dataViewOf(bytes);
  if (bytes.length > PNG_SIZE_AT + 8)
    checkSize('float32', 4 * header.getUint32(PNG_SIZE_AT) * header.getUint32(PNG_SIZE_AT + 4));
  const image = decodeWith('PNG', () => png.decode(bytes, { checkCrc: true }));
  const { height, width, depth, channels } = image;
  // A file of RGB may hold a palette too, as a mere suggestion.
  const palette = channels === 1 ? (image.palette ?? (depth < 8 ? grayPalette(depth) : undefined)) : undefined;
  const levels = palette ? decodeWith('PNG', () => png.convertIndexedToRgb({ ...image, palette })) : image.data;
  const pixels = new Float32Array(levels);
  const dims = [height, width, palette?.[0].length ?? channels];
  return new Tensor('float32', dims, depth === 16 ? pixels.map((level) => level / 257) : pixels);
}

/** For each of Exif's orientations from 1: whether the rows are stored from the bottom, and the columns from the right. */
const REVERSED = [
  [false, false],
  [false, true],
  [true, true],
  [true, false],
  [false, false],
  [true, false],
  [true, true],
  [false, true],
];
/** From this one on, the stored rows are the picture's columns. */
const FIRST_TRANSPOSED = 5;

/** It is turned as its Exif says, which is how every viewer shows it. */
export async function decodeJpeg(bytes: Uint8Array): Promise<Tensor> {
  const options = { useTArray: true, formatAsRGBA: false, tolerantDecoding: false, maxMemoryUsageInMB: 2048 } as const;
  const { height, width, data } = decodeWith('JPEG', () => jpeg.decode(bytes, options));
  const stored = new Tensor('float32', [height, width, 3], new Float32Array(data));
  const orientation = (await exifr.orientation(bytes)) ?? 1;
  if (orientation === 1 || !REVERSED[orientation - 1]) return stored;
  const [rows, columns] = REVERSED[orientation - 1];
  const start = (rows ? (height - 1) * width * 3 : 0) + (columns ? (width - 1) * 3 : 0);
  const strides = [(rows ? -3 : 3) * width, columns ? -3 : 3, 1];
  const order = orientation < FIRST_TRANSPOSED ? [0, 1, 2] : [1, 0, 2];
  const dims = order.map((axis) => stored.dims[axis]);
  return stored.take(
    dims,
    stridedOffsets(
      dims,
      order.map((axis) => strides[axis]),
      start,
    ),
  );
}

export function encodePng(picture: Tensor): Uint8Array {
  const [height, width, channels] = picture.dims;
  return png.encode({ height, width, channels, data: Uint8ClampedArray.from(picture.numbers()) });
}

/** The picture must have no alpha. */
export function encodeJpeg(picture: Tensor): Uint8Array {
  const [height, width, channels] = picture.dims;
  const levels = picture.numbers();
  const data = new Uint8ClampedArray(4 * height * width).map(
    (_, i) => levels[(i >> 2) * channels + ((i & 3) % channels)],
  );
  return jpeg.encode({ height, width, data }, JPEG_QUALITY).data;
}
