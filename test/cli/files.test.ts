// The files that a command reads and writes.
import { spawnSync } from 'node:child_process';
import { lstatSync, mkdirSync, readdirSync, readFileSync, rmdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { encodeNpy } from '../../src/codec/npy.ts';
import { writeFiles } from '../../src/node/write.ts';
import { COMMAND } from '../support/files.ts';
import { randomTensor } from '../support/graphs.ts';
import { externalTensor, onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';

function folderWith(files) {
  const at = scratchFolder();
  for (const [name, content] of Object.entries(files)) writeFileSync(at(name), content);
  const expectUntouched = () => {
    expect(readdirSync(at()).sort()).toEqual(Object.keys(files).sort());
    for (const [name, content] of Object.entries(files)) expect(readFileSync(at(name))).toEqual(Buffer.from(content));
  };
  const run = (program, ...args) => spawnSync(program, args, { cwd: at(), encoding: 'utf8' });
  return { at, run, expectUntouched };
}

const withWeights = (w) => onnxFile(onnxGraph('x: float32[1]', ['y = Add(x, w)'], 'y', { w }));

test.each(['./m.onnx', 'w --external-data'])('-o %s would replace an input', (output) => {
  const files = {
    'm.onnx': withWeights(externalTensor([1000], { location: 'w.data' })),
    'w.data': Buffer.alloc(4000, 1),
  };
  const { run, expectUntouched } = folderWith(files);
  const { status, stderr } = run(...COMMAND, 'convert', 'm.onnx', '-o', ...output.split(' '));
  expect([status, stderr]).toEqual([2, expect.stringMatching(/would replace one of the inputs/)]);
  expectUntouched();
});

test('a write that runs out of room leaves the earlier files, and no more', () => {
  const files = { 'm.onnx': withWeights(randomTensor('float32', [9000])), out: 'earlier', 'out.data': 'weights' };
  const { run, expectUntouched } = folderWith(files);
  const args = 'convert m.onnx -o out --external-data'.split(' ');
  const { status, stderr } = run('sh', '-c', 'ulimit -f 8 && exec "$@"', 'sh', ...COMMAND, ...args);
  expect([status, stderr]).toEqual([1, expect.stringMatching(/out.data: cannot write it/)]);
  expectUntouched();
});

test('Ctrl-C in the middle of a write does too', () => {
  const { run, expectUntouched } = folderWith({ a: 'earlier' });
  const script = `
    import { CommandFiles } from '${pathToFileURL('src/cli/outputs.ts')}';
    const read = () => (process.kill(process.pid, 'SIGINT'), new Uint8Array(1));
    await new CommandFiles().write(new Map([['a', 'later'], ['new/deep/b', { size: 1000, read }]]));`;
  const loader = `--import=${pathToFileURL('scripts/typescript.mjs')}`;
  expect(run(process.execPath, loader, '--input-type=module', '-e', script).signal).toBe('SIGINT');
  expectUntouched();
});

/** Content that does something as it is read. */
const meanwhile = (act) => ({ size: 1, read: () => act() ?? new Uint8Array(1) });

test('a failure leaves what another command has put in a new folder', () => {
  const at = scratchFolder();
  const content = meanwhile(() => {
    writeFileSync(at('new/theirs'), 'theirs');
    throw new Error('stopped');
  });
  expect(() => writeFiles(new Map([[at('new/deep/ours'), content]]))).toThrow('stopped');
  expect(readdirSync(at(), { recursive: true })).toEqual(['new', 'new/theirs']);
});

test('a rename that fails puts back the files before it', () => {
  const { at, expectUntouched } = folderWith({ a: 'earlier' });
  const files = new Map([
    [at('a'), 'later'],
    [at('b'), 'new'],
    [at('c'), meanwhile(() => mkdirSync(at('c')))],
  ]);
  expect(() => writeFiles(files)).toThrow(/c: cannot write it/);
  rmdirSync(at('c'));
  expectUntouched();
});

test('a link is written through', () => {
  const { at } = folderWith({ real: 'earlier' });
  symlinkSync('real', at('link'));
  writeFiles(new Map([[at('link'), 'later']]));
  expect([lstatSync(at('link')).isSymbolicLink(), readFileSync(at('real'), 'utf8')]).toEqual([true, 'later']);
});

test("NumPy's float64 and int64 feed narrower inputs, unless an integer does not fit", () => {
  const { run } = folderWith({
    'm.onnx': onnxFile(onnxGraph('x: float32[2]; i: int32[]', ['y = Gather(x, i)'], 'y')),
    'x é.npy': encodeNpy(Tensor.vector('float64', [0.5, 0.25])),
    'near.npy': encodeNpy(Tensor.scalar('int64', 1)),
    'far.npy': encodeNpy(Tensor.scalar('int64', 2 ** 32 + 1)),
  });
  const pick = (file) => run(...COMMAND, 'run', 'm.onnx', '--input', 'x=x é.npy', '--input', `i=${file}`);
  expect(pick('near.npy').stdout).toMatch(/float32\[\] +0.25/);
  expect(pick('far.npy').stderr).toMatch(/'i' must be int32, and is int64/);
});

test('--limit and --max-steps reach the library', () => {
  const { run } = folderWith({ 'm.onnx': withWeights(randomTensor('float32', [1])) });
  expect(run(...COMMAND, ...'convert m.onnx -o o --limit nodes=0'.split(' ')).stderr).toMatch(/the limit 'nodes'/);
  expect(run(...COMMAND, ...'compile m.onnx -o o --max-steps 0'.split(' ')).status).toBe(2);
});
