// Each departure is still there, and is counted as one. Once it is mended, its entry and its sentence in the manual go.
import { afterAll, expect, test } from 'vitest';
import { DEPARTURES } from './departures.mjs';
import { parseGraph } from './graph/text.mjs';
import { Sandbox } from './sandbox.mjs';

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

test.each(DEPARTURES)('$reason', async ({ reason, example, form }) => {
  const { value } = await sandbox.call('check', parseGraph(example), [form]);
  expect(value).toMatchObject([{ outcome: 'departs', reason }]);
});
