// The machine's C compiler, and the level of processor that it is to build for.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { LEVELS, type Level } from '../backend/native/levels.ts';
import { unitsFor } from '../backend/native/units.ts';
import { range } from '../base/arrays.ts';
import { checkAborted, fail } from '../base/errors.ts';
import { option } from '../base/option-names.ts';
import { onFile } from './io-error.ts';

export interface Toolchain {
  /** The compiler, with its options. */
  readonly command: readonly string[];
  /** What it predefines, which tells its version. */
  readonly macros: string;
  readonly level: Level;
  readonly chosenBy: string;
}

const OPTIONS = ['-std=c11', '-O2', '-fno-math-errno', '-fPIC'];
/** These passes of GCC take nearly half of its time, and find nothing in kernels that are already scheduled. */
const IDLE_PASSES = [
  'tree-vrp',
  'tree-bit-ccp',
  'tree-pre',
  'code-hoisting',
  'thread-jumps',
  'gcse',
  'rerun-cse-after-loop',
  'expensive-optimizations',
  'ipa-cp',
  'ipa-icf',
  'ipa-sra',
  'tree-slp-vectorize',
  'tree-dominator-opts',
  'tree-dse',
  'dse',
  // Some of Arm's cores take instructions in the order given.
  ...(process.arch === 'x64' ? ['schedule-insns2'] : []),
];
const LINKING = [
  '-shared',
  '-pthread',
  '-lm',
  ...(process.platform === 'darwin' ? ['-undefined', 'dynamic_lookup'] : []),
];
/** The last is for a compiler that cannot tell what it runs on. */
const HOST_OPTIONS = [[process.arch === 'x64' ? '-march=native' : '-mcpu=native'], []];
const LINES_SHOWN = 12;

const words = (text = ''): string[] => text.split(/\s+/).filter(Boolean);

/** Such as `-march=haswell` and `-mno-avx2`. */
const selectsInstructions = (option: string): boolean => /^-m(arch=|cpu=|(?!(32|64|llvm)$)[^=]+$)/.test(option);

async function call([program, ...args]: readonly string[], options: { signal?: AbortSignal; env?: NodeJS.ProcessEnv }) {
  return (await promisify(execFile)(program, args, { ...options, maxBuffer: 2 ** 26 })).stdout;
}

/** What the compiler would build for, if it were left to choose under these flags. */
async function probe(compiler: readonly string[], flags: readonly string[]) {
  let complaint = '';
  for (const host of HOST_OPTIONS) {
    try {
      const macros = await call([...compiler, ...OPTIONS, ...host, ...flags, '-dM', '-E', '-x', 'c', '/dev/null'], {});
      const defines = ({ macro }: { macro: string }) => macros.includes(` ${macro} `);
      const known = LEVELS.filter(({ architecture }) => architecture && defines(architecture));
      const levels = known.length > 0 ? known : LEVELS.filter(({ architecture }) => !architecture);
      const level = levels.findLast(({ extensions }) => extensions.every(defines)) as Level;
      return { macros, levels, level, knowsHost: host.length > 0 };
    } catch (error) {
      complaint = (error as { stderr?: string }).stderr?.trim().split('\n')[0] ?? '';
    }
  }
  return fail(
    'unsupported',
    `native code needs a C compiler, and '${compiler.join(' ')}' ${complaint ? `fails (${complaint})` : 'does not run'}: set CC to one, or use ${option('target', 'wasm')}`,
  );
}

function levelNamed(cpu: string, levels: readonly Level[]): Level {
  const names = levels.map(({ name }) => name).join(', ');
  return levels.find(({ name }) => name === cpu) ?? fail('usage', `for native code the cpu must be one of ${names}`);
}

/** `CC`, or else `cc`, with `CFLAGS` after our own options. Those that select instructions only choose the level. */
export async function findToolchain(cpu?: string): Promise<Toolchain> {
  if (process.platform === 'win32')
    fail('unsupported', `native code is not built on Windows: use ${option('target', 'wasm')}`);
  const named = words(process.env.CC?.trim() || 'cc');
  const compiler = named.filter((word) => !selectsInstructions(word));
  const given = [...named.filter(selectsInstructions), ...words(process.env.CFLAGS)];
  const others = given.filter((option) => !selectsInstructions(option));

  const asked = cpu === undefined && others.length < given.length ? await probe(compiler, given) : undefined;
  // An old processor there, such as conda's nocona, is a distribution's floor and no wish of the user's.
  const isFloor = asked?.level.name === 'x86-64' && !given.includes('-march=x86-64');
  const found = asked && !isFloor ? asked : await probe(compiler, others);
  const level = cpu === undefined ? found.level : levelNamed(cpu, found.levels);
  const chosenBy = cpu !== undefined ? option('cpu') : found === asked ? 'CFLAGS' : 'this processor';

  const { architecture, extensions } = level;
  const isForHost = chosenBy === 'this processor' || (chosenBy === 'CFLAGS' && given.includes('-march=native'));
  const tuning = isForHost && found.knowsHost && process.platform === 'linux' ? ['-mtune=native'] : [];
  const flags = architecture
    ? [...architecture.options(extensions.map(({ name }) => name)), ...tuning, ...others]
    : given;
  const isGcc = Number(/ __GNUC__ (\d+)/.exec(found.macros)?.[1]) >= 9 && !found.macros.includes(' __clang__ ');
  const skipped = isGcc ? IDLE_PASSES.map((pass) => `-fno-${pass}`) : [];
  return { command: [...compiler, ...OPTIONS, ...skipped, ...flags], macros: found.macros, level, chosenBy };
}

/** All at once. It waits for every one, so that none is still writing when the folder is removed. */
async function compileUnits(run: (...args: string[]) => Promise<unknown>, input: string, units: number) {
  const objects = range(units).map((unit) => `${input}.${unit}.o`);
  // Each unit leaves out the callers of some static functions.
  const options = ['-c', '-Wno-unused-function', `-DUNITS=${units}`];
  const runs = objects.map((object, unit) => run(...options, `-DUNIT=${unit}`, input, '-o', object));
  await Promise.allSettled(runs);
  await Promise.all(runs);
  return objects;
}

/** Builds an addon whose export is named `entry`, and gives its path. All that the compiler writes is in `folder`. */
export async function compileAddon(
  { command }: Toolchain,
  { source, entry }: { readonly source: string; readonly entry: string },
  folder: string,
  signal: AbortSignal,
): Promise<string> {
  const input = join(folder, 'model.c');
  const output = join(folder, 'model.node');
  onFile(input, 'write', () => writeFileSync(input, source));
  const env = { ...process.env, TMPDIR: folder };
  const run = (...args: string[]) => call([...command, `-DENTRY="${entry}"`, ...args], { signal, env });
  try {
    const units = unitsFor(source, availableParallelism());
    const objects = units > 1 ? await compileUnits(run, input, units) : [input];
    await run(...objects, '-o', output, ...LINKING);
  } catch (error) {
    checkAborted(signal);
    const { stderr, message } = error as Error & { stderr?: string };
    fail('io', `'${command[0]}' could not build the model:`, {
      details: String(stderr || message).split('\n', LINES_SHOWN),
      hint: `Set CC to another compiler, or use ${option('target', 'wasm')}.`,
    });
  }
  return output;
}
