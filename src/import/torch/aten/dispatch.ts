// Calls an operator: chooses its overload, converts its arguments, and makes tensors of its results or writes them.

import { getOrInsert, groupBy } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { option } from '../../../base/option-names.ts';
import * as dim from '../../../dim/index.ts';
import { evaluateConstant } from '../../../interp/constants.ts';
import type { Builder } from '../../../ir/builder.ts';
import { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { Complex, fromReal } from '../../common/complex.ts';
import { buildCustom, registeredOperator } from '../../common/custom.ts';
import type { CustomOperator } from '../../common/custom-operators.ts';
import { Blocked } from '../../common/values.ts';
import type { Machine } from '../machine/control.ts';
import { type Contiguity, type Data, mapParts, partsOf, TorchTensor, View } from '../machine/tensor.ts';
import {
  ComplexNumber,
  describe,
  type IValue,
  isScalar,
  itemsOf,
  knownItems,
  List,
  Sequence,
  Sym,
  scalarFrom,
  scalarIn,
  valueOfScalar,
} from '../machine/values.ts';
import { expandedLike } from './operands.ts';
import type { Context, Result, Row } from './row.ts';
import { type Given, Schema } from './schema.ts';
import { ROWS } from './table.ts';

export interface OperatorCall extends Given, Pick<Context, 'unpacked' | 'assumesLongAxes'> {
  /** Without `aten::`, but with any other namespace. */
  readonly name: string;
}

/** The forms of an operator that have no rows of their own. */
type Form = 'plain' | 'in place' | 'copy' | 'scatter';

type Overload = readonly [Row, Form];

const BY_NAME = groupBy(
  ROWS.flatMap((row) => row.names.map((name) => ({ name, row }))),
  ({ name }) => name,
);
const SCHEMAS = new Map<Row, Schema>();

const rowsNamed = (name: string | undefined): Row[] => BY_NAME.get(name ?? '')?.map(({ row }) => row) ?? [];
const schemaOf = (row: Row): Schema => getOrInsert(SCHEMAS, row, () => new Schema(row.parameters));

/** What a row is to be given: neither where its result goes, nor what is scattered through it. */
const givenTo = (form: Form, { args, keywords }: Given): Given => ({
  args: form === 'scatter' ? args.toSpliced(1, 1) : args,
  keywords: keywords.has('out') ? new Map([...keywords].filter(([keyword]) => keyword !== 'out')) : keywords,
});

/** The rows that a name may stand for, in the order in which they are tried. */
export function overloadsOf(name: string): Overload[] {
  const viewsIn = (pattern: RegExp) => rowsNamed(pattern.exec(name)?.[1]).filter(({ isView }) => isView);
  const mutated = /^__i(\w+__)$/.test(name) ? `__${name.slice(3)}` : /^(.*[^_])_$/.exec(name)?.[1];
  const forms: [Row[], Form][] = [
    [rowsNamed(name), 'plain'],
    [rowsNamed(mutated), 'in place'],
    [viewsIn(/^(.*)_copy$/), 'copy'],
    [viewsIn(/^(.*)_scatter$/), 'scatter'],
  ];
  return forms.flatMap(([rows, form]) => rows.map((row) => [row, form] as const));
}

export interface BoundArgument {
  readonly name: string;
  readonly type: string;
  readonly value: IValue;
}

/** The arguments of a call that are not their parameters' defaults, by the first row that they fit. */
export function bindArguments(call: OperatorCall): BoundArgument[] {
  for (const [row, form] of overloadsOf(call.name)) {
    const schema = schemaOf(row);
    const values = schema.bind(givenTo(form, call), 0);
    if (values)
      return schema.parameters.flatMap(({ name, type, fallback }, i) =>
        values[i] === fallback ? [] : { name, type, value: values[i] },
      );
  }
  return [];
}

/** Calls one of Python's operators, or one that takes no keywords. */
export const callOperator = (machine: Machine, b: Builder, name: string, ...args: IValue[]): IValue =>
  dispatch(machine, b, { name, args, keywords: new Map() });

/** The arguments, with the items of those that are lists. */
const operandsIn = ({ args, keywords }: Given): IValue[] =>
  [...args, ...keywords.values()].flatMap((x) => knownItems(x) ?? [x]);

const tensorsIn = (operands: readonly IValue[]): TorchTensor[] => operands.filter((x) => x instanceof TorchTensor);

/** A linear row's results for the real and the imaginary parts, together. */
function joinParts(re: Result, im: Result): Result {
  if (Array.isArray(re) && Array.isArray(im)) return re.map((item, i) => joinParts(item, im[i]));
  return re instanceof Value && im instanceof Value ? new Complex(re, im) : re;
}

const CONTIGUOUS_FORMAT = 0n;
const PRESERVE_FORMAT = 1n;

function contiguityOfResults(row: Row, call: Given): Contiguity {
  const format = call.keywords.get('memory_format') ?? PRESERVE_FORMAT;
  if (format !== PRESERVE_FORMAT) return format === CONTIGUOUS_FORMAT || undefined;
  return (!row.isStrided && tensorsIn(operandsIn(call)).every(({ contiguity }) => contiguity)) || undefined;
}

/** An `out` argument takes the shape of the result, so it `mayResize`. */
function writeTo({ b, heap }: Context, target: IValue, result: Result, mayResize = false): TorchTensor {
  if (!(target instanceof TorchTensor)) return fail('ill-typed', `${describe(target)} cannot be written in place`);
  if (result instanceof View) {
    target.become(b, target.viewed(b, heap, result));
    return target;
  }
  if (result === target) return target;
  const given = result instanceof TorchTensor ? result.read(b) : result;
  if (!(given instanceof Value || given instanceof Complex)) fail('unsupported', 'it is not supported in place');
  const [old] = partsOf(target.read(b));
  const data = !target.isComplex ? partsOf(given)[0] : given instanceof Complex ? given : fromReal(b, given);
  const cast = mapParts(data, (part) => ops.castTo(b, part, old.dtype));
  target.write(b, heap, mayResize && target.isWhole ? cast : mapParts(cast, (part) => expandedLike(b, part, old)));
  return target;
}

/** `slice_scatter(x, part, …)` is a copy of `x` with `part` written through `slice(x, …)`. */
function scattered(context: Context, [self, part]: readonly IValue[], view: View): Data {
  const { b, heap } = context;
  const copy = TorchTensor.of(b, heap, (self as TorchTensor).read(b), true);
  writeTo(context, copy.viewed(b, heap, view), part);
  return copy.read(b);
}

function pythonNumber(b: Builder, result: Value, operands: readonly IValue[]): IValue {
  const known = operands.some((x) => x instanceof Sym) ? undefined : evaluateConstant(result);
  return known ? scalarIn(known) : scalarFrom(b, result);
}

/** Each layer that pads and crops by open sizes may double the length of their formulas. */
const LONGEST_FORMULA = 20_000;

function checked(b: Builder, tensor: TorchTensor): TorchTensor {
  const { shape = [] } = partsOf(tensor.read(b))[0].tensor;
  if (shape.every((size) => dim.keyOf(size).length <= LONGEST_FORMULA)) return tensor;
  return fail('needs-constant', "a size follows from the inputs' by too long a formula", {
    hint: `Give theirs with ${option('shapes')}.`,
  });
}

function refuseArguments(call: OperatorCall): never {
  const { name, args, keywords } = call;
  // That of a list whose length is open has a hint of its own.
  for (const x of args) if (x instanceof List && x.content instanceof Sequence) itemsOf(x);
  const described = (x: IValue) => (knownItems(x)?.length ? `[${describe(itemsOf(x)[0])}, …]` : describe(x));
  const types = [...args.map(described), ...[...keywords].map(([keyword, x]) => `${keyword}=${described(x)}`)];
  return fail('unsupported', `the operator ${qualified(name)} is not supported for (${types.join(', ')})`);
}

export const qualified = (name: string): string => (name.includes('::') ? name : `aten::${name}`);

export function requireOperator(name: string): Overload[] {
  const overloads = overloadsOf(name);
  return overloads.length > 0 ? overloads : fail('unsupported', `the operator ${qualified(name)} is not supported`);
}

/** The results of an operator that the user registered are new tensors, and it writes to none of its operands. */
function dispatchCustom({ heap }: Machine, b: Builder, call: OperatorCall, custom: CustomOperator): IValue {
  if (call.name.endsWith('_') || call.keywords.has('out'))
    fail('unsupported', 'a registered operator cannot work in place');
  const inputs = tensorsIn(operandsIn(call)).map((tensor) =>
    tensor.isComplex ? fail('unsupported', 'a complex operand is not supported here') : partsOf(tensor.read(b))[0],
  );
  const plain = (x: IValue): unknown => (x instanceof Sym ? valueOfScalar(b, x) : (knownItems(x)?.map(plain) ?? x));
  const others = [...call.args.entries(), ...call.keywords].filter(([, x]) => !tensorsIn(knownItems(x) ?? [x]).length);
  const attributes = () => new Map(others.map(([key, x]) => [String(key), plain(x)]));
  const results = buildCustom(custom, b, inputs, attributes).map((result) => TorchTensor.of(b, heap, result));
  return results.length === 1 ? results[0] : new List(heap, results);
}

export function dispatch(machine: Machine, b: Builder, whole: OperatorCall): IValue {
  const { heap, session } = machine;
  const custom = registeredOperator(session.options, qualified(whole.name));
  const overloads = custom ? [] : requireOperator(whole.name);
  const operands = operandsIn(whole);
  const mark = operands.find((x) => x instanceof Blocked);
  if (mark) throw mark;
  if (custom) return dispatchCustom(machine, b, whole, custom);
  const tensors = tensorsIn(operands);
  const isComplex = tensors.some((tensor) => tensor.isComplex) || operands.some((x) => x instanceof ComplexNumber);
  const { unpacked, assumesLongAxes } = whole;
  const out = whole.keywords.get('out');

  for (const [row, form] of overloads) {
    const part = isComplex && (row.isView || row.isLinear) ? 0 : undefined;
    const schema = schemaOf(row);
    const values = schema.bind(givenTo(form, whole), part);
    if (!values) continue;
    const isPython = row.isArithmetic && operands.every(isScalar);
    const context: Context = {
      b,
      heap,
      notify: session.notices.notify,
      floats: isPython ? 'float64' : 'float32',
      unpacked,
      assumesLongAxes,
    };
    const build = (which?: 0 | 1) => row.build({ ...context, ...schema.convert(values, { b, part: which }) } as never);
    const result = isComplex && row.isLinear ? joinParts(build(0), build(1)) : build(part);
    if (form !== 'plain' && row.isView && result instanceof TorchTensor)
      fail('unsupported', `the operator ${qualified(whole.name)} is not supported on a view`);
    if (isPython && result instanceof Value) return pythonNumber(b, result, operands);
    if (out || form === 'in place') return writeTo(context, out ?? values[0], result, Boolean(out));

    const contiguity = contiguityOfResults(row, whole);
    const wrap = (item: Result): IValue => {
      if (Array.isArray(item)) return new List(heap, item.map(wrap));
      if (item instanceof Value || item instanceof Complex)
        return checked(b, TorchTensor.of(b, heap, item, contiguity));
      if (!(item instanceof View)) return item as IValue;
      if (form === 'scatter') return wrap(scattered(context, whole.args, item));
      const view = (values[0] as TorchTensor).viewed(b, heap, item);
      return form === 'copy' ? TorchTensor.of(b, heap, view.read(b), true) : checked(b, view);
    };
    return wrap(result);
  }
  return refuseArguments(whole);
}

/** What an operator that cannot be imported is shown to read. */
export const edgesOf = (args: readonly IValue[]): unknown[] =>
  operandsIn({ args, keywords: new Map() }).map((x) => (x instanceof TorchTensor ? x.storage.content : x));
