// The dot products of narrow numbers, with the best instructions that the compiler has been told of.
import { range } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import type { Dot } from '../../loop-ir/expr.ts';
import { type Form, HAS_HALVES, type Helper, type UseHelper } from './scalars.ts';
import { typeName } from './types.ts';

/** Without VNNI, the even and the odd bytes are widened apart: the instruction that takes bytes saturates. */
function x86Forms(op: Dot, lanes: number): Form[] {
  const mm = lanes === 4 ? '_mm' : `_mm${32 * lanes}`;
  const ints = `(i32x${lanes})`;
  const [a, b, c] = ['a', 'b', 'c'].map((name) => `(__m${32 * lanes}i)${name}`);
  const plus = (x: string, y: string) => `${mm}_add_epi32(${x}, ${y})`;
  const signed = (x: string) => [`${mm}_srai_epi16(${mm}_slli_epi16(${x}, 8), 8)`, `${mm}_srai_epi16(${x}, 8)`];
  const unsigned = (x: string) => [`(${x} & ${mm}_set1_epi16(255))`, `${mm}_srli_epi16(${x}, 8)`];
  const widened = (left: string[]): Form => ({
    when: 'defined(__SSE2__)',
    code: ints + [c, ...signed(b).map((half, i) => `${mm}_madd_epi16(${left[i]}, ${half})`)].reduce(plus),
  });
  const vnni: Form =
    lanes === 16
      ? { when: 'defined(__AVX512VNNI__)', code: `${ints}${mm}_dpbusd_epi32(${c}, ${a}, ${b})` }
      : { when: 'defined(__AVXVNNI__)', code: `${ints}${mm}_dpbusd_avx_epi32(${c}, ${a}, ${b})` };
  switch (op) {
    case 'dotUint8':
      return [vnni, widened(unsigned(a))];
    case 'dotInt8':
      return [widened(signed(a))];
    case 'dotUint7': {
      const quads = `${mm}_madd_epi16(${mm}_maddubs_epi16(${a}, ${b}), ${mm}_set1_epi16(1))`;
      return [vnni, { when: 'defined(__SSSE3__)', code: ints + plus(c, quads) }, widened(unsigned(a))];
    }
    case 'dotBfloat16':
      return lanes === 16
        ? [{ when: 'defined(__AVX512BF16__)', code: '_mm512_dpbf16_ps(c, (__m512bh)a, (__m512bh)b)' }]
        : [];
    default:
      return [];
  }
}

function neonForms(op: Dot): Form[] {
  const [a, b] = ['(int8x16_t)a', '(int8x16_t)b'];
  const low = `vpaddlq_s16(vmull_s8(vget_low_s8(${a}), vget_low_s8(${b})))`;
  const signed = (use: UseHelper) => use('dotInt8', 'int32', 4);
  if (op === 'dotBfloat16') return [];
  if (op !== 'dotUint8')
    return [
      { when: 'defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)', code: `vdotq_s32(c, ${a}, ${b})` },
      {
        when: 'defined(__aarch64__)',
        code: `vaddq_s32(c, vpaddq_s32(${low}, vpaddlq_s16(vmull_high_s8(${a}, ${b}))))`,
      },
    ];
  // An unsigned byte is a signed one with its top bit flipped, less -128.
  const tops = '(i32x4)vdupq_n_s8(-128)';
  const code = (use: UseHelper) =>
    `vsubq_s32(${signed(use)}(a ^ ${tops}, b, c), ${signed(use)}(${tops}, b, vdupq_n_s32(0)))`;
  return [{ when: 'defined(__aarch64__)', code }];
}

/** A Cortex-M4 multiplies two pairs of halves at once. Compilers do not fold the rotation into the widening. */
function pairedForm(op: Dot): Form {
  const widen = (name: string, sign: string) =>
    ['', ', ror #8'].map((turn, i) => `__asm__("${sign}xtb16 %0, %1${turn}" : "=r"(${name}${i}) : "r"(${name}));`);
  const steps = [0, 1].map((i) => `__asm__("smlad %0, %1, %2, %0" : "+r"(c) : "r"(a${i}), "r"(b${i}));`);
  const lines = [...widen('a', op === 'dotUint8' ? 'u' : 's'), ...widen('b', 's'), ...steps];
  return { when: HAS_HALVES, code: `int32_t a0, a1, b0, b1; ${lines.join(' ')} return c;` };
}

/** `first` is the lower of the two bytes of `b` that count. */
function halvesForms(first: number): Form[] {
  const widen = `__asm__("sxtb16 %0, %1${first ? ', ror #8' : ''}" : "=r"(w) : "r"(b));`;
  const terms = [0, 2].map((i) => `(int16_t)(a >> ${8 * i}) * (int8_t)(b >> ${8 * (first + i)})`);
  return [
    {
      when: HAS_HALVES,
      code: `int32_t w; ${widen} __asm__("smlad %0, %1, %2, %0" : "+r"(c) : "r"(a), "r"(w)); return c;`,
    },
    { code: `(int32_t)((uint32_t)c + (uint32_t)(${terms.join(' + ')}))` },
  ];
}

function scalarForms(op: Dot): Form[] {
  if (op === 'dotEvenBytes' || op === 'dotOddBytes') return halvesForms(Number(op === 'dotOddBytes'));
  if (op === 'dotBfloat16')
    return [
      {
        code: (use) => {
          const bits = (x: string) => `${use('bitcast', 'uint32', 1, 'float32')}(${x})`;
          const half = (x: string, part: string) => `${use('bitcast', 'float32', 1, 'uint32')}(${bits(x)} ${part})`;
          return ['c', ...['& 0xffff0000u', '<< 16'].map((part) => `${half('a', part)} * ${half('b', part)}`)].join(
            ' + ',
          );
        },
      },
    ];
  const left = op === 'dotUint8' ? 'uint8_t' : 'int8_t';
  const terms = range(4).map((i) => `(${left})(a >> ${8 * i}) * (int8_t)(b >> ${8 * i})`);
  return [pairedForm(op), { code: `(int32_t)((uint32_t)c + (uint32_t)(${terms.join(' + ')}))` }];
}

function vectorForms(op: Dot, dtype: DType, lanes: number): Form[] {
  const intrinsics = [...x86Forms(op, lanes), ...(lanes === 4 ? neonForms(op) : [])];
  const lanewise = (use: UseHelper) =>
    `for (size_t i = 0; i < ${lanes}; i++) LANE(c, i) = ${use(op, dtype)}(LANE(a, i), LANE(b, i), LANE(c, i)); return c;`;
  return [...intrinsics.map(({ when, code }) => ({ when: `VECTORS && ${when}`, code })), { code: lanewise }];
}

export function dotHelper(op: Dot, dtype: DType, lanes: number): Helper {
  const type = typeName(dtype, lanes);
  return {
    result: type,
    params: ['a', 'b', 'c'].map((name) => `${type} ${name}`),
    forms: lanes > 1 ? vectorForms(op, dtype, lanes) : scalarForms(op),
  };
}
