// What the build leaves in dist/: whose code each bundle holds, and what the command loads before it has work.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

/** For each library, a text of its code that minifying leaves, and one of its licence. */
const LIBRARIES = {
  fflate: { code: 'invalid length/literal', licence: 'Arjun Barrett' },
  '@bufbuild/protobuf': { code: 'illegal tag: field no', licence: 'Buf Technologies' },
};

const read = (path) => readFileSync(path, 'utf8');
const scriptsIn = (folder) =>
  readdirSync(folder)
    .filter((name) => /\.c?js$/.test(name))
    .map((name) => join(folder, name));
/** What a script imports before it runs. */
const importsOf = (path) => [...read(path).matchAll(/\bimport(?:[\w\s{},*$]*from)?"([^"]+)"/g)].map(([, name]) => name);
const librariesIn = (folder) =>
  Object.keys(LIBRARIES).filter((name) => scriptsIn(folder).some((path) => read(path).includes(LIBRARIES[name].code)));

test('package.json declares each library that the package imports or holds', () => {
  const imported = scriptsIn('dist/lib')
    .flatMap(importsOf)
    .filter((name) => !/^(node:|\.)/.test(name));
  const held = [...read('dist/lib/NOTICES.txt').matchAll(/^(\S+) [\d.]+: /gm)].map(([, name]) => name);
  const { dependencies, devDependencies } = JSON.parse(read('package.json'));
  expect(new Set(imported)).toEqual(new Set(Object.keys(dependencies)));
  // Installing those that it holds as well would take the package past 10 MB. Some come with another.
  const { packages } = JSON.parse(read('package-lock.json'));
  expect(held.filter((name) => !(`node_modules/${name}` in packages))).toEqual([]);
  const direct = held.filter((name) => name in devDependencies);
  expect(direct).toEqual(expect.arrayContaining(['@huggingface/hub', 'fflate', '@bufbuild/protobuf']));
});

test.each(['dist/lib', 'dist/ort/bundle', 'dist/site'])('%s has the notices of the libraries in it', (folder) => {
  expect(librariesIn(folder)).toEqual(Object.keys(LIBRARIES));
  const notices = read(join(folder, 'NOTICES.txt'));
  for (const { licence } of Object.values(LIBRARIES)) expect(notices).toContain(licence);
  expect(notices).toContain(read('scripts/licenses/Apache-2.0.txt'));
  expect(notices).toContain(read('LICENSE'));
  const holdsAny = (text) => Object.values(LIBRARIES).some(({ code }) => text.includes(code));
  for (const text of scriptsIn(folder).map(read).filter(holdsAny)) expect(text).toMatch(/^\/\*!.*NOTICES\.txt/);
});

test('the viewer, which travels inside a page, starts with its notices', () => {
  const [banner] = read('dist/viewer/viewer.js').split('*/');
  expect(banner).toContain(read('LICENSE'));
  for (const name of librariesIn('dist/viewer')) expect(banner).toContain(LIBRARIES[name].licence);
});

test('the command parses its arguments without loading the compiler', () => {
  const loaded = new Set(
    scriptsIn('dist/lib').filter((path) => /program-/.test(path) && /"commander"/.test(read(path))),
  );
  expect(loaded.size).toBe(1);
  for (const path of loaded)
    for (const chunk of importsOf(path)) if (chunk.startsWith('.')) loaded.add(join(dirname(path), chunk));
  expect(loaded.size).toBeGreaterThan(1);
  expect([...loaded].map(read).join('').length).toBeLessThan(100_000);
});
