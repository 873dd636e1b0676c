// Files that other tools have rewritten or renamed.
import { test } from 'vitest';
import { load, runReference } from '../../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../../support/cases.ts';
import { filesIn, folderOf } from '../../support/files.ts';

const { 'model-symbol.json': symbol, 'model-0000.params': params } = filesIn(fixture('mxnet', 'fused_gru'));

async function expectReads(source) {
  const model = await load(source);
  await expectCaseResults(readCase('mxnet', 'fused_gru'), (feeds) => runReference(model, feeds));
}

test.each([...Object.keys(JSON.parse(symbol)), 'comment'])('a symbol that starts with %s', async (key) => {
  const text = JSON.stringify({ [key]: 'long '.repeat(2000), ...JSON.parse(symbol) });
  const at = folderOf({ 'net.json': text, 'net-0000.params': params });
  for (const source of [at('net.json'), at()]) await expectReads(source);
});

test.each([
  ['NET-SYMBOL.JSON', 'NET-0010.PARAMS'],
  ['Net-Symbol.json', 'net-0010.params'],
])('the names %s and %s', async (symbolName, paramsName) => {
  const at = folderOf({ [symbolName]: symbol, [paramsName]: params, 'NET-0002.PARAMS': 'an earlier epoch' });
  for (const name of [symbolName, paramsName, 'NET', '']) await expectReads(at(name));
});
