// What the library's users hold. Whatever these types reach is a promise to them, so none reaches the IR.

import type { Diagram as Drawing } from '../analysis/diagram/diagram.ts';
import { isModule } from '../analysis/verify/either.ts';
import type { Module } from '../analysis/verify/pairs.ts';
import { fail } from '../base/errors.ts';
import type { Notice } from '../base/notices.ts';
import type { Obstacle } from '../base/obstacles.ts';
import type { Signatures } from '../import/common/session.ts';
import { Region } from '../ir/graph.ts';
import { ownPorts } from '../ir/model.ts';
import type { ImportedModel } from '../pipelines/import.ts';

/** What `load` gives. No call changes it. `inspect` tells more of it, such as its types and shapes. */
export interface LoadedModel {
  readonly source: { readonly file: string; readonly format: string };
  /** As a compiled model takes them: without the state that it keeps. */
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

const MODEL = Symbol('model');

/** The state that a model keeps has ports in the graph, and its callers neither feed nor get them. */
export function handleOf(model: ImportedModel): LoadedModel {
  if (!model.kept) return model;
  const { source, metadata, notices, signatures, obstacles } = model;
  const ports = { inputs: ownPorts(model, model.inputs), outputs: ownPorts(model, model.outputs) };
  return Object.assign({ source, ...ports, metadata, notices, signatures, obstacles }, { [MODEL]: model });
}

export function modelIn(handle: LoadedModel): ImportedModel {
  const model = (handle as { [MODEL]?: ImportedModel } | undefined)?.[MODEL] ?? (handle as ImportedModel | undefined);
  if (model?.graph instanceof Region) return model;
  return fail('usage', 'this is not a loaded model', { hint: 'Pass what `await load(…)` gives.' });
}

export type Verifiable = LoadedModel | Module;

export const modelOrModuleIn = (given: Verifiable): ImportedModel | Module =>
  isModule(given) ? given : modelIn(given);

export function drawingIn(handle: Diagram): Drawing {
  if (Array.isArray((handle as Partial<Drawing> | undefined)?.graphs)) return handle as Drawing;
  return fail('usage', 'this is not a diagram', { hint: 'Pass what `toDiagram(model)` gives.' });
}
