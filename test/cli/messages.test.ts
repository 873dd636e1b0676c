// A model's text cannot start a line or drive a terminal, and a machine's limits are not called bugs.
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { UnspoolError } from '../../src/base/errors.ts';
import { Notices } from '../../src/base/notices.ts';
import { failOnObstacles } from '../../src/base/obstacles.ts';
import { shortageIn } from '../../src/base/shortages.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { encodeNpy } from '../../src/codec/npy.ts';
import { load, toModule } from '../../src/node/index.ts';
import { folderOf, shellIn } from '../support/files.ts';
import { externalTensor, node, onnxFile, onnxGraph } from '../support/onnx.ts';

const FORGERY = 'a\nFORGED\rFORGED\u2028FORGED\x85FORGED\x1b[2J\x9b2J\u202e';

function expectTame(text) {
  expect(text).toContain('FORGED');
  expect(text).not.toMatch(/^\s*FORGED|[^\P{Cc}\n]|\u202e/mu);
}

/** The name goes to its input, its node and its output. */
function modelWith(op_type, constants) {
  const graph = onnxGraph('x: float32[N]', [{ ...node('y = Op(x)'), op_type, name: FORGERY }], 'y', constants);
  graph.input[0].name = `${FORGERY}x`;
  graph.output[0].name = `${FORGERY}y`;
  Object.assign(graph.node[0], { input: [`${FORGERY}x`], output: [`${FORGERY}y`] });
  return onnxFile(graph);
}

describe("a model's text", () => {
  test('in any part of an error, however often that is placed', () => {
    const context = {
      file: FORGERY,
      node: { name: FORGERY, op: FORGERY },
      details: [FORGERY],
      hint: [FORGERY, FORGERY],
    };
    const error = new UnspoolError('io', FORGERY, context);
    for (const text of [error.message, error.reason, error.hint, error.stack]) expectTame(text);
    expect(error.message.split('\n')).toHaveLength(4);
    expect(error.within({}).message).toBe(error.message);
  });

  test('in a list of obstacles', () => {
    const obstacles = ['1', '2'].map((end) => ({ code: 'unsupported', reason: FORGERY + end, hint: FORGERY + end }));
    expect(() => failOnObstacles(obstacles, 'go')).toThrow(
      /^cannot go, for 2 reasons:(\n {2}- a\\nFORGED.*){2}(\na\\nFORGED.*){2}$/,
    );
  });

  test('in a notice', () => {
    const notices = new Notices({ onWarning: expectTame });
    notices.notify('inputs-chosen', FORGERY);
    expectTame(notices.list[0].message);
  });

  test("in a compiled module's errors", async () => {
    const at = folderOf(Object.fromEntries(await toModule(await load(modelWith('Neg')))));
    const model = await (await import(pathToFileURL(at('model.mjs')).href)).load();
    expectTame((await (async () => model.run({}))().catch((error) => error)).message);
  });

  test.each([
    'convert sound.onnx -o out.onnx --verify --trace',
    'inspect sound.onnx',
    'inspect sound.onnx --json',
    'run sound.onnx --input x.npy',
    'run sound.onnx -v',
    'bench sound.onnx --seconds 0.01',
    'inspect unknown.onnx',
    'view unknown.onnx -o out.svg',
    'compile unknown.onnx -o out -v',
    'convert lost.onnx -o out.onnx -v',
  ])('in %s', (args) => {
    const at = folderOf({
      'sound.onnx': modelWith('Neg'),
      'unknown.onnx': modelWith(FORGERY),
      'lost.onnx': modelWith('Neg', { w: externalTensor([1], { location: FORGERY }) }),
      'x.npy': encodeNpy(Tensor.vector('float32', [1])),
    });
    expectTame(shellIn(at)(`unspool ${args} 2>&1`).stdout);
  });
});

describe.runIf(process.platform === 'linux')("a machine's limits", () => {
  const files = { 'm.onnx': modelWith('Neg'), 'x.npy': encodeNpy(Tensor.vector('float32', [1])) };
  const run = (line) => shellIn(folderOf(files))(line);

  test.each(['inspect m.onnx', 'inspect m.onnx --json', '--help', '--version'])('%s on a full disk', (args) => {
    const stderr = 'error: standard output: cannot write it: no space left on device\n';
    expect(run(`unspool ${args} > /dev/full`)).toMatchObject({ status: 1, stderr });
  });

  test('a result that fits only in part', () => {
    const stderr = expect.stringMatching(/^error: standard output: cannot write it: file too large/);
    expect(run('ulimit -f 1; unspool convert --help > out')).toMatchObject({ status: 1, stderr });
  });

  test.each(['inspect m.onnx', '--version', 'convert m.onnx -o o.onnx 2>&1'])('%s into a pipe that is closed', (args) =>
    expect(run(`set -o pipefail; unspool ${args} | true`)).toMatchObject({ status: 0, stderr: '' }),
  );

  test.each(['run m.onnx --input x.npy', 'verify m.onnx'])('%s with too few addresses', (args) => {
    const stderr = expect.stringMatching(/^error: (m.onnx: )?WebAssembly cannot get its memory\n.*ulimit -v/m);
    expect(run(`ulimit -v 3000000; unspool ${args}`)).toMatchObject({ status: 1, stderr });
  });

  test('the way out that the hint gives', () => {
    const line = 'ulimit -v 3000000; NODE_OPTIONS=--disable-wasm-trap-handler unspool run m.onnx --input x.npy';
    expect(run(line)).toMatchObject({ status: 0, stdout: expect.stringMatching(/ -1\n$/) });
  });
});

test.each([
  [() => new ArrayBuffer(2 ** 52), /not enough memory/],
  [() => 'a'.repeat(2 ** 30), /512 MiB/],
])("the engine's own refusal is a limit: %#", async (exceed, message) => {
  const thrown = await (async () => exceed())().catch((error) => error);
  expect(shortageIn(thrown)).toMatchObject({ code: 'limit', message: expect.stringMatching(message) });
});
