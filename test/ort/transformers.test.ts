// Follows docs/transformers.md in Node, and holds the results to the stock package's.
import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { hasCompiler } from '../backend/native/support.ts';
import { GUIDE, transformersProject, writeFiles } from '../support/transformers.ts';
import { useScratchCache } from './support.ts';

useScratchCache();

const WRITING = `import { pipeline } from '@huggingface/transformers';
  const write = await pipeline('text-generation', 'tiny/writer', { dtype: 'fp32' });
  console.log(JSON.stringify(await write('good morning sun', { max_new_tokens: 9, repetition_penalty: 3 })));
  await write.dispose();`;

/** It finds its models in the package's own folder, and is told that the network has none. */
const OFFLINE = 'globalThis.fetch = async () => new Response(null, { status: 404 });';

function outcomes(install) {
  const { at, link } = transformersProject('node_modules/@huggingface/transformers/models');
  const programs = { 'main.js': GUIDE['main.js'], 'write.js': WRITING };
  writeFiles(at, Object.entries({ ...programs, 'offline.js': OFFLINE, 'package.json': '{ "type": "module" }' }));
  install(at, link);
  const run = (name) =>
    execFileSync(process.execPath, ['--import', './offline.js', name], { cwd: at(), encoding: 'utf8' });
  return Object.keys(programs).map((name) => JSON.parse(run(name)));
}

test.for(['unspool/ort', 'unspool/ort/native'])('transformers.js on %s', (entry, { skip }) => {
  skip(entry.endsWith('native') && !hasCompiler);
  const [stockVectors, stockText] = outcomes((_, link) => link('onnxruntime-node'));
  const [vectors, text] = outcomes((at, link) => {
    const index = GUIDE['ort/index.js'].replace('unspool/ort/native', entry);
    writeFiles(at, Object.entries({ 'ort/index.js': index, 'ort/package.json': GUIDE['ort/package.json'] }));
    // This is what npm makes of it.
    for (const [name, place] of Object.entries(JSON.parse(GUIDE['package.json']).dependencies))
      link(name, at(place.replace('file:', '')));
  });
  expect(vectors.flat()).toHaveLength(16);
  expect(vectors).toEqual(stockVectors.map((vector) => vector.map((value) => expect.closeTo(value, 5))));
  expect(stockText[0].generated_text.split(' ').length).toBeGreaterThan(8);
  expect(text).toEqual(stockText);
});
