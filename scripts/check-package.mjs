// Installs the package outside the checkout, from `npm pack` and from a git URL, and uses it as a stranger would.
//
//   npm run check:package [-- --no-git]
//
// The git URL gives the last commit, and not the working tree. $NEWEST_NODE names a second Node to try, and
// otherwise micromamba fetches conda-forge's.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { lstatSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { build } from 'rolldown';
import { checkout, install, pack, run, scratch } from './installed.mjs';

const MAX_BYTES = 10e6;
const VERSION_MILLISECONDS = 100;
const INSTALL_SCRIPTS = ['preinstall', 'install', 'postinstall'];
const COMMAND = 'node_modules/.bin/unspool';

const { values: flags } = parseArgs({ options: { 'no-git': { type: 'boolean' } } });

function checkContents(project) {
  const folder = join(project, 'node_modules');
  const files = readdirSync(folder, { recursive: true }).map((path) => join(folder, path));
  for (const file of files) {
    assert.doesNotMatch(file, /\.(node|gyp|so|dylib|dll|exe)$/, `${file} is native`);
    const { scripts = {} } = basename(file) === 'package.json' ? JSON.parse(readFileSync(file, 'utf8')) : {};
    assert.ok(!INSTALL_SCRIPTS.some((name) => name in scripts), `${file} has an install script`);
  }
  const bytes = files.reduce((sum, file) => sum + lstatSync(file).size, 0);
  assert.ok(bytes < MAX_BYTES, `it takes ${bytes} bytes`);
  console.log(`  ${(bytes / 1e6).toFixed(1)} MB with its dependencies, with no install script and nothing native`);
}

function checkTypes(project) {
  const tsc = [join(checkout, 'node_modules/typescript/bin/tsc'), '--noEmit', '--strict', '--target', 'es2022'];
  run(project, process.execPath, ...tsc, '--module', 'node16', 'types.mts', 'types.cts');
  run(project, process.execPath, ...tsc, '--module', 'esnext', '--moduleResolution', 'bundler', 'types.mts');
  console.log('  its types resolve under node16 and bundler, without @types/node');
}

/** Any warning is a fault, such as an import from Node that cannot be resolved. */
async function bundleForBrowser(project) {
  writeFileSync(join(project, 'library.mjs'), "export { compile, load } from 'unspool';");
  await build({
    input: join(project, 'library.mjs'),
    platform: 'browser',
    onwarn: ({ message }) => assert.fail(message),
    output: { dir: join(project, 'web') },
  });
  writeFileSync(join(project, 'web/package.json'), '{ "type": "module" }');
}

/** An int32 tensor of one row. */
function npyOf(values) {
  const header = `${`{'descr': '<i4', 'fortran_order': False, 'shape': (1, ${values.length}), }`.padEnd(117)}\n`;
  const data = Buffer.from(Int32Array.from(values).buffer);
  return Buffer.concat([
    Buffer.from(`\x93NUMPY\x01\0${String.fromCharCode(header.length)}\0${header}`, 'latin1'),
    data,
  ]);
}

function checkMainJob(project, node) {
  const unspool = (line) => run(project, node, COMMAND, ...line.split(' '));
  writeFileSync(join(project, 'text.npy'), npyOf(Buffer.from('NOV 9, 1989')));
  unspool('convert dates -o dates.onnx');
  unspool('compile dates -o module');
  assert.match(unspool('run dates.onnx --input text=text.npy'), /1 9 8 9 1 1 0 9/);
  unspool('view dates -o dates.html');
  assert.match(readFileSync(join(project, 'dates.html'), 'utf8'), /LSTM/);
  run(project, node, 'use.mjs');
  console.log(`  the command, the library and unspool/ort work on Node ${run(project, node, '--version')}`);
}

/** A busy machine can be any amount slower, so a miss fails only where bare Node starts in half the time allowed. */
function checkStartUp(project) {
  const time = (...args) => {
    const start = performance.now();
    run(project, process.execPath, ...args);
    return performance.now() - start;
  };
  const pairs = Array.from({ length: 11 }, () => [time(COMMAND, '--version'), time('--eval', '0')]);
  const [ours, bare] = [0, 1].map((i) => Math.round(Math.min(...pairs.map((pair) => pair[i]))));
  console.log(`  --version takes ${ours} ms at best, and Node alone ${bare} ms`);
  assert.ok(ours < Math.max(VERSION_MILLISECONDS, 2 * bare), '--version is too slow');
}

function newestNode() {
  if (process.env.NEWEST_NODE) return process.env.NEWEST_NODE;
  if (spawnSync('micromamba', ['--version']).status !== 0) return undefined;
  const prefix = join(scratch, 'node');
  run(scratch, 'micromamba', 'create', '--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge', 'nodejs');
  return join(prefix, 'bin/node');
}

async function check(name, specifier) {
  console.log(`From ${name}:`);
  const project = install(name, specifier);
  checkContents(project);
  assert.match(run(project, COMMAND, '--version'), /^\d+\.\d+\.\d+/);
  await bundleForBrowser(project);
  checkMainJob(project, process.execPath);
  return project;
}

const project = await check('npm pack', pack());
checkTypes(project);
checkStartUp(project);
const newest = newestNode();
if (newest) checkMainJob(project, newest);
else console.log('  SKIPPED: the newest Node, since micromamba is absent and $NEWEST_NODE is not set');

if (!flags['no-git']) await check('a git URL', `git+${pathToFileURL(checkout)}`);
