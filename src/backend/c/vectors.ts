// The primitives on vectors: as an intrinsic, else with GCC's and Clang's operators, else a lane at a time.
import { range, repeat } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import { intrinsicForms } from './intrinsics.ts';
import { type Form, type Helper, isComparison, operandsOf, type UseHelper } from './scalars.ts';
import { suffixOf, typeName } from './types.ts';

/** The helpers that move between vectors and narrow elements in memory. */
export const NARROW_ACCESSES = ['widen', 'narrow', 'lookUp'];

function operatorCode(dtype: DType, lanes: number): Record<string, Form['code']> {
  const [floats, ints, unsigned] = ['f32', 'i32', 'u32'].map((stem) => `${stem}x${lanes}`);
  const type = typeName(dtype, lanes);
  const select = (mask: string, a: string, b: string) => (use: UseHelper) =>
    `${use('select', dtype, lanes)}(${mask}, ${a}, ${b})`;
  const wrapping = (mark: string) => `(${ints})((${unsigned})a ${mark} (${unsigned})b)`;
  const common = {
    eq: `(${ints})(a == b)`,
    lt: `(${ints})(a < b)`,
    le: `(${ints})(a <= b)`,
    select: `(${type})(((${ints})a & m) | ((${ints})b & ~m))`,
    bitcast: `(${type})a`,
    splat: `(${type}){${repeat('a', lanes).join(', ')}}`,
    load: `*(const any_${type} *)p`,
    store: `*(any_${type} *)p = a`,
  };
  if (dtype === 'float32')
    return {
      ...common,
      add: 'a + b',
      sub: 'a - b',
      mul: 'a * b',
      div: 'a / b',
      neg: '-a',
      fma: 'a * b + c',
      abs: `(${floats})((${ints})a & INT32_MAX)`,
      min: select('(a < b) | (a != a)', 'a', 'b'),
      max: select('(b < a) | (a != a)', 'a', 'b'),
      atMost: select('b < a', 'b', 'a'),
      atLeast: select('a < b', 'b', 'a'),
      cast: `__builtin_convertvector(a, ${floats})`,
    };
  const inRange = `(${floats})((${ints})a & (a > -0x1p31f) & (a < 0x1p31f))`;
  return {
    ...common,
    add: wrapping('+'),
    sub: wrapping('-'),
    mul: wrapping('*'),
    neg: `(${ints})-(${unsigned})a`,
    abs: (use) => select('a < 0', `${use('neg', dtype, lanes)}(a)`, 'a')(use),
    min: select('b < a', 'b', 'a'),
    max: select('a < b', 'b', 'a'),
    and: 'a & b',
    or: 'a | b',
    xor: 'a ^ b',
    shl: `(${ints})((${unsigned})a << (n & 31))`,
    shr: 'a >> (n & 31)',
    shlEach: `(${ints})((${unsigned})a << (${unsigned})(b & 31))`,
    shrEach: 'a >> (b & 31)',
    cast: `__builtin_convertvector(${inRange}, ${ints}) | ((a >= 0x1p31f) & INT32_MAX) | ((a <= -0x1p31f) & INT32_MIN)`,
  };
}

/** A helper that is written a lane at a time, which suits any compiler. */
function lanewise(op: string, dtype: DType, lanes: number, from: DType): Helper {
  const type = typeName(dtype, lanes);
  const element = typeName(dtype);
  const mask = typeName('bool', lanes);
  const making = (params: string[], lane: (use: UseHelper) => string, result = type): Helper => {
    const code = (use: UseHelper) =>
      `${result} r = ZERO; for (size_t i = 0; i < ${lanes}; i++) LANE(r, i) = ${lane(use)}; return r;`;
    return { result, params, forms: [{ code }] };
  };
  // The elements in memory are of the type `from`, which only the narrow accesses set apart.
  const loadingFirst = (params: string[], at: string) =>
    making([`const ${typeName(from)} *p`, ...params], (use) => `i < n ? ${use('load', from)}(${at}) : 0`);
  const storing = (params: string[], count: number | string, at: string): Helper => {
    const lane = `${from === dtype ? '' : `(${typeName(from)})`}LANE(a, i)`;
    return {
      result: 'void',
      params: [`${typeName(from)} *p`, ...params, `${type} a`],
      forms: [{ code: (use) => `for (size_t i = 0; i < ${count}; i++) ${use('store', from)}(${at}, ${lane});` }],
    };
  };
  const strided = 'p + (ptrdiff_t)(i * stride)';
  switch (op) {
    case 'load':
      return making([`const ${element} *p`], (use) => `${use('load', dtype)}(p + i)`);
    case 'loadFirst':
    case 'widen':
      return loadingFirst(['size_t n'], 'p + i');
    case 'lookUp':
      return making(
        [`const ${typeName(from)} *p`, `${type} a`],
        (use) => `${use('load', from)}(p + (LANE(a, i) & 255))`,
      );
    case 'gather':
      return loadingFirst(['size_t stride', 'size_t n'], strided);
    case 'store':
      return storing([], lanes, 'p + i');
    case 'storeFirst':
    case 'narrow':
      return storing(['size_t n'], 'n', 'p + i');
    case 'scatter':
      return storing(['size_t stride', 'size_t n'], 'n', strided);
    case 'splat':
      return making([`${element} a`], () => 'a');
    case 'select':
      return making([`${mask} m`, `${type} a`, `${type} b`], () => 'LANE(m, i) ? LANE(a, i) : LANE(b, i)');
    case 'shl':
    case 'shr':
      return making([`${type} a`, 'int32_t n'], (use) => `${use(op, dtype)}(LANE(a, i), n)`);
    case 'shlEach':
    case 'shrEach':
      return making([`${type} a`, `${type} b`], (use) => `${use(op.slice(0, 3), dtype)}(LANE(a, i), LANE(b, i))`);
    case 'fmaShort':
      return {
        result: type,
        params: [`${type} a`, `${type} b`, `${type} c`],
        forms: [{ code: (use) => `${use('add', dtype, lanes)}(${use('mul', dtype, lanes)}(a, b), c)` }],
      };
  }
  const names = operandsOf(op);
  const params = names.map((name) => `${typeName(from, lanes)} ${name}`);
  const call = (use: UseHelper) => `${use(op, dtype, 1, from)}(${names.map((name) => `LANE(${name}, i)`).join(', ')})`;
  return isComparison(op) ? making(params, (use) => `-${call(use)}`, mask) : making(params, call);
}

/** `swap4`, say: each lane changes places with the one four away. */
function swapHelper(distance: number, type: string, lanes: number): Helper {
  const picks = range(lanes).map((i) => `LANE(a, ${i ^ distance})`);
  return { result: type, params: [`${type} a`], forms: [{ code: `PACK(${type}, ${picks.join(', ')})` }] };
}

/** Statements that serve a whole vector, and leave a part of one to the plain form. */
function whereWhole({ when, code }: Form, { forms: [plain] }: Helper, lanes: number): Form {
  const rest = (use: UseHelper) => (typeof plain.code === 'string' ? plain.code : plain.code(use));
  return { when, code: (use) => `if (n == ${lanes}) { ${code} } ${rest(use)}` };
}

export function vectorHelper(op: string, dtype: DType, lanes: number, from = dtype): Helper {
  if (op.startsWith('swap')) return swapHelper(Number(op.slice(4)), typeName(dtype, lanes), lanes);
  const plain = lanewise(op, dtype, lanes, from);
  const operator = operatorCode(dtype, lanes)[op];
  const forms = [
    ...intrinsicForms(`${op}_${suffixOf(NARROW_ACCESSES.includes(op) ? from : dtype)}`, lanes),
    ...intrinsicForms(`${op}All_${suffixOf(from)}`, lanes).map((form) => whereWhole(form, plain, lanes)),
    ...(operator ? [{ when: 'VECTORS', code: operator }] : []),
    ...plain.forms,
  ];
  return { ...plain, forms: forms.filter(({ when }, i) => forms.findIndex((form) => form.when === when) === i) };
}
