// Checks that statements of the loop IR are well typed and well scoped, as the back ends take for granted.
import { isFloat } from '../base/dtype.ts';
import { assert } from '../base/errors.ts';
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import {
  type Block,
  blocksOf,
  everyStatement,
  expressionsOf,
  isStorable,
  type Kernel,
  type Statement,
} from './code.ts';
import type { Apply, Expr, Primitive } from './expr.ts';
import { nodesOf } from './transform.ts';

const COMPARISONS: readonly Primitive[] = ['eq', 'lt', 'le'];
/** These change the type or the lanes of their operands, each in a way of its own. */
const CONVERSIONS: readonly Primitive[] = ['cast', 'bitcast', 'splat', 'pack', 'lane'];

const alike = (a: Expr, b: Expr): boolean => a.dtype === b.dtype && a.lanes === b.lanes;
const isScalar = ({ dtype, lanes }: Expr, wanted: Expr['dtype']): boolean => dtype === wanted && lanes === 1;

function isWellTyped(node: Apply): boolean {
  const { op, args } = node;
  const [first, ...rest] = args;
  if (op === 'check') return first.dtype === 'bool' && alike(rest[0], node);
  if (op === 'select') return first.dtype === 'bool' && rest.every((arg) => alike(arg, node));
  if (op === 'runtime') return args.every((arg) => isScalar(arg, 'int32'));
  if (COMPARISONS.includes(op)) return node.dtype === 'bool' && alike(first, rest[0]);
  if (op === 'rem' || op === 'shl' || op === 'shr') return !isFloat(node.dtype) && alike(first, node);
  return CONVERSIONS.includes(op) || args.every((arg) => alike(arg, node));
}

function symbolsIn(node: Expr): readonly Dim[] {
  if (node.kind === 'size') return dim.symbolsOf(node.dim);
  if (node.kind !== 'load') return [];
  return [node.buffer.address, node.index, node.stride ?? 0, node.active ?? 0].flatMap(dim.symbolsOf);
}

interface Scope {
  /** The symbols that have a value wherever they are used, since they start as zero. */
  readonly bound: ReadonlySet<Dim>;
  /** The counters of the loops that are open. */
  readonly counters: Set<Dim>;
  /** The variables of the function in hand that have been assigned. */
  readonly variables: Set<Expr>;
  /** Those of them that come from outside the innermost parallel loop. */
  readonly shared?: ReadonlySet<Expr>;
  readonly kernel?: Kernel;
}

function verifyExpressions(statement: Statement, { bound, counters, variables }: Scope): void {
  for (const node of nodesOf(...expressionsOf(statement))) {
    if (node.kind === 'variable') assert(variables.has(node), 'a variable is read that its function has not assigned');
    if (node.kind === 'load' && node.offset)
      assert(node.offset.dtype === 'int32' && [1, node.lanes].includes(node.offset.lanes), 'an offset is no int32');
    if (node.kind === 'apply') assert(isWellTyped(node), `the operands of '${node.op}' do not fit it`);
    for (const symbol of symbolsIn(node))
      assert(bound.has(symbol) || counters.has(symbol), 'a symbol is used where it has no value');
  }
}

function verifyStatement(statement: Statement, scope: Scope): void {
  verifyExpressions(statement, scope);
  if ('condition' in statement) assert(isScalar(statement.condition, 'bool'), 'a condition is no bool');
  if (statement.kind === 'bind') assert(isScalar(statement.value, 'int32'), 'a symbol is bound to no int32');
  if (statement.kind === 'extend') assert(!scope.kernel, 'a kernel extends the arena');
  if (statement.kind === 'assign') {
    assert(alike(statement.variable, statement.value), 'a variable is assigned another type');
    assert(!scope.shared?.has(statement.variable), 'the steps of a parallel loop share a variable');
    scope.variables.add(statement.variable);
  }
  if (statement.kind === 'store') {
    const { target, value } = statement;
    assert(isStorable(target, value), 'a value is stored among another type');
    assert(!target.buffer.constant, 'weights are stored to');
  }
}

function scopeWithin(statement: Statement, scope: Scope): Scope {
  if (statement.kind === 'kernel') return { ...scope, variables: new Set(), kernel: statement };
  if (statement.kind !== 'repeat' || !statement.parallel) return scope;
  return { ...scope, variables: new Set(scope.variables), shared: scope.variables };
}

function verifyBlock(block: Block, scope: Scope): void {
  for (const statement of block) {
    verifyStatement(statement, scope);
    const isKernel = statement.kind === 'kernel';
    assert(!isKernel || !scope.kernel, 'a kernel lies inside another');
    const counter = statement.kind === 'repeat' ? statement.counter : isKernel ? statement.parts?.part : undefined;
    if (counter !== undefined) scope.counters.add(counter);
    const inner = scopeWithin(statement, scope);
    for (const body of blocksOf(statement)) verifyBlock(body, inner);
    if (counter !== undefined) scope.counters.delete(counter);
  }
}

const boundIn = (block: Block): Dim[] =>
  everyStatement(block).flatMap((statement) => (statement.kind === 'bind' ? statement.symbol : []));

/** `given` are the symbols that have their values from outside, such as the addresses that were planned. */
export function verifyLoops(block: Block, given: Iterable<Dim>): void {
  verifyBlock(block, { bound: new Set([...given, ...boundIn(block)]), counters: new Set(), variables: new Set() });
}
