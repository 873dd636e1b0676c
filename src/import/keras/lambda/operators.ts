// Python's operators: on numbers and lists they are worked out, and on tensors they are TensorFlow's functions.
import { range } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { KerasTensor, Literal } from '../arguments.ts';
import { ownType } from '../constants.ts';
import { checkLength, isNumber, isSequence, itemsOf, type PythonObject, refuse, Slice, toArgument } from './objects.ts';

/** Calls a function by its name under `tf`. */
type CallTensorFlow = (name: string, args: readonly PythonObject[]) => PythonObject;

const UNARY = new Map([
  ['-', 'negative'],
  ['~', 'logical_not'],
]);

/** `==` and `!=` are absent: TensorFlow 1 compares the objects, and TensorFlow 2 their elements. */
const BINARY = new Map(
  Object.entries({
    '+': 'add',
    '-': 'subtract',
    '*': 'multiply',
    '/': 'truediv',
    '//': 'floordiv',
    '%': 'floormod',
    '**': 'pow',
    '@': 'matmul',
    '<': 'less',
    '<=': 'less_equal',
    '>': 'greater',
    '>=': 'greater_equal',
    '&': 'logical_and',
    '|': 'logical_or',
    '^': 'logical_xor',
  }),
);

const ON_FLOATS: Readonly<Record<string, (x: number, y: number) => number>> = {
  '+': (x, y) => x + y,
  '-': (x, y) => x - y,
  '*': (x, y) => x * y,
  '/': (x, y) => x / y,
  '**': (x, y) => x ** y,
};

const ON_INTEGERS: typeof ON_FLOATS = {
  ...ON_FLOATS,
  '//': (x, y) => Math.floor(x / y),
  '%': (x, y) => ((x % y) + y) % y,
};

/** Gives nothing where a double would not hold Python's result. */
function onNumbers(symbol: string, x: bigint | number, y: bigint | number): PythonObject | undefined {
  const areIntegers = typeof x === 'bigint' && typeof y === 'bigint';
  const result = (areIntegers ? ON_INTEGERS : ON_FLOATS)[symbol]?.(Number(x), Number(y));
  if (!Number.isFinite(result)) return undefined;
  if (!areIntegers || symbol === '/' || (symbol === '**' && y < 0)) return result;
  return [x, y, result].every((each) => Math.abs(Number(each)) < 2 ** 52) ? BigInt(result) : undefined;
}

export function chain(lists: readonly PythonObject[]): PythonObject[] {
  const parts = lists.map((list) => itemsOf(list) ?? refuse('unpacks', list));
  checkLength(parts.reduce((total, { length }) => total + length, 0));
  return parts.flat();
}

function sliced(items: readonly PythonObject[], { bounds }: Slice): PythonObject[] | undefined {
  if (!bounds.every((bound) => bound === null || typeof bound === 'bigint')) return undefined;
  const [start, stop, step = 1] = bounds.map((bound) => (bound === null ? undefined : Number(bound)));
  if (step === 0) return undefined;
  // Going backwards is going forwards over the reversed list.
  const turned = (at: number | undefined) => (at === undefined || step > 0 ? at : -1 - at);
  const span = (step > 0 ? items : items.toReversed()).slice(turned(start), turned(stop));
  return span.filter((_, i) => i % step === 0);
}

function subscript(list: PythonObject, key: PythonObject): PythonObject | undefined {
  const items = itemsOf(list);
  if (typeof key === 'bigint') return items?.at(Number(key));
  const part = items && key instanceof Slice ? sliced(items, key) : undefined;
  return part && list instanceof Literal ? new Literal(toArgument(part)) : part;
}

/** A list is not changed in place, since another variable may hold it too. */
function onConstants(symbol: string, [x, y]: readonly PythonObject[]): PythonObject | undefined {
  if (y === undefined) return symbol === '-' && isNumber(x) ? -x : undefined;
  if (symbol === '[]') return subscript(x, y);
  if (isNumber(x) && isNumber(y)) return onNumbers(withoutAssignment(symbol), x, y);
  if (symbol === '+' && isSequence(x) && isSequence(y)) return chain([x, y]);
  if (symbol !== '*' || !isSequence(x) || typeof y !== 'bigint') return undefined;
  checkLength(Number(y));
  return chain(range(Math.max(Number(y), 0)).map(() => x));
}

const withoutAssignment = (symbol: string) => (/^[<>=!]=$/.test(symbol) ? symbol : symbol.replace(/=$/, ''));

/** TensorFlow promotes no types, so a model that mixes them was made on another backend. */
function fitTensorFlow(name: string, operands: readonly PythonObject[]): boolean {
  const [{ value }] = operands.filter((operand) => operand instanceof KerasTensor);
  // On integers, `&` and the like work bit by bit.
  if (name.startsWith('logical') !== (value.dtype === 'bool')) return false;
  return operands.every((operand) => {
    const dtype = ownType(toArgument(operand));
    return operand instanceof KerasTensor ? dtype === value.dtype : isFloat(value.dtype) || !isFloat(dtype);
  });
}

export function applyOperator(symbol: string, operands: readonly PythonObject[], tf: CallTensorFlow): PythonObject {
  const stop = () => refuse(`applies ${symbol} to`, ...operands);
  if (symbol === '[]' && operands[0] instanceof KerasTensor) return tf('__operators__.getitem', operands);
  if (!operands.some((operand) => operand instanceof KerasTensor)) {
    const result = onConstants(symbol, operands);
    return result === undefined ? stop() : result;
  }
  const name = (operands.length === 1 ? UNARY : BINARY).get(withoutAssignment(symbol)) ?? stop();
  if (fitTensorFlow(name, operands)) return tf(name, operands);
  return refuse(`mixes types in ${symbol} of`, ...operands);
}
