// The functions that TorchScript prints which are no operators, and the operators whose meaning has changed.
import { isFloat } from '../../../base/dtype.ts';
import { dottedName, type Expression } from '../../../codec/torch/python.ts';
import type { Builder } from '../../../ir/builder.ts';
import { callOperator, type OperatorCall } from '../aten/dispatch.ts';
import type { Machine } from '../machine/control.ts';
import { partsOf, TorchTensor } from '../machine/tensor.ts';
import { describe, type IValue, isScalar, itemsOf, List, Sequence, Tuple, typeOfScalar } from '../machine/values.ts';

/** A type, as its name and its arguments: `List[int]` has one. */
export function partsOfType(type: Expression): { name: string; args: readonly Expression[] } {
  if (type.kind === 'tuple') return { name: 'Union', args: type.items };
  if (type.kind !== 'index') return { name: dottedName(type) ?? 'NoneType', args: [] };
  return { name: dottedName(type.object) ?? '', args: type.index.kind === 'tuple' ? type.index.items : [type.index] };
}

export function isInstance(x: IValue, type: Expression): boolean {
  const { name, args } = partsOfType(type);
  switch (name) {
    case 'Any':
      return true;
    case 'NoneType':
      return x === null;
    case 'number':
      return isScalar(x) && typeOfScalar(x) !== 'bool';
    case 'Optional':
    case 'Union':
      return (name === 'Optional' && x === null) || args.some((member) => isInstance(x, member));
    case 'Tensor':
      return x instanceof TorchTensor;
    case 'Tuple':
      return (
        x instanceof Tuple && x.items.length === args.length && x.items.every((item, i) => isInstance(item, args[i]))
      );
    case 'List': {
      if (!(x instanceof List)) return false;
      const { content } = x;
      if (content instanceof Sequence) return content.ofScalars !== (dottedName(args[0]) === 'Tensor');
      return content.every((item) => isInstance(item, args[0]));
    }
    default:
      return describe(x).toLowerCase() === name.toLowerCase();
  }
}

/** The rows behind Python's conversions. `annotate` makes the same ones of a tensor. */
export const CONVERSIONS = new Map([
  ['int', 'Int'],
  ['float', 'Float'],
  ['bool', 'Bool'],
  ['str', 'str'],
  ['number', 'ScalarImplicit'],
]);

export function toList(machine: Machine, b: Builder, x: TorchTensor): IValue {
  const [length] = partsOf(x.read(b))[0].shape;
  if (length === undefined) return callOperator(machine, b, 'item', x);
  const rows = itemsOf(callOperator(machine, b, 'unbind', x));
  return new List(
    machine.heap,
    rows.map((row) => toList(machine, b, row as TorchTensor)),
  );
}

/** The versions of the archive's format from which `div` is true division, and `full` follows the type of its value. */
const SINCE = { trueDivision: 4, typedFull: 5 };
const FLOAT = 6n;

/** A call as today's PyTorch would write it. */
export function upgraded(b: Builder, call: OperatorCall, version: number): OperatorCall {
  const { name, args, keywords } = call;
  const withKeyword = (keyword: string, value: IValue) => ({
    ...call,
    keywords: new Map(keywords).set(keyword, keywords.get(keyword) ?? value),
  });
  if (name === 'format') return { ...call, args: [args[0], new Tuple(args.slice(1))] };
  if (name === 'full' && version < SINCE.typedFull) return withKeyword('dtype', FLOAT);
  if (!/^div_?$/.test(name) || version >= SINCE.trueDivision || !args.some((x) => x instanceof TorchTensor))
    return call;
  const isInteger = (x: IValue) =>
    x instanceof TorchTensor ? !isFloat(partsOf(x.read(b))[0].dtype) : isScalar(x) && !isFloat(typeOfScalar(x));
  return args.every(isInteger) ? withKeyword('rounding_mode', 'trunc') : call;
}
