// What unspool tells its user besides errors. No notice stands for a changed result, unless the user accepted it.
import { fail } from './errors.ts';
import { option } from './option-names.ts';
import { oneLine, suggestNames } from './text.ts';

/**
 * A `note` tells of a choice that was made, and a `warning` of something that the user may want to mend.
 * A `change` would alter results. It is an error until the user accepts it, and then a warning.
 * So is a `gap`, which would keep onnxruntime from running a file.
 */
const KINDS = {
  'signature-chosen': 'note',
  'inputs-chosen': 'note',
  'outputs-chosen': 'note',
  'weights-chosen': 'note',
  'shape-chosen': 'note',
  'level-chosen': 'note',
  'precision-error': 'note',
  'quantization-error': 'note',
  'ports-paired': 'note',
  'foreign-operators': 'note',
  'keras-mask': 'note',
  'assertions-left-out': 'note',

  'fixed-time-axis': 'warning',
  'output-renamed': 'warning',
  'output-rank': 'warning',
  'runtime-gap': 'warning',
  interpreted: 'warning',
  'not-cached': 'warning',
  'weak-check': 'warning',
  'training-mode': 'warning',
  'nothing-to-quantize': 'warning',

  'narrower-type': 'change',

  'padding-seen': 'change',
  'unchecked-stream': 'change',
  'whole-steps': 'change',
  'random-seed': 'change',
  'unchecked-assertion': 'change',
  'wider-floats': 'change',
  'assumed-activation': 'change',
  'assumed-module': 'change',
  'opened-size': 'change',

  'not-in-onnxruntime': 'gap',
} as const;

/** The kinds that have to be accepted, and what the error says of each. */
const CONSEQUENCES: Readonly<Record<string, string | undefined>> = {
  change: 'That changes results.',
  gap: 'The file would be valid, and another runtime may run it.',
};

export type NoticeCode = keyof typeof KINDS;

/** Something that the user should know. Programs may rely on the `code`. */
export interface Notice {
  readonly code: NoticeCode;
  readonly level: 'warning' | 'note';
  readonly message: string;
}

export interface NoticeOptions {
  /** The codes of the changes to results that are allowed. Each is otherwise an error that gives its code. */
  readonly accept?: readonly string[];
  /** Hears of each notice as it arises, notes included. */
  readonly onWarning?: (message: string, notice: Notice) => void;
}

export type Notify = (code: NoticeCode, message: string) => void;

export const CHANGES = Object.entries(KINDS).flatMap(([code, kind]) => (CONSEQUENCES[kind] ? code : []));

/** The notices of one call, each told once. */
export class Notices {
  readonly list: Notice[] = [];
  readonly #told = new Set<string>();
  readonly #options: NoticeOptions;

  constructor(options: NoticeOptions = {}) {
    const { accept = [] } = options;
    if (!Array.isArray(accept))
      fail('usage', `${option('accept')} takes a list of codes`, {
        hint: `Give ${option('accept', [String(accept)])}.`,
      });
    const stray = accept.find((code) => !CHANGES.includes(code));
    if (stray !== undefined)
      fail('usage', `there is no change '${stray}' to accept`, { hint: suggestNames(stray, CHANGES) });
    this.#options = options;
  }

  /** Fails with `unsupported` on a change that the user has not accepted. */
  readonly notify: Notify = (code, text) => {
    const message = oneLine(text);
    const consequence = CONSEQUENCES[KINDS[code]];
    if (consequence && !this.#options.accept?.includes(code))
      fail('unsupported', message, { hint: `${consequence} To allow it, use ${option('accept', [code])}.` });
    if (this.#told.has(message)) return;
    this.#told.add(message);
    const notice: Notice = { code, level: KINDS[code] === 'note' ? 'note' : 'warning', message };
    this.list.push(notice);
    this.#options.onWarning?.(message, notice);
  };
}
