// What the benchmark needs beyond the repository. Each thing is made on first use, and kept in out/bench.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const FOLDER = fileURLToPath(new URL('../out/bench', import.meta.url));
const LITERT_JS = '@litertjs/core@2.5.3';

export const ownFile = (name) => fileURLToPath(new URL(name, import.meta.url));

/** What it prints is shown only if it fails. */
export const runTool = (program, ...args) => execFileSync(program, args, { stdio: 'pipe', maxBuffer: 2 ** 26 });

/** The path of a file or a folder, which `make` writes unless it is there. One that was cut short does not count. */
export async function supply(name, make) {
  const path = join(FOLDER, name);
  if (existsSync(path)) return path;
  console.error(`making ${path}`);
  mkdirSync(FOLDER, { recursive: true });
  await make(`${path}.part`);
  renameSync(`${path}.part`, path);
  return path;
}

export const download = (name, url) =>
  supply(name, async (path) => {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`${url} gives status ${response.status}`);
    writeFileSync(path, new Uint8Array(await response.arrayBuffer()));
  });

/** A Python that has requirements.txt: `$BENCH_PYTHON`, or else one of our own. */
export async function python() {
  if (process.env.BENCH_PYTHON) return process.env.BENCH_PYTHON;
  const environment = await supply('python', (path) => {
    runTool('python3', '-m', 'venv', '--clear', path);
    runTool(join(path, 'bin/python'), '-m', 'pip', 'install', '--quiet', '-r', ownFile('requirements.txt'));
  });
  return join(environment, 'bin/python');
}

/** The folder with LiteRT.js's packages. */
export async function liteRtForPages() {
  const install = (path) => runTool('npm', 'install', '--prefix', path, '--ignore-scripts', '--silent', LITERT_JS);
  return join(await supply('litert', install), 'node_modules/@litertjs');
}
