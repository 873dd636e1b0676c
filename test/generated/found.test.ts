// Graphs that unspool once got wrong. A file holds those of one kind, with a blank line between them.
import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, describe, expect, test } from 'vitest';
import { Campaign } from './campaign.mjs';
import { describeFailure } from './failures.mjs';
import { parseGraph } from './graph/text.mjs';
import { Sandbox } from './sandbox.mjs';

const FOLDER = new URL('found/', import.meta.url);
const sandbox = new Sandbox();
afterAll(() => sandbox.close());

describe.each(readdirSync(FOLDER))('%s', (file) => {
  for (const text of readFileSync(new URL(file, FOLDER), 'utf8').split('\n\n')) {
    const title = text.split('\n')[0].slice(2);
    test(title, async () => {
      const campaign = new Campaign(sandbox, (found) => expect.fail(found.unjudged ?? describeFailure(found)));
      await campaign.replay(title, parseGraph(text), process.env.TEST_TARGET === 'native');
      expect(campaign.tally.imported).toEqual({ right: 1 });
    });
  }
});
