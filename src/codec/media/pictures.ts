// PNG and JPEG files, as float32[height, width, channels] from 0 to 255. The channels are gray or RGB, and perhaps alpha.
import * as exifr from 'exifr/dist/mini.esm.mjs';
import * as png from 'fast-png';
import * as jpeg from 'jpeg-js';
import { range } from '../../base/arrays.ts';
import { dataViewOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { stridedOffsets } from '../../base/indexing.ts';
import { checkSize, Tensor } from '../../base/tensor.ts';
import { decodeWith } from './damage.ts';

const JPEG_QUALITY = 95;
/** Where a PNG file gives these. */
const PNG_HEADER = { width: 16, height: 20, depth: 24, interlace: 28 };

/** Fewer than 8 bits are packed into each row's bytes, and are the positions in a palette of grays. */
function grayPalette(depth: number): number[][] {
  const count = 2 ** depth;
  return range(count).map((level) => [(255 * level) / (count - 1)]);
}

function checkPngHeader(bytes: Uint8Array): void {
  if (bytes.length <= PNG_HEADER.interlace) return;
  const header = dataViewOf(bytes);
  checkSize('float32', 4 * header.getUint32(PNG_HEADER.width) * header.getUint32(PNG_HEADER.height));
  // The library takes each of their pixels for a byte.
  if (bytes[PNG_HEADER.interlace] && bytes[PNG_HEADER.depth] < 8)
    fail('unsupported', 'the PNG file is interlaced, and has fewer than 8 bits a pixel', {
      hint: 'Save it without interlacing.',
    });
}

/** Adds alpha, which is 0 for the pixels of just this colour. */
function withTransparent(color: readonly number[], pixels: Tensor): Tensor {
  const [height, width, channels] = pixels.dims;
  const levels = pixels.numbers();
  const alpha = new Float32Array(height * width).map((_, i) =>
    color.every((level, channel) => levels[i * channels + channel] === level) ? 0 : 255,
  );
  return Tensor.concat([pixels, new Tensor('float32', [height, width, 1], alpha)], 2);
}

export function decodePng(bytes: Uint8Array): Tensor {
  checkPngHeader(bytes);
  const image = decodeWith('PNG', () => png.decode(bytes, { checkCrc: true }));
  const { height, width, depth, channels, transparency } = image;
  // A file of RGB may hold a palette too, as a mere suggestion.
  const palette = channels === 1 ? (image.palette ?? (depth < 8 ? grayPalette(depth) : undefined)) : undefined;
  const scaled = (levels: ArrayLike<number>) =>
    new Float32Array(levels).map((level) => (255 * level) / (2 ** depth - 1));
  const levels = palette
    ? new Float32Array(decodeWith('PNG', () => png.convertIndexedToRgb({ ...image, palette })))
    : scaled(image.data);
  const pixels = new Tensor('float32', [height, width, palette?.[0].length ?? channels], levels);
  return transparency ? withTransparent([...scaled(transparency)], pixels) : pixels;
}

const JPEG_MARKERS = { adobe: 0xee, scan: 0xda };
/** Where Adobe's segment says how the colours were transformed. */
const TRANSFORM_AT = 15;

/** Whether a JPEG file says that it holds RGB as it is. The library would take that for YCbCr. */
function isUntransformed(bytes: Uint8Array): boolean {
  for (let at = 2; bytes[at] === 0xff && bytes[at + 1] !== JPEG_MARKERS.scan; ) {
    if (bytes[at + 1] === JPEG_MARKERS.adobe) return bytes[at + TRANSFORM_AT] === 0;
    at += 2 + ((bytes[at + 2] << 8) | bytes[at + 3]);
  }
  return false;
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
  const colorTransform = isUntransformed(bytes) ? false : undefined;
  const { height, width, data } = decodeWith('JPEG', () => jpeg.decode(bytes, { ...options, colorTransform }));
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
