// Holds the code to the layout in docs/architecture.md: imports lead only down the layers, and no folder is a long list.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

/** A folder imports only from the rows above its own. */
const LAYERS = [
  ['base'],
  ['dim', 'codec'],
  ['loop-ir'],
  ['ir'],
  ['ops'],
  ['interp', 'rewrite'],
  ['passes'],
  ['import', 'export'],
  ['runtime'],
  ['compile'],
  ['backend'],
  ['pipelines'],
  ['analysis'],
  ['api'],
  ['node', 'web'],
  ['bundlers', 'cli', 'ort'],
];
/** Within a layer, the first of each pair imports nothing from the second: fusion serves every kind of machine. */
const APART = [[join('compile', 'fuse'), join('compile', 'cpu')]];
const ROOTS = ['src', 'test', 'scripts', 'bench', 'record'];
const MAX_FILES = 25;
const RELATIVE_IMPORT = /(?:from |import\(?) ?'(\.[^']*)'/g;

const codeIn = (folder) => readdirSync(folder, { recursive: true }).filter((path) => /\.(ts|mjs|py)$/.test(path));
const topOf = (path) => path.split(sep)[0];
const layerOf = (path) => LAYERS.findIndex((row) => row.includes(topOf(path)));
const faults = [];

for (const file of codeIn('src')) {
  if (layerOf(file) < 0) faults.push(`${file} is in no layer`);
  for (const [, specifier] of readFileSync(join('src', file), 'utf8').matchAll(RELATIVE_IMPORT)) {
    const imported = join(dirname(file), specifier);
    if (topOf(imported) !== topOf(file) && layerOf(imported) >= layerOf(file))
      faults.push(`${file} imports ${imported}, which is not in a lower layer`);
    if (APART.some(([from, to]) => file.startsWith(from) && imported.startsWith(to)))
      faults.push(`${file} imports ${imported}, which it must not know`);
  }
}
const folders = ROOTS.flatMap((root) => codeIn(root).map((file) => dirname(join(root, file))));
for (const folder of new Set(folders)) {
  const count = folders.filter((each) => each === folder).length;
  if (count > MAX_FILES) faults.push(`${folder} holds ${count} files: group them by their jobs`);
}

for (const fault of faults) console.error(fault);
process.exitCode = Number(faults.length > 0);
