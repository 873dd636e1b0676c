// The objects in PyTorch's pickles. This is the whole list of what a pickle may name.
import { readAll } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { type Folder, openRequired } from '../../base/files.ts';
import type { Tensor } from '../../base/tensor.ts';
import { type Constructor, damagedPickle, type Pickled, PickledObject, readPickle, Tuple, textIn } from './pickle.ts';
import { SavedTensor, SCALAR_TYPES } from './tensors.ts';

/** Whatever was saved is taken to lie on the CPU. Only a script can name another. */
export class Device {
  readonly type: string;

  constructor(type = 'cpu') {
    this.type = type;
  }
}

/** A Python number that is complex. */
export class ComplexNumber {
  readonly re: number;
  readonly im: number;

  constructor(re: number, im: number) {
    this.re = re;
    this.im = im;
  }
}

const itemsIn = (item: Pickled | undefined): readonly Pickled[] =>
  item instanceof Tuple ? item.items : damagedPickle('a tuple is missing');

const numberIn = (item: Pickled | undefined): number =>
  typeof item === 'bigint' || typeof item === 'number' ? Number(item) : damagedPickle('a number is missing');

const firstArgument: Constructor = (item = null) => item;

const CONSTRUCTORS = new Map<string, Constructor>([
  ['collections.OrderedDict', () => new Map()],
  ['torch.device', () => new Device()],
  ['builtins.complex', (re, im) => new ComplexNumber(numberIn(re), numberIn(im))],
  ['torch._utils._rebuild_parameter', firstArgument],
  ['torch.jit._pickle.restore_type_tag', firstArgument],
  ['torch.jit._pickle.build_intlist', firstArgument],
  ['torch.jit._pickle.build_doublelist', firstArgument],
  ['torch.jit._pickle.build_boollist', firstArgument],
  ['torch.jit._pickle.build_tensorlist', firstArgument],
]);

export interface Unpickled {
  readonly root: Pickled;
  /** The elements of each tensor within it. */
  readonly tensors: ReadonlyMap<SavedTensor, Tensor>;
}

/** Reads `NAME.pkl`, but not the elements of its tensors. */
export async function readOutline(archive: Folder, name: string): Promise<{ root: Pickled; saved: SavedTensor[] }> {
  const saved: SavedTensor[] = [];
  const rebuildTensor: Constructor = (storage, offset, sizes, strides, _requiresGrad, _hooks, flags) => {
    const [, kind, key] = itemsIn(storage);
    const type = SCALAR_TYPES.find((known) => known === kind) ?? damagedPickle('a storage has no type');
    if (flags instanceof Map && flags.size > 0)
      fail('unsupported', 'a tensor that is saved conjugated is not supported');
    const layout = { sizes: itemsIn(sizes).map(numberIn), strides: itemsIn(strides).map(numberIn) };
    saved.push(new SavedTensor(`${name}/${textIn(key)}`, type, { ...layout, offset: numberIn(offset) }));
    return saved[saved.length - 1];
  };
  function global(qualified: string): Constructor | Pickled {
    if (qualified === 'torch._utils._rebuild_tensor_v2') return rebuildTensor;
    // Such a class is defined by the archive's own TorchScript. Only an enumeration's takes an argument: its value.
    if (qualified.startsWith('__torch__.')) return (value?: Pickled) => value ?? new PickledObject(qualified);
    return (
      CONSTRUCTORS.get(qualified) ??
      SCALAR_TYPES.find((type) => qualified === `torch.${type.name}Storage`) ??
      fail('unsupported', `'${name}.pkl' needs the Python object '${qualified}', which is not supported`, {
        hint: /^torch\.Q|qtensor/.test(qualified)
          ? 'The model is quantised. Save it as it was before that.'
          : 'A pickle is read as data, and nothing that it names is run.',
      })
    );
  }
  const root = readPickle(readAll(await openRequired(archive, `${name}.pkl`)), { global, persistent: (id) => id });
  return { root, saved };
}

/** Reads `NAME.pkl`, whose tensors lie in the folder `NAME`. */
export async function readObjects(archive: Folder, name: string): Promise<Unpickled> {
  const { root, saved } = await readOutline(archive, name);
  const tensors = new Map<SavedTensor, Tensor>();
  for (const tensor of saved) tensors.set(tensor, tensor.read(await openRequired(archive, tensor.path)));
  return { root, tensors };
}
