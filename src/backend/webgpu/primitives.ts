// The types and the primitives of the loop IR in WGSL. Narrow integers and halves are held in an i32, and 64 bits in two words.
import { DTYPES, type DType } from '../../base/dtype.ts';
import { assert } from '../../base/errors.ts';
import type { Apply, Expr, Primitive } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';

type Typed = Pick<Expr, 'dtype' | 'lanes'>;

const SCALARS: Partial<Record<DType, string>> = { float32: 'f32', uint32: 'u32', bool: 'bool' };
/** As the functions of wide.ts are named. */
const WIDE: Partial<Record<DType, string>> = { int64: 'i', uint64: 'u', float64: 'd' };

const is64Bit = (dtype: DType): boolean => dtype in WIDE;

export function typeOf({ dtype, lanes }: Typed): string {
  const scalar = is64Bit(dtype) ? 'vec2u' : (SCALARS[dtype] ?? 'i32');
  return lanes === 1 ? scalar : scalar === 'bool' ? 'vec4<bool>' : `vec4${scalar[0]}`;
}

const wordsLike = ({ lanes }: Typed): string => typeOf({ dtype: 'uint32', lanes });

/** A function of library.ts that has a form for vectors. */
const call = (name: string, { lanes }: Typed, ...args: string[]): string =>
  `${name}${lanes > 1 ? '_4' : ''}(${args.join(', ')})`;

function scalarLiteral(dtype: DType, value: number | bigint): string {
  if (is64Bit(dtype)) {
    const held = dtype === 'float64' ? Float64Array.of(Number(value)) : BigInt64Array.of(BigInt(value));
    const [low, high] = new Uint32Array(held.buffer);
    return `vec2u(${low}u, ${high}u)`;
  }
  if (dtype === 'bool') return String(Boolean(value));
  if (dtype === 'uint32') return `${Number(value) >>> 0}u`;
  if (dtype !== 'float32') return value < 0 || value >= 2 ** 31 ? `i32(${Number(value) | 0})` : `${value}i`;
  const size = Math.abs(Number(value));
  if (Object.is(value, 0) || (size >= 2 ** -126 && size < 2 ** 127)) return value < 0 ? `(-${size}f)` : `${size}f`;
  // A constant may not be infinite or NaN, and may lose its sign or be flushed.
  return `bitcast<f32>(${new Uint32Array(Float32Array.of(Number(value)).buffer)[0]}u | u32(args[0].x))`;
}

export function literalOf(type: Typed, value: number | bigint): string {
  const scalar = scalarLiteral(type.dtype, value);
  return type.lanes > 1 ? `${typeOf(type)}(${scalar})` : scalar;
}

/** The low bits of an i32, as a narrower type holds them. */
export function wrapped(dtype: DType, text: string): string {
  const { kind, bits } = DTYPES[dtype];
  if (bits >= 32) return text;
  return kind === 'int' ? `extractBits(${text}, 0u, ${bits}u)` : `(${text}) & ${2 ** bits - 1}`;
}

function cast(to: Typed, { dtype: from }: Typed, x: string): string {
  const type = typeOf(to);
  const [target, source] = [to.dtype, from].map((dtype) => WIDE[dtype]);
  if (from === 'float32') {
    if (!target) return call(`${to.dtype === 'uint32' ? 'u32' : 'i32'}_of_f`, to, x);
    return target === 'd' ? `d_of_f(${x})` : `${target}_of_d(d_of_f(${x}))`;
  }
  if (source && to.dtype === 'float32') return `f_of_${source}(${x})`;
  if (source === 'd') return `${target ?? type}_of_d(${x})`;
  if (source) return target === 'd' ? `d_of_${source}(${x})` : target ? x : `${type}(${x}.x)`;
  if (!target) return wrapped(to.dtype, `${type}(${x})`);
  const wide = from === 'uint32' ? `vec2u(${x}, 0u)` : `i_of_i32(${x})`;
  return target === 'd' ? `d_of_i(${wide})` : wide;
}

const INFIX: Partial<Record<Primitive, string>> = {
  add: '+',
  sub: '-',
  mul: '*',
  div: '/',
  rem: '%',
  eq: '==',
  lt: '<',
  le: '<=',
  and: '&',
  or: '|',
  xor: '^',
};

const FOR_EITHER_SIGN: readonly Primitive[] = ['add', 'sub', 'mul', 'neg', 'eq', 'shl'];

function onWide({ op, args }: Apply, texts: readonly string[]): string {
  if (op === 'and' || op === 'or' || op === 'xor') return texts.join(` ${INFIX[op]} `);
  const kind = WIDE[args[0].dtype];
  return `${kind !== 'd' && FOR_EITHER_SIGN.includes(op) ? 'l' : kind}_${op}(${texts.join(', ')})`;
}

function onFloats(node: Apply, texts: readonly string[]): string | undefined {
  const { op, args } = node;
  if (op === 'eq' && texts[0] === texts[1]) return `!${call('nan', node, texts[0])}`;
  if (['min', 'max', 'div', 'sqrt'].includes(op)) return call(`f_${op}`, node, ...texts);
  if (op !== 'add' && op !== 'sub' && op !== 'mul') return undefined;
  const mayRegroup = (arg: Expr) => {
    if (arg.kind === 'literal') return Number(arg.value) === 0;
    if (arg.kind !== 'apply') return false;
    if (op === 'mul')
      return arg.op === 'mul' && [node, arg].every((each) => each.args.some(({ kind }) => kind === 'literal'));
    const isSum = arg.op === 'add' || arg.op === 'sub';
    return node.detail === 'fusible' ? isSum && args.some(isScaled) : isSum || isProduct(arg);
  };
  return texts.map((text, i) => (mayRegroup(args[i]) ? call('hidden', node, text) : text)).join(` ${INFIX[op]} `);
}

/** A driver may round a product and its sum only once. A coordinate on the edge between two pixels would then move. */
const isProduct = (x: Expr): boolean =>
  x.kind === 'apply' && (x.op === 'mul' || (['neg', 'splat'].includes(x.op) && isProduct(x.args[0])));

/** Two such terms of one sum could be taken for one, which is what splitting a constant in two must avoid. */
const isScaled = (x: Expr): boolean => x.kind === 'apply' && x.op === 'mul' && x.args[1].kind === 'literal';

/** The same in other primitives, where WGSL has nothing for it. */
export function inOtherTerms({ op, args, dtype }: Apply): Expr | undefined {
  const [a, b] = args;
  const isWideInteger = dtype === 'int64' || dtype === 'uint64';
  if (op === 'mulHigh') {
    const high = (x: Expr, y: Expr) =>
      e.cast(e.shr(e.add(e.mul(e.cast(x, 'int64'), e.cast(y, 'int64')), 2 ** 30), 31), 'int32');
    return a.lanes === 1 ? high(a, b) : e.pack([0, 1, 2, 3].map((i) => high(e.lane(a, i), e.lane(b, i))));
  }
  if (a.dtype === 'bool' && (op === 'lt' || op === 'le')) return (op === 'lt' ? e.and : e.or)(e.not(a), b);
  if (dtype === 'bool' && (op === 'min' || op === 'max')) return (op === 'min' ? e.and : e.or)(a, b);
  if (op === 'atMost' || (op === 'min' && isWideInteger)) return e.select(e.lt(b, a), b, a);
  if (op === 'atLeast' || (op === 'max' && isWideInteger)) return e.select(e.lt(a, b), b, a);
  return op === 'neg' && dtype === 'uint32' ? e.sub(0, a) : undefined;
}

/** `texts` are the operands, each a name or a literal. */
export function primitiveOf(node: Apply, texts: readonly string[]): string {
  const { op, args, dtype, detail } = node;
  const [x, y, z] = texts;
  const [first, second] = args;
  if (op === 'select') return `select(${z}, ${y}, ${x})`;
  if (op === 'splat' || op === 'pack') return `${typeOf(node)}(${texts.join(', ')})`;
  if (op === 'lane') return `${x}.${'xyzw'[Number(detail)]}`;
  if (op === 'bitcast' && dtype === 'bool') return `${x} != 0`;
  if (op === 'cast' || (op === 'bitcast' && first.dtype === 'bool')) return cast(node, first, x);
  if (op === 'bitcast') return wrapped(dtype, typeOf(node) === typeOf(first) ? x : `bitcast<${typeOf(node)}>(${x})`);
  if (op === 'dotInt8') return `${z} + ${call(op, node, x, y)}`;
  assert(!e.isDot(op) && op !== 'clock' && op !== 'swap', `a shader has no '${op}'`);
  if (is64Bit(first.dtype)) return onWide(node, texts);
  const special = first.dtype === 'float32' && onFloats(node, texts);
  if (special) return special;
  if (op === 'xor' && dtype === 'bool') return `${x} != ${y}`;
  const fitted = (text: string) => (e.isNarrow(dtype) ? wrapped(dtype, text) : text);
  if (op === 'shl' || op === 'shr') {
    const count = `${wordsLike(node)}(${y}) & ${literalOf({ ...node, dtype: 'uint32' }, 31)}`;
    const fixed = second.kind === 'literal' && literalOf({ ...node, dtype: 'uint32' }, Number(second.value) & 31);
    return fitted(`${x} ${op === 'shl' ? '<<' : '>>'} ${fixed || `(${count})`}`);
  }
  return fitted(op === 'neg' ? `-${x}` : INFIX[op] ? `${x} ${INFIX[op]} ${y}` : `${op}(${texts.join(', ')})`);
}
