// Pictures as tensors, and back. Nothing in a model says how it scales its pixels, so the user must.
import { range } from '../../base/arrays.ts';
import { isFloat, limitsOf } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { Tensor } from '../../base/tensor.ts';
import { plural } from '../../base/text.ts';
import { askForLayout, laidOut } from './layouts.ts';
import type { DataFlags, Range } from './options.ts';
import { type DataPort, describeType } from './ports.ts';
import { resized } from './resize.ts';

const LAYOUTS = ['NHWC', 'NCHW', 'HWC', 'CHW', 'NHW', 'HW'];
const CHANNEL_COUNTS = [1, 3, 4];
const BYTES: Range = [0, 255];
/** The shares of red, green and blue in gray, as BT.601 has them. */
const LUMA = [0.299, 0.587, 0.114];

/** The one layout under which the port could hold a picture. `wrong` leaves out those that cannot hold this one. */
function layoutFor(port: DataPort, given: string | undefined, wrong?: string): string {
  const { dims } = port;
  if (given && /H.*W|W.*H/.test(given) && given.length === (dims ?? given).length) return given;
  if (!dims) return askForLayout(port, LAYOUTS.slice(0, 2));
  const fits = (letter: string, extent: number | string) =>
    typeof extent === 'string' || (letter === 'N' ? extent === 1 : letter !== 'C' || CHANNEL_COUNTS.includes(extent));
  const fitting = LAYOUTS.filter(
    (layout) =>
      layout !== wrong && layout.length === dims.length && dims.every((extent, axis) => fits(layout[axis], extent)),
  );
  // Channels of a fixed number go before a picture that is as narrow.
  const plain = fitting.filter((layout) => typeof dims[layout.indexOf('C')] === 'number');
  const best = plain.length > 0 ? plain : fitting;
  if (best.length === 0) fail('invalid-input', `'${port.name}' is ${describeType(port)}, which is no picture`);
  return best.length === 1 ? best[0] : askForLayout(port, best);
}

/** With `count` channels, in the model's order. */
function recolored(pixels: Tensor, count: number, colors: DataFlags['colors']): Tensor {
  const [height, width, held] = pixels.dims;
  if (count === held && (colors ?? 'rgb') === 'rgb') return pixels;
  const levels = pixels.numbers();
  const hasAlpha = held % 2 === 0;
  const isGray = held < 3;
  const anyPixel = (test: (at: number) => boolean) => levels.some((_, at) => at % held === 0 && test(at));
  if (count < 4 && hasAlpha && !colors && anyPixel((at) => levels[at + held - 1] < 255))
    fail('invalid-input', 'the picture is partly transparent, and the model takes no alpha', {
      hint: `To leave the alpha out, give ${option('colors', count === 1 ? 'gray' : 'rgb')}.`,
    });
  const isColored = (at: number) => levels[at] !== levels[at + 1] || levels[at] !== levels[at + 2];
  if (count === 1 && !isGray && colors !== 'gray' && anyPixel(isColored))
    fail('invalid-input', 'the picture has colours, and the model takes one channel', {
      hint: `Give ${option('colors', 'gray')}.`,
    });
  const data = new Float32Array(height * width * count).map((_, i) => {
    const at = Math.floor(i / count) * held;
    const channel = i % count;
    if (channel === 3) return hasAlpha ? levels[at + held - 1] : 255;
    if (isGray || !isColored(at)) return levels[at];
    if (colors === 'gray') return LUMA[0] * levels[at] + LUMA[1] * levels[at + 1] + LUMA[2] * levels[at + 2];
    return levels[at + (colors === 'bgr' ? 2 - channel : channel)];
  });
  return new Tensor('float32', [height, width, count], data);
}

function perChannel(flag: string, given: readonly number[], count: number): number[] {
  if (given.length === 1 || given.length === count) return range(count).map((i) => given[i % given.length]);
  return fail(
    'usage',
    `${flag} has ${plural(given.length, 'number')}, and the model takes ${plural(count, 'channel')}`,
  );
}

function scaled(pixels: Tensor, port: DataPort, { pixelRange, pixelMean, pixelStd }: DataFlags): Tensor {
  const { type, name, quantization } = port;
  const takesBytes = type === 'uint8' && !pixelRange && !pixelMean && !pixelStd;
  if (!pixelRange && !takesBytes)
    fail('usage', `'${name}' is ${describeType(port)}, and a model does not say how it scales its pixels`, {
      hint: `Give the numbers for black and white, as in ${option('pixelRange', '0:1')}, and any ${option('pixelMean')} and ${option('pixelStd')}.`,
    });
  const [black, white] = pixelRange ?? BYTES;
  const count = pixels.dims[2];
  const means = perChannel(option('pixelMean'), pixelMean ?? [0], count);
  const deviations = perChannel(option('pixelStd'), pixelStd ?? [1], count);
  const levels = pixels.numbers();
  const real = (i: number) => (black + (levels[i] * (white - black)) / 255 - means[i % count]) / deviations[i % count];
  if (isFloat(type)) return Tensor.generate(type, pixels.dims, real);
  const { scale, zero } = (!takesBytes && quantization) || { scale: 1, zero: 0 };
  const [least, most] = limitsOf(type).map(Number);
  return Tensor.generate(type, pixels.dims, (i) => Math.min(Math.max(Math.round(real(i) / scale + zero), least), most));
}

export function tensorOfPicture(pixels: Tensor, port: DataPort, flags: DataFlags): Tensor {
  const [height, width, held] = pixels.dims;
  const isGray = held < 3 || flags.colors === 'gray';
  // For one channel, CHW and NHW are the same.
  const layout = layoutFor(port, flags.layout, isGray && port.dims?.[0] !== 3 ? 'CHW' : undefined);
  const sizeOf = (letter: string, own: number) => {
    const extent = layout.includes(letter) ? port.dims?.[layout.indexOf(letter)] : 1;
    return typeof extent === 'number' ? extent : own;
  };
  const count = sizeOf('C', isGray ? 1 : 3);
  if (!CHANNEL_COUNTS.includes(count))
    fail('usage', `as ${layout}, '${port.name}' has ${count} channels, and a picture has 1, 3 or 4`);
  const size = [sizeOf('H', height), sizeOf('W', width)];
  const fits = size[0] === height && size[1] === width;
  if (!fits && !flags.resize)
    fail(
      'invalid-input',
      `the picture is ${width} wide and ${height} high, and '${port.name}' is ${size[1]} by ${size[0]}`,
      {
        hint: `Give ${option('resize', 'stretch')}, or ${option('resize', 'crop')} to keep its proportions.`,
      },
    );
  const colored = recolored(pixels, count, flags.colors);
  const sized = fits ? colored : resized(colored, size, flags.resize === 'crop');
  return laidOut(scaled(sized, port, flags), 'HWC', layout);
}

/** As [height, width, channels], from 0 to 255. */
export function pictureOf(tensor: Tensor, declared: DataPort, flags: DataFlags): Tensor {
  const { pixelRange, pixelMean, pixelStd, colors } = flags;
  const port = { ...declared, dims: tensor.dims };
  const layout = layoutFor(port, flags.layout, tensor.dims[0] === 1 ? 'NHW' : undefined);
  const sizeOf = (letter: string) => tensor.dims[layout.indexOf(letter)] ?? 1;
  if (sizeOf('N') !== 1 || !CHANNEL_COUNTS.includes(sizeOf('C')))
    fail('usage', `as ${layout}, '${port.name}' is ${describeType(port)}, which is not one picture`);
  const given = flags.outputRange ?? (pixelMean || pixelStd ? undefined : pixelRange);
  if (!given && tensor.dtype !== 'uint8')
    fail('usage', `'${port.name}' is ${describeType(port)}, and a model does not say how it scales its pixels`, {
      hint: `Give the numbers for black and white, as in ${option('outputRange', '0:1')}.`,
    });
  const [black, white] = given ?? BYTES;
  const { scale, zero } = (given && port.quantization) || { scale: 1, zero: 0 };
  const pixels = laidOut(tensor, layout, 'HWC');
  const values = pixels.numbers();
  const count = sizeOf('C');
  const source = (i: number) => (colors === 'bgr' && count > 1 && i % count < 3 ? i + 2 - 2 * (i % count) : i);
  return Tensor.generate(
    'float32',
    pixels.dims,
    (i) => (((values[source(i)] - zero) * scale - black) * 255) / (white - black),
  );
}
