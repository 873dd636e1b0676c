// Opens each kind of file into the same three things: an architecture, what wrote it, and its weights.
import { type ByteSource, headOf, readAll } from '../../base/bytes.ts';
import { fail, locate } from '../../base/errors.ts';
import { type Folder, type ModelFiles, openRequired } from '../../base/files.ts';
import { type Hdf5Object, openHdf5 } from '../../codec/hdf5/index.ts';
import { isHdf5 } from '../../codec/hdf5/signature.ts';
import { isJsonObject, type Json, type JsonObject, parseJson, parseJsonObject } from '../../codec/json.ts';
import { readTfjsWeights } from '../../codec/tfjs/weights.ts';
import { isZip, openZip } from '../../codec/zip.ts';
import { ARCHIVE_ENDING, H5_ENDING, kerasFileIn } from './recognize.ts';
import { type LayerSpec, specOf, Writer } from './spec.ts';
import { type Asset, byName, byPath, byPosition, namesIn, noWeights, type WeightReader } from './weights.ts';

export interface Container {
  readonly model: LayerSpec;
  readonly writer: Writer;
  /** Not called where the user names other weights. */
  weights(): WeightReader | Promise<WeightReader>;
}

const objectIn = (file: ByteSource) => parseJsonObject(readAll(file));

async function mainFile({ file, folder, name }: ModelFiles, ending: RegExp): Promise<ByteSource> {
  const found = name ?? kerasFileIn(await folder.list(''), ending);
  return file ?? (found ? openRequired(folder, found) : fail('io', 'this folder holds no such model'));
}

const textOf = (item: Json | undefined) => (typeof item === 'string' ? item : undefined);

/** Keras 3 leaves its version out of an architecture, where it shows in how inputs and policies are spelled. */
function describe(architecture: Json | undefined, version: string | undefined, backend?: string) {
  const guess = () => (/"(batch_shape|DTypePolicy)"/.test(JSON.stringify(architecture)) ? '3.0' : '2.4');
  return { model: specOf(architecture), writer: new Writer(version ?? guess(), backend) };
}

const hasLayerLists = (group: Hdf5Object) => namesIn(group, 'layer_names').length > 0;

function weightsIn(root: Hdf5Object): WeightReader {
  const group = root.get('model_weights') ?? root;
  return hasLayerLists(group) ? byPosition(group) : byPath([root]);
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

async function archiveWeights(folder: Folder): Promise<WeightReader> {
  const index = await folder.open('model.weights.json');
  if (index) return readShards(objectIn(index), folder);
  if (await folder.open('model.weights.npz'))
    fail('unsupported', 'the weights are in an .npz file', { hint: "Save the model with weights_format='h5'." });
  return byPath([openHdf5(await openRequired(folder, 'model.weights.h5'))], await assetsIn(folder));
}

/** What `--weights` names: weights alone, a list of their shards, or another model. */
export async function openWeights({ file, folder, name, label }: ModelFiles): Promise<WeightReader> {
  try {
    if (name === undefined) return await archiveWeights(folder);
    if (!file) fail('io', 'there is no such file');
    if (isHdf5(headOf(file, 8))) return weightsIn(openHdf5(file));
    if (isZip(headOf(file, 8))) return await archiveWeights(openZip(file));
    const json = parseJson(readAll(file));
    if (isJsonObject(json) && 'weight_map' in json) return await readShards(json, folder);
    return byName(await readTfjsWeights(isJsonObject(json) ? json.weightsManifest : json, folder));
  } catch (error) {
    throw locate(error, { file: label });
  }
}

export async function openH5(files: ModelFiles): Promise<Container> {
  const root = openHdf5(await mainFile(files, H5_ENDING));
  const text = (name: string) => root.attribute(name)?.item().toString();
  const architecture = text('model_config');
  if (architecture === undefined) {
    if (!hasLayerLists(root) && !['model_weights', 'layers', 'vars'].some((name) => root.get(name)))
      fail('unknown-format', 'this HDF5 file holds no Keras model');
    fail('invalid-model', 'this file holds only weights, and no architecture', {
      hint: 'Save the whole model with model.save(), or write model.to_json() to a file and give that, with --weights for this one.',
    });
  }
  return {
    ...describe(parseJson(architecture), text('keras_version'), text('backend')),
    weights: () => weightsIn(root),
  };
}

export async function openArchive(files: ModelFiles): Promise<Container> {
  const unzipped = files.file ? !isZip(headOf(files.file, 8)) : await files.folder.open('config.json');
  const folder = unzipped ? files.folder : openZip(await mainFile(files, ARCHIVE_ENDING));
  const [architecture, metadata] = [await openRequired(folder, 'config.json'), await folder.open('metadata.json')];
  const version = textOf(metadata && objectIn(metadata).keras_version);
  return { ...describe(objectIn(architecture), version), weights: () => archiveWeights(folder) };
}

/** What `to_json` writes, or a TF.js layers model, which wraps that. */
export async function openJson(files: ModelFiles): Promise<Container> {
  const json = objectIn(await mainFile(files, /^model\.json$/));
  const topology = isJsonObject(json.modelTopology) ? json.modelTopology : json;
  return {
    ...describe(topology.model_config ?? topology, textOf(topology.keras_version), textOf(topology.backend)),
    weights: async () =>
      json.weightsManifest ? byName(await readTfjsWeights(json.weightsManifest, files.folder)) : noWeights,
  };
}
