// The levels of processor that an addon is built for. The compiler's options and the addon's check on loading both
// come from a level's one list of extensions, so an addon uses no instruction that it has not checked for.
import type { Processor } from '../c/processors.ts';

interface Extension {
  /** As GCC and Clang spell it. */
  readonly name: string;
  /** What a compiler defines where it may use it. */
  readonly macro: string;
  /** A condition in C. */
  readonly isPresent: string;
}

interface Architecture {
  readonly macro: string;
  /** Options that allow a compiler these extensions and no others. */
  options(extensions: readonly string[]): string[];
  /** The `target` attribute that forbids them again. */
  baseline(extensions: readonly string[]): string;
  /** The C that its extensions' conditions need. */
  readonly probes: string;
}

export interface Level {
  readonly name: string;
  /** Absent where the compiler's own defaults apply. */
  readonly architecture?: Architecture;
  readonly processor: Processor;
  readonly extensions: readonly Extension[];
  readonly bfloat16Dots?: boolean;
}

const X86: Architecture = {
  macro: '__x86_64__',
  options: (extensions) => ['-march=x86-64', ...extensions.map((name) => `-m${name}`)],
  baseline: (extensions) => extensions.map((name) => `no-${name}`).join(),
  probes: `#include <cpuid.h>

enum { EAX, EBX, ECX, EDX };

/* A macro, since only its caller is kept from using the extensions. */
#define CPUID(leaf, subleaf, part, bit) __extension__ ({ \\
  unsigned r[4]; \\
  __cpuid((leaf) & 0x80000000u, r[EAX], r[EBX], r[ECX], r[EDX]); \\
  const int exists = r[EAX] >= (leaf); \\
  __cpuid_count(leaf, subleaf, r[EAX], r[EBX], r[ECX], r[EDX]); \\
  exists && (r[part] >> (bit) & 1); \\
})

/* Whether the system saves these kinds of register. */
#define SAVES(kinds) (CPUID(1, 0, ECX, 27) && __extension__ ({ \\
  unsigned low, high; \\
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0)); \\
  (low & (kinds)) == (kinds); \\
}))
#define YMM 0x06
#ifdef __APPLE__
/* macOS starts to save them when they are first used. */
#define ZMM YMM
#else
#define ZMM 0xe6
#endif`,
};

const ARM: Architecture = {
  macro: '__aarch64__',
  options: (extensions) => [[`-march=armv8${extensions.length > 0 ? '.2' : ''}-a`, ...extensions].join('+')],
  baseline: () => 'arch=armv8-a',
  probes: `#ifdef __APPLE__
/* All of Apple's that run macOS have it. */
#define HAS_DOTPROD 1
#else
#include <sys/auxv.h>
#define HAS_DOTPROD (getauxval(AT_HWCAP) >> 20 & 1)
#endif`,
};

/** By where CPUID tells of it, and the registers that it brings. */
const x86 = (name: string, leaf: number | '7, 1', part: string, bit: number, registers?: 'YMM' | 'ZMM'): Extension => ({
  name,
  macro: `__${name.toUpperCase().replace('.', '_')}__`,
  isPresent: `CPUID(${typeof leaf === 'number' ? `${leaf}, 0` : leaf}, ${part}, ${bit})${registers ? ` && SAVES(${registers})` : ''}`,
});

const V2 = [
  x86('sse3', 1, 'ECX', 0),
  x86('ssse3', 1, 'ECX', 9),
  x86('sse4.1', 1, 'ECX', 19),
  x86('sse4.2', 1, 'ECX', 20),
  x86('popcnt', 1, 'ECX', 23),
];
const V3 = [
  ...V2,
  x86('avx', 1, 'ECX', 28, 'YMM'),
  x86('avx2', 7, 'EBX', 5),
  x86('fma', 1, 'ECX', 12),
  x86('f16c', 1, 'ECX', 29),
  x86('bmi', 7, 'EBX', 3),
  x86('bmi2', 7, 'EBX', 8),
  x86('xsave', 1, 'ECX', 26),
];
const V4 = [
  ...V3,
  x86('avx512f', 7, 'EBX', 16, 'ZMM'),
  x86('avx512bw', 7, 'EBX', 30),
  x86('avx512cd', 7, 'EBX', 28),
  x86('avx512dq', 7, 'EBX', 17),
  x86('avx512vl', 7, 'EBX', 31),
];
const VNNI = x86('avx512vnni', 7, 'ECX', 11);
const BF16 = x86('avx512bf16', '7, 1', 'EAX', 5);
const AVX_VNNI = x86('avxvnni', '7, 1', 'EAX', 4);
const DOTPROD: Extension = { name: 'dotprod', macro: '__ARM_FEATURE_DOTPROD', isPresent: 'HAS_DOTPROD' };

/** Of those that a processor has, the last is the best. */
export const LEVELS: readonly Level[] = [
  { name: 'generic', processor: 'generic', extensions: [] },
  { name: 'x86-64', architecture: X86, processor: 'generic', extensions: [] },
  { name: 'x86-64-v2', architecture: X86, processor: 'generic', extensions: V2 },
  { name: 'x86-64-v3', architecture: X86, processor: 'avx2', extensions: V3 },
  { name: 'x86-64-v3+vnni', architecture: X86, processor: 'avx2', extensions: [...V3, AVX_VNNI] },
  { name: 'x86-64-v4', architecture: X86, processor: 'avx512', extensions: V4 },
  { name: 'x86-64-v4+vnni', architecture: X86, processor: 'avx512', extensions: [...V4, VNNI] },
  {
    name: 'x86-64-v4+bf16',
    architecture: X86,
    processor: 'avx512',
    extensions: [...V4, VNNI, BF16],
    bfloat16Dots: true,
  },
  { name: 'armv8-a', architecture: ARM, processor: 'neon', extensions: [] },
  { name: 'armv8.2-a+dotprod', architecture: ARM, processor: 'neon', extensions: [DOTPROD] },
];

/** Defines `BASELINE`, for a function that any processor can run, and `CHECK_PROCESSOR(refuse)`, for use in one. */
export function processorCheck({ name: level, architecture, extensions }: Level): string {
  const without = extensions.length > 0 ? architecture?.baseline(extensions.map(({ name }) => name)) : '';
  const checks = extensions.map(
    ({ name, isPresent }) =>
      ` \\\n  if (!(${isPresent})) refuse("it was built for ${level}, and this processor lacks ${name}: compile it again for a lower level");`,
  );
  return `${extensions.length > 0 ? architecture?.probes : ''}
#define BASELINE ${without && `__attribute__((target("${without}")))`}
#define CHECK_PROCESSOR(refuse)${checks.join('')}`;
}
