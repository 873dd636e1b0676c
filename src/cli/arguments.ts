// The options that every command takes, and the small languages of their values.

import { type Command, InvalidArgumentError, Option } from 'commander';
import { isError } from '../base/errors.ts';
import { LIMIT_NAMES } from '../base/limits.ts';
import { CHANGES } from '../base/notices.ts';
import type { PinValue, ShapeSpec } from '../import/options.ts';
import type { Frame } from '../passes/streaming/index.ts';
import type { LoadOptions } from '../pipelines/load.ts';
import { parseNames, parsePin, parseShape, parseStft } from '../pipelines/notation.ts';

export interface CommonFlags extends Pick<LoadOptions, 'stft' | 'spectralOutput'> {
  readonly inputs?: string;
  readonly outputs?: string;
  readonly signature?: string;
  readonly tag?: string;
  readonly member?: string;
  readonly shape?: Record<string, ShapeSpec>;
  readonly dim?: Record<string, number>;
  readonly pin?: Record<string, PinValue>;
  readonly type?: Record<string, string>;
  readonly lengths?: string;
  readonly assumeRightPadded?: boolean;
  readonly resetState?: boolean;
  readonly stream?: boolean;
  readonly legacyState?: boolean;
  readonly timeAxis?: Record<string, number>;
  readonly state?: Record<string, string>;
  readonly frame?: Record<string, Frame>;
  readonly overlapAdd?: Record<string, number>;
  readonly dequantize?: boolean;
  readonly format?: string;
  readonly weights?: string;
  readonly kerasVersion?: string;
  readonly layers?: string;
  readonly limit?: Record<string, number>;
  readonly accept?: readonly string[];
  readonly json?: boolean;
  readonly quiet?: boolean;
  readonly verbose?: boolean;
  readonly trace?: boolean;
  readonly stopAfter?: number;
}

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError(`'${text}' is not a whole number.`);
  return Number(text);
}

export function amount(text: string): number {
  if (text.trim() === '' || !(Number(text) >= 0))
    throw new InvalidArgumentError(`'${text}' is not a number from 0 up.`);
  return Number(text);
}

/** A parser for a repeatable option, which gathers a list. */
export const repeated = (text: string, earlier: readonly string[] = []): string[] => [...earlier, text];

export const commaList = (text: string): string[] => text.split(',');

/** A parser of ours, with its complaints as the command's parser reports them. */
const asArgument =
  <T>(parse: (text: string) => T) =>
  (text: string): T => {
    try {
      return parse(text);
    } catch (error) {
      throw isError(error, 'usage') ? new InvalidArgumentError(error.reason) : error;
    }
  };

/** A parser for a repeatable `NAME=VALUE` option, which gathers an object. */
const pairs =
  <T>(parse: (value: string) => T) =>
  (text: string, earlier: Record<string, T> = {}): Record<string, T> => {
    const at = text.indexOf('=');
    if (at <= 0) throw new InvalidArgumentError('It takes the form NAME=VALUE.');
    return { ...earlier, [text.slice(0, at)]: asArgument(parse)(text.slice(at + 1)) };
  };

function parseAxis(text: string): number {
  if (!/^-?\d+$/.test(text)) throw new InvalidArgumentError(`'${text}' is not an axis.`);
  return Number(text);
}

function parseFrame(text: string): Frame {
  const [, size, hop] = /^(\d+):(\d+)$/.exec(text) ?? [];
  if (!hop) throw new InvalidArgumentError('It takes the form NAME=SIZE:HOP.');
  return { size: Number(size), hop: Number(hop) };
}

export function addCommonOptions(command: Command): Command {
  return command
    .optionsGroup('Reading the model:')
    .option('--inputs <A,B>', "cut the graph there; 'x:0[1,28,28,3]' also gives a shape")
    .option('--outputs <C,D>', 'end the graph there')
    .option('--signature <NAME>', 'the entry point of a SavedModel, TFLite or TorchScript file')
    .option('--tag <TAG>', 'the meta graph of a SavedModel')
    .option('--member <PATH>', 'the model to read, of an archive or a .task bundle that holds several')
    .option(
      '--shape <NAME=1,T,40>',
      "an input's shape: a number is fixed, a word is symbolic (repeatable)",
      pairs(parseShape),
    )
    .option('--dim <NAME=N>', 'fix a symbolic dimension (repeatable)', pairs(wholeNumber))
    .option('--pin <NAME=VALUE>', 'make an input a constant (repeatable)', pairs(parsePin))
    .option('--type <NAME=TYPE>', "the element type of a TorchScript model's input (repeatable)", pairs(String))
    .option('--lengths <NAME>', "add an input with each row's true length, which the recurrences honour")
    .option('--assume-right-padded', 'masks have no gaps, so a masked recurrence may take lengths')
    .option('--reset-state', 'a model that keeps state starts each call from its saved state')
    .option('--dequantize', 'compute a quantised TFLite model in floats')
    .option('--format <NAME>', 'the format, where recognition is ambiguous')
    .option('--weights <FILE>', 'the weights, where they lie elsewhere')
    .option('--keras-version <X.Y>', 'the Keras that wrote a model whose files do not say')
    .option('--layers <FILE.mjs>', 'your module that says what custom layers and operators do')
    .option('--limit <NAME=N>', `set a limit: ${LIMIT_NAMES.join(', ')} (repeatable)`, pairs(wholeNumber))
    .option('--accept <A,B>', `allow these changes to results: ${CHANGES.join(', ')}`, commaList)
    .optionsGroup('Streaming:')
    .option('--stream', 'make a whole-sequence or stateful model take a chunk at a time')
    .option('--time-axis <NAME=AXIS>', 'which axis of an input is time (repeatable)', pairs(parseAxis))
    .option('--legacy-state', "keep the state that the first release's stream kept, to go on from one that was saved")
    .option('--state <IN=OUT>', 'feed that output back to that input, from zeros (repeatable)', pairs(String))
    .option('--frame <NAME=SIZE:HOP>', 'the input is a window of SIZE that advances by HOP', pairs(parseFrame))
    .option('--overlap-add <NAME=HOP>', "sum that output's successive windows into one signal", pairs(wholeNumber))
    .option(
      '--stft <SIZE:HOP[:WINDOW]>',
      'make a model of spectra take and give samples (default window: sqrt-hann)',
      asArgument(parseStft),
    )
    .addOption(new Option('--spectral-output <KIND>', 'what that model gives').choices(['spectrum', 'mask']))
    .optionsGroup('Messages:')
    .option('--json', 'print one JSON object on stdout')
    .option('-q, --quiet', 'print only errors on stderr')
    .option('-v, --verbose', 'print more on stderr, and stack traces')
    .option('--trace', 'print each rewrite, and each refusal')
    .option('--stop-after <N>', 'apply only the first N optional rewrites', wholeNumber);
}

export function loadOptionsFrom(flags: CommonFlags): LoadOptions {
  const inputs = parseNames(flags.inputs);
  const outputs = parseNames(flags.outputs);
  const { signature, tag, format, weights, dim: dims, pin: pins } = flags;
  return {
    inputs: inputs.names,
    outputs: outputs.names,
    shapes: { ...inputs.shapes, ...flags.shape },
    signature,
    tag,
    member: flags.member,
    format,
    weights,
    dims,
    pins,
    types: flags.type,
    assumeRightPadded: flags.assumeRightPadded,
    resetState: flags.resetState,
    lengths: flags.lengths,
    stream: flags.stream,
    legacyState: flags.legacyState,
    timeAxes: flags.timeAxis,
    states: flags.state,
    frames: flags.frame,
    overlapAdd: flags.overlapAdd,
    stft: flags.stft,
    spectralOutput: flags.spectralOutput,
    dequantize: flags.dequantize,
    kerasVersion: flags.kerasVersion,
  };
}
