// What the manual refers to exists, and what the product has is in the manual.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { describe, expect, test } from 'vitest';
import { program } from '../../src/cli/program.ts';
import * as library from '../../src/node/index.ts';
import { FORMAT_NAMES } from '../../src/pipelines/read/formats.ts';
import { blocksOf, commandsIn, PAGES, proseOf } from './pages.ts';

const SOURCES = readdirSync('src', { recursive: true }).map((path) => `/${path.replaceAll(sep, '/')}`);

const matches = (text, pattern) => [...text.matchAll(pattern)].map(([, first]) => first);
const flagsOf = ({ options }) => options.flatMap(({ short, long }) => [short ?? [], long].flat());
const commandNamed = (name) => program.commands.find((command) => command.name() === name);
/** The flags that some text has as code. */
const flagsIn = (text) => matches(text, /`([^`]+)`/g).flatMap((code) => code.match(/(?<!\S)--?[a-z][\w-]*/g) ?? []);

/** As GitHub makes them. */
const anchorsOf = (page) =>
  matches(proseOf(page), /^#+ (.*)/gm).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

describe.each(PAGES)('%s', (page) => {
  test('its links resolve', () => {
    const broken = matches(proseOf(page), /\]\((?!https?:)([^)]+)\)/g).filter((link) => {
      const [path, anchor] = link.split('#');
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
    });
    expect(broken).toEqual([]);
  });

  test('the files and scripts that it names exist', () => {
    const text = page === 'docs/extending.md' ? proseOf(page) : readFileSync(page, 'utf8');
    const paths = matches(text, /[ `]((?:src|test|scripts|record|bench|examples)\/[\w./-]*\w)(?![\w./-]*[*{<])/g);
    expect(
      paths.filter((path) => !/\/out\b/.test(path) && !existsSync(path) && !existsSync(`${path}.test.ts`)),
    ).toEqual([]);
    const { scripts } = JSON.parse(readFileSync('package.json', 'utf8'));
    expect(matches(text, /npm run ([\w:]+)/g).filter((name) => !(name in scripts))).toEqual([]);
  });

  test('the source files that it names by the ends of their paths exist', () => {
    const named = matches(proseOf(page), /`([\w/-]+\.ts)`/g);
    expect(named.filter((path) => !existsSync(path) && !SOURCES.some((file) => file.endsWith(`/${path}`)))).toEqual([]);
  });

  test('its commands take the flags that it gives them', () => {
    for (const { args } of blocksOf(page).flatMap(commandsIn))
      expect(flagsOf(commandNamed(args[0]) ?? program)).toEqual(
        expect.arrayContaining(args.filter((word) => /^-./.test(word) && word !== '--help')),
      );
  });
});

test.each(program.commands.map((command) => command.name()))(
  'docs/cli.md has the flags of %s, and no others',
  (name) => {
    const sections = proseOf('docs/cli.md').split(/^## /m);
    const section = (title) => sections.find((text) => text.startsWith(`${title}\n`));
    const command = commandNamed(name);
    const common = name === 'ui' ? '' : section('Reading the model') + section('Messages');
    const shared =
      common +
      (flagsOf(command).includes('--quantize') ? section('Quantising') + section('Sound, pictures and tables') : '');
    const documented = flagsIn(section(name) + shared);
    const hidden = flagsOf({ options: command.options.filter((option) => option.hidden) });
    expect(flagsOf(command).filter((flag) => !documented.includes(flag) && !hidden.includes(flag))).toEqual([]);
    // Most of the hidden ones are tf2onnx's.
    expect([...documented, ...flagsIn(proseOf('docs/tensorflow.md'))]).toEqual(expect.arrayContaining(hidden));
    const tabled = flagsIn(matches(section(name) + shared, /^\|(.*?)\|/gm).join(' '));
    expect(flagsOf(command)).toEqual(expect.arrayContaining(tabled));
  },
);

test('docs/library.md has every export, and docs/formats.md every format', () => {
  const absentFrom = (page, names) =>
    names.filter((name) => !new RegExp(`\`(await )?${name}[\`(]`).test(proseOf(page)));
  expect(absentFrom('docs/library.md', Object.keys(library))).toEqual([]);
  expect(absentFrom('docs/formats.md', FORMAT_NAMES)).toEqual([]);
});
