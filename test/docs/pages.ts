// The manual's pages, their code blocks, and the running of those.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { expect } from 'vitest';

const FENCED = /^```(\w*)\n([\s\S]*?)^```$/gm;

export const PAGES = [
  'README.md',
  'examples/README.md',
  'record/README.md',
  ...readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];

export const proseOf = (page) => readFileSync(page, 'utf8').replace(FENCED, '');

export const blocksOf = (page) =>
  [...readFileSync(page, 'utf8').matchAll(FENCED)].map(([, language, code]) => ({ language, code }));

/** The calls of `unspool` in a block. In a console block, each has the lines that it is shown to print. */
export function commandsIn({ language, code }) {
  const entries = language === 'console' ? code.split(/^\$ /m) : language === 'sh' ? code.split('\n') : [];
  return entries.flatMap((entry) => {
    const [line, ...printed] = entry.trimEnd().split('\n');
    const call = /^(?:npx )?unspool (.*?)( +#.*)?$/.exec(line)?.[1];
    return call ? { args: call.match(/'.*?'|\S+/g).map((word) => word.replaceAll("'", '')), printed } : [];
  });
}

/** Runs Node, which must succeed and print those lines. `…` stands for anything. */
export function expectRun(cwd, args, printed = []) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd, encoding: 'utf8' });
  expect(status, `${args.join(' ')}\n${stdout}${stderr}`).toBe(0);
  for (const part of printed.flatMap((line) => line.split('…'))) expect(stderr + stdout).toContain(part);
}
