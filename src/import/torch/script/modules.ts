// From the objects that an archive pickles to the values that its code works with.
import { fail } from '../../../base/errors.ts';
import { checkCount } from '../../../base/limits.ts';
import { ComplexNumber, Device, type Unpickled } from '../../../codec/torch/objects.ts';
import { type Pickled, PickledObject, textIn } from '../../../codec/torch/pickle.ts';
import { SavedTensor } from '../../../codec/torch/tensors.ts';
import { NATIVE_STATE } from '../aten/prepacked.ts';
import type { Machine } from '../machine/control.ts';
import { Dict, Instance, type IValue, List, Tuple } from '../machine/values.ts';
import { SavedTensors } from '../ports.ts';

/** Gives an object its state through its own `__setstate__`, if it has one. */
export type Restorer = (object: Instance, state: () => IValue) => boolean;

export function restore(
  machine: Machine,
  { root, tensors }: Unpickled,
  name: string,
  restoresItself: Restorer,
): IValue {
  const { heap } = machine;
  const savedTensors = new SavedTensors(machine);
  const restored = new Map<object, IValue>();

  function instance({ className, state }: PickledObject, path: string, depth: number): Instance {
    const object = new Instance(heap, path, className);
    const whole = () => converted(state, path, depth);
    if (className.startsWith('__torch__.torch.classes.')) object.assign(NATIVE_STATE, whole());
    else if (!restoresItself(object, whole)) {
      const attributes =
        state instanceof Map ? state : fail('invalid-model', `the attributes of ${className} are missing`);
      for (const [key, item] of attributes) object.assign(textIn(key), converted(item, object.pathOf(key), depth));
    }
    return object;
  }

  function create(item: object, path: string, depth: number): IValue {
    const each = (items: readonly Pickled[]) => items.map((one, i) => converted(one, `${path}.${i}`, depth));
    const elements = item instanceof SavedTensor && tensors.get(item);
    if (elements) return savedTensors.get(path, item, elements);
    if (item instanceof PickledObject) return instance(item, path, depth);
    if (item instanceof Tuple) return new Tuple(each(item.items));
    if (Array.isArray(item)) return new List(heap, each(item), path);
    if (item instanceof Device || item instanceof ComplexNumber) return item;
    if (!(item instanceof Map)) return fail('invalid-model', `'${path}' is no value`);
    const keys = each([...item.keys()]);
    return new Dict(heap, new Map(each([...item.values()]).map((value, i) => [keys[i], value])), path);
  }

  function converted(item: Pickled, path: string, depth: number): IValue {
    if (item === null || (typeof item !== 'object' && typeof item !== 'function')) return item;
    checkCount('nesting', depth, "the archive's objects are nested");
    const value = restored.get(item) ?? create(item, path, depth + 1);
    restored.set(item, value);
    return value;
  }

  return converted(root, name, 0);
}
