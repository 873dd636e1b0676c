import { expect, test } from 'vitest';
import { compile, inspect, load, toHtml, toOnnx } from '../../src/node/index.ts';

test('a path, or a promise that was not awaited, is not taken for a model', async () => {
  const pending = load('examples/pitch/pitch.keras');
  for (const wrong of [pending, 'examples/pitch/pitch.keras', undefined]) {
    for (const call of [compile, toOnnx]) await expect(call(wrong)).rejects.toMatchObject({ code: 'usage' });
    expect(() => inspect(wrong)).toThrow('await load');
  }
  await expect(toHtml(await pending)).rejects.toThrow('toDiagram');
});
