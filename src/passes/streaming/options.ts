import { fail } from '../../base/errors.ts';
import { sameName, suggestNames } from '../../base/text.ts';
import type { Port } from '../../ir/model.ts';
import type { Stft } from '../spectral/windows.ts';

export interface Frame {
  readonly size: number;
  readonly hop: number;
}

export interface StreamOptions {
  /** Make a whole-sequence or stateful model take a chunk at a time. `states`, `frames`, `overlapAdd` and `stft` imply it. */
  readonly stream?: boolean;
  /** Which axis is time, by the name of an input or an output. */
  readonly timeAxes?: Readonly<Record<string, number>>;
  /** Keep the state that the first release's stream kept, so that those which were saved from it fit. It lags as that did. */
  readonly legacyState?: boolean;
  /** For a model that passes its state by hand: the output to feed back to each of these inputs, from zeros. */
  readonly states?: Readonly<Record<string, string>>;
  /** Inputs that are a window of `size` positions which advances by `hop`, with zeros before the start. */
  readonly frames?: Readonly<Record<string, Frame>>;
  /** Outputs whose successive windows are summed into one signal, each with its hop. */
  readonly overlapAdd?: Readonly<Record<string, number>>;
  /** Puts this transform and its inverse around a model of spectra, so that it takes and gives samples. */
  readonly stft?: Stft;
  /** What such a model gives: the new spectrum, or a mask to multiply the old one by. It must be said of a real output. */
  readonly spectralOutput?: 'spectrum' | 'mask';
}

const isGiven = (table: object = {}): boolean => Object.keys(table).length > 0;

export const isByHand = ({ states, frames, overlapAdd }: StreamOptions): boolean =>
  [states, frames, overlapAdd].some((table) => isGiven(table));

export const asksForStream = (options: StreamOptions): boolean =>
  options.stream === true || isByHand(options) || options.stft !== undefined;

export function findPort(ports: readonly Port[], typed: string): number | undefined {
  const exact = ports.findIndex(({ name }) => name === typed);
  const at = exact >= 0 ? exact : ports.findIndex(({ name }) => sameName(name, typed));
  return at >= 0 ? at : undefined;
}

export function portAt(ports: readonly Port[], kind: string, typed: string): number {
  const names = ports.map(({ name }) => name);
  return (
    findPort(ports, typed) ??
    fail('unknown-name', `the model has no ${kind} '${typed}'`, { hint: suggestNames(typed, names) })
  );
}

/** A table of the user's, by position and not by name. */
export const byPort = <T>(ports: readonly Port[], kind: string, table: Readonly<Record<string, T>> = {}) =>
  new Map(Object.entries(table).map(([name, value]) => [portAt(ports, kind, name), value]));
