// What users rely on. After a change that you mean, `npm run interface` records it.
import { expect, test } from 'vitest';
import { program } from '../../src/cli/program.ts';
import { describeEntries } from './declarations.ts';

const library = () =>
  describeEntries({
    'unspool exports:': 'dist/lib/types/api/index.d.ts',
    'and in Node:': 'dist/lib/types/node/index.d.ts',
  });
const ort = () => describeEntries({ 'unspool/ort exports:': 'dist/lib/types/ort/index.d.ts' });

test("the library's types", () => expect(library()).toMatchFileSnapshot('library.txt'));

test("unspool/ort's types", () => expect(ort()).toMatchFileSnapshot('ort.txt'));

test('no type reaches the IR', () => {
  expect((library() + ort()).match(/^(class|interface) (Region|Node|Value|Model)\b/gm)).toBeNull();
});

function describeOption({ flags, mandatory, argChoices, defaultValue, hidden }) {
  const traits = [
    mandatory && 'required',
    argChoices?.join(' | '),
    defaultValue !== undefined && `default ${defaultValue}`,
    hidden && 'not in --help',
  ];
  return [flags, ...traits.filter(Boolean)].join('; ');
}

test("the commands' flags", () => {
  const lines = program.commands.flatMap((command) => [
    `${command.name()} ${command.usage()}`,
    ...command.options.map((option) => `${command.name()} ${describeOption(option)}`),
  ]);
  return expect(`${lines.sort().join('\n')}\n`).toMatchFileSnapshot('flags.txt');
});
