// The weights and constants of a `.pt2`.
import { readAll } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { type Folder, openRequired } from '../../base/files.ts';
import type { Tensor } from '../../base/tensor.ts';
import { openArchiveFile } from './archive.ts';
import { readObjects } from './objects.ts';
import { readPayloads } from './program.ts';
import { SavedTensor } from './tensors.ts';

export type Weights = Map<string, readonly [SavedTensor, Tensor]>;

async function addIndexed(weights: Weights, archive: Folder, folder: string, index: Uint8Array): Promise<void> {
  for (const [name, { path, raw }] of readPayloads(index)) {
    if (!raw) fail('unsupported', `'${name}' is a Python object or a subclass of tensor, which is not supported`);
    const saved = new SavedTensor(`${folder}/${path}`, raw.type, raw.layout);
    weights.set(name, [saved, saved.read(await openRequired(archive, saved.path))]);
  }
}

/** Until PyTorch 2.9 they were a dictionary that `torch.save` wrote. */
async function addPickled(weights: Weights, archive: Folder, path: string): Promise<void> {
  const file = await archive.open(path);
  if (!file?.size) return;
  const { root, tensors } = await readObjects(await openArchiveFile(file), 'data');
  for (const [name, saved] of root instanceof Map ? root : []) {
    const tensor = tensors.get(saved);
    if (tensor) weights.set(name, [new SavedTensor(`${path}/${saved.path}`, saved.type, saved.layout), tensor]);
  }
}

const OLD_FILES = { weights: 'serialized_state_dict.pt', constants: 'serialized_constants.pt' };

/** By their paths in the module. `model` is the name of one of the archive's programs. */
export async function readWeights(archive: Folder, model: string): Promise<Weights> {
  const weights: Weights = new Map();
  for (const [kind, oldFile] of Object.entries(OLD_FILES)) {
    const folder = `data/${kind}`;
    const index = await archive.open(`${folder}/${model}_${kind}_config.json`);
    if (index) await addIndexed(weights, archive, folder, readAll(index));
    else for (const path of [`${folder}/${model}.pt`, oldFile]) await addPickled(weights, archive, path);
  }
  return weights;
}
