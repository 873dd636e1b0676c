// What comes before a program's functions: its types, and the helpers that it calls and no others.
import type { DType } from '../../base/dtype.ts';
import { INTRINSIC_HEADERS, VECTOR_CONDITIONS } from './intrinsics.ts';
import { type Form, type Helper, SIZE_HELPERS, scalarHelper } from './scalars.ts';
import { vectorHelper } from './vectors.ts';

/** A helper is named for its operation and its type, and a conversion for its operand's too. NEON's own start with v. */
const HELPER_CALL = /\b(?!v)[a-z][a-zA-Z\d]*_(?:size|[fiu]\d+(?:x\d+)?(?:_[fiu]\d+(?:x\d+)?)?)(?=\()/g;

const KINDS: Readonly<Record<string, string>> = { f: 'float', i: 'int', u: 'uint' };

function helperNamed(name: string): Helper {
  const [op, ...suffixes] = name.split('_');
  if (suffixes[0] === 'size') return SIZE_HELPERS[op];
  const [dtype, from] = suffixes.map((suffix) => `${KINDS[suffix[0]]}${Number.parseInt(suffix.slice(1), 10)}` as DType);
  const lanes = Number(suffixes[0].split('x')[1] ?? 1);
  return lanes > 1 ? vectorHelper(op, dtype, lanes, from) : scalarHelper(op, dtype, from);
}

/** A macro builds much faster than a function, and serves where each operand is used once. */
function define(name: string, { result, params }: Helper, { when, code }: Form): string {
  const names = params.map((param) => param.replace(/.*\W/, ''));
  const uses = (operand: string) => new RegExp(`\\b${operand}\\b`, 'g');
  const isExpression = !code.endsWith(';');
  if (when && isExpression && names.every((operand) => code.match(uses(operand))?.length === 1))
    return `#define ${name}(${names.join(', ')}) (${code.replace(uses(`(${names.join('|')})`), '($1)')})`;
  const body = isExpression ? `${result === 'void' ? '' : 'return '}${code};` : code;
  return `INLINE ${result} ${name}(${params.join(', ')}) { ${body} }`;
}

function definitionOf(name: string): string {
  const helper = helperNamed(name);
  if (helper.forms.length === 1) return define(name, helper, helper.forms[0]);
  const branch = ({ when }: Form, i: number) => (when ? `#${i === 0 ? 'if' : 'elif'} ${when}` : '#else');
  return [...helper.forms.flatMap((form, i) => [branch(form, i), define(name, helper, form)]), '#endif'].join('\n');
}

/** Each after those that it calls. */
function helpersIn(code: string): string[] {
  const [seen, definitions] = [new Set<string>(), [] as string[]];
  const visit = (text: string) => {
    for (const [name] of text.matchAll(HELPER_CALL)) {
      if (seen.has(name)) continue;
      seen.add(name);
      const definition = definitionOf(name);
      visit(definition);
      definitions.push(definition);
    }
  };
  visit(code);
  return definitions;
}

const OPENING = `/* Products and sums are fused where the code says so, and nowhere else. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#endif

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__) || \\
    __FINITE_MATH_ONLY__ || FLT_EVAL_METHOD == 1 || FLT_EVAL_METHOD == 2
#error "This code relies on IEEE arithmetic. Build it without -ffast-math or its parts, and on 32-bit x86 with -mfpmath=sse."
#endif
#if (defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__) || SIZE_MAX < UINT32_MAX
#error "This code needs a little-endian processor of 32 bits or more."
#endif

#if (defined(__clang__) || __GNUC__ >= 9) && !defined(UNSPOOL_PLAIN_C)
#define GNU 1
#define INLINE static inline __attribute__((always_inline, unused))
#define KERNEL static __attribute__((noinline))
#define PREFETCH(p, i) __builtin_prefetch((const void *)((uintptr_t)(p) + (i) * sizeof *(p)), 0, 2)
#else
#define GNU 0
#define INLINE static inline
#define KERNEL static
#define PREFETCH(p, i) (void)((uintptr_t)(p) + (i))
#endif
#if defined(FP_FAST_FMAF) || defined(__FP_FAST_FMAF) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define FUSED 1
#else
#define FUSED 0
#endif`;

const vectorTypes = (lanes: number): string => `#if ${VECTOR_CONDITIONS[lanes]}
#define VECTORS 1
${INTRINSIC_HEADERS}
typedef float f32x${lanes} __attribute__((vector_size(${4 * lanes})));
typedef int32_t i32x${lanes} __attribute__((vector_size(${4 * lanes})));
typedef uint32_t u32x${lanes} __attribute__((vector_size(${4 * lanes})));
typedef f32x${lanes} any_f32x${lanes} __attribute__((may_alias, aligned(4)));
typedef i32x${lanes} any_i32x${lanes} __attribute__((may_alias, aligned(4)));
#define LANE(a, i) (a)[i]
#define PACK(type, ...) ((type){__VA_ARGS__})
#define ZERO {0}
#else
#define VECTORS 0
typedef struct { float at[${lanes}]; } f32x${lanes};
typedef struct { int32_t at[${lanes}]; } i32x${lanes};
#define LANE(a, i) (a).at[i]
#define PACK(type, ...) ((type){{__VA_ARGS__}})
#define ZERO {{0}}
#endif`;

export function preludeFor(code: string, lanes: number): string {
  const helpers = helpersIn(code).join('\n');
  const aliased = new Set(helpers.match(/(?<=any_)(float|double|\w+_t)\b/g));
  const aliases = [...aliased].map((type) => `typedef ${type} any_${type} __attribute__((may_alias));\n`).join('');
  return [OPENING, ...(lanes > 1 ? [vectorTypes(lanes)] : []), `#if GNU\n${aliases}#endif`, helpers].join('\n\n');
}
