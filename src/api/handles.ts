// What the library's users hold. Whatever these types reach is a promise to them, so none reaches the IR.

import type { Diagram as Drawing } from '../analysis/diagram/diagram.ts';
import { fail } from '../base/errors.ts';
import type { Notice } from '../base/notices.ts';
import type { Obstacle } from '../base/obstacles.ts';
import type { Signatures } from '../import/common/session.ts';
import { Region } from '../ir/graph.ts';
import type { ImportedModel } from '../pipelines/load.ts';

/** What `load` gives. No call changes it. `inspect` tells more of it, such as its types and shapes. */
export interface LoadedModel {
  readonly source: { readonly file: string; readonly format: string };
  readonly inputs: readonly { readonly name: string }[];
  readonly outputs: readonly { readonly name: string }[];
  readonly metadata: ReadonlyMap<string, string>;
  readonly notices: readonly Notice[];
  readonly signatures?: Signatures;
  /** What could not be read. There is none unless `keepBlocked` was given, and with any the model cannot run. */
  readonly obstacles: readonly Obstacle[];
}

/** What `toDiagram` gives, for `toSvg` and `toHtml`. It survives `structuredClone`. */
export interface Diagram {
  readonly title: string;
  readonly format: string;
}

export function modelIn(handle: LoadedModel): ImportedModel {
  if ((handle as Partial<ImportedModel> | undefined)?.graph instanceof Region) return handle as ImportedModel;
  return fail('usage', 'this is not a loaded model', { hint: 'Pass what `await load(…)` gives.' });
}

export function drawingIn(handle: Diagram): Drawing {
  if (Array.isArray((handle as Partial<Drawing> | undefined)?.graphs)) return handle as Drawing;
  return fail('usage', 'this is not a diagram', { hint: 'Pass what `toDiagram(model)` gives.' });
}
