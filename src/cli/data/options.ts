// The options that say how sound and pictures become tensors, and tensors sound and pictures.
import { type Command, InvalidArgumentError, Option } from 'commander';
import { wholeNumber } from '../arguments.ts';

export type Range = readonly [black: number, white: number];

export interface DataFlags {
  readonly layout?: string;
  readonly sampleRate?: number;
  readonly outputRate?: number;
  readonly pixelRange?: Range;
  readonly pixelMean?: readonly number[];
  readonly pixelStd?: readonly number[];
  readonly outputRange?: Range;
  readonly colors?: 'rgb' | 'bgr' | 'gray';
  readonly resize?: 'stretch' | 'crop';
}

function parseNumbers(text: string): number[] {
  const numbers = text.split(/[,:]/).map((item) => (item.trim() === '' ? Number.NaN : Number(item)));
  if (!numbers.every(Number.isFinite)) throw new InvalidArgumentError(`'${text}' is not a list of numbers.`);
  return numbers;
}

function parseRange(text: string): Range {
  const [black, white = black, ...more] = parseNumbers(text);
  if (black === white || more.length > 0) throw new InvalidArgumentError('It takes the form BLACK:WHITE, as in 0:1.');
  return [black, white];
}

function parseLayout(text: string): string {
  if (/^[NTCHW]+$/i.test(text) && new Set(text.toUpperCase()).size === text.length) return text.toUpperCase();
  throw new InvalidArgumentError('It takes one of the letters N, T, C, H and W for each axis, as in NCHW.');
}

export function addDataOptions(command: Command): void {
  command
    .optionsGroup('Sound, pictures and tables:')
    .option('--sample-rate <N>', 'the rate that the model was made for, to which sound is resampled', wholeNumber)
    .option('--layout <NCHW>', 'the order of the axes, where several fit: N, and T and C, or C, H and W', parseLayout)
    .option('--pixel-range <BLACK:WHITE>', 'the numbers that the model takes for those, such as 0:1', parseRange)
    .option('--pixel-mean <R,G,B>', 'then subtract these', parseNumbers)
    .option('--pixel-std <R,G,B>', 'then divide by these', parseNumbers)
    .addOption(new Option('--colors <ORDER>', "the model's channels, without alpha").choices(['rgb', 'bgr', 'gray']))
    .addOption(new Option('--resize <HOW>', "fit a picture to the model's size").choices(['stretch', 'crop']));
  if (command.name() === 'run')
    command
      .option('--output-rate <N>', "the rate of the model's output, where that is not its input's", wholeNumber)
      .option('--output-range <BLACK:WHITE>', 'the numbers that the model gives for those', parseRange);
}
