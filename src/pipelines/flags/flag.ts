import type { OptionName } from '../../base/option-names.ts';

/** An option as people give it. The command makes a flag of it, and the page a field. */
export interface Flag {
  /** Without its dashes. One that starts with `no-` turns something off. */
  readonly name: string;
  /** What its field is called. */
  readonly label: string;
  /** It names other options as messages do. */
  readonly help: string;
  /** The form of its value, such as `NAME=AXIS`. A switch has none. */
  readonly value?: string;
  readonly choices?: readonly string[];
  /** Fails with `usage`. Without it, the value is the text. */
  readonly parse?: (text: string) => unknown;
  /** It may be given again, and its values then add up: to an object of `pairs`, or to a `list`. */
  readonly repeats?: 'pairs' | 'list';
  /** The only format of file that takes it. */
  readonly format?: 'onnx' | 'tflite';
  /** Its value is the path of a file that holds tensors. */
  readonly isData?: boolean;
}

/** Where its value lies among those of a call. */
export const keyOf = ({ name }: Flag): string =>
  name.replace(/^no-/, '').replace(/-(\w)/g, (_, letter) => letter.toUpperCase());

/** Its value, once it is given as `text` after it had the value `earlier`. */
export function readValue({ parse = String, repeats }: Flag, text: string, earlier?: unknown): unknown {
  if (repeats === 'pairs') return Object.assign({}, earlier, parse(text));
  return repeats === 'list' ? [earlier ?? [], parse(text)].flat() : parse(text);
}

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

/** The name of the flag that gives an option of the library. */
export const flagNameOf = (name: OptionName): string =>
  IRREGULAR[name] ?? name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
