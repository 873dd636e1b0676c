// Folders of files and links for one test, and the command run in them.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { scratchFolder } from './onnx.ts';

export const COMMAND = [process.execPath, resolve('dist/bin/unspool.js')];

/** The files of a recorded model, by their paths in its folder. */
export function filesIn(folder) {
  const isPart = (name) => !/^(case\.json|data\.npz)$/.test(name) && statSync(join(folder, name)).isFile();
  const names = readdirSync(folder, { recursive: true }).filter(isPart);
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name))]));
}

export const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, content]) => [`${folder}/${name}`, content]));

/** A file that is `{ linkTo }` is a link to that path from the top. */
export function folderOf(files) {
  const at = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(at(name)), { recursive: true });
    if (content.linkTo) symlinkSync(relative(dirname(at(name)), at(content.linkTo)), at(name));
    else writeFileSync(at(name), content);
  }
  return at;
}

/** Runs a line of shell, in which `unspool` is the command. */
export const shellIn = (at) => (line) =>
  spawnSync('bash', ['-c', `command=("$@"); unspool() { "\${command[@]}" "$@"; }; ${line}`, 'bash', ...COMMAND], {
    cwd: at(),
    encoding: 'utf8',
  });
