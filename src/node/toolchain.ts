// The machine's C compiler, and the cache of the addons that it has built.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync, utimesSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';
import { checkAborted, fail, locate } from '../base/errors.ts';
import type { Processor } from '../target/c/processors.ts';
import type { Addon } from '../target/native/build.ts';
import { onFile } from './io-error.ts';
import { writeFiles } from './write.ts';

export interface Toolchain {
  /** The compiler, with its options. */
  readonly command: readonly string[];
  /** What it predefines, which tells its version and all that the processor can do. */
  readonly macros: string;
  readonly processor: Processor;
}

const OPTIONS = ['-std=c11', '-O2', '-fno-math-errno', '-fPIC'];
const LINKING = [
  '-shared',
  '-pthread',
  '-lm',
  ...(process.platform === 'darwin' ? ['-undefined', 'dynamic_lookup'] : []),
];
/** The last is for a compiler that cannot tell what it runs on. */
const TUNINGS = [[process.arch === 'x64' ? '-march=native' : '-mcpu=native'], []];
const SIGNS: readonly [Processor, ...macros: string[]][] = [
  ['avx512', '__AVX512F__', '__AVX512BW__', '__AVX512VL__'],
  ['avx2', '__AVX2__', '__FMA__'],
  ['neon', '__aarch64__'],
];
const UNUSED_DAYS = 30;
const LINES_SHOWN = 12;

const words = (text = ''): string[] => text.split(/\s+/).filter(Boolean);

async function call([program, ...args]: readonly string[], signal?: AbortSignal): Promise<string> {
  return (await promisify(execFile)(program, args, { signal, maxBuffer: 2 ** 26 })).stdout;
}

/** `CC`, or else `cc`, with `CFLAGS` after our own options. */
export async function findToolchain(): Promise<Toolchain> {
  if (process.platform === 'win32') fail('unsupported', 'native code is not built on Windows: use --target wasm');
  const compiler = words(process.env.CC?.trim() || 'cc');
  let complaint = '';
  for (const tuning of TUNINGS) {
    const command = [...compiler, ...OPTIONS, ...tuning, ...words(process.env.CFLAGS)];
    try {
      const macros = await call([...command, '-dM', '-E', '-x', 'c', '/dev/null']);
      const sign = SIGNS.find(([, ...names]) => names.every((name) => macros.includes(` ${name} `)));
      return { command, macros, processor: sign?.[0] ?? 'generic' };
    } catch (error) {
      complaint = (error as { stderr?: string }).stderr?.trim().split('\n')[0] ?? '';
    }
  }
  return fail(
    'unsupported',
    `native code needs a C compiler, and '${compiler.join(' ')}' ${complaint ? `fails (${complaint})` : 'does not run'}: set CC to one, or use --target wasm`,
  );
}

function cachePath(): string {
  const given = process.env.XDG_CACHE_HOME ?? '';
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  return join(isAbsolute(given) ? given : usual, 'unspool', 'addons');
}

/** What lies in it is run, so nobody else may write there. */
function ownFolder(folder: string): string {
  try {
    onFile(folder, 'write', () => mkdirSync(folder, { recursive: true, mode: 0o700 }));
    const { uid, mode } = statSync(folder);
    return uid === process.geteuid?.() && !(mode & 0o022) ? folder : fail('io', 'others can write to it');
  } catch (error) {
    throw locate(error, { file: folder, hint: 'Addons are built there. Set XDG_CACHE_HOME to a folder of your own.' });
  }
}

function forgetUnused(folder: string): void {
  const limit = Date.now() - UNUSED_DAYS * 24 * 3600 * 1000;
  for (const path of readdirSync(folder).map((name) => join(folder, name)))
    if ((statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? limit) < limit)
      rmSync(path, { recursive: true, force: true });
}

/** Builds it in the cache, unless it is there. It arrives by a rename, so processes may race. */
export async function buildAddon(source: string, { command, macros }: Toolchain, signal?: AbortSignal): Promise<Addon> {
  const folder = ownFolder(cachePath());
  const entry = createHash('sha256')
    .update([...command, macros, source].join('\0'))
    .digest('hex')
    .slice(0, 32);
  const path = join(folder, `${entry}.node`);
  if (existsSync(path)) {
    onFile(path, 'write', () => utimesSync(path, new Date(), new Date()));
    return { path, entry };
  }
  forgetUnused(folder);
  const scratch = onFile(folder, 'write', () => mkdtempSync(join(folder, 'build-')));
  try {
    const [input, output] = [join(scratch, 'model.c'), join(scratch, 'model.node')];
    writeFiles(new Map([[input, source]]));
    await call([...command, `-DENTRY="${entry}"`, input, '-o', output, ...LINKING], signal).catch(
      ({ stderr, message }) => {
        checkAborted(signal);
        const report = String(stderr || message).split('\n', LINES_SHOWN);
        fail('io', `'${command[0]}' could not build the model:\n${report.join('\n')}`, {
          hint: 'Set CC to another compiler, or use --target wasm.',
        });
      },
    );
    onFile(path, 'write', () => renameSync(output, path));
    return { path, entry };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
