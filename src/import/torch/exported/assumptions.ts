// What an export assumed of its inputs' sizes. It followed only the Python that those sizes lead through, so at other
// sizes its graph may compute something else.
import { complete, getOrInsert } from '../../../base/arrays.ts';
import { fail, isError } from '../../../base/errors.ts';
import type { Program, Tree } from '../../../codec/torch/program.ts';
import { dottedName, type Expression, parseExpression } from '../../../codec/torch/python.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import * as ops from '../../../ops/index.ts';
import { callOperator } from '../aten/dispatch.ts';
import { type Machine, truthOf } from '../machine/control.ts';
import { partsOf, TorchTensor } from '../machine/tensor.ts';
import { Dict, type IValue, knownItems, Sym, Tuple } from '../machine/values.ts';
import { applyOperator } from '../python-operators.ts';
import type { NodeCheck } from './graph.ts';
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

/** Asserts the ranges of the sizes, the relations between them, and the guards. The graph is built by then. */
export function assertAssumptions(
  machine: Machine,
  b: Builder,
  program: Program,
  inputs: readonly IValue[],
  sizes: readonly DeclaredSize[],
): void {
  const names = new Map<string, IValue>([['L', localsOf(machine, program, inputs)]]);
  const require = (what: string, condition: () => IValue) => {
    const message = `the model was exported for inputs where ${what}`;
    try {
      const holds = truthOf(b, condition());
      if (holds === false) fail('invalid-input', message);
      if (holds instanceof Sym) b.node(ops.Assert, [holds.value], { message });
    } catch (error) {
      if (!isError(error, 'unsupported', 'ill-typed', 'runtime')) throw error;
      machine.session.notify('unchecked-assertion', `${message}, which cannot be checked`);
    }
  };
  const compare = (operator: string, x: IValue, y: IValue) => applyOperator(machine, b, operator, [x, y]);
  for (const { size, declared, what } of sizes) {
    const symbol = symbolIn(declared);
    if (!symbol || names.has(symbol)) continue;
    names.set(symbol, size);
    const { min = 0, max = Infinity } = program.ranges.get(symbol) ?? {};
    if (min > USUAL_MINIMUM)
      require(`${what} is at least ${min}`, () =>
        compare('>=', size, BigInt(Math.ceil(Math.min(min, dim.MAX_EXTENT)))));
    if (max < dim.MAX_EXTENT)
      require(`${what} is at most ${max}`, () => compare('<=', size, BigInt(Math.floor(Math.max(max, -1)))));
  }
  for (const { size, declared, what } of sizes.filter(({ declared }) => !symbolIn(declared))) {
    const roots = [...declared.matchAll(/Symbol\('(\w+)'/g)].map(([, root]) => root);
    if (roots.length === 1 && !names.has(roots[0])) {
      // Only this size tells the symbol, of which PyTorch allows a multiple and an offset.
      const at = (n: bigint) => evaluate(machine, b, parseExpression(declared), new Map([[roots[0], n]]));
      const slope = compare('-', at(1n), at(0n));
      names.set(roots[0], compare('//', compare('-', size, at(0n)), slope));
    }
    require(`${what} is ${declared}`, () =>
      compare('==', size, evaluate(machine, b, parseExpression(declared), names)));
  }
  const shapes = b.region.nodes().flatMap((node) => [...node.operands, ...node.outputs]);
  const known = new Set(shapes.flatMap(({ type }) => (type.kind === 'tensor' && type.shape) || []));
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
    require(text, () => isAboutLayout(guard, extentOf, known) || evaluate(machine, b, guard, names));
  }
}

/** A size that the export fixed, and that the user has opened. */
export interface FreedSize {
  readonly symbol: dim.Dim;
  readonly fixed: number;
}

const RESHAPES = ['view', 'reshape', '_unsafe_view', 'unflatten'];
const CUTS = ['select', 'slice', 'narrow'];

/**
 * Most uses of the old size as a number only make a run fail at another. These would give wrong results: a reshape
 * whose -1 makes up the difference, a position that was counted from the end, and a mean written as a quotient.
 */
function bakesIn(
  name: string,
  shape: readonly dim.Dim[],
  [first, ...rest]: readonly IValue[],
  { symbol, fixed }: FreedSize,
): boolean {
  const old = (size: dim.Dim | undefined) =>
    size !== undefined && dim.dependsOn(size, symbol)
      ? dim.substitute(size, (other) => (other === symbol ? fixed : undefined))
      : undefined;
  const lengths = shape.map(old).filter((size) => typeof size === 'number');
  if (RESHAPES.includes(name)) {
    const sizes = (knownItems(rest.at(-1) ?? first ?? null) ?? [])
      .filter((size) => typeof size === 'bigint')
      .map(Number);
    return (
      sizes.includes(-1) &&
      lengths.some((length) => sizes.some((size) => size === length || (length > 1 && size > 0 && size % length === 0)))
    );
  }
  if (CUTS.includes(name)) {
    const length = typeof first === 'bigint' ? old(shape.at(Number(first))) : undefined;
    return (
      typeof length === 'number' &&
      rest.slice(0, 2).some((x) => typeof x === 'bigint' && x > 0 && [length, length - 1].includes(Number(x)))
    );
  }
  return name === 'div' && fixed > 2 && typeof first !== 'object' && Number(first) === fixed;
}

export const refusingBakedSizes =
  (freed: readonly FreedSize[]): NodeCheck =>
  (b, name, [self, ...args]) => {
    if (freed.length === 0 || !(self instanceof TorchTensor)) return;
    const { shape } = partsOf(self.read(b))[0];
    const baked = freed.find((size) => bakesIn(name, shape, args, size));
    if (!baked) return;
    fail(
      'unsupported',
      `the export fixed the size ${dim.format(baked.symbol)} at ${baked.fixed}, and wrote that number into this operator`,
      {
        hint: 'Export the model again, with that axis in dynamic_shapes.',
      },
    );
  };
