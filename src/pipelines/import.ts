import type { ModelFiles } from '../base/files.ts';
import { type Notice, Notices } from '../base/notices.ts';
import { isObstacle, type Obstacle } from '../base/obstacles.ts';
import type { Importer } from '../import/common/importer.ts';
import type { SessionOptions } from '../import/common/options.ts';
import { ImportSession, type Signatures } from '../import/common/session.ts';
import { Generators } from '../interp/generators.ts';
import type { Model } from '../ir/model.ts';
import type { Assumptions } from '../passes/assumptions.ts';
import { type InputFacts, specialize } from './specialize.ts';

/** A model as it was imported. Converting and compiling leave it unchanged. */
export interface ImportedModel extends Model, Assumptions {
  readonly notices: readonly Notice[];
  readonly signatures?: Signatures;
  /** What could not be read. There is none unless `keepBlocked` was given, and with any the model cannot run. */
  readonly obstacles: readonly Obstacle[];
  /** With these, each run in the interpreter draws on where the last left off, as those of a compiled model do. */
  readonly generators: Generators;
}

/** Gives one and the same model, under these facts. */
export type Reader = (facts: InputFacts) => Promise<ImportedModel>;

export async function importModel<Own>(
  { importer, format, files }: { importer: Importer<Own>; format: string; files: ModelFiles },
  options: SessionOptions & Own,
  notices = new Notices(options),
): Promise<ImportedModel> {
  const session = new ImportSession<Own>({ file: files.label, format }, options, notices);
  const model = await importer(files, session);
  const { signatures, obstacles } = session;
  const { assumeRightPadded, shapes = {} } = options;
  const givenSizeNames = Object.values(shapes).flatMap((shape) => shape.filter((size) => typeof size === 'string'));
  return {
    ...model,
    assumeRightPadded,
    givenSizeNames,
    notices: notices.list,
    signatures,
    obstacles,
    generators: new Generators(),
  };
}

export interface GeneralImport {
  /** Absent where it cannot be imported with so little known. */
  readonly model?: ImportedModel;
  /** Takes the general facts, and more. */
  readonly read: Reader;
}

/** Imports a model under few facts, for a caller that will learn more. */
export async function importGeneral(read: Reader, general: InputFacts): Promise<GeneralImport> {
  const model = await read(general).catch((error) => {
    // Some operators are supported only at fixed sizes.
    if (!isObstacle(error)) throw error;
  });
  if (!model || model.obstacles.length > 0) return { read };
  // A pinned value has taken the shape that its input had then, and the input is gone.
  const hasPins = Object.keys(general.pins ?? {}).length > 0;
  return { model, read: hasPins ? read : async (facts) => specialize(model, facts) };
}
