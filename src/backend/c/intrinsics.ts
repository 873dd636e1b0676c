// The instructions that vector extensions have no operator for, or that compilers do not find by themselves.
import { range } from '../../base/arrays.ts';
import type { Form } from './scalars.ts';

type Table = Readonly<Record<string, string>>;

/** SSE, AVX2 and AVX-512 name these alike. Where an operand is NaN, `min` and `max` give their second. */
function x86(lanes: number): Record<'base' | 'rounding' | 'fused' | 'vnni', Table> {
  const mm = lanes === 4 ? '_mm' : `_mm${32 * lanes}`;
  const ints = `(i32x${lanes})`;
  const whole = `(__m${32 * lanes}i)`;
  const rounded = (mode: string) =>
    `${mm}_${lanes === 16 ? 'roundscale' : 'round'}_ps(a, _MM_FROUND_TO_${mode} | _MM_FROUND_NO_EXC)`;
  // The even lanes are multiplied in 64 bits, and then the odd ones.
  const product = (of: (name: string) => string) =>
    `${mm}_add_epi64(${mm}_mul_epi32(${of(`${whole}a`)}, ${of(`${whole}b`)}), ${mm}_set1_epi64${lanes === 16 ? '' : 'x'}(1 << 30))`;
  const halves = `${mm}_srli_epi64(${product((x) => x)}, 31), ${mm}_slli_epi64(${product((x) => `${mm}_srli_epi64(${x}, 32)`)}, 1)`;
  return {
    base: {
      fmaShort_i32: `${ints}${mm}_add_epi32(${mm}_madd_epi16(${whole}a, ${whole}b), ${whole}c)`,
      atMost_f32: `${mm}_min_ps(b, a)`,
      atLeast_f32: `${mm}_max_ps(b, a)`,
      sqrt_f32: `${mm}_sqrt_ps(a)`,
    },
    rounding: {
      floor_f32: rounded('NEG_INF'),
      ceil_f32: rounded('POS_INF'),
      round_f32: rounded('NEAREST_INT'),
      mulHigh_i32: `${ints}${lanes === 16 ? `${mm}_mask_blend_epi32(0xaaaa, ${halves})` : `${mm}_blend_epi16(${halves}, 0xcc)`}`,
      min_i32: `${ints}${mm}_min_epi32(${whole}a, ${whole}b)`,
      max_i32: `${ints}${mm}_max_epi32(${whole}a, ${whole}b)`,
    },
    fused: { fma_f32: `${mm}_fmadd_ps(a, b, c)` },
    vnni: { fmaShort_i32: `${ints}${mm}_dpwssd${lanes === 16 ? '' : '_avx'}_epi32(${whole}c, ${whole}a, ${whole}b)` },
  };
}

/** An entry for each integer of 8 or 16 bits, whose `sign` is `i` or `u`. */
const forNarrow = (op: string, code: (sign: string, bits: number) => string): Table =>
  Object.fromEntries([8, 16].flatMap((bits) => ['i', 'u'].map((sign) => [`${op}_${sign}${bits}`, code(sign, bits)])));

/** Whole vectors of narrow integers, for SSE and AVX2. */
function x86Narrow(lanes: number): Table {
  const mm = lanes === 4 ? '_mm' : '_mm256';
  const size = (bits: number) => (lanes * bits) / 8;
  const narrow = (bits: number) => {
    const picks = range(4 * lanes).map((i) => 4 * (Math.floor((i * 8) / bits) % 4) + (i % (bits / 8)));
    const low = `${mm}_shuffle_epi8((__m${32 * lanes}i)a, ${mm}_setr_epi8(${picks.join(', ')}))`;
    const joined = `_mm_unpacklo_epi${4 * bits}(_mm256_castsi256_si128(w), _mm256_extracti128_si256(w, 1))`;
    return `__m${32 * lanes}i w = ${low}; __m128i r = ${lanes === 4 ? 'w' : joined}; memcpy(p, &r, ${size(bits)}); return;`;
  };
  const loaded = (bits: number) =>
    size(bits) === 4
      ? '_mm_cvtsi32_si128(w)'
      : `_mm_load${size(bits) === 8 ? 'l_epi64' : 'u_si128'}((const __m128i *)p)`;
  const widen = (sign: string, bits: number) =>
    `${size(bits) === 4 ? 'int32_t w; memcpy(&w, p, 4); ' : ''}return (i32x${lanes})${mm}_cvtep${sign}${bits}_epi32(${loaded(bits)});`;
  return { ...forNarrow('widenAll', widen), ...forNarrow('narrowAll', (_, bits) => narrow(bits)) };
}

function neonWiden(sign: string, bits: number): string {
  const [kind, type] = sign === 'i' ? ['s', 'int'] : ['u', 'uint'];
  if (bits === 16) return `return (i32x4)vmovl_${kind}16(vld1_${kind}16(p));`;
  const halves = `vget_low_${kind}16(vmovl_${kind}8((${type}8x8_t)vdup_n_u32(w)))`;
  return `uint32_t w; memcpy(&w, p, 4); return (i32x4)vmovl_${kind}16(${halves});`;
}

function neonNarrow(bits: number): string {
  const narrowed = bits === 16 ? 'int16x4_t r = w' : 'int8x8_t r = vmovn_s16(vcombine_s16(w, w))';
  return `int16x4_t w = vmovn_s32(a); ${narrowed}; memcpy(p, &r, ${bits / 2}); return;`;
}

const NEON: Table = {
  ...forNarrow('widenAll', neonWiden),
  ...forNarrow('narrowAll', (_, bits) => neonNarrow(bits)),
  mulHigh_i32: 'vqrdmulhq_s32(a, b)',
  fma_f32: 'vfmaq_f32(c, a, b)',
  min_f32: 'vminq_f32(a, b)',
  max_f32: 'vmaxq_f32(a, b)',
  atMost_f32: 'vminq_f32(a, b)',
  atLeast_f32: 'vmaxq_f32(a, b)',
  sqrt_f32: 'vsqrtq_f32(a)',
  floor_f32: 'vrndmq_f32(a)',
  ceil_f32: 'vrndpq_f32(a)',
  round_f32: 'vrndnq_f32(a)',
  cast_i32: 'vcvtq_s32_f32(a)',
  min_i32: 'vminq_s32(a, b)',
  max_i32: 'vmaxq_s32(a, b)',
};

const FIRST_8 = '(__m256i)((i32x8){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)n)';
const AVX2: Table = {
  ...x86Narrow(8),
  loadFirst_f32: `_mm256_maskload_ps(p, ${FIRST_8})`,
  loadFirst_i32: `(i32x8)_mm256_maskload_epi32(p, ${FIRST_8})`,
  storeFirst_f32: `_mm256_maskstore_ps(p, ${FIRST_8}, a)`,
  storeFirst_i32: `_mm256_maskstore_epi32(p, ${FIRST_8}, (__m256i)a)`,
};

const FIRST_16 = '(__mmask16)((1u << n) - 1)';
const STEPS_16 = `(__m512i)((u32x16){${range(16).join(', ')}} * (uint32_t)stride)`;

/** The table is four vectors of words. Each lane picks its word from either half of it, and then its byte. */
function lookUp16(shift: string): string {
  const half = (at: number) =>
    `_mm512_permutex2var_epi32(_mm512_loadu_si512(p + ${at}), (__m512i)(a >> 2), _mm512_loadu_si512(p + ${at + 64}))`;
  const words = `_mm512_mask_blend_epi32(_mm512_test_epi32_mask((__m512i)a, _mm512_set1_epi32(128)), ${half(0)}, ${half(128)})`;
  return `(i32x16)_mm512_${shift}_epi32(_mm512_sllv_epi32(${words}, (__m512i)((~a & 3) << 3)), 24)`;
}

const AVX512: Table = {
  lookUp_i8: lookUp16('srai'),
  lookUp_u8: lookUp16('srli'),
  loadFirst_f32: `_mm512_maskz_loadu_ps(${FIRST_16}, p)`,
  loadFirst_i32: `(i32x16)_mm512_maskz_loadu_epi32(${FIRST_16}, p)`,
  storeFirst_f32: `_mm512_mask_storeu_ps(p, ${FIRST_16}, a)`,
  storeFirst_i32: `_mm512_mask_storeu_epi32(p, ${FIRST_16}, (__m512i)a)`,
  gather_f32: `_mm512_mask_i32gather_ps(_mm512_setzero_ps(), ${FIRST_16}, ${STEPS_16}, p, 4)`,
  ...forNarrow(
    'widen',
    (sign, bits) =>
      `(i32x16)_mm512_cvtep${sign}${bits}_epi32(_mm${bits === 8 ? '' : 256}_maskz_loadu_epi${bits}(${FIRST_16}, p))`,
  ),
  ...forNarrow('narrow', (_, bits) => `_mm512_mask_cvtepi32_storeu_epi${bits}(p, ${FIRST_16}, (__m512i)a)`),
  scatter_f32: `_mm512_mask_i32scatter_ps(p, ${FIRST_16}, ${STEPS_16}, a, 4)`,
  min_f32: '_mm512_mask_min_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b)',
  max_f32: '_mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b)',
};

function tablesFor(lanes: number): [macro: string | undefined, Table][] {
  const { base, rounding, fused, vnni } = x86(lanes);
  if (lanes === 4)
    return [
      ['__AVXVNNI__', vnni],
      ['__SSE2__', base],
      ['__SSE4_1__', { ...rounding, ...x86Narrow(4) }],
      ['__FMA__', fused],
      ['__aarch64__', NEON],
    ];
  return [
    [lanes === 8 ? '__AVXVNNI__' : '__AVX512VNNI__', vnni],
    [undefined, { ...base, ...rounding, ...fused, ...(lanes === 8 ? AVX2 : AVX512) }],
  ];
}

/** `name` is a helper's, without its lanes. */
export const intrinsicForms = (name: string, lanes: number): Form[] =>
  tablesFor(lanes).flatMap(([macro, table]) =>
    name in table ? [{ when: macro ? `VECTORS && defined(${macro})` : 'VECTORS', code: table[name] }] : [],
  );

/** What a compiler must be told of its processor before it is given vectors of this many lanes. */
export const VECTOR_CONDITIONS: Readonly<Record<number, string>> = {
  4: 'GNU',
  8: 'GNU && defined(__AVX2__) && defined(__FMA__)',
  16: 'GNU && defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512VL__)',
};

/** The largest header takes longer to read than a small model takes to build. */
export const INTRINSIC_HEADERS = `#if defined(__FMA__) || defined(__AVXVNNI__)
#include <immintrin.h>
#elif defined(__SSE4_1__)
#include <smmintrin.h>
#elif defined(__SSSE3__)
#include <tmmintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif`;
