import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { servePage } from '../../src/cli/serve.ts';
import { fixture } from '../support/cases.ts';
import { scratchFolder } from '../support/onnx.ts';

const COMMAND = 'dist/bin/unspool.js';
const unspool = (...args) => spawnSync(process.execPath, [COMMAND, ...args], { encoding: 'utf8', timeout: 100_000 });

test('view draws a model that cannot be converted, and says what blocks it', () => {
  const at = scratchFolder();
  const { status, stdout, stderr } = unspool('view', fixture('refused.tflite'), '-o', at('page.html'), '--json');
  expect(status).toBe(0);
  expect(stderr).toMatch(/warning: Cannot be read: the custom operator SecretSauce/);
  expect(JSON.parse(stdout)).toMatchObject({ files: [at('page.html')], nodes: { imported: 9 } });
  expect(readFileSync(at('page.html'), 'utf8')).toMatch(/^<!doctype html>/);
});

test('view writes SVG by the name of the output, and nothing for what is no model', () => {
  const at = scratchFolder();
  expect(unspool('view', fixture('tflite/rnn/model.tflite'), '-o', at('graph.svg')).status).toBe(0);
  expect(readFileSync(at('graph.svg'), 'utf8')).toMatch(/^<svg /);
  expect(unspool('view', 'LICENSE', '-o', at('none.html')).status).toBe(1);
  expect(existsSync(at('none.html'))).toBe(false);
});

test('ui serves the page and its notices, and no other file', async () => {
  const child = spawn(process.execPath, [COMMAND, 'ui']);
  onTestFinished(() => void child.kill());
  const url = String((await once(child.stdout, 'data'))[0]).trim();
  const get = (path, init = {}) => fetch(url + path, init);
  expect(await (await get('')).text()).toMatch(/default-src 'none'/);
  expect((await get('worker.js')).headers.get('content-type')).toMatch(/^text\/javascript/);
  expect(await (await get('NOTICES.txt')).text()).toMatch(/fflate[\s\S]*Permission is hereby granted/);
  expect((await get('..%2Fbin%2Funspool.js')).status).toBe(404);
  expect((await get('', { method: 'POST' })).status).toBe(405);
});

test('it listens on loopback alone, and says when its port is taken', async () => {
  const server = await servePage(0);
  onTestFinished(() => void server.close());
  const { address, port } = server.address();
  expect(address).toBe('127.0.0.1');
  await expect(servePage(port)).rejects.toThrow(/cannot listen on port \d+: EADDRINUSE\n.*--port/);
});
