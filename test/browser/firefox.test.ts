// A short round in Firefox, whose engine shares nothing with Chromium's. Playwright cannot drive the Firefox that systems
// install, so each page does its own work, and prints its outcome.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { onPath, serveFolder } from '../../scripts/chromium.mjs';
import { scratchFolder } from '../support/onnx.ts';
import { DENSE, INDEX, inPage, inWorker, site } from './models.ts';

/** A page may print, and Firefox looks up no name, so that it calls none of its own services. */
const PREFERENCES = {
  'browser.dom.window.dump.enabled': true,
  'network.dns.disabled': true,
  'network.proxy.type': 0,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
};

const PRINTING = `
  const plain = (_, item) => (ArrayBuffer.isView(item) ? [...item] : item);
  outcome.then((result) => ({ result }), (error) => ({ error: String(error) }))
    .then((told) => dump('\\nOUTCOME ' + JSON.stringify(told, plain) + '\\n'));`;

async function outcomeIn(folder) {
  const firefox = process.env.FIREFOX ?? onPath(['firefox', 'firefox-esr']);
  if (!firefox) throw new Error('Install Firefox, or set FIREFOX to its path.');
  const profile = scratchFolder();
  const lines = Object.entries(PREFERENCES).map(([name, value]) => `user_pref("${name}", ${value});`);
  writeFileSync(profile('user.js'), lines.join('\n'));
  const server = await serveFolder(folder, { isolated: true });
  const browser = spawn(firefox, ['--headless', '--no-remote', '--profile', profile(), server.url], {
    env: { ...process.env, HOME: profile() },
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const ended = once(browser, 'exit');
  onTestFinished(async () => {
    browser.kill();
    await Promise.all([ended, server.close()]);
  });
  for await (const line of createInterface(browser.stdout)) {
    if (!line.startsWith('OUTCOME ')) continue;
    const { result, error } = JSON.parse(line.slice('OUTCOME '.length));
    expect(error).toBeUndefined();
    return result;
  }
  throw new Error('Firefox ended with no outcome.');
}

test.each([
  ['in a page', inPage, {}],
  ['on threads, in a worker', inWorker, { threads: 2 }],
])('the module runs %s', async (_, scriptsFor, options) => {
  const scripts = scriptsFor(DENSE.feeds);
  const at = await site(DENSE.model, options, { ...scripts, 'main.js': scripts['main.js'] + PRINTING });
  const { y0 } = await outcomeIn(at());
  DENSE.check({ y0: { ...y0, data: Float32Array.from(y0.data) } });
});

/** It runs in the browser, around a frame that holds the page. */
async function workThePage() {
  const frame = Object.assign(document.createElement('iframe'), { src: 'site/index.html', width: 1200, height: 700 });
  await new Promise((loaded) => {
    frame.onload = loaded;
    document.body.append(frame);
  });
  const find = async (selector) => {
    while (!frame.contentDocument.querySelector(selector)) await new Promise((done) => setTimeout(done, 50));
    return frame.contentDocument.querySelector(selector);
  };
  (await find('[data-sample=pitch]')).click();
  const said = [(await find('.box.recurrent .title, .problem')).textContent];
  for (const action of ['#verify', '#compile']) {
    (await find(action)).click();
    said.push((await find('#outcome > *')).textContent);
  }
  return said;
}

test('the page draws a sample, verifies it and saves it', async () => {
  const at = scratchFolder();
  cpSync('dist/site', at('site'), { recursive: true });
  writeFileSync(at('index.html'), INDEX);
  writeFileSync(at('main.js'), `const outcome = (${workThePage})(); ${PRINTING}`);
  expect(await outcomeIn(at())).toEqual(['GRU', expect.stringMatching(/^Every form agrees/), 'Saved pitch.zip']);
});
