// What an export assumed of its inputs' sizes. It followed only the Python that those sizes lead through, so at other
// sizes its graph may compute something else.
import { complete, getOrInsert } from '../../../base/arrays.ts';
import { fail, isError } from '../../../base/errors.ts';
import type { Program, Tree } from '../../../codec/torch/program.ts';
import { dottedName, type Expression, parseExpression } from '../../../codec/torch/python.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import * as ops from '../../../ops/index.ts';
import { Blocked } from '../../common/values.ts';
import { callOperator } from '../aten/dispatch.ts';
import { type Machine, truthOf } from '../machine/control.ts';
import { Dict, type IValue, Sym, Tuple } from '../machine/values.ts';
import { applyOperator } from '../python-operators.ts';
import { operatorNamed } from './names.ts';

/** The name of the symbol that a size is, where it is no more than that. */
export function symbolIn(size: number | string): string | undefined {
  return typeof size === 'string' ? /^(?:Symbol\('(\w+)'[^()]*\)|(s\d+))$/.exec(size)?.slice(1).join('') : undefined;
}

const SYMPY: Readonly<Record<string, string | undefined>> = { Add: 'add', Mul: 'mul', FloorDiv: 'floordiv' };

/** Evaluates the Python of a guard, or the SymPy of a size. */
function evaluate(machine: Machine, b: Builder, whole: Expression, names: ReadonlyMap<string, IValue>): IValue {
  const call = (name: string, ...args: IValue[]) => callOperator(machine, b, name, ...args);
  const named = (name: unknown) => names.get(String(name)) ?? fail('unsupported', `'${name}' is not known`);
  const evaluated = (expression: Expression): IValue => {
    if (expression.kind === 'literal') return expression.value;
    if (expression.kind === 'name') return named(expression.name);
    if (expression.kind === 'operator')
      return applyOperator(machine, b, expression.operator, expression.operands.map(evaluated));
    if (expression.kind === 'index')
      return call('__getitem__', evaluated(expression.object), evaluated(expression.index));
    if (expression.kind !== 'call') return fail('unsupported', 'it is not arithmetic');
    const { callee } = expression;
    const args = expression.args.map(evaluated);
    const name = dottedName(callee);
    if (name === undefined && callee.kind === 'attribute') return call(callee.name, evaluated(callee.object), ...args);
    if (name === 'Symbol') return named(args[0]);
    if (name === 'Integer') return args[0];
    const folded = Object.hasOwn(SYMPY, `${name}`) && args.length > 0 ? SYMPY[`${name}`] : undefined;
    return folded ? args.reduce((x, y) => call(folded, x, y)) : call(operatorNamed(`${name}`), ...args);
  };
  return evaluated(whole);
}

/** The sizes that an expression multiplies together. */
function factorsOf(expression: Expression): Expression[] {
  if (expression.kind === 'operator' && expression.operator === '*') return expression.operands.flatMap(factorsOf);
  const [one, size] = expression.kind === 'call' && dottedName(expression.callee) === 'max' ? expression.args : [];
  return one?.kind === 'literal' && one.value === 1n && size ? factorsOf(size) : [expression];
}

/**
 * To settle strides and broadcasting, PyTorch takes every open size of every tensor to be more than 1. Its graph holds
 * for 1 too. This says whether a guard follows from that, as `n != 1`, `n < n*m` and `n % (n*m) != 0` do.
 */
function isAboutLayout(
  guard: Expression,
  extentOf: (size: Expression) => dim.Dim | undefined,
  known: ReadonlySet<dim.Dim>,
): boolean {
  if (guard.kind !== 'operator' || guard.operands.length < 2) return false;
  const standIns = new Map<dim.Dim, dim.Dim>();
  const productOf = (side: Expression) => {
    const factors = complete(factorsOf(side).map(extentOf));
    if (!factors?.every((size) => typeof size === 'number' || known.has(size))) return undefined;
    return dim.product(
      factors.map((size) =>
        typeof size === 'number' ? size : getOrInsert(standIns, size, () => dim.add(dim.fresh(), 2)),
      ),
    );
  };
  const [first, second] = guard.operands;
  const isRemainder =
    first.kind === 'operator' && first.operator === '%' && guard.operator === '!=' && extentOf(second) === 0;
  const [left, right] = (isRemainder ? first.operands : guard.operands).map(productOf);
  if (left === undefined || right === undefined) return false;
  if (isRemainder) return dim.provedLess(0, left) && dim.provedLess(left, right);
  const isLess = dim.provedLess(left, right);
  const isGreater = dim.provedLess(right, left);
  const verdicts: Record<string, boolean> = {
    '!=': isLess || isGreater,
    '<': isLess,
    '>': isGreater,
    '>=': dim.provedAtMost(right, left),
  };
  return verdicts[guard.operator] === true;
}

/** Puts flattened inputs back as `forward` takes them. */
function unflatten(machine: Machine, { children, keys }: Tree, leaves: IValue[]): IValue {
  if (!children) return leaves.shift() ?? null;
  const items = children.map((child) => unflatten(machine, child, leaves));
  return keys ? new Dict(machine.heap, new Map(keys.map((key, i) => [key, items[i]]))) : new Tuple(items);
}

/** What guards call `L`: the arguments of `forward`. The file lists those of `*args` and `**kwargs` one by one. */
function localsOf(machine: Machine, { parameters, guards }: Program, inputs: readonly IValue[]): Dict {
  const leaves = [...inputs];
  const named = new Map(parameters.map(([name, tree]) => [name, unflatten(machine, tree, leaves)]));
  const gathered = (name: string) => {
    const numbered = [...named].filter(([own]) => own.replace(/_\d+$/, '') === name).map(([, value]) => value);
    return numbered.length > 0 ? new Tuple(numbered) : new Dict(machine.heap, named);
  };
  const mentioned = new Set(guards.flatMap((guard) => [...guard.matchAll(/L\['(\w+)'\]/g)].map(([, name]) => name)));
  return new Dict(machine.heap, new Map([...mentioned].map((name) => [name, named.get(name) ?? gathered(name)])));
}

/** A size of an input, with what the file says of it. */
export interface DeclaredSize {
  readonly size: IValue;
  readonly declared: string;
  readonly what: string;
}

/** PyTorch starts every range here, whatever the model needs. */
const USUAL_MINIMUM = 2;

function assume({ session }: Machine, b: Builder, what: string, condition: () => IValue): void {
  const message = `the model was exported for inputs where ${what}`;
  try {
    const holds = truthOf(b, condition());
    if (holds === false) fail('invalid-input', message);
    if (holds instanceof Sym) b.node(ops.Assert, [holds.value], { message });
  } catch (error) {
    // It speaks of an input that has been cut off.
    if (error instanceof Blocked) return;
    if (!isError(error, 'unsupported', 'ill-typed', 'runtime')) throw error;
    session.notices.notify('unchecked-assertion', `${message}, which cannot be checked`);
  }
}

/** Asserts the ranges of the inputs' sizes, and the relations between them. */
export function assertRanges(machine: Machine, b: Builder, { ranges }: Program, sizes: readonly DeclaredSize[]): void {
  const symbols = new Map<string, IValue>();
  const apply = (operator: string, x: IValue, y: IValue) => applyOperator(machine, b, operator, [x, y]);
  const define = (symbol: string, value: IValue, what: string) => {
    symbols.set(symbol, value);
    const { min = 0, max = Infinity } = ranges.get(symbol) ?? {};
    const bound = (size: number) => BigInt(Math.trunc(Math.min(Math.max(size, -1), dim.MAX_EXTENT)));
    if (min > USUAL_MINIMUM) assume(machine, b, `${what} is at least ${min}`, () => apply('>=', value, bound(min)));
    if (max < dim.MAX_EXTENT) assume(machine, b, `${what} is at most ${max}`, () => apply('<=', value, bound(max)));
  };
  for (const { size, declared, what } of sizes) {
    const symbol = symbolIn(declared);
    if (symbol && !symbols.has(symbol)) define(symbol, size, what);
  }
  for (const { size, declared, what } of sizes.filter((one) => !symbolIn(one.declared))) {
    const formula = parseExpression(declared);
    const [root] = [...declared.matchAll(/Symbol\('(\w+)'/g)].map(([, name]) => name);
    if (root && !symbols.has(root)) {
      // Only this size tells the symbol, of which PyTorch allows a multiple and an offset.
      const at = (n: bigint) => evaluate(machine, b, formula, new Map([[root, n]]));
      define(root, apply('//', apply('-', size, at(0n)), apply('-', at(1n), at(0n))), root);
    }
    assume(machine, b, `${what} is ${declared}`, () => apply('==', size, evaluate(machine, b, formula, symbols)));
  }
}

/** For when the graph is built, since the sizes within it tell which guards are needed. */
export function assertGuards(machine: Machine, b: Builder, program: Program, inputs: readonly IValue[]): void {
  const names = new Map<string, IValue>([['L', localsOf(machine, program, inputs)]]);
  const values = b.region.nodes().flatMap((node) => [...node.operands, ...node.outputs]);
  const known = new Set(values.flatMap(({ type }) => (type.kind === 'tensor' && type.shape) || []));
  const extentOf = (size: Expression) => {
    const value = evaluate(machine, b, size, names);
    return typeof value === 'bigint'
      ? Number(value)
      : value instanceof Sym
        ? value.value.tensor.contents?.[0]
        : undefined;
  };
  for (const text of program.guards.filter((guard) => !/\.(stride|storage_offset)\(/.test(guard))) {
    const guard = parseExpression(text);
    assume(machine, b, text, () => isAboutLayout(guard, extentOf, known) || evaluate(machine, b, guard, names));
  }
}
