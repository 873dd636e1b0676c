// Opens each kind of file into the same three things: an architecture, what wrote it, and its weights.
import { type ByteSource, headOf, readAll } from '../../base/bytes.ts';
import { fail, locate } from '../../base/errors.ts';
import { type Folder, type ModelFiles, openRequired } from '../../base/files.ts';
import type { Notify } from '../../base/notices.ts';
import { option } from '../../base/option-names.ts';
import { type Hdf5Object, openHdf5 } from '../../codec/hdf5/index.ts';
import { isHdf5 } from '../../codec/hdf5/signature.ts';
import { isJsonObject, type Json, type JsonObject, parseJson, parseJsonObject } from '../../codec/json.ts';
import { jsonTextOf } from '../../codec/json-signature.ts';
import { readTfjsWeights } from '../../codec/tfjs/weights.ts';
import { isZip, openZip } from '../../codec/zip.ts';
import { OPERAND_KEYS } from './arguments.ts';
import { ARCHIVE_ENDING, H5_ENDING, kerasFileIn } from './recognize.ts';
import { type Asset, byName, byPath, byPosition, namesIn, noWeights, type WeightReader } from './weights.ts';

export interface Weights {
  readonly assign: WeightReader;
  /** Of the Keras that saved them, if they say. */
  readonly version?: string;
  /** The one that their names show. */
  backend?(): string | undefined;
}

export interface Container {
  readonly architecture: Json | undefined;
  /** Keras 3 leaves it out of an architecture that is saved alone. */
  readonly version?: string;
  readonly backend?: string;
  /** Not called where the user names other weights. */
  weights(notify: Notify): Weights | Promise<Weights>;
}

const objectIn = (file: ByteSource) => parseJsonObject(readAll(file), OPERAND_KEYS);

async function mainFile({ file, folder, name }: ModelFiles, ending: RegExp): Promise<ByteSource> {
  const found = name ?? kerasFileIn(await folder.list(''), ending);
  return file ?? (found ? openRequired(folder, found) : fail('io', 'this folder holds no such model'));
}

const textOf = (item: Json | undefined) => (typeof item === 'string' ? item : undefined);

const attributeOf = (group: Hdf5Object, name: string) => group.attribute(name)?.item().toString();

async function archiveVersion(folder: Folder): Promise<string | undefined> {
  const metadata = await folder.open('metadata.json');
  return textOf(metadata && objectIn(metadata).keras_version);
}

const hasLayerLists = (group: Hdf5Object) => namesIn(group, 'layer_names').length > 0;

/** TensorFlow ends each name with the number of a result, and Theano does not. */
function backendNaming(group: Hdf5Object): string | undefined {
  const [name] = namesIn(group, 'layer_names').flatMap((layer) => namesIn(group.get(layer) ?? group, 'weight_names'));
  return name && (/:\d+$/.test(name) ? 'tensorflow' : 'theano');
}

function weightsIn(root: Hdf5Object): Weights {
  const group = root.get('model_weights') ?? root;
  if (root.attribute('nb_layers')) fail('unsupported', 'these weights are from before Keras 1.0');
  const assign = hasLayerLists(group) ? byPosition(group) : byPath([root]);
  return { assign, version: attributeOf(root, 'keras_version'), backend: () => backendNaming(group) };
}

async function assetsIn(folder: Folder, path = 'assets'): Promise<Asset[]> {
  const file = await folder.open(path);
  if (file) return [[path, file]];
  return (await Promise.all((await folder.list(path)).map((name) => assetsIn(folder, `${path}/${name}`)))).flat();
}

async function readShards(index: JsonObject, folder: Folder): Promise<WeightReader> {
  if (!isJsonObject(index.weight_map)) fail('invalid-model', 'the list of shards has no weight_map');
  const names = new Set(Object.values(index.weight_map).flat().map(String));
  const open = async (name: string) => {
    const file = await openRequired(folder, name);
    try {
      return openHdf5(file);
    } catch (error) {
      throw locate(error, { file: name });
    }
  };
  return byPath(await Promise.all([...names].map(open)), await assetsIn(folder));
}

async function archiveReader(folder: Folder): Promise<WeightReader> {
  const index = await folder.open('model.weights.json');
  if (index) return readShards(objectIn(index), folder);
  if (await folder.open('model.weights.npz'))
    fail('unsupported', 'the weights are in an .npz file', { hint: "Save the model with weights_format='h5'." });
  return byPath([openHdf5(await openRequired(folder, 'model.weights.h5'))], await assetsIn(folder));
}

const archiveWeights = async (folder: Folder): Promise<Weights> => ({
  assign: await archiveReader(folder),
  version: await archiveVersion(folder),
});

/** What `weights` names: weights alone, a list of their shards, or another model. */
export async function openWeights({ file, folder, name, label }: ModelFiles): Promise<Weights> {
  try {
    if (name === undefined) return await archiveWeights(folder);
    if (!file) fail('io', 'there is no such file');
    if (isHdf5(headOf(file, 8))) return weightsIn(openHdf5(file));
    if (isZip(headOf(file, 8))) return await archiveWeights(openZip(file));
    const json = parseJson(readAll(file));
    if (isJsonObject(json) && 'weight_map' in json) return { assign: await readShards(json, folder) };
    return { assign: byName(await readTfjsWeights(isJsonObject(json) ? json.weightsManifest : json, folder)) };
  } catch (error) {
    throw locate(error, { file: label });
  }
}

/** An architecture and its weights are named after each other: `net.json`, and `net.h5` or `net_weights.h5`, say. */
function arePaired(architecture: string, weights: string): boolean {
  const stem = /^(.*?)([._-](arch|architecture|config))?\.json$/.exec(architecture)?.[1];
  return (
    stem !== undefined && weights.startsWith(stem) && /^([._-]weights)?\.(h5|hdf5)$/.test(weights.slice(stem.length))
  );
}

async function architectureBeside({ folder, name, label }: ModelFiles, notify: Notify): Promise<Container> {
  const listing = await folder.list('');
  const weights = name ?? kerasFileIn(listing, H5_ENDING) ?? '';
  const [found, another] = listing.filter((other) => arePaired(other, weights));
  const file = found && !another ? await folder.open(found) : undefined;
  if (!file || !jsonTextOf(file).includes('"class_name"'))
    fail('invalid-model', 'this file holds only weights, and no architecture', {
      hint: `Save the whole model with model.save(), or write model.to_json() to a file and give that, with ${option('weights')} for this one.`,
    });
  notify('weights-chosen', `these weights are taken to be for the architecture in '${found}'`);
  return openJson({ folder, label, name: found, file });
}

export async function openH5(files: ModelFiles, notify: Notify): Promise<Container> {
  const root = openHdf5(await mainFile(files, H5_ENDING));
  const architecture = attributeOf(root, 'model_config');
  if (architecture === undefined) {
    if (!hasLayerLists(root) && !['model_weights', 'layers', 'vars', 'layer_0'].some((name) => root.get(name)))
      fail('unknown-format', 'this HDF5 file holds no Keras model');
    return { ...(await architectureBeside(files, notify)), weights: () => weightsIn(root) };
  }
  return {
    architecture: parseJson(architecture, OPERAND_KEYS),
    version: attributeOf(root, 'keras_version'),
    backend: attributeOf(root, 'backend'),
    weights: () => weightsIn(root),
  };
}

export async function openArchive(files: ModelFiles): Promise<Container> {
  const unzipped = files.file ? !isZip(headOf(files.file, 8)) : await files.folder.open('config.json');
  const folder = unzipped ? files.folder : openZip(await mainFile(files, ARCHIVE_ENDING));
  const architecture = objectIn(await openRequired(folder, 'config.json'));
  return { architecture, version: await archiveVersion(folder), weights: () => archiveWeights(folder) };
}

async function weightsBeside({ folder, name = 'model.json' }: ModelFiles, notify: Notify): Promise<Weights> {
  const [found, another] = (await folder.list('')).filter((other) => arePaired(name, other));
  if (!found || another) return { assign: noWeights };
  notify('weights-chosen', `the weights are taken from '${found}'`);
  return openWeights({ folder, name: found, label: found, file: await openRequired(folder, found) });
}

/** What `to_json` writes, or a TF.js layers model, which wraps that. */
export async function openJson(files: ModelFiles): Promise<Container> {
  const json = objectIn(await mainFile(files, /^model\.json$/));
  const topology = isJsonObject(json.modelTopology) ? json.modelTopology : json;
  return {
    architecture: topology.model_config ?? topology,
    version: textOf(topology.keras_version),
    backend: textOf(topology.backend),
    weights: async (notify) =>
      json.weightsManifest
        ? { assign: byName(await readTfjsWeights(json.weightsManifest, files.folder)) }
        : weightsBeside(files, notify),
  };
}
