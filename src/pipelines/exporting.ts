// The options and the report of writing a model in any format.
import { fail } from '../base/errors.ts';
import type { Notice } from '../base/notices.ts';
import type { PortOptions } from '../export/common/ports.ts';
import type { Value } from '../ir/graph.ts';
import type { Port } from '../ir/model.ts';
import { formatType } from '../ir/types.ts';
import { RECURRENCE_FORMS, type RecurrenceForm } from '../passes/recurrence-forms.ts';
import type { Recurrence } from '../passes/recurrent/index.ts';
import type { CallOptions } from './options.ts';

export interface ConvertOptions extends CallOptions, PortOptions {
  /** Recurrences as the format's own operators wherever they are one (`fused`, the default), as Scan, as a loop, or unrolled. */
  readonly rnn?: RecurrenceForm;
  /** `false` does only what a legal file needs. */
  readonly optimize?: boolean;
  /** Fail if a dynamic shape is left. */
  readonly static?: boolean;
  /** Write int64 inputs and outputs as int32. */
  readonly int32?: boolean;
}

export interface ConvertReport {
  readonly inputs: readonly { readonly name: string; readonly type: string }[];
  readonly outputs: readonly { readonly name: string; readonly type: string }[];
  /** Those in subgraphs count too. */
  readonly nodes: number;
  /** How many nodes there are of each operator, the most first. */
  readonly operators: Readonly<Record<string, number>>;
  readonly weightBytes: number;
  /** What each loop was recognised as, or why not. */
  readonly recurrences: readonly Recurrence[];
  readonly notices: readonly Notice[];
}

export function formOf({ rnn = 'fused' }: ConvertOptions) {
  if (Object.hasOwn(RECURRENCE_FORMS, rnn)) return RECURRENCE_FORMS[rnn];
  return fail('usage', `rnn must be one of ${Object.keys(RECURRENCE_FORMS).join(', ')}, and is '${rnn}'`);
}

export const describePorts = (ports: readonly Port[], values: readonly Value[]) =>
  ports.map(({ name }, i) => ({ name, type: formatType(values[i].type) }));

export const mostFirst = (counts: ReadonlyMap<string, number>): Record<string, number> =>
  Object.fromEntries([...counts].sort(([, a], [, b]) => b - a));
