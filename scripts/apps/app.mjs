// The app: it reads a date with the example's model.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { env } from '../installed.mjs';

export const ANSWER = '19891109';

/** An expression for a promise of the answer, from one for a promise of the model. */
export const answering = (loading) => `${loading}.then((model) => {
  const data = Int32Array.from('NOV 9, 1989', (letter) => letter.charCodeAt(0));
  const { digits } = model.run({ text: { data, dims: [1, data.length] } });
  model.dispose();
  return digits.data.join('');
})`;

export function write(project, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(project, name)), { recursive: true });
    writeFileSync(join(project, name), text);
  }
}

export async function freePort() {
  const server = createServer();
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

const START_SECONDS = 120;

/** Starts a server, and checks what it answers once it listens. */
export async function checkServer(cwd, [program, ...args], url, variables = {}) {
  const server = spawn(program, args, { cwd, env: { ...env, ...variables }, stdio: ['ignore', 'ignore', 'inherit'] });
  try {
    for (let waited = 0; waited < START_SECONDS && server.exitCode === null; waited += 0.25) {
      const response = await fetch(url).catch(() => setTimeout(250));
      if (response) return assert.equal(await response.text(), ANSWER);
    }
    assert.fail(`${program} did not start`);
  } finally {
    server.kill();
  }
}
