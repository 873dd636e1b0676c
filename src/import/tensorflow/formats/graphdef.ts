import { fail } from '../../../base/errors.ts';
import { openCheckpoint } from '../../../codec/tensorflow/checkpoint.ts';
import { GraphDef } from '../../../codec/tensorflow/graph-schema.ts';
import type { Importer } from '../../common/importer.ts';
import { openAssets } from '../assets.ts';
import { importGraph } from '../entry.ts';
import type { TensorFlowOptions } from '../options.ts';
import { Program } from '../program.ts';
import { Resources } from '../resources.ts';
import { checkpointPrefix, readMessage } from './files.ts';

/** A frozen graph, or one whose variables lie in the checkpoint that the user names. */
export const importGraphDef: Importer<TensorFlowOptions> = async (files, session) => {
  const program = new Program(readMessage(GraphDef, files.file ?? fail('io', 'a GraphDef is one file')));
  const { weights } = session.options;
  const bundle = weights && (await openCheckpoint(weights.folder, await checkpointPrefix(weights)));
  const resources = new Resources(bundle, await openAssets(program.graph, files.folder));
  if (weights) resources.restoreByName(program.graph);
  return importGraph({ program, resources }, session);
};
