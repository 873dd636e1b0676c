// Follows docs/transformers.md in a Vite app, and holds the results to the stock package's in Node.
import { env, pipeline } from '@huggingface/transformers';
import { expect, test } from 'vitest';
import { GUIDE, transformersProject, writeFiles } from '../support/transformers.ts';
import { INDEX, outcomeOf } from './models.ts';
import { VITE_MODES } from './support.ts';

/** The models come from the page's own server. What the guide's program prints is the outcome. */
const START = `import { env } from '@huggingface/transformers';
  Object.assign(env, { allowLocalModels: true, allowRemoteModels: false });
  const workers = [];
  globalThis.Worker = class extends Worker {
    constructor(...args) {
      super(...args);
      this.addEventListener('message', () => workers.includes(this) || workers.push(this));
    }
  };
  const foreign = [];
  env.fetch = (url, ...rest) => {
    if (new URL(url, location).origin === location.origin) return fetch(url, ...rest);
    foreign.push(String(url));
    return Promise.reject(new Error('there is no network'));
  };
  console.log = (printed) => (globalThis.outcome = { vectors: JSON.parse(printed), workers: workers.length, foreign });`;

test.each(Object.keys(VITE_MODES))('%s', async (mode) => {
  const { at } = transformersProject('public/models');
  const files = {
    'package.json': '{ "type": "module" }',
    'vite.config.js': GUIDE['vite.config.js'],
    'index.html': INDEX,
    'start.js': START,
    'main.js': `import './start.js';\n${GUIDE['main.js']}`,
  };
  writeFiles(at, Object.entries(files));
  Object.assign(env, { localModelPath: at('public/models'), allowRemoteModels: false });
  const embed = await pipeline('feature-extraction', 'Xenova/all-MiniLM-L6-v2', { dtype: 'fp32' });
  const stock = await embed(['Hello there', 'Good morning'], { pooling: 'mean', normalize: true });
  const vectors = stock.tolist().map((vector) => vector.map((value) => expect.closeTo(value, 5)));
  expect(await outcomeOf(await VITE_MODES[mode](at))).toEqual({ vectors, workers: 1, foreign: [] });
});
