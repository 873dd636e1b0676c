// Applies what the user says about a model's inputs: `shapes`, `dims` and `pins`.
import { fromText } from '../../base/byte-strings.ts';
import { type DType, isFloat, limitsOf } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { sameName, suggestNames } from '../../base/text.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Port } from '../../ir/model.ts';
import {
  formatShape,
  formatType,
  type Shape,
  staticShape,
  symbolsIn,
  type TensorType,
  type Type,
  tensorType,
} from '../../ir/types.ts';
import type { PinValue, SessionOptions, ShapeSpec } from './options.ts';
import { unknownName } from './ports.ts';

/** What exporters write where they have no name for a size. Two such sizes need not be equal. */
const PLACEHOLDER = /^([?*_]*|-\d+|none|null|nan|any|unk|unknown|undefined|dynamic)$/i;

export const isDimName = (text: string | undefined): text is string => text !== undefined && !PLACEHOLDER.test(text);

/** A source's dimension: a size, a name, or anything else for "unknown". */
export const dimFrom = (given: number | string | null | undefined): Dim =>
  typeof given === 'number' && given >= 0
    ? given
    : typeof given === 'string' && isDimName(given)
      ? dim.named(given)
      : dim.fresh();

function reshaped(name: string, { dtype, shape: declared }: TensorType, spec: ShapeSpec): TensorType {
  if (
    !Array.isArray(spec) ||
    !spec.every((entry) => typeof entry === 'string' || entry === null || Number.isInteger(entry))
  )
    fail('usage', `the shape of '${name}' must be an array of sizes and words, such as [1, 'T', 40]`);
  const given = spec.map(dimFrom);
  const conflict = (extent: Dim, axis: number) =>
    typeof extent === 'number' && typeof given[axis] === 'number' && extent !== given[axis];
  if (declared && (declared.length !== given.length || declared.some(conflict))) {
    fail(
      'invalid-input',
      `the input '${name}' has shape ${formatShape(declared)}, which ${formatShape(given)} does not fit`,
    );
  }
  // "Unknown" adds nothing to what the source says, but a word frees even a size that the source fixes.
  const isOpen = (extent: Dim) => typeof extent !== 'number' && dim.asSymbol(extent)?.name === undefined;
  return tensorType(
    dtype,
    given.map((extent, axis) => (declared && isOpen(extent) ? declared[axis] : extent)),
  );
}

function pinnedElement(name: string, dtype: DType, value: PinValue): number | bigint | string | boolean {
  if (dtype === 'string') return fromText(String(value));
  const text =
    typeof value === 'boolean'
      ? String(Number(value))
      : String(value)
          .replace(/^true$/i, '1')
          .replace(/^false$/i, '0');
  if (isFloat(dtype) && text.trim() !== '' && !Number.isNaN(Number(text))) return Number(text);
  const [low, high] = limitsOf(dtype);
  if (/^[+-]?\d+$/.test(text) && BigInt(text) >= low && BigInt(text) <= high) return BigInt(text);
  return fail('invalid-input', `the input '${name}' is ${dtype}, which cannot hold '${value}'`);
}

function pinned(name: string, type: TensorType, value: PinValue | Tensor): Tensor {
  const fits = (dims: readonly number[], shape: Shape | undefined) =>
    !shape || (shape.length === dims.length && shape.every((extent, axis) => dim.equal(extent, dims[axis]) !== false));
  let tensor: Tensor;
  if (value instanceof Tensor) {
    tensor = value;
  } else {
    const nested: number[] = [];
    for (let level: PinValue | undefined = value; Array.isArray(level); level = level[0]) nested.push(level.length);
    const elements = ([value] as unknown[])
      .flat(Infinity)
      .map((item) => pinnedElement(name, type.dtype, item as PinValue));
    // A single value fills a fixed shape, and a flat list takes it.
    const fixed = staticShape(type.shape);
    const flat = nested.length <= 1 && fixed && [1, fixed.reduce((a, b) => a * b, 1)].includes(elements.length);
    const dims = flat ? fixed : nested.length === 0 && type.shape ? type.shape.map(() => 1) : nested;
    if (!flat && dims.reduce((a, b) => a * b, 1) !== elements.length)
      fail('invalid-input', `the rows pinned to '${name}' differ in length`);
    tensor = Tensor.generate(type.dtype, dims, (i) => elements[i % elements.length]);
  }
  if (tensor.dtype === type.dtype && fits(tensor.dims, type.shape)) return tensor;
  return fail(
    'invalid-input',
    `the input '${name}' is ${formatType(type)}, and cannot be pinned to ${tensor.dtype}${formatShape(tensor.dims)}`,
  );
}

type ByInput<T> = Readonly<Record<string, T>> | undefined;

function entryFor<T>(table: ByInput<T>, name: string): T | undefined {
  const entries = Object.entries(table ?? {});
  return (entries.find(([key]) => key === name) ?? entries.find(([key]) => sameName(key, name)))?.[1];
}

/** Whether the user's shapes or pins speak of an input. */
export const hasEntry = (table: ByInput<unknown>, name: string): boolean => entryFor(table, name) !== undefined;

/** The port, with the axes that its type `after` fixes and the one `before` did not. */
export function withFixedAxes(port: Port, before: Type, after: Type): Port {
  const shapeOf = (type: Type) => (type.kind === 'tensor' && type.shape) || [];
  const fixed = shapeOf(after).flatMap((size, axis) =>
    typeof size === 'number' && size !== shapeOf(before)[axis] ? axis : [],
  );
  return fixed.length > 0 ? { ...port, fixedAxes: [...(port.fixedAxes ?? []), ...fixed] } : port;
}

/** Remembers which of the user's names were matched, to report those that were not. */
export class InputSpecs {
  readonly #options: SessionOptions;
  readonly #inputs: string[] = [];
  readonly #symbols = new Set<string>();

  constructor(options: SessionOptions) {
    this.#options = options;
  }

  /** The type that an input is to have, or the constant that replaces it. */
  resolve(name: string, declared: Type): Type | Tensor {
    this.#inputs.push(name);
    const spec = entryFor(this.#options.shapes, name);
    const pin = entryFor(this.#options.pins, name);
    if (declared.kind !== 'tensor') {
      if (spec || pin !== undefined)
        fail('invalid-input', `the input '${name}' is not a tensor, so it has no shape or value to give`);
      return declared;
    }
    const type = spec ? reshaped(name, declared, spec) : declared;
    for (const symbol of [declared, type].flatMap(symbolsIn)) this.#symbols.add(dim.format(symbol));
    const sized = tensorType(
      type.dtype,
      type.shape?.map((extent) => this.fix(extent)),
    );
    return pin === undefined ? sized : pinned(name, sized, pin);
  }

  /** A dim with the sizes that `dims` gives. */
  fix(extent: Dim): Dim {
    const { dims = {} } = this.#options;
    return dim.substitute(extent, (symbol) => {
      const name = dim.asSymbol(symbol)?.name;
      return name !== undefined && Object.hasOwn(dims, name) ? dims[name] : undefined;
    });
  }

  checkAllMatched(): void {
    const { shapes = {}, pins = {}, dims = {} } = this.#options;
    for (const name of [...Object.keys(shapes), ...Object.keys(pins)]) {
      if (!this.#inputs.some((input) => sameName(input, name))) unknownName('input', name, this.#inputs);
    }
    this.#symbols.delete('?');
    for (const name of Object.keys(dims)) {
      if (!this.#symbols.has(name))
        fail('unknown-name', `no input has a dimension '${name}'`, { hint: suggestNames(name, this.#symbols) });
    }
  }
}
