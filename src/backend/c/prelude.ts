// What comes before a program's functions: its types, and the helpers that it calls and no others.
import { isDot } from '../../loop-ir/expr.ts';
import { dotHelper } from './dots.ts';
import { INTRINSIC_HEADERS, VECTOR_CONDITIONS } from './intrinsics.ts';
import { type Form, type Helper, SIZE_HELPERS, scalarHelper, type UseHelper } from './scalars.ts';
import { elementType, suffixOf } from './types.ts';
import { NARROW_ACCESSES, vectorHelper } from './vectors.ts';

/** A macro builds much faster than a function, and serves where each operand is used once. */
function define(name: string, { result, params }: Helper, when: Form['when'], code: string): string {
  const names = params.map((param) => param.replace(/.*\W/, ''));
  const uses = (operand: string) => new RegExp(`\\b${operand}\\b`, 'g');
  const isExpression = !code.endsWith(';');
  if (when && isExpression && names.every((operand) => code.match(uses(operand))?.length === 1))
    return `#define ${name}(${names.join(', ')}) (${code.replace(uses(`(${names.join('|')})`), '($1)')})`;
  const body = isExpression ? `${result === 'void' ? '' : 'return '}${code};` : code;
  return `INLINE ${result} ${name}(${params.join(', ')}) { ${body} }`;
}

function definitionOf(name: string, helper: Helper, use: UseHelper): string {
  const { forms } = helper;
  const texts = forms.map(({ when, code }) => define(name, helper, when, typeof code === 'string' ? code : code(use)));
  if (forms.length === 1) return texts[0];
  const branch = ({ when }: Form, i: number) => (when ? `#${i === 0 ? 'if' : 'elif'} ${when}` : '#else');
  return [...forms.flatMap((form, i) => [branch(form, i), texts[i]]), '#endif'].join('\n');
}

const OPENING = `/* Products and sums are fused where the code says so, and nowhere else. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
/* Reordering a tile's instructions, or hoisting all that can be, would take more registers than there are. */
#pragma GCC optimize("no-schedule-insns", "no-tree-reassoc", "no-tree-ter", "ira-loop-pressure")
#endif
/* Otherwise what an outer loop holds can push a tile's vectors out of their registers. */
#pragma GCC optimize("ira-region=all")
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

/** Records each helper as its name is asked for. */
export class Prelude {
  /** By name, each after those that it calls. */
  readonly #definitions = new Map<string, string>();
  readonly #aliased = new Set<string>();

  /** A helper is named for its operation and its type, and a conversion for its other type too: `cast_f32x4_i32x4`. */
  readonly use: UseHelper = (op, dtype, lanes = 1, from = dtype) => {
    // Narrow integers lie in memory, and are never vectors.
    const fromLanes = NARROW_ACCESSES.includes(op) ? 1 : lanes;
    const name = `${op}_${suffixOf(dtype, lanes)}${from === dtype ? '' : `_${suffixOf(from, fromLanes)}`}`;
    return this.#record(name, () => {
      const [own, other] = [dtype, from].map((type) => elementType(type, lanes));
      if (isDot(op)) return dotHelper(op, own, lanes);
      return lanes > 1 ? vectorHelper(op, own, lanes, other) : scalarHelper(op, own, other);
    });
  };

  useForSizes(op: string): string {
    return this.#record(`${op}_size`, () => SIZE_HELPERS[op]);
  }

  text(lanes: number): string {
    const aliases = [...this.#aliased].map((type) => `typedef ${type} any_${type} __attribute__((may_alias));\n`);
    const helpers = [...this.#definitions.values()].join('\n');
    const vectors = lanes > 1 ? [vectorTypes(lanes)] : [];
    return [OPENING, ...vectors, `#if GNU\n${aliases.join('')}#endif`, helpers].join('\n\n');
  }

  #record(name: string, describe: () => Helper): string {
    if (this.#definitions.has(name)) return name;
    const helper = describe();
    if (helper.aliases) this.#aliased.add(helper.aliases);
    this.#definitions.set(name, definitionOf(name, helper, this.use));
    return name;
  }
}
