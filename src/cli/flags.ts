// The library's messages name its options, and the command spells each as its own flag.
import { type OptionName, respell, respellReport, type Spelling } from '../base/option-names.ts';
import { flagNameOf } from '../pipelines/flags/flag.ts';

export const flagOf = (name: OptionName): string => `--${flagNameOf(name)}`;

const asFlag: Spelling = (name, settings) =>
  settings.length === 0 ? flagOf(name) : settings.map((setting) => `${flagOf(name)} ${setting}`).join(' ');

export const withFlags = (text: string): string => respell(text, asFlag);

export const reportWithFlags = <Report>(report: Report): Report => respellReport(report, asFlag);
