// The example that streams in an AudioWorklet.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { test } from 'vitest';
import { load, toModule } from '../../src/node/index.ts';
import { scratchFolder } from '../support/onnx.ts';
import { openFolder, soon } from './support.ts';

test('it hears the keys that are pressed', async () => {
  const at = scratchFolder();
  cpSync('examples/tones', at(), { recursive: true });
  mkdirSync(at('out'), { recursive: true });
  const model = await load(at('tones.keras'), { stream: true });
  for (const [name, content] of await toModule(model, { singleFile: true })) writeFileSync(at('out', name), content);
  const page = await openFolder(at());
  const keys = '1234567899*0#';
  for (const name of keys) await page.getByRole('button', { name }).click();
  await soon(() => page.getByLabel('Heard').textContent()).toBe(keys);
});
