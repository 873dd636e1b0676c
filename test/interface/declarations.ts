// All that an entry point's types promise, as text: its exports, and every declaration that those lead to.
// Comments, files and namespaces are left out, so that only a change of meaning shows.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAst } from 'rolldown/parseAst';
import { getOrInsert } from '../../src/base/arrays.ts';

const modules = new Map();
const pathFrom = (file, { value }) => join(file, '..', value.replace(/\.ts$/, '.d.ts'));

function parseModule(file) {
  const text = readFileSync(file, 'utf8');
  const module = { text, declared: new Map(), linked: new Map(), exported: new Set(), stars: [] };
  for (const statement of parseAst(text, { lang: 'dts' }, file).body) {
    const { type, source, specifiers = [], declaration = statement } = statement;
    const isExport = type.startsWith('Export');
    if (type === 'ExportAllDeclaration') module.stars.push(pathFrom(file, source));
    for (const { local, imported, exported } of specifiers) {
      const [here, there] = isExport ? [exported.name, local.name] : [local.name, imported?.name];
      if (source || here !== there) module.linked.set(here, [source ? pathFrom(file, source) : file, there]);
      if (isExport) module.exported.add(here);
    }
    if (type === 'ExportDefaultDeclaration') {
      module.linked.set('default', [file, declaration.name]);
      module.exported.add('default');
    }
    const name = (declaration?.declarations?.[0] ?? declaration)?.id?.name;
    if (name) getOrInsert(module.declared, name, () => []).push(declaration);
    if (name && isExport) module.exported.add(name);
  }
  return module;
}

const moduleAt = (file) => getOrInsert(modules, file, () => parseModule(file));
const exportsOf = (file) =>
  new Set([...moduleAt(file).exported, ...moduleAt(file).stars.flatMap((star) => [...exportsOf(star)])]);

/** The declarations of a name, with their files. There are none for a global or a type parameter. */
function resolve(file, name) {
  const { declared, linked, stars } = moduleAt(file);
  if (declared.has(name)) return declared.get(name).map((node) => ({ file, node }));
  if (linked.has(name)) return resolve(...linked.get(name));
  return stars.filter((star) => exportsOf(star).has(name)).flatMap((star) => resolve(star, name));
}

/** `keyof typeof TABLE` promises the table's keys, and nothing of its values. */
const isKeysOfTable = ({ operator, typeAnnotation }) => operator === 'keyof' && typeAnnotation.type === 'TSTypeQuery';

function keysOf(file, table) {
  const [{ node }] = resolve(file, table);
  const { members } = node.declarations[0].id.typeAnnotation.typeAnnotation;
  return members.map(({ key }) => `'${key.name ?? key.value}'`).join(' | ');
}

/** Each name that a declaration uses, as `[file, name]`. */
function* references(file, node) {
  if (typeof node !== 'object' || node === null || isKeysOfTable(node)) return;
  if (node.type === 'TSImportType') yield [pathFrom(file, node.source), node.qualifier.name];
  const used =
    node.typeName ?? node.exprName ?? node.superClass ?? (/Heritage|Implements/.test(node.type) && node.expression);
  if (used) {
    const [outer, inner] = [used.left ?? used.object ?? used, used.right ?? used.property];
    const [target, name] = moduleAt(file).linked.get(outer.name) ?? [];
    yield target && !name ? [target, inner.name] : [file, outer.name];
  }
  for (const child of Object.values(node)) yield* references(file, child);
}

function textOf({ file, node }) {
  const { text, linked } = moduleAt(file);
  const isNamespace = (name) => linked.has(name) && !linked.get(name)[1];
  return text
    .slice(node.start, node.end)
    .replace(/^\s*\/\*\*[\s\S]*?\*\/\n|^\s*#private;\n|^declare |import\(.*?\)\./gm, '')
    .replace(/\b(\w+)\./g, (whole, name) => (isNamespace(name) ? '' : whole))
    .replace(/keyof typeof (\w+)/g, (_, table) => keysOf(file, table))
    .replace(/ +$/gm, '')
    .replace(/^ +/gm, (indent) => indent.slice(indent.length / 2));
}

/** `entries` holds a declaration file for each title. */
export function describeEntries(entries) {
  const found = new Map();
  const visit = (file, name) => {
    for (const declaration of resolve(file, name).filter(({ node }) => !found.has(node))) {
      found.set(declaration.node, textOf(declaration));
      for (const reference of references(declaration.file, declaration.node)) visit(...reference);
    }
  };
  const listed = new Set();
  const lists = Object.entries(entries).map(([title, file]) => {
    const names = [...exportsOf(file)].sort();
    for (const name of names) visit(file, name);
    const lost = [...listed].filter((name) => !names.includes(name)).map((name) => `but not ${name}`);
    const added = names.filter((name) => !listed.has(name));
    for (const name of added) listed.add(name);
    return [`// ${title}`, ...added, ...lost].join('\n//   ');
  });
  const byName = [...new Set(found.values())].map((text) => `${text.match(/\w+/g)[1]}\0${text}`).sort();
  return `${[...lists, ...byName.map((entry) => entry.split('\0')[1])].join('\n\n')}\n`;
}
