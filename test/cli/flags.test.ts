import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Notices } from '../../src/base/notices.ts';
import { OPTION_NAMES, option } from '../../src/base/option-names.ts';
import { flagOf, reportWithFlags, withFlags } from '../../src/cli/flags.ts';
import { program } from '../../src/cli/program.ts';
import { parseShape } from '../../src/pipelines/flags/notation.ts';
import { SECTIONS } from '../../src/web/page/sections.ts';
import { readCase } from '../support/cases.ts';
import { COMMAND, folderOf, shellIn } from '../support/files.ts';
import { node, onnxFile, onnxGraph } from '../support/onnx.ts';

const flagsIn = (text) => text.match(/(?<![-\w])--[a-z][\w-]*/g) ?? [];
const FLAGS = new Set(flagsIn(readFileSync('test/interface/flags.txt', 'utf8')));

test('no flag is spelt below cli/', () => {
  const files = readdirSync('src', { recursive: true }).filter((path) => /^(?!cli\b).*\.(ts|html)$/.test(path));
  const spelt = files.flatMap((file) =>
    flagsIn(readFileSync(join('src', file), 'utf8')).flatMap((flag) => (FLAGS.has(flag) ? `${file}: ${flag}` : [])),
  );
  expect(FLAGS).toContain('--shape');
  expect(spelt).toEqual([]);
});

test.each(OPTION_NAMES)('%s is an option of the library, and has a flag', (name) => {
  expect(readFileSync('test/interface/library.txt', 'utf8')).toContain(` ${name.split('.').at(-1)}?:`);
  expect(FLAGS).toContain(flagOf(name));
});

test.each([
  [option('resetState'), '`resetState`', '--reset-state'],
  [option('target', 'c'), "`target: 'c'`", '--target c'],
  [option('rewrites.stopAfter', 0), '`rewrites.stopAfter: 0`', '--stop-after 0'],
  [option('inputs', ['a:0', 'b']), "`inputs: ['a:0', 'b']`", '--inputs a:0,b'],
  [option('shapes', { 'x:0': [1, 'T', '…'] }), "`shapes: { 'x:0': [1, 'T', …] }`", '--shape x:0=1,T,…'],
  [option('timeAxes', { a: 1, b: 'AXIS' }), '`timeAxes: { a: 1, b: AXIS }`', '--time-axis a=1 --time-axis b=AXIS'],
])('%s', (mention, library, command) => {
  expect(mention).toBe(library);
  expect(withFlags(`Give ${mention}.`)).toBe(`Give ${command}.`);
});

test.each(["it's", 'a` `dims`', 'a\\x27', '{ b: [1] }', ':', ''])('the name %j stays as it is', (name) => {
  expect(withFlags(option('pins', { [name]: 1 }))).toBe(`--pin ${name}=1`);
});

test("a report's sentences are respelt, and the model's own text is not", () => {
  const text = option('dims');
  const own = { inputs: [{ name: text }], metadata: { hint: text } };
  const report = { ...own, obstacles: { read: [{ reason: `'${text}' is open`, hint: text }] } };
  expect(reportWithFlags(report)).toEqual({
    ...own,
    obstacles: { read: [{ reason: `'${text}' is open`, hint: '--dim' }] },
  });
});

test.each([[[]], [['--json']]])('inspect %j says in flags why a loop is no GRU', (more) => {
  const { path } = readCase('recurrences', 'mask-right-padded');
  const shapes = ['--shape', 'x:0=B,T,2', '--shape', 'mask:0=B,T', '--outputs', 'y0:0', '--quiet'];
  const printed = execFileSync(COMMAND[0], [COMMAND[1], 'inspect', path, ...shapes, ...more], { encoding: 'utf8' });
  expect(printed).toContain('(--assume-right-padded says');
  expect(printed).not.toContain('`');
});

test('a code to accept that is in no list is a wrong call', () => {
  expect(() => new Notices({ accept: 'random-seed' })).toThrow(
    expect.objectContaining({ code: 'usage', hint: "Give `accept: ['random-seed']`." }),
  );
});

const LIKE_OPTIONS = ['`dims`', 'a `dims` b', "it's (`pins`)", 'a `dims: '];

test.each(LIKE_OPTIONS)('a sentence that quotes %j is respelt around it', (name) => {
  const sentence = (mention) => `node '${name}' (Neg): a setting's size is open: give ${mention} for '${name}'`;
  expect(withFlags(sentence(option('dims')))).toBe(sentence('--dim'));
});

test.each(LIKE_OPTIONS)('every command prints the name %j as it is', (name) => {
  const fileOf = (type) => {
    const graph = onnxGraph(`x: ${type}`, [], 'y');
    const neg = { ...node('y = Neg(x)'), name, input: [name] };
    return onnxFile({ ...graph, input: [{ ...graph.input[0], name }], node: [neg] });
  };
  const shell = shellIn(folderOf({ 'open.onnx': fileOf('float32'), 'fixed.onnx': fileOf('float32[2]') }));
  expect(shell('unspool convert fixed.onnx -o o.onnx').stderr).toContain(`input   ${name}`);
  const calls = ['convert open.onnx -o o.onnx', 'inspect open.onnx', 'view open.onnx -o o.svg'];
  const { stdout } = shell(calls.map((call) => `unspool ${call} --json; echo ---`).join(';'));
  for (const printed of stdout.split('---\n', calls.length)) expect(printed).toContain(`--shape ${name}=N,A`);
});

/** What the page leaves out, and why. */
const NOT_ON_THE_PAGE = {
  'the browser says where a file goes': ['--output', '--port', '--save'],
  'the page shows these itself, or has no terminal for them': ['--json', '--quiet', '--verbose', '--emit'],
  'they are for finding a fault in a rewrite': ['--trace', '--stop-after'],
  "the page's policy lets it run no code but its own": ['--layers'],
  'it is the default': ['--relaxed-simd'],
  'they are for the files that `run` writes, and the page has no `run`': ['--output-rate', '--output-range'],
};

test('the page has a field for every flag of the command, but for these, and no other', () => {
  const fields = SECTIONS.flatMap(({ flags }) => flags);
  const shown = program.commands.flatMap(({ options }) => options.flatMap(({ long, hidden }) => (hidden ? [] : long)));
  const expected = [...fields.map(({ name }) => `--${name}`), ...Object.values(NOT_ON_THE_PAGE).flat()];
  expect([...new Set(shown)].sort()).toEqual(expected.sort());
  expect(new Set(fields.map(({ label }) => label)).size).toBe(fields.length);
});

test.each([
  ['1×60×5', [1, 60, 5]],
  ['1 x 60', [1, 60]],
  ['[1, x, None]', [1, 'x', '?']],
])('the shape %s is read', (text, shape) => {
  expect(parseShape(text)).toEqual(shape);
});
