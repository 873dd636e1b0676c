// The credentials, query and fragment of a URL go to its server, and nowhere else.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { inspect as show } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { inspect, load, runReference, toDiagram, toHtml, toModule, toOnnx, toSvg } from '../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../support/cases.ts';
import { COMMAND, filesIn, folderOf } from '../support/files.ts';

const recorded = readCase('tensorflow', 'tfjs_graph');
const files = filesIn(fixture('tensorflow', 'tfjs_graph'));
const lite = readFileSync(readCase('tflite', 'composite').path);
const LOGIN = `Basic ${btoa('SECRET:SECRET@1')}`;

/** Serves the files to the requests that `allows`, and gives the function that makes a URL full of secrets. */
async function serve(allows) {
  const server = createServer((request, reply) => {
    const { pathname, search } = new URL(request.url, 'http://host');
    const name = pathname.slice(1);
    const content = { ...files, 'm.tflite': lite, 'cut.json': files['model.json'].subarray(0, -9) }[name];
    if (name === 'dropped') reply.writeHead(200, { 'content-length': 99 }).write('a', () => reply.destroy());
    else if (name === 'moved') reply.writeHead(302, { location: 'http://[' }).end();
    else if (name === 'expired' || !allows(name, search, request.headers.authorization)) reply.writeHead(403).end();
    else reply.writeHead(content ? 200 : 404).end(content);
  });
  await new Promise((ready) => server.listen(0, '127.0.0.1', ready));
  onTestFinished(() => server.close().closeAllConnections());
  return (name) => `http://SECRET:SECRET%401@127.0.0.1:${server.address().port}/${name}?sig=SECRET#SECRET`;
}

const withSecrets = (_, query, login) => query === '?sig=SECRET' && login === LOGIN;

test.each([
  ['need them too', withSecrets],
  ['refuse a query that was signed for another', (name, query) => (name === 'model.json') === (query !== '')],
])('the files beside a model load where they %s', async (_, allows) => {
  const model = await load((await serve(allows))('model.json'));
  await expectCaseResults(recorded, (feeds) => runReference(model, feeds));
});

test('nothing that is made of the model holds them', async () => {
  const model = await load(new URL((await serve(withSecrets))('m.tflite')));
  const diagram = toDiagram(model);
  const { bytes, report } = await toOnnx(model);
  const modules = [await toModule(model), await toModule(model, { target: 'c' })].flatMap((made) => [...made.values()]);
  const objects = [model, report, await inspect(model), diagram].map((made) => show(made, { depth: 6 }));
  expect(toSvg(diagram)).toContain('m.tflite');
  for (const made of [bytes, toSvg(diagram), await toHtml(diagram), ...modules, ...objects])
    expect(Buffer.from(made).includes('SECRET')).toBe(false);
});

test('nor does an error, or its cause', async () => {
  const at = await serve(withSecrets);
  const failures = [
    [at('expired'), /127.0.0.1:\d+\/expired: status 403/],
    [at('absent%zz'), /absent%zz: there is no such file/],
    [at('cut.json'), /cut off/],
    [at('dropped'), /cannot fetch/],
    [at('moved'), /cannot fetch/],
    [at('model.json'), /expired: status 403/, { weights: at('expired') }],
    [at('m').replace('http', 'unknown'), /cannot fetch unknown:/],
    [at('m').replace(/:\d+\//, ':port/'), /not a valid URL/],
    ['file:///absent?sig=SECRET', /no such file/],
    ['data:,SECRET', /a data URL/],
  ];
  for (const [url, message, options] of failures) {
    const error = await load(url, options).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: 'UnspoolError', message: expect.stringMatching(message) });
    expect(show(error, { depth: 6 })).not.toContain('SECRET');
  }
});

test('nor does what the command prints', async () => {
  const at = await serve(withSecrets);
  const cwd = folderOf({})();
  const printed = (...args) =>
    new Promise((done) =>
      execFile(COMMAND[0], [COMMAND[1], ...args, '--json', '-v'], { cwd }, (_, out, err) => done(out + err)),
    );
  for (const [args, wanted] of [
    [['inspect', at('m.tflite')], /m.tflite/],
    [['convert', at('expired'), '-o', 'm.onnx'], /status 403/],
    [['run', at('m.tflite'), '--input', `x=${at('x.npy')}`], /not from URLs/],
  ]) {
    const text = await printed(...args);
    expect(text).toMatch(wanted);
    expect(text).not.toContain('SECRET');
  }
});
