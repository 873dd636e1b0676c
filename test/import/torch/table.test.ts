import { strFromU8 } from 'fflate';
import { expect, test } from 'vitest';
import { ROWS } from '../../../src/import/torch/aten/table.ts';
import { operatorNamed } from '../../../src/import/torch/exported/names.ts';
import { CONVERSIONS } from '../../../src/import/torch/script/builtins.ts';
import { load } from '../../../src/node/index.ts';
import { archivesOf, membersOf } from './support.ts';

const ARCHIVES = ['pytorch', 'pytorch-state', 'pytorch-compiled'].flatMap(archivesOf);

test('a recorded case runs every row', async () => {
  const unused = new Set(ROWS);
  for (const row of ROWS) {
    const { build } = row;
    row.build = (args) => {
      unused.delete(row);
      return build(args);
    };
  }
  for (const { path, options } of ARCHIVES) await load(path, options);
  expect([...unused].map(({ names, parameters }) => `${names[0]}(${parameters})`)).toEqual([]);
}, 120_000);

test('a recorded case calls every name', () => {
  const texts = ARCHIVES.flatMap(({ path }) =>
    Object.entries(membersOf(path)).flatMap(([name, bytes]) => (/\.(py|json)$/.test(name) ? strFromU8(bytes) : [])),
  );
  const calls = texts.flatMap((text) => [
    ...[...text.matchAll(/"target": "([^"]*)"/g)].map(([, target]) => operatorNamed(target)),
    ...[...text.matchAll(/\b(?:torch|ops\.(\w+))\.(\w+)\(/g)].map(([, space, name]) =>
      space ? `${space}::${name}` : name,
    ),
    ...[...CONVERSIONS].flatMap(([builtin, name]) => (new RegExp(`\\b${builtin}[(,]`).test(text) ? name : [])),
  ]);
  // TorchScript prints these two as Python's own syntax.
  const called = new Set(
    [...calls, '__getitem__', 'dict'].flatMap((name) => [name, name.replace(/^(.*[^_])_$/, '$1')]),
  );
  expect([...new Set(ROWS.flatMap(({ names }) => names))].filter((name) => !called.has(name)).join(' ')).toBe('');
});

test('the archives hold no path', () => {
  for (const { path } of [...ARCHIVES, ...archivesOf('pytorch-refused')]) {
    for (const [name, bytes] of Object.entries(membersOf(path)))
      expect(strFromU8(bytes, true), name).not.toMatch(/site-packages|File \\?"|\/\w+\/\w+\.py/);
  }
});
