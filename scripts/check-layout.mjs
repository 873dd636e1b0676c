// Holds src/ to the layout in docs/architecture.md: imports lead only down the layers, and no folder is a long list.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';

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
  ['cli', 'ort'],
];
/** Within a layer, the first of each pair imports nothing from the second: fusion serves every kind of machine. */
const APART = [[join('compile', 'fuse'), join('compile', 'cpu')]];
const MAX_FILES = 25;
const RELATIVE_IMPORT = /(?:from |import\(?) ?'(\.[^']*)'/g;

const [root = 'src'] = process.argv.slice(2);
const files = readdirSync(root, { recursive: true }).filter((path) => path.endsWith('.ts'));
const topOf = (path) => path.split(sep)[0];
const layerOf = (path) => LAYERS.findIndex((row) => row.includes(topOf(path)));
const faults = [];

for (const file of files) {
  if (layerOf(file) < 0) faults.push(`${file} is in no layer`);
  for (const [, specifier] of readFileSync(join(root, file), 'utf8').matchAll(RELATIVE_IMPORT)) {
    const imported = relative(root, join(root, dirname(file), specifier));
    if (topOf(imported) !== topOf(file) && layerOf(imported) >= layerOf(file))
      faults.push(`${file} imports ${imported}, which is not in a lower layer`);
    if (APART.some(([from, to]) => file.startsWith(from) && imported.startsWith(to)))
      faults.push(`${file} imports ${imported}, which it must not know`);
  }
}
for (const folder of new Set(files.map(dirname))) {
  const count = files.filter((file) => dirname(file) === folder).length;
  if (count > MAX_FILES) faults.push(`${folder} holds ${count} files: group them by their jobs`);
}

for (const fault of faults) console.error(fault);
process.exitCode = Number(faults.length > 0);
