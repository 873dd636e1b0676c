// Keras models, from `.h5`, `.keras`, an architecture in JSON, or TF.js.
import { fail } from '../../base/errors.ts';
import type { ModelFiles } from '../../base/files.ts';
import type { Importer } from '../kit/importer.ts';
import { policyOf } from './call.ts';
import { type Container, openArchive, openH5, openJson, openWeights } from './containers.ts';
import { kindOf } from './kinds.ts';
import { buildLayers, layersIn } from './layer.ts';
import { EXPORT_HINT, MODEL } from './network.ts';
import { convertModel } from './ports.ts';

const importer =
  (open: (files: ModelFiles) => Promise<Container>): Importer =>
  async (files, session) => {
    const { model: spec, writer, weights } = await open(files);
    const { options } = session;
    const model = buildLayers(spec, writer, (layer) => kindOf(layer, writer, options.layers));
    if (model.kind !== MODEL) {
      const reason = `the model is a '${spec.className}', whose code the file does not hold`;
      fail('unsupported', reason, { hint: EXPORT_HINT });
    }
    (await (options.weights ? openWeights(options.weights) : weights()))(model);
    if (layersIn(model).some((layer) => policyOf(layer.spec)?.endsWith('float16')))
      session.notify('wider-floats', 'layers that Keras runs in 16-bit floats are computed in float32');
    const outputs = convertModel({ session, writer, states: new Map(), training: false }, model);
    return session.finish(outputs, { name: spec.name });
  };

export const importKerasH5 = importer(openH5);
export const importKerasArchive = importer(openArchive);
export const importKerasJson = importer(openJson);
