// Projects outside the checkout that have installed the package, as a stranger's would have.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const checkout = fileURLToPath(new URL('..', import.meta.url));
export const scratch = mkdtempSync(join(tmpdir(), 'unspool-package-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

// `npm run` hands down this checkout's settings, which a user does not have.
export const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_config_(onnx|omit)/.test(name)),
);

export function run(cwd, program, ...args) {
  const { status, stdout, stderr, error } = spawnSync(program, args, { cwd, env, encoding: 'utf8', timeout: 600_000 });
  assert.equal(status, 0, `${program} ${args.join(' ')}\n${error ?? stdout + stderr}`);
  return stdout.trim();
}

export function install(name, ...specifiers) {
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{ "private": true }');
  run(project, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', ...specifiers);
  cpSync(join(checkout, 'test/package'), project, { recursive: true });
  cpSync(join(checkout, 'examples/dates/saved_model'), join(project, 'dates'), { recursive: true });
  return project;
}

/** The path of a new tarball. */
export const pack = () =>
  join(scratch, run(checkout, 'npm', 'pack', '--silent', '--pack-destination', scratch).split('\n').at(-1));
