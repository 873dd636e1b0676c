// The primitives on vectors: as an intrinsic, else with GCC's and Clang's operators, else a lane at a time.
import { range, repeat } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import { intrinsicForms } from './intrinsics.ts';
import { type Helper, isComparison, operandsOf } from './scalars.ts';
import { suffixOf, typeName } from './types.ts';

function operatorCode(dtype: DType, lanes: number): Record<string, string> {
  const [floats, ints, unsigned] = ['f32', 'i32', 'u32'].map((stem) => `${stem}x${lanes}`);
  const type = typeName(dtype, lanes);
  const select = (mask: string, a: string, b: string) => `select_${type}(${mask}, ${a}, ${b})`;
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
    abs: select('a < 0', `neg_${ints}(a)`, 'a'),
    min: select('b < a', 'b', 'a'),
    max: select('a < b', 'b', 'a'),
    and: 'a & b',
    or: 'a | b',
    xor: 'a ^ b',
    shl: `(${ints})((${unsigned})a << (n & 31))`,
    shr: 'a >> (n & 31)',
    cast: `__builtin_convertvector(${inRange}, ${ints}) | ((a >= 0x1p31f) & INT32_MAX) | ((a <= -0x1p31f) & INT32_MIN)`,
  };
}

/** A helper that is written a lane at a time, which suits any compiler. */
function lanewise(op: string, dtype: DType, lanes: number, from: DType): Helper {
  const [type, element, mask] = [typeName(dtype, lanes), typeName(dtype), typeName('bool', lanes)];
  const scalar = `${op}_${suffixOf(dtype)}${op.endsWith('cast') ? `_${suffixOf(from)}` : ''}`;
  const making = (params: string[], lane: string, result = type): Helper => ({
    result,
    params,
    forms: [{ code: `${result} r = ZERO; for (size_t i = 0; i < ${lanes}; i++) LANE(r, i) = ${lane}; return r;` }],
  });
  const storing = (params: string[], count: number | string, at: string): Helper => ({
    result: 'void',
    params: [`${element} *p`, ...params, `${type} a`],
    forms: [{ code: `for (size_t i = 0; i < ${count}; i++) store_${suffixOf(dtype)}(${at}, LANE(a, i));` }],
  });
  const [source, load] = [`const ${element} *p`, `load_${suffixOf(dtype)}`];
  const strided = 'p + (ptrdiff_t)(i * stride)';
  switch (op) {
    case 'load':
      return making([source], `${load}(p + i)`);
    case 'loadFirst':
      return making([source, 'size_t n'], `i < n ? ${load}(p + i) : 0`);
    case 'gather':
      return making([source, 'size_t stride', 'size_t n'], `i < n ? ${load}(${strided}) : 0`);
    case 'store':
      return storing([], lanes, 'p + i');
    case 'storeFirst':
      return storing(['size_t n'], 'n', 'p + i');
    case 'scatter':
      return storing(['size_t stride', 'size_t n'], 'n', strided);
    case 'widen':
      return making([`const ${typeName(from)} *p`, 'size_t n'], `i < n ? load_${suffixOf(from)}(p + i) : 0`);
    case 'narrow':
      return {
        result: 'void',
        params: [`${typeName(from)} *p`, 'size_t n', `${type} a`],
        forms: [
          { code: `for (size_t i = 0; i < n; i++) store_${suffixOf(from)}(p + i, (${typeName(from)})LANE(a, i));` },
        ],
      };
    case 'splat':
      return making([`${element} a`], 'a');
    case 'select':
      return making([`${mask} m`, `${type} a`, `${type} b`], 'LANE(m, i) ? LANE(a, i) : LANE(b, i)');
    case 'shl':
    case 'shr':
      return making([`${type} a`, 'int32_t n'], `${scalar}(LANE(a, i), n)`);
    case 'addPairs':
      return {
        result: type,
        params: [`${type} a`, `${type} b`, `${type} c`],
        forms: [{ code: `add_${type}(dotPairs_${type}(a, b), c)` }],
      };
  }
  const names = operandsOf(op);
  const params = names.map((name) => `${typeName(from, lanes)} ${name}`);
  const call = `${scalar}(${names.map((name) => `LANE(${name}, i)`).join(', ')})`;
  return isComparison(op) ? making(params, `-${call}`, mask) : making(params, call);
}

/** `swap4`, say: each lane changes places with the one four away. */
function swapHelper(distance: number, type: string, lanes: number): Helper {
  const picks = range(lanes).map((i) => `LANE(a, ${i ^ distance})`);
  return { result: type, params: [`${type} a`], forms: [{ code: `PACK(${type}, ${picks.join(', ')})` }] };
}

export function vectorHelper(op: string, dtype: DType, lanes: number, from = dtype): Helper {
  if (op.startsWith('swap')) return swapHelper(Number(op.slice(4)), typeName(dtype, lanes), lanes);
  const plain = lanewise(op, dtype, lanes, from);
  const operator = operatorCode(dtype, lanes)[op];
  const forms = [
    ...intrinsicForms(`${op}_${suffixOf(op === 'widen' || op === 'narrow' ? from : dtype)}`, lanes),
    ...(operator ? [{ when: 'VECTORS', code: operator }] : []),
    ...plain.forms,
  ];
  return { ...plain, forms: forms.filter(({ when }, i) => forms.findIndex((form) => form.when === when) === i) };
}
