// Where on the page each of the table's flags lies.
import type { OptionName, Spelling } from '../../base/option-names.ts';
import { type Flag, flagNameOf } from '../../pipelines/flags/flag.ts';
import {
  CHECKING,
  COMPILING,
  CONVERTING,
  DATA,
  PORTS,
  QUANTIZING,
  READING,
  STREAMING,
  TENSORFLOW,
} from '../../pipelines/flags/table.ts';

export interface Section {
  readonly title: string;
  readonly flags: readonly Flag[];
  /** Whether the picture depends on it. */
  readonly isDrawn: boolean;
}

/** A browser has no C compiler to build native code with. */
const inBrowser = (flag: Flag): Flag => ({ ...flag, choices: flag.choices?.filter((choice) => choice !== 'native') });

const section = (title: string, flags: Record<string, Flag>, isDrawn = true): Section => ({
  title,
  flags: Object.values(flags).map(inBrowser),
  isDrawn,
});

export const SECTIONS: readonly Section[] = [
  section('Reading the model', { ...READING, ...TENSORFLOW }),
  section('Streaming', STREAMING),
  section('ONNX or TFLite file', CONVERTING),
  section('Compiled module', COMPILING, false),
  section('Names and layouts', PORTS),
  section('Quantising', QUANTIZING),
  section('Verifying and timing', CHECKING, false),
  section('Sound and pictures', DATA),
];

export const flagFor = (name: OptionName): Flag | undefined =>
  SECTIONS.flatMap(({ flags }) => flags).find((flag) => flag.name === flagNameOf(name));

/** An option by the label of its field. One that has none is the command's alone. */
export const asField: Spelling = (name, settings) => {
  const words = `“${flagFor(name)?.label ?? flagNameOf(name)}”${flagFor(name) ? '' : ' of the command line'}`;
  return settings.length === 0 ? words : `${words} (${settings.join(' ')})`;
};
