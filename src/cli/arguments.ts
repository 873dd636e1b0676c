// Makes the command's options of the table's rows, and adds those that every command takes.

import { type Command, InvalidArgumentError, Option } from 'commander';
import { isError } from '../base/errors.ts';
import { type Flag, readValue } from '../pipelines/flags/flag.ts';
import { wholeNumber } from '../pipelines/flags/notation.ts';
import type { ReadingFlags } from '../pipelines/flags/reading.ts';
import { READING, STREAMING } from '../pipelines/flags/table.ts';
import { withFlags } from './flags.ts';

export interface CommonFlags extends ReadingFlags {
  readonly layers?: string;
  readonly json?: boolean;
  readonly quiet?: boolean;
  readonly verbose?: boolean;
  readonly trace?: boolean;
  readonly stopAfter?: number;
}

/** A parser of ours, with its complaints as the command's parser reports them. */
export const asArgument =
  <T>(parse: (text: string, earlier?: T) => T) =>
  (text: string, earlier?: T): T => {
    try {
      return parse(text, earlier);
    } catch (error) {
      throw isError(error, 'usage') ? new InvalidArgumentError(error.reason) : error;
    }
  };

export function optionFor(flag: Flag): Option {
  const { name, value, help, choices } = flag;
  const made = new Option(value ? `--${name} <${value}>` : `--${name}`, withFlags(help));
  if (choices) return made.choices(choices);
  return value ? made.argParser(asArgument((text, earlier) => readValue(flag, text, earlier))) : made;
}

export function addFlags(command: Command, flags: readonly Flag[]): Command {
  for (const flag of flags) command.addOption(optionFor(flag));
  return command;
}

export function addCommonOptions(command: Command): void {
  const { limit, accept, ...reading } = READING;
  addFlags(command.optionsGroup('Reading the model:'), Object.values(reading));
  command.option('--layers <FILE.mjs>', 'your module that says what custom layers and operators do');
  addFlags(command, [limit, accept]);
  addFlags(command.optionsGroup('Streaming:'), Object.values(STREAMING));
  command
    .optionsGroup('Messages:')
    .option('--json', 'print one JSON object on stdout')
    .option('-q, --quiet', 'print only errors on stderr')
    .option('-v, --verbose', 'print more on stderr, and stack traces')
    .option('--trace', 'print each rewrite, and each refusal')
    .option('--stop-after <N>', 'apply only the first N optional rewrites', asArgument(wholeNumber));
}
