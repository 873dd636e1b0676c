// An addon is built for a named level of processor, and loads only on one that has all of it.
import { execFileSync, spawnSync } from 'node:child_process';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { LEVELS } from '../../../src/backend/native/levels.ts';
import { toModule } from '../../../src/node/index.ts';
import { findToolchain } from '../../../src/node/toolchain.ts';
import { modelFrom } from '../../compile/support.ts';
import { isInstalled, writeAll } from '../../support/c-driver.mjs';
import { scratchFolder } from '../../support/onnx.ts';
import { describeWithCompiler } from './support.ts';

const CONDA = '-march=nocona -mtune=haswell -ftree-vectorize -fPIC -fstack-protector-strong -fno-plt -O2 -pipe';
const model = modelFrom('%x: float32[N]', '%r = Floor(%x) Mul(%r, %x)');

beforeEach(() => {
  vi.stubEnv('XDG_CACHE_HOME', scratchFolder()());
  vi.stubEnv('CFLAGS', '');
});
afterEach(() => vi.unstubAllEnvs());

function macrosOf([compiler, ...options]) {
  const text = execFileSync(compiler, [...options, '-dM', '-E', '-x', 'c', '/dev/null'], { encoding: 'utf8' });
  return text.match(/(?<=#define )__[A-Z\d_]+__(?= 1$)/gm);
}

describeWithCompiler('levels', () => {
  test('an unknown level is refused with those that there are', () =>
    expect(toModule(model, { target: 'native', cpu: 'pentium' })).rejects.toThrow(/must be one of (x86-64|armv8-a)/));

  test('options that break IEEE arithmetic are refused', async () => {
    vi.stubEnv('CFLAGS', '-ffinite-math-only');
    await expect(toModule(model, { target: 'native' })).rejects.toThrow(/IEEE/);
  });

  describe.runIf(process.arch === 'x64')('on x86', () => {
    test.each([
      [CONDA, undefined, undefined],
      ['-march=x86-64-v3', undefined, 'x86-64-v3'],
      ['-march=x86-64', undefined, 'x86-64'],
      ['-march=icelake-server', undefined, 'x86-64-v4+vnni'],
      ['-march=cooperlake', undefined, 'x86-64-v4+bf16'],
      ['-march=alderlake', undefined, 'x86-64-v3+vnni'],
      ['-march=icelake-server -mno-avx512f', undefined, 'x86-64-v3'],
      ['-march=icelake-server -mgfni', 'x86-64-v2', 'x86-64-v2'],
    ])('under CFLAGS=%s and the cpu %s, it uses only what it checks for', async (flags, cpu, wanted) => {
      const own = await findToolchain();
      const baseline = macrosOf((await findToolchain('x86-64')).command);
      vi.stubEnv('CFLAGS', flags.replace(/ -f\S+/g, ''));
      const { level, command } = await findToolchain(cpu);
      expect(level.name).toBe(wanted ?? own.level.name);
      // CRC32 is a part of SSE4.2, and the others follow from FMA and AVX-512.
      const added = macrosOf(command).filter((macro) => !baseline.includes(macro) && !/CRC32|FP_FAST|EVEX/.test(macro));
      expect(added.sort()).toEqual(level.extensions.map(({ macro }) => macro).sort());
    });

    test('the level is told', async () => {
      vi.stubEnv('CFLAGS', CONDA);
      const onWarning = vi.fn();
      await toModule(model, { target: 'native', cpu: 'x86-64-v2', onWarning });
      expect(onWarning).toHaveBeenCalledWith(
        expect.stringContaining('x86-64-v2'),
        expect.objectContaining({ code: 'level-chosen' }),
      );
    });

    /** What loading and running it prints, on this processor or on one that QEMU plays. */
    async function printedAt(cpu, emulator = []) {
      const at = scratchFolder();
      const main = `import { loadSync } from './model.mjs';
        try { console.log(loadSync().run({ x: { data: Float32Array.of(2.5), dims: [1] } }).y0.data[0]); }
        catch ({ message }) { console.log(message); }`;
      writeAll(at(), [...(await toModule(model, { target: 'native', cpu })), ['main.mjs', main]]);
      const [program, ...args] = [...emulator, process.execPath, at('main.mjs')];
      return spawnSync(program, args, { encoding: 'utf8' }).stdout.trim();
    }

    test('each level runs here if this processor has all of it, and is refused otherwise', async () => {
      const own = macrosOf(['cc', '-march=native']);
      for (const { name, extensions } of LEVELS.filter((level) => level.name.startsWith('x86')))
        expect(await printedAt(name), name).toMatch(
          extensions.every(({ macro }) => own.includes(macro)) ? /^5$/ : /lacks/,
        );
    });

    test.runIf(isInstalled('qemu-x86_64')).each([
      ['x86-64-v4+vnni', 'Haswell', /built for x86-64-v4\+vnni, and this processor lacks avx512f/],
      ['x86-64-v3+vnni', 'Haswell', /lacks avxvnni/],
      ['x86-64-v3', 'Nehalem', /lacks avx/],
      ['x86-64-v3', 'Haswell', /^5$/],
    ])('built for %s, on %s', async (cpu, processor, printed) =>
      expect(await printedAt(cpu, ['qemu-x86_64', '-cpu', processor])).toMatch(printed),
    );
  });

  test.runIf(isInstalled('aarch64-linux-gnu-gcc')).each([
    ['cortex-a53', 'armv8-a'],
    ['neoverse-v1', 'armv8.2-a+dotprod'],
  ])('for a %s it uses only %s', async (processor, name) => {
    vi.stubEnv('CC', 'aarch64-linux-gnu-gcc');
    vi.stubEnv('CFLAGS', `-mcpu=${processor}`);
    const { level, command } = await findToolchain();
    expect([level.name, command.filter((option) => option.startsWith('-m'))]).toEqual([name, [`-march=${name}`]]);
    expect((await toModule(model, { target: 'native' })).get('model.node').length).toBeGreaterThan(0);
  });
});
