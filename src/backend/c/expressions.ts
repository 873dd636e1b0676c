// Expressions and sizes as C text.

import { DTYPES, type DType, limitsOf } from '../../base/dtype.ts';
import type { Atom, Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Access, Apply, Buffer, Expr, Primitive, Variable } from '../../loop-ir/expr.ts';
import { isByteTimes, isNarrow, reportIn } from '../../loop-ir/expr.ts';
import { sharedNodes } from '../../loop-ir/transform.ts';
import type { Prelude } from './prelude.ts';
import { heldAs, literalOf, typeName } from './types.ts';

/** What an expression needs of the function that it is in. */
export interface Scope {
  readonly prelude: Prelude;
  read(item: Variable | Dim): string;
  /** Whether an atom that is no symbol can be read all the same. */
  isNamed(atom: Dim): boolean;
  pointer(buffer: Buffer): string;
  /** With the symbols that stand for other dims replaced. */
  resolve(size: Dim): Dim;
  /** Computes a value before the current statement, and names it. */
  hold(type: string, value: string): string;
  /** `report` is an expression that runs just before it fails. */
  require(condition: string, message: string, report?: string): void;
}

function atomText(atom: Atom, scope: Scope): string {
  if (atom.kind === 'symbol' || scope.isNamed(atom.dim)) return scope.read(atom.dim);
  const [a, b] = atom.operands;
  if (atom.kind === 'floorDiv' && typeof b === 'number' && dim.provedAtMost(0, a))
    return `((${polynomialText(a, scope)}) / ${b})`;
  return `${scope.prelude.useForSizes(atom.kind)}(${polynomialText(a, scope)}, ${polynomialText(b, scope)})`;
}

function polynomialText(size: Dim, scope: Scope): string {
  const terms = dim.termsOf(size).toSorted((a, b) => Number(a.factors.length === 0) - Number(b.factors.length === 0));
  const texts = terms.map(({ coefficient, factors }, i) => {
    const scale = Math.abs(coefficient) === 1 && factors.length > 0 ? [] : [BigInt(Math.abs(coefficient))];
    const sign = coefficient < 0 ? (i === 0 ? '-' : ' - ') : i === 0 ? '' : ' + ';
    return sign + [...scale, ...factors.map((atom) => atomText(atom, scope))].join(' * ');
  });
  return texts.join('') || '0';
}

/** As a `size_t`. */
export const sizeText = (size: Dim, scope: Scope): string => polynomialText(scope.resolve(size), scope);

const OPERATORS: Partial<Record<Primitive, string>> = { add: '+', sub: '-', mul: '*' };
/** Longer text is named, which keeps lines readable and brackets within what compilers allow. */
const MAX_TEXT = 120;

/** The int32 that a node narrows, once it is clamped to the narrow type's whole range. */
function saturatedBy({ dtype, args: [clamped] }: Apply): Expr | undefined {
  const within = (x: Expr | undefined, op: Primitive, bound: unknown) =>
    x?.kind === 'apply' && x.op === op && x.args[1].kind === 'literal' && x.args[1].value === bound
      ? x.args[0]
      : undefined;
  if (!isNarrow(dtype) || clamped.dtype !== 'int32') return undefined;
  const [low, high] = limitsOf(dtype).map(Number);
  return within(within(clamped, 'min', high), 'max', low);
}

/** Writes the expressions of one statement. What they share is computed once. */
export class ExpressionWriter {
  readonly #scope: Scope;
  readonly #shared: Set<Expr>;
  readonly #held = new Map<Expr, string>();

  constructor(scope: Scope, roots: readonly Expr[]) {
    this.#scope = scope;
    this.#shared = sharedNodes(roots);
  }

  write(node: Expr): string {
    if (node.kind === 'variable') return this.#scope.read(node);
    const text = this.#held.get(node) ?? this.#compute(node);
    const worthNaming = (this.#shared.has(node) && node.kind !== 'literal') || text.length > MAX_TEXT;
    if (!worthNaming || this.#held.has(node)) return text;
    const name = this.#scope.hold(typeName(node.dtype, node.lanes), text);
    this.#held.set(node, name);
    return name;
  }

  store(target: Access, value: Expr): string {
    return this.#access('store', target, value, this.write(value));
  }

  #compute(node: Exclude<Expr, Variable>): string {
    switch (node.kind) {
      case 'literal':
        if (node.lanes === 1) return literalOf(node.dtype, node.value);
        return `${this.#helper('splat', node)}(${node.dtype === 'bool' ? -Number(node.value) || 0 : literalOf(node.dtype, node.value)})`;
      case 'size':
        return `(int32_t)(${sizeText(node.dim, this.#scope)})`;
      case 'load':
        return this.#access('load', node, node);
      case 'apply':
        return this.#apply(node);
    }
  }

  #access(verb: 'load' | 'store', access: Access, node: Expr, ...value: string[]): string {
    const { dtype, lanes } = node;
    const { buffer, index, offset, stride, active } = access;
    const size = (of: Dim) => sizeText(of, this.#scope);
    if (offset && offset.lanes > 1)
      return `${this.#helper('lookUp', node, buffer.dtype)}(${this.#scope.pointer(buffer)}, ${this.write(offset)})`;
    const position = offset ? `${size(index)} + (size_t)${this.write(offset)}` : size(index);
    const pointer = this.#scope.pointer(buffer) + (position === '0' ? '' : ` + (${position})`);
    if (node.kind === 'load' && node.word) return `${this.#helper('loadWord', node)}(${pointer})`;
    if (dtype !== buffer.dtype) {
      const name = this.#helper(verb === 'load' ? 'widen' : 'narrow', node, buffer.dtype);
      return `${name}(${[pointer, size(active ?? lanes), ...value].join(', ')})`;
    }
    const [name, ...extents] =
      stride !== undefined
        ? [verb === 'load' ? 'gather' : 'scatter', size(stride), size(active ?? lanes)]
        : active !== undefined
          ? [`${verb}First`, size(active)]
          : [verb];
    return `${this.#helper(name, node)}(${[pointer, ...extents, ...value].join(', ')})`;
  }

  #helper(op: string, { dtype, lanes }: Expr, from?: DType): string {
    return this.#scope.prelude.use(op, dtype, lanes, from);
  }

  #call(op: string, typed: Expr, args: readonly Expr[]): string {
    return `${this.#helper(op, typed)}(${args.map((arg) => this.write(arg)).join(', ')})`;
  }

  #apply(node: Apply): string {
    const { op, args, dtype, lanes, detail } = node;
    const [x, y] = args;
    const lane = (arg: Expr) => `${dtype === 'bool' ? '-(int32_t)' : ''}${this.write(arg)}`;
    switch (op) {
      case 'check': {
        const report = reportIn(node);
        this.#scope.require(this.write(x), String(detail), report && this.store(...report));
        return this.write(y);
      }
      case 'clock':
        return 'milliseconds()';
      case 'runtime':
        return `call_runtime(${args.map((arg) => this.write(arg)).join(', ')})`;
      case 'cast':
      case 'bitcast': {
        const unbounded = lanes === 1 && saturatedBy(node);
        if (unbounded) return `${this.#helper('saturate', node, 'int32')}(${this.write(unbounded)})`;
        return heldAs(dtype) === heldAs(x.dtype)
          ? this.write(x)
          : `${this.#helper(op, node, x.dtype)}(${this.write(x)})`;
      }
      case 'splat':
        return `${this.#helper(op, node)}(${lane(x)})`;
      case 'pack':
        return `PACK(${typeName(dtype, lanes)}, ${args.map(lane).join(', ')})`;
      case 'lane':
        return dtype === 'bool' ? `(LANE(${this.write(x)}, ${detail}) & 1)` : `LANE(${this.write(x)}, ${detail})`;
      case 'swap':
        return this.#call(`swap${detail}`, node, args);
      case 'select':
        return this.#call(op, node, args);
      case 'shl':
      case 'shr':
        if (y.kind === 'literal') return this.#call(op, node, [x, { ...y, lanes: 1 }]);
        return this.#call(lanes > 1 ? `${op}Each` : op, node, args);
      default:
        return this.#arithmetic(node);
    }
  }

  #arithmetic({ op, args, dtype, lanes, detail }: Apply): string {
    const [x, y] = args;
    const isFloat = DTYPES[heldAs(dtype)].kind === 'float';
    if (detail === 'fusible' && y.kind === 'apply' && y.op === 'mul' && isFloat)
      return this.#call('fma', x, [...y.args, x]);
    if (detail === 'fusible' && lanes > 1 && isByteTimes(y, 'int8', 'int16'))
      return this.#call('fmaShort', x, [...y.args, x]);
    if (detail === 'normal' && lanes === 1) return this.#call('mulHighNormal', x, args);
    if (isFloat && lanes === 1 && OPERATORS[op]) return `(${this.write(x)} ${OPERATORS[op]} ${this.write(y)})`;
    return this.#call(op, x, args);
  }
}
