// The properties that a compiled module may shorten: those that the runtime declares, and that nothing else can know.
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { runInNewContext } from 'node:vm';
import { parseSync } from 'rolldown/utils';

const RUNTIME = new URL('../src/runtime/', import.meta.url);

/** Their types are those that users see, or are written as JSON. */
const PUBLIC = [
  'tensors.ts',
  'runner.ts',
  'stream/stream.ts',
  'stream/snapshot.ts',
  'webgpu/types.ts',
  'webgpu/plan.ts',
  'sound/layout.ts',
];

/** These deal with the host: files, workers, addons, WebGPU and errors. Every property that they name stays. */
const facesHost = (path) => /^(load\b|webgpu.device\.ts|errors\.ts)/.test(path);

const parse = (url) => parseSync(fileURLToPath(url), readFileSync(url, 'utf8')).program;

/** The properties that some syntax names, in nodes of these types. */
function* propertiesIn(node, types) {
  if (!node || typeof node !== 'object') return;
  const name = node.key ?? node.property;
  if (name?.type === 'Identifier' && !node.computed && types.test(node.type)) yield name.name;
  for (const child of Object.values(node)) yield* propertiesIn(child, types);
}

const namedIn = (url) => [...propertiesIn(parse(url), /./)];
const typedIn = (url) => [...propertiesIn(parse(url), /Signature$/)];
const declaredIn = (url) => [...propertiesIn(parse(url), /(Signature|Definition)$/)];

/** A manifest is written as JSON. Its types lie in manifest.ts, and in what that imports. */
function manifestFiles() {
  const own = new URL('manifest.ts', RUNTIME);
  const imports = parse(own).body.filter(({ type }) => type === 'ImportDeclaration');
  return [own, ...imports.map(({ source }) => new URL(source.value, own))];
}

/** Those of the language's own objects. */
function builtIn() {
  const objects = new Set([runInNewContext('globalThis')]);
  const names = [];
  for (const object of objects) {
    const own = Object.getOwnPropertyDescriptors(object);
    names.push(...Object.keys(own));
    for (const next of [Object.getPrototypeOf(object), ...Object.values(own).map(({ value }) => value)])
      if (next === Object(next)) objects.add(next);
  }
  return names;
}

export function internalProperties() {
  const paths = readdirSync(RUNTIME, { recursive: true }).filter((path) => path.endsWith('.ts'));
  const urlOf = (path) => new URL(path, RUNTIME);
  const known = new Set([
    ...builtIn(),
    ...paths.filter(facesHost).map(urlOf).flatMap(namedIn),
    ...[...PUBLIC.map(urlOf), ...manifestFiles()].flatMap(typedIn),
  ]);
  return [...new Set(paths.map(urlOf).flatMap(declaredIn))].filter((name) => !known.has(name));
}
