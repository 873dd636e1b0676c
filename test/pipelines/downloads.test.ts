// Models from the Hub and from URLs, with a server of our own for each.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { inspect as show } from 'node:util';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import * as anywhere from '../../src/api/index.ts';
import { bytesOf } from '../../src/base/bytes.ts';
import { load, runReference } from '../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../support/cases.ts';
import { COMMAND, filesIn } from '../support/files.ts';
import { externalTensor, onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';

const TOKEN = 'hf_SECRET';
const MODEL = 'hf:me/net/onnx/model.onnx';
const weights = (...values) => bytesOf(Float32Array.from(values));
const adder = onnxFile(
  onnxGraph('x: float32[2]', ['y = Add(x, w)'], 'y', { w: externalTensor([2], { location: 'model.onnx_data' }) }),
);
const weightsOf = (model) => [...runReference(model, { x: { data: new Float32Array(2), dims: [2] } }).y.data];
const etagOf = (content) => `"${createHash('sha1').update(content).digest('hex')}"`;

async function listen(handle) {
  const server = createServer(handle);
  await new Promise((ready) => server.listen(0, '127.0.0.1', ready));
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, stop };
}

const home = (...names) => join(process.env.XDG_CACHE_HOME, ...names);

/** A Hub with one private repository, which sends its external data from another host, as the real one does. */
async function startHub() {
  const hub = {
    files: { 'main/onnx/model.onnx': adder, 'main/onnx/model.onnx_data': weights(1, 2), 'main/README.md': 'text' },
    /** The files that were sent whole. */
    sent: [],
    elsewhere: [],
    damage: undefined,
    /** It then gives an ETag only for HEAD, and no reason for a 404. */
    isMirror: false,
  };
  const send = (request, reply, name, headers = {}) => {
    const content = Buffer.from(hub.files[name]);
    if (request.method === 'HEAD') return reply.writeHead(200, { etag: etagOf(content) }).end();
    const head = hub.isMirror ? headers : { ...headers, etag: etagOf(content) };
    if (request.headers.range)
      return reply
        .writeHead(206, { ...head, 'content-range': `bytes 0-0/${content.length}` })
        .end(content.subarray(0, 1));
    hub.sent.push(name);
    return hub.damage?.(reply, content) ?? reply.writeHead(200, head).end(content);
  };
  const store = await listen((request, reply) => {
    hub.elsewhere.push(request.headers.authorization);
    send(request, reply, new URL(request.url, store.url).pathname.slice(1), { 'x-cache': 'Hit from cloudfront' });
  });
  const front = await listen((request, reply) => {
    const { pathname, searchParams } = new URL(request.url, front.url);
    const [, folder] = /^\/api\/models\/me\/net\/tree\/(.*)/.exec(pathname) ?? [];
    const [, name] = /^\/me\/net\/resolve\/(.*)/.exec(pathname) ?? [];
    if (request.headers.authorization !== `Bearer ${TOKEN}` || !(folder ?? name))
      return reply.writeHead(401, { 'content-type': 'application/json' }).end(JSON.stringify({ error: TOKEN }));
    if (folder) {
      const below = Object.keys(hub.files).filter((path) => path.startsWith(`${folder}/`));
      const depth = searchParams.get('recursive') === 'true' ? Infinity : folder.split('/').length + 1;
      const paths = new Set(below.map((path) => path.split('/').slice(1, depth).join('/')));
      return reply.writeHead(paths.size ? 200 : 404).end(JSON.stringify([...paths].map((path) => ({ path }))));
    }
    if (!hub.files[name]) return reply.writeHead(404, hub.isMirror ? {} : { 'x-error-code': 'EntryNotFound' }).end();
    if (name.endsWith('_data')) return reply.writeHead(302, { location: `${store.url}/${name}?sig=SECRET` }).end();
    return send(request, reply, name);
  });
  vi.stubEnv('HF_ENDPOINT', front.url);
  return Object.assign(hub, front);
}

const cached = () =>
  readdirSync(home('unspool'), { recursive: true })
    .map((name) => home('unspool', name))
    .filter((path) => statSync(path).isFile());

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (name.startsWith('HF_')) vi.stubEnv(name, undefined);
  vi.stubEnv('XDG_CACHE_HOME', scratchFolder()());
  vi.stubEnv('HF_TOKEN', TOKEN);
});
afterEach(() => vi.unstubAllEnvs());

describe('a model on the Hub', () => {
  test('comes with its external data, and with progress', async () => {
    await startHub();
    const told = [];
    expect(weightsOf(await load(MODEL, { onProgress: (progress) => told.push(progress) }))).toEqual([1, 2]);
    expect(told).toContainEqual({ stage: 'downloading', file: MODEL, done: adder.length, total: adder.length });
    expect(told).toContainEqual({ stage: 'downloading', file: `${MODEL}_data`, done: 8, total: 8 });
  });

  test.each([false, true])('is downloaded once, and again where it has changed (mirror: %s)', async (isMirror) => {
    const hub = Object.assign(await startHub(), { isMirror });
    await load(MODEL);
    hub.sent.length = 0;
    expect(weightsOf(await load(MODEL))).toEqual([1, 2]);
    expect(hub.sent).toEqual([]);
    hub.files['main/onnx/model.onnx_data'] = weights(3, 4);
    expect(weightsOf(await load(MODEL))).toEqual([3, 4]);
    expect(hub.sent).toEqual(['main/onnx/model.onnx_data']);
    expect(cached()).toHaveLength(2);
  });

  test('comes from the cache when the Hub is away, or is not to be asked', async () => {
    const hub = await startHub();
    await load(MODEL);
    hub.files['main/onnx/model.onnx_data'] = weights(3, 4);
    vi.stubEnv('HF_HUB_OFFLINE', '1');
    expect(weightsOf(await load(MODEL))).toEqual([1, 2]);
    await expect(load('hf:me/net/other.onnx')).rejects.toThrow(/not in the cache/);
    vi.stubEnv('HF_HUB_OFFLINE', undefined);
    hub.stop();
    expect(weightsOf(await load(MODEL))).toEqual([1, 2]);
  });

  test('may be at a revision', async () => {
    const hub = await startHub();
    Object.assign(hub.files, { 'refs%2Fpr%2F1/model.onnx': adder, 'refs%2Fpr%2F1/model.onnx_data': weights(5, 6) });
    expect(weightsOf(await load('hf:me/net@refs%2Fpr%2F1/model.onnx'))).toEqual([5, 6]);
  });

  test.each([false, true])('may be a folder (mirror: %s)', async (isMirror) => {
    const hub = Object.assign(await startHub(), { isMirror });
    for (const [name, content] of Object.entries(filesIn(fixture('tensorflow', 'tfjs_graph'))))
      hub.files[`main/web/${name}`] = content;
    const model = await load('hf:me/net/web');
    await expectCaseResults(readCase('tensorflow', 'tfjs_graph'), (feeds) => runReference(model, feeds));
  });

  test.each(['hf:me/net', 'hf:me/net/model.onnx'])('is suggested for %s, with nothing downloaded', async (source) => {
    const hub = await startHub();
    await expect(load(source)).rejects.toMatchObject({ code: 'io', hint: `Give one of '${MODEL}'.` });
    expect(hub.sent).toEqual([]);
  });

  test('loads outside Node, with the options that it is given', async () => {
    const hub = await startHub();
    expect(weightsOf(await anywhere.load(MODEL, { hub: { endpoint: hub.url, token: TOKEN } }))).toEqual([1, 2]);
  });

  test.each([
    ['ends early', (reply, content) => reply.end(content.subarray(1))],
    ['is dropped', (reply, content) => reply.write(content.subarray(1), () => reply.destroy()) || true],
    ['is refused', (reply) => reply.writeHead(403).end(TOKEN)],
  ])('leaves nothing behind where its download %s', async (_, damage) => {
    Object.assign(await startHub(), { damage });
    const error = await load(MODEL).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'io', message: expect.stringContaining(`cannot fetch ${MODEL}`) });
    expect(show(error, { depth: 6 })).not.toContain('SECRET');
    expect(cached()).toEqual([]);
  });

  test('can be abandoned', async () => {
    const controller = new AbortController();
    Object.assign(await startHub(), { damage: (reply) => reply.write('a', () => controller.abort()) || true });
    await expect(load(MODEL, { signal: controller.signal })).rejects.toMatchObject({ code: 'aborted' });
    expect(cached()).toEqual([]);
  });
});

describe('the token', () => {
  test('is that of the login, unless one is given', async () => {
    await startHub();
    vi.stubEnv('HF_TOKEN', undefined);
    await expect(load(MODEL)).rejects.toMatchObject({ hint: expect.stringContaining('HF_TOKEN') });
    mkdirSync(home('huggingface'));
    writeFileSync(home('huggingface', 'token'), `${TOKEN}\n`);
    expect(weightsOf(await load(MODEL))).toEqual([1, 2]);
    await expect(load(MODEL, { hub: { token: 'hf_other' } })).rejects.toThrow(/status 401/);
  });

  test('goes to no other host, nor with a URL, nor into the cache', async () => {
    const hub = await startHub();
    await load(MODEL);
    expect(new Set(hub.elsewhere)).toEqual(new Set([undefined]));
    await expect(load(`${hub.url}/me/net/resolve/main/onnx/model.onnx`)).rejects.toThrow(/status 401/);
    for (const path of cached()) expect(path + readFileSync(path, 'latin1')).not.toContain('SECRET');
  });

  test.each([
    ['hf:me/other/model.onnx?token=SECRET', {}, /hf:me\/other\/model.onnx: status 401/],
    ['hf://me:SECRET@net/model.onnx', {}, /hf:OWNER\/NAME\/PATH/],
    [MODEL, { token: 'hf_SECRET\n\0' }, /the request failed/],
    [MODEL, { endpoint: 'SECRET' }, /not a valid URL/],
    ['hf:me/net/../../model.onnx', {}, /leaves the model's folder/],
  ])('is in no error: %s, %o', async (source, hub, message) => {
    await startHub();
    const error = await load(source, { hub }).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: 'UnspoolError', message: expect.stringMatching(message) });
    expect(show(error, { depth: 6 })).not.toContain('SECRET');
  });
});

test('each command takes a model on the Hub', async () => {
  const hub = await startHub();
  const commands = [
    ['convert', '-o', 'm.onnx'],
    ['compile', '-o', 'm'],
    ['inspect'],
    ['verify', MODEL],
    ['view', '-o', 'm.html'],
  ];
  for (const [command, ...rest] of commands) {
    const [error, printed] = await new Promise((done) =>
      execFile(COMMAND[0], [COMMAND[1], command, MODEL, ...rest], { cwd: home() }, (failure, out, err) =>
        done([failure, out + err]),
      ),
    );
    expect(error, printed).toBeNull();
    expect(printed).not.toContain('SECRET');
  }
  expect(hub.sent).toHaveLength(2);
});

describe('a model at a URL', () => {
  const LONG_AGO = new Date(0).toUTCString();

  /** Gives the URL of a model whose weights are those of `served`. */
  async function serve(served, headersOf) {
    const { url } = await listen((request, reply) => {
      const content = request.url.includes('_data') ? served.weights : adder;
      const headers = { ...headersOf(content), 'content-length': content.length };
      if (headers.etag && request.headers['if-none-match'] === headers.etag) reply.writeHead(304).end();
      else reply.writeHead(200, headers).end(content);
    });
    return `${url}/model.onnx?sig=SECRET`;
  }

  async function isDownloaded(url, values) {
    const stages = [];
    expect(weightsOf(await load(url, { onProgress: ({ stage }) => stages.push(stage) }))).toEqual(values);
    return stages.includes('downloading');
  }

  test.each([
    ['an ETag', true, (content) => ({ etag: etagOf(content) })],
    ['a time of change', true, (content) => ({ 'last-modified': new Date(content[3] * 1e6).toUTCString() })],
    ['a time that is not over', false, () => ({ date: LONG_AGO, 'last-modified': LONG_AGO })],
    ['no-store', false, (content) => ({ etag: etagOf(content), 'cache-control': 'no-store' })],
    ['no version', false, () => ({})],
  ])('with %s is kept: %s', async (_, isKept, headersOf) => {
    const served = { weights: weights(1, 2) };
    const url = await serve(served, headersOf);
    expect(await isDownloaded(url, [1, 2])).toBe(true);
    expect(await isDownloaded(url, [1, 2])).toBe(!isKept);
    served.weights = weights(3, 4);
    expect(await isDownloaded(url, [3, 4])).toBe(true);
    expect(cached().join()).not.toContain('SECRET');
  });

  test("makes way once it has long been unused, and the user's files stay", async () => {
    const url = await serve({ weights: weights(1, 2) }, (content) => ({ etag: etagOf(content) }));
    await load(url);
    const old = cached();
    for (const path of old) utimesSync(join(path, '..'), 0, 0);
    const notes = home('unspool', 'downloads', 'notes.txt');
    writeFileSync(notes, 'text');
    utimesSync(notes, 0, 0);
    await load(`${url}2`);
    expect(cached()).toContain(notes);
    expect(cached().map((path) => old.includes(path))).toEqual([false, false, false]);
  });
});
