// The library's messages name its options, and the command spells each as its own flag.
import { type OptionName, respell, respellReport, type Spelling } from '../base/option-names.ts';

/** Those that are not the option's own name with hyphens. */
const IRREGULAR: Partial<Record<OptionName, string>> = {
  shapes: 'shape',
  dims: 'dim',
  pins: 'pin',
  limits: 'limit',
  timeAxes: 'time-axis',
  states: 'state',
  frames: 'frame',
  feeds: 'input',
  expected: 'expect',
  concreteFunction: 'concrete_function',
  'rewrites.stopAfter': 'stop-after',
};

export const flagOf = (name: OptionName): string =>
  `--${IRREGULAR[name] ?? name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

const asFlag: Spelling = (name, settings) =>
  settings.length === 0 ? flagOf(name) : settings.map((setting) => `${flagOf(name)} ${setting}`).join(' ');

export const withFlags = (text: string): string => respell(text, asFlag);

export const reportWithFlags = <Report>(report: Report): Report => respellReport(report, asFlag);
