// Keras models, from `.h5`, `.keras`, an architecture in JSON, or TF.js.
import { fail } from '../../base/errors.ts';
import type { ModelFiles } from '../../base/files.ts';
import type { Notify } from '../../base/notices.ts';
import { failOnObstacles } from '../../base/obstacles.ts';
import type { Model } from '../../ir/model.ts';
import { printGraph } from '../../ir/print.ts';
import type { Importer } from '../common/importer.ts';
import type { ImportSession } from '../common/session.ts';
import { type Container, openArchive, openH5, openJson, openWeights } from './containers.ts';
import { contextOf } from './context.ts';
import { respelt } from './keras-1/architecture.ts';
import { kindOf } from './kinds.ts';
import { buildLayers } from './layer.ts';
import { MODEL } from './model.ts';
import type { KerasOptions } from './options.ts';
import { convertModel } from './ports.ts';
import { EXPORT_HINT, specOf, Writer } from './spec.ts';
import { checkVersionsAgree, keras1Spelling, possibleVersions } from './versions.ts';
import { assignWeights } from './weights.ts';

/** The weights are the same in every reading, so only small constants can tell two apart. */
const MAX_COMPARED_ELEMENTS = 64;

const importer =
  (open: (files: ModelFiles, notify: Notify) => Promise<Container>): Importer<KerasOptions> =>
  async (files, session) => {
    const { options } = session;
    const { architecture: saved, version: named, backend, weights: own } = await open(files, session.notify);
    const version = named ?? keras1Spelling(saved, options.kerasVersion);
    const isKeras1 = version?.startsWith('1.');
    const architecture = isKeras1 ? respelt(saved) : saved;
    const spec = specOf(architecture);
    if (kindOf(spec, new Writer('2.0'), options.layers) !== MODEL) {
      const reason = `the model is a '${spec.className}', whose code the file does not hold`;
      fail('unsupported', reason, { hint: EXPORT_HINT });
    }
    const weights = await (options.weights ? openWeights(options.weights) : own(session.notify));
    if (isKeras1 && weights.version?.startsWith('1.') === false)
      fail('invalid-model', `the architecture is from Keras ${version}, and the weights are from ${weights.version}`);
    const read = (into: ImportSession, writer: Writer): Model => {
      const model = buildLayers(spec, writer, (layer) => kindOf(layer, writer, options.layers));
      assignWeights(model, weights.assign);
      return into.finish(convertModel(contextOf(into, writer), model), { name: spec.name });
    };
    const evidence = { architecture, named: version, ofWeights: weights.version, given: options.kerasVersion };
    const versions = possibleVersions(evidence);
    const writer = new Writer(versions[versions.length - 1], isKeras1 ? weights.backend?.() : backend);
    const model = read(session, writer);
    const reading = (other: Writer) =>
      printGraph(read(session.trial({ ...options, keepBlocked: true }), other).graph, {
        maxElements: MAX_COMPARED_ELEMENTS,
      });
    if (versions.length > 1)
      session.node({ name: spec.name, op: spec.className }, session.b, () =>
        checkVersionsAgree(versions, writer, reading),
      );
    if (!options.keepBlocked) failOnObstacles(session.obstacles, 'read the model');
    return model;
  };

export const importKerasH5 = importer(openH5);
export const importKerasArchive = importer(openArchive);
export const importKerasJson = importer(openJson);
