// The model that docs/architecture.md follows prints what the page shows.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder } from '../support/onnx.ts';
import { blocksOf } from './pages.ts';

const PROGRAMS = {
  unspool: resolve('dist/bin/unspool.js'),
  wasm2wat: createRequire(import.meta.url).resolve('wabt/bin/wasm2wat'),
};

/** Whole lines, in order. A line that is only `…` stands for any number. */
function patternOf(lines) {
  const parts = lines.map((line) => (line === '…' ? '(.*\\n)*?' : `${line.replace(/\W/g, '\\$&')}\\n`));
  return new RegExp(`^${parts.join('')}$`);
}

test('the walk from file to WebAssembly', () => {
  const at = scratchFolder();
  const blocks = blocksOf('docs/architecture.md');
  writeFileSync(at('layer.pbtxt'), blocks.find(({ language }) => language === 'textproto').code);
  const entries = blocks.flatMap(({ language, code }) => (language === 'console' ? code.split(/^\$ /m).slice(1) : []));
  expect(entries).not.toHaveLength(0);
  for (const entry of entries) {
    const [command, ...shown] = entry.trimEnd().split('\n');
    const [program, ...args] = command.split(' ');
    const options = { cwd: at(), encoding: 'utf8', stdio: 'pipe' };
    expect(execFileSync(process.execPath, [PROGRAMS[program], ...args], options), command).toMatch(patternOf(shown));
  }
});
