// Checkpoints and SavedModels: a MetaGraphDef, and a bundle that holds its variables.
import { fail } from '../../../base/errors.ts';
import { type ModelFiles, openRequired } from '../../../base/files.ts';
import { option } from '../../../base/option-names.ts';
import { quoteAll, suggestNames } from '../../../base/text.ts';
import { create } from '../../../codec/protobuf/schema.ts';
import { openCheckpoint } from '../../../codec/tensorflow/checkpoint.ts';
import { GraphDef, toMap } from '../../../codec/tensorflow/graph-schema.ts';
import { MetaGraphDef, SavedModel } from '../../../codec/tensorflow/model-schema.ts';
import { isSortedTable } from '../../../codec/tensorflow/table-signature.ts';
import type { Importer } from '../../common/importer.ts';
import type { ImportSession } from '../../common/session.ts';
import { openAssets } from '../assets.ts';
import { importGraph, type Signature, type Source } from '../entry.ts';
import { isVariable, parseRef } from '../graph.ts';
import type { TensorFlowOptions } from '../options.ts';
import { Program } from '../program.ts';
import { SAVED_MODEL_FILES } from '../recognize.ts';
import { Resources } from '../resources.ts';
import { concreteFunction } from './concrete-function.ts';
import { checkpointPrefix, readMessage } from './files.ts';
import { restoreCaptured } from './objects.ts';
import { signatureFrom } from './signature.ts';

const INIT_SIGNATURE = '__saved_model_init_op';
const DEFAULT_SIGNATURE = 'serving_default';

function sourceOf(meta: MetaGraphDef, program: Program, resources: Resources): Source {
  const collections = toMap(meta.collection_def);
  const listed = (name: string) => collections.get(name)?.node_list?.value ?? [];
  const restore = meta.saver_def?.restore_op_name;
  if (!restore) resources.restoreByName(program.graph);
  const initializers = [
    ...(restore && resources.bundle ? [restore] : []),
    ...(toMap(meta.signature_def).get(INIT_SIGNATURE)?.outputs ?? []).flatMap(({ value }) => value?.name ?? []),
    ...['saved_model_main_op', 'legacy_init_op', 'table_initializer'].flatMap(listed),
  ];
  const nodes = (names: readonly string[]) => names.map((name) => parseRef(name).node);
  return { program, resources, initializers: nodes(initializers), losses: nodes(listed('losses')) };
}

const programOf = (meta: MetaGraphDef): Program =>
  new Program(meta.graph_def ?? create(GraphDef), meta.meta_info_def?.stripped_op_list?.op);

export const importCheckpoint: Importer<TensorFlowOptions> = async (files, session) => {
  const prefix = await checkpointPrefix(files);
  const isGraph =
    files.file &&
    !isSortedTable(files.file) &&
    files.name !== 'checkpoint' &&
    !/\.(index|data-[\d\-of]+)$/.test(files.name ?? '');
  const hint = `Without its graph a checkpoint is only weights. Give the SavedModel, or the GraphDef with ${option('weights')}.`;
  const file =
    (isGraph ? files.file : await files.folder.open(`${prefix}.meta`)) ??
    fail('io', `'${prefix}.meta' is missing`, { hint });
  const meta = readMessage(MetaGraphDef, file);
  const program = programOf(meta);
  const { weights = files } = session.options;
  const hasVariables = [...program.graph.values()].some(isVariable);
  const bundle = hasVariables ? await openCheckpoint(weights.folder, await checkpointPrefix(weights)) : undefined;
  const resources = new Resources(bundle, await openAssets(program.graph, files.folder, meta));
  return importGraph(sourceOf(meta, program, resources), session);
};

function chooseMetaGraph(graphs: readonly MetaGraphDef[], tag: string | undefined): MetaGraphDef {
  const spelt = (tags: readonly string[] = []) => tags.toSorted().join(',');
  const known = graphs.map((graph) => spelt(graph.meta_info_def?.tags));
  if (graphs.length === 0) fail('invalid-model', 'the SavedModel holds no graph');
  if (tag === undefined && graphs.length === 1) return graphs[0];
  const wanted = spelt((tag ?? 'serve').split(',').filter((part) => part !== ''));
  const hint = `${suggestNames(wanted, known)} Name it with ${option('tag')}.`;
  return graphs[known.indexOf(wanted)] ?? fail('unknown-name', `no graph has the tag '${wanted}'`, { hint });
}

/** The default, or else the only one that is named for inference, as beside those that train, save and restore. */
function usualSignature(names: readonly string[]): string | undefined {
  const inferring = names.filter((name) => /^(infer|predict|serv)/i.test(name));
  return names.includes(DEFAULT_SIGNATURE) ? DEFAULT_SIGNATURE : inferring.length === 1 ? inferring[0] : undefined;
}

function chooseSignature(
  meta: MetaGraphDef,
  source: Source,
  session: ImportSession<TensorFlowOptions>,
): Signature | undefined {
  const { signature: asked, outputs, concreteFunction: index } = session.options;
  const signatures = toMap(meta.signature_def);
  const names = [...signatures.keys()].filter((name) => !name.startsWith('__saved_model')).sort();
  if (index !== undefined || (names.length === 0 && asked === undefined && !outputs && meta.object_graph_def))
    return concreteFunction(meta.object_graph_def?.(), source, index);
  if (names.length === 0 && asked === undefined) return undefined;
  // One who only looks at a model has yet to learn the names.
  const anyWillDo = names.length === 1 || (session.options.keepBlocked && !outputs);
  const name = asked ?? usualSignature(names) ?? (anyWillDo ? names[0] : DEFAULT_SIGNATURE);
  const chosen = signatures.get(name);
  session.signatures = { names, chosen: chosen && name };
  if (!chosen && asked === undefined && outputs) return undefined;
  const hint = `${suggestNames(name, names)} Name it with ${option('signature')}.`;
  if (!chosen) fail('unknown-name', `the model has no signature '${name}'`, { hint });
  if (asked === undefined && names.length > 1)
    session.notify(
      'signature-chosen',
      `the signature '${name}' is taken. ${option('signature')} chooses from ${quoteAll(names)}.`,
    );
  return signatureFrom(chosen, source.program.graph);
}

async function openSavedModel({ file, folder }: ModelFiles) {
  const [binary, text] = SAVED_MODEL_FILES;
  return file ?? (await folder.open(binary)) ?? (await folder.open(text)) ?? openRequired(folder, binary);
}

export const importSavedModel: Importer<TensorFlowOptions> = async (files, session) => {
  const meta = chooseMetaGraph(readMessage(SavedModel, await openSavedModel(files)).meta_graphs, session.options.tag);
  const program = programOf(meta);
  const { weights } = session.options;
  const [folder, prefix] = weights
    ? [weights.folder, await checkpointPrefix(weights)]
    : [files.folder, 'variables/variables'];
  const hasBundle = [...program.graph.values()].some(isVariable) || (await folder.open(`${prefix}.index`));
  if (hasBundle && !weights && !(await folder.open(`${prefix}.index`))) {
    const hint = `Keep the folder 'variables' beside saved_model.pb, or name a checkpoint with ${option('weights')}.`;
    fail('io', `this SavedModel lacks its variables: '${prefix}.index' is missing`, { hint });
  }
  const bundle = hasBundle ? await openCheckpoint(folder, prefix) : undefined;
  const source = sourceOf(meta, program, new Resources(bundle, await openAssets(program.graph, files.folder, meta)));
  restoreCaptured(meta, source);
  return importGraph({ ...source, signature: chooseSignature(meta, source, session) }, session);
};
