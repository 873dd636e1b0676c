// The inputs of a TorchScript method. Its code says only that they are tensors, and a trace adds an example of each.
import { range, sameItems } from '../../../base/arrays.ts';
import { type DType, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { option } from '../../../base/option-names.ts';
import { suggestNames } from '../../../base/text.ts';
import { type Pickled, Tuple, textIn } from '../../../codec/torch/pickle.ts';
import type { Expression, Parameter } from '../../../codec/torch/python.ts';
import { SavedTensor, SCALAR_TYPES } from '../../../codec/torch/tensors.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { formatShape, tensorType } from '../../../ir/types.ts';
import { forcedSizes } from '../../../passes/forced-sizes.ts';
import { hasEntry } from '../../common/inputs.ts';
import { unknownName } from '../../common/ports.ts';
import type { WrongElementType } from '../aten/schema.ts';
import type { Machine } from '../machine/control.ts';
import { Dict, type IValue, List, scalarFrom } from '../machine/values.ts';
import type { TorchOptions } from '../options.ts';
import { inputTensor } from '../ports.ts';
import { partsOfType } from './builtins.ts';

/** Gives an argument anew for each call that is tried. */
export type Feed = (b: Builder) => IValue;

interface TensorInput {
  readonly name: string;
  readonly value: Value;
  readonly example?: SavedTensor;
}

const SCALARS = new Map<string, DType>([
  ['int', 'int64'],
  ['float', 'float64'],
  ['bool', 'bool'],
]);

const isUnnamed = (size: dim.Dim): boolean => typeof size !== 'number' && dim.asSymbol(size)?.name === undefined;

export class Inputs {
  readonly #machine: Machine;
  readonly #tensors: TensorInput[] = [];
  readonly #chosen = new Set<TensorInput>();

  readonly #types: ReadonlyMap<string, string>;

  constructor(machine: Machine, { types = {} }: TorchOptions) {
    this.#machine = machine;
    this.#types = new Map(Object.entries(types));
  }

  /** Whether a parameter is an input. One that has a default is so only if the user speaks of it. */
  isWanted({ name, fallback }: Parameter): boolean {
    const { shapes = {}, pins = {} } = this.#machine.session.options;
    const isMeant = (key: string) =>
      key === name || (key.startsWith(`${name}_`) && /^(_\d+)+$/.test(key.slice(name.length)));
    return !fallback || [...Object.keys(shapes), ...Object.keys(pins)].some(isMeant);
  }

  /** The tensors within a tuple, a list or a dictionary are named as `torch.export` names them. */
  declare(name: string, type: Expression | undefined, example: Pickled | undefined): Feed {
    const { session, heap } = this.#machine;
    const { name: kind, args } = type ? partsOfType(type) : { name: 'Tensor', args: [] };
    const each = (
      count: number,
      typeAt: (i: number) => Expression,
      items: readonly Pickled[] = [],
      keys?: readonly Pickled[],
    ) => {
      const feeds = range(count).map((i) => this.declare(`${name}_${keys?.[i] ?? i}`, typeAt(i), items[i]));
      return (b: Builder) => feeds.map((feed) => feed(b));
    };
    const scalar = SCALARS.get(kind);
    if (scalar) {
      const value = session.input({ name }, tensorType(scalar, []));
      return (b) => scalarFrom(b, value);
    }
    if (kind === 'Tensor') return this.#tensor(name, example instanceof SavedTensor ? example : undefined);
    if (kind === 'Optional') return this.declare(name, args[0], example);
    if (kind === 'Tuple') {
      const items = each(args.length, (i) => args[i], example instanceof Tuple ? example.items : []);
      return (b) => new Tuple(items(b));
    }
    if (kind === 'List') {
      const items = each(
        Array.isArray(example) ? example.length : this.#countGiven(name),
        () => args[0],
        Array.isArray(example) ? example : [],
      );
      return (b) => new List(heap, items(b));
    }
    if (kind !== 'Dict' || !(example instanceof Map))
      return fail('unsupported', `the input '${name}' is a ${kind}, which is not supported`);
    const keys = [...example.keys()].map(textIn);
    const values = each(keys.length, () => args[1], [...example.values()], keys);
    return (b) => new Dict(heap, new Map(values(b).map((value, i) => [keys[i], value])));
  }

  checkTypesMatched(): void {
    const names = this.#tensors.map(({ name }) => name);
    for (const name of this.#types.keys()) if (!names.includes(name)) unknownName('tensor input', name, names);
  }

  /** Takes an input for floats no longer, if it is the one that was used as an index or a mask. */
  correctType({ operand, wanted }: WrongElementType): boolean {
    let origin = operand;
    while (origin.producer?.inputs[0]) origin = origin.producer.inputs[0];
    // Within a region it is a parameter of the same name.
    const input = this.#tensors.find(
      ({ value, example }) => !example && isFloat(value.dtype) && value.name === origin.name,
    );
    if (!input || input.value.constant || this.#types.has(input.name)) return false;
    input.value.type = tensorType(wanted, input.value.tensor.shape);
    return true;
  }

  /** Fixes the open sizes that can have only one value, such as the channels before a convolution. */
  fixRequiredSizes(): boolean {
    const required = forcedSizes(this.#machine.session.b.region);
    return this.#fix((size) => required.get(size)).length > 0;
  }

  /** Fixes open sizes at those of the trace's examples: at first only a 1 after the batch, which is mostly for channels. */
  fixExampleSizes(): boolean {
    const { shapes } = this.#machine.session.options;
    const fix = (isMeant: (size: number, axis: number) => boolean) =>
      this.#fix((_, axis, { name, example }) => {
        const size = hasEntry(shapes, name) ? undefined : example?.layout.sizes[axis];
        return size !== undefined && isMeant(size, axis) ? size : undefined;
      });
    const some = fix((size, axis) => size === 1 && axis > 0);
    const fixed = some.length > 0 ? some : fix(() => true);
    for (const input of fixed) this.#chosen.add(input);
    return fixed.length > 0;
  }

  notifyOfChoices(): void {
    for (const { name, value } of this.#chosen) {
      const choice = `'${name}' is ${formatShape(value.shape)}, after its example`;
      this.#machine.session.notify(
        'shape-chosen',
        `the trace needs fixed sizes, so ${choice}. Give others with ${option('shapes')}.`,
      );
    }
  }

  #fix(sizeFor: (size: dim.Dim, axis: number, input: TensorInput) => dim.Dim | undefined): TensorInput[] {
    return this.#tensors.filter((input) => {
      const { dtype, shape } = input.value.tensor;
      const fixed = shape?.map((size, axis) => (isUnnamed(size) ? (sizeFor(size, axis, input) ?? size) : size));
      if (!shape || !fixed || sameItems(shape, fixed)) return false;
      input.value.type = tensorType(dtype, fixed);
      return true;
    });
  }

  #tensor(name: string, example: SavedTensor | undefined): Feed {
    const isComplex = example?.type.isComplex ?? false;
    const shape = example && [...example.layout.sizes.map(() => dim.fresh()), ...(isComplex ? [2] : [])];
    const dtype = this.#types.get(name) ?? example?.type.dtype ?? 'float32';
    const known = SCALAR_TYPES.map((type) => type.dtype);
    const type =
      known.find((one) => one === dtype) ??
      fail('usage', `PyTorch has no element type '${dtype}'`, { hint: suggestNames(dtype, new Set(known)) });
    const value = this.#machine.session.input({ name }, tensorType(type, shape));
    this.#tensors.push({ name, value, example });
    return (b) => inputTensor(this.#machine, b, value, isComplex);
  }

  /** A list has as many items as the user gives shapes or values for. */
  #countGiven(name: string): number {
    const { shapes, pins } = this.#machine.session.options;
    let count = 0;
    while ([shapes, pins].some((table) => hasEntry(table, `${name}_${count}`))) count++;
    const hint = `Give the shapes of its items as ${name}_0, ${name}_1 and so on, with ${option('shapes')}.`;
    return count || fail('unknown-rank', `the length of the list '${name}' is unknown`, { hint });
  }
}
