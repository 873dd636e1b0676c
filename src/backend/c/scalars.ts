// The primitives on single elements, with WebAssembly's meanings and nothing that C leaves undefined.
import { DTYPES, type DType, limitsOf } from '../../base/dtype.ts';
import { typeName } from './types.ts';

/** Gives the name of a helper, and sees that it is defined. `from` is the other type of a conversion. */
export type UseHelper = (op: string, dtype: DType, lanes?: number, from?: DType) => string;

/** A way to write a helper: an expression, or statements that end in a semicolon. */
export interface Form {
  /** A condition for the preprocessor. The last form has none. */
  readonly when?: string;
  /** A function where it calls other helpers, so that only a form which is printed brings them in. */
  readonly code: string | ((use: UseHelper) => string);
}

export interface Helper {
  readonly result: string;
  readonly params: readonly string[];
  readonly forms: readonly Form[];
  /** The type whose twin `any_…`, which may alias any other, it needs. */
  readonly aliases?: string;
}

/** Arm's instructions for signals, which a Cortex-M4 has. */
export const HAS_HALVES = 'GNU && defined(__ARM_FEATURE_SIMD32)';

const COMPARISONS: Readonly<Record<string, string>> = { eq: 'a == b', lt: 'a < b', le: 'a <= b' };
export const isComparison = (op: string): boolean => op in COMPARISONS;

const UNARY = ['neg', 'abs', 'sqrt', 'floor', 'ceil', 'round', 'cast', 'bitcast'];
export const operandsOf = (op: string): string[] =>
  ['a', 'b', 'c'].slice(0, UNARY.includes(op) ? 1 : op === 'fma' ? 3 : 2);

function floatCode(dtype: DType): Record<string, string> {
  const f = dtype === 'float32' ? 'f' : '';
  return {
    add: 'a + b',
    sub: 'a - b',
    mul: 'a * b',
    div: 'a / b',
    neg: '-a',
    abs: `fabs${f}(a)`,
    sqrt: `sqrt${f}(a)`,
    floor: `floor${f}(a)`,
    ceil: `ceil${f}(a)`,
    round: `rint${f}(a)`,
    min: 'a < b || a != a ? a : b',
    max: 'b < a || a != a ? a : b',
    atMost: 'b < a ? b : a',
    atLeast: 'a < b ? b : a',
  };
}

/** Signed integers wrap by passing through unsigned ones. */
function integerCode(dtype: DType): Record<string, string> {
  const { kind, bits } = DTYPES[dtype];
  const width = Math.max(bits, 32);
  const [a, b] = ['a', 'b'].map((name) => `(uint${width}_t)${name}`);
  const signed = kind === 'int';
  return {
    add: `${a} + ${b}`,
    sub: `${a} - ${b}`,
    mul: `${a} * ${b}`,
    mulHigh: '((int64_t)a * b + (1 << 30)) >> 31',
    div: signed ? `b == -1 ? 0 - ${a} : (uint${width}_t)(a / b)` : 'a / b',
    rem: signed ? 'b == -1 ? 0 : a % b' : 'a % b',
    neg: `0 - ${a}`,
    abs: signed ? `a < 0 ? 0 - ${a} : ${a}` : 'a',
    min: 'b < a ? b : a',
    max: 'a < b ? b : a',
    and: 'a & b',
    or: 'a | b',
    xor: 'a ^ b',
    shl: `${a} << (b & ${width - 1})`,
    shr: `a >> (b & ${width - 1})`,
  };
}

/** A float saturates on its way to an integer, and NaN gives zero. */
function castCode(to: DType, from: DType): string {
  const { kind, bits } = DTYPES[to];
  const plain = `(${typeName(to)})a`;
  if (kind === 'float' || DTYPES[from].kind !== 'float') return plain;
  const f = from === 'float32' ? 'f' : '';
  if (kind === 'uint') return `a >= 0x1p${bits}${f} ? UINT${bits}_MAX : a > 0 ? ${plain} : 0`;
  const limit = `0x1p${bits - 1}${f}`;
  return `a >= ${limit} ? INT${bits}_MAX : a > -${limit} ? ${plain} : a == a ? INT${bits}_MIN : 0`;
}

/** `from` is the type of the operand of a conversion. */
export function scalarHelper(op: string, dtype: DType, from = dtype): Helper {
  const type = typeName(dtype);
  const params = operandsOf(op).map((name) => `${typeName(from)} ${name}`);
  const plain = (code: string, result = type): Helper => ({ result, params, forms: [{ code }] });
  // One piece of the arena holds elements of several types in turn, which plain pointers may not do.
  const aliased = `any_${type}`;
  switch (op) {
    case 'load':
      return {
        result: type,
        params: [`const ${type} *p`],
        aliases: type,
        forms: [
          { when: 'GNU', code: `*(const ${aliased} *)p` },
          { code: `${type} r; memcpy(&r, p, sizeof r); return r;` },
        ],
      };
    case 'loadWord':
      return { result: type, params: ['const void *p'], forms: [{ code: `${type} r; memcpy(&r, p, 4); return r;` }] };
    case 'store':
      return {
        result: 'void',
        params: [`${type} *p`, `${type} a`],
        aliases: type,
        forms: [{ when: 'GNU', code: `*(${aliased} *)p = a` }, { code: 'memcpy(p, &a, sizeof a);' }],
      };
    case 'fma':
      return {
        result: type,
        params,
        forms: [{ when: 'FUSED', code: `fma${dtype === 'float32' ? 'f' : ''}(a, b, c)` }, { code: 'a * b + c' }].slice(
          dtype === 'float32' ? 0 : 1,
        ),
      };
    case 'saturate': {
      const { kind, bits } = DTYPES[dtype];
      const [low, high] = limitsOf(dtype);
      // GCC finds this instruction only now and then.
      const code = `int32_t r; __asm__("${kind === 'int' ? 's' : 'u'}sat %0, #${bits}, %1" : "=r"(r) : "r"(a)); return (${type})r;`;
      const forms = [
        { when: HAS_HALVES, code },
        { code: `(${type})(a < ${low} ? ${low} : a > ${high} ? ${high} : a)` },
      ];
      return { result: type, params: ['int32_t a'], forms };
    }
    case 'mulHighNormal': {
      // As an int32, twice `b` is 2^32 short, which adding `a` makes up for.
      const code = 'int32_t r; __asm__("smmlar %0, %1, %2, %1" : "=r"(r) : "r"(a), "r"(2 * (uint32_t)b)); return r;';
      return { result: type, params, forms: [{ when: HAS_HALVES, code }, ...scalarHelper('mulHigh', dtype).forms] };
    }
    case 'select':
      return { result: type, params: ['int m', ...params], forms: [{ code: 'm ? a : b' }] };
    case 'cast':
      return plain(castCode(dtype, from));
    case 'bitcast':
      return plain(`${type} r; memcpy(&r, &a, sizeof r); return r;`);
    default:
      if (isComparison(op)) return plain(COMPARISONS[op], 'uint8_t');
      return plain(DTYPES[dtype].kind === 'float' ? floatCode(dtype)[op] : `(${type})(${integerCode(dtype)[op]})`);
  }
}

const sizeHelper = (code: string): Helper => ({
  result: 'size_t',
  params: ['size_t a', 'size_t b'],
  forms: [{ code }],
});

/** Sizes are unsigned, so that their arithmetic wraps, and are read as signed where that matters. */
export const SIZE_HELPERS: Readonly<Record<string, Helper>> = {
  min: sizeHelper('(ptrdiff_t)b < (ptrdiff_t)a ? b : a'),
  max: sizeHelper('(ptrdiff_t)a < (ptrdiff_t)b ? b : a'),
  broadcast: sizeHelper('b == 1 ? a : b'),
  floorDiv: sizeHelper(
    'if ((ptrdiff_t)b < 0) { a = 0 - a; b = 0 - b; } return b == 0 ? 0 : (ptrdiff_t)a < 0 ? ~(~a / b) : a / b;',
  ),
};
