// Runs the manual's examples, each page's in a folder of its own, with our small models under the names that it uses.
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { build } from 'rolldown';
import { expect, test } from 'vitest';
import { inlineRuntimeText } from '../../scripts/runtime-text.mjs';
import { Tensor } from '../../src/base/tensor.ts';
import { encodeNpy } from '../../src/codec/npy.ts';
import { verify } from '../../src/ir/verify.ts';
import { graph } from '../support/graphs.ts';
import { onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';
import { blocksOf, commandsIn, expectRun, PAGES } from './pages.ts';

const STAND_INS = {
  examples: 'examples',
  saved_model: 'test/fixtures/tensorflow/functions',
  'model.keras': 'examples/pitch/pitch.keras',
  'denoiser.keras': 'examples/pitch/pitch.keras',
  'model.json': 'test/fixtures/keras-files/k3.16_apart/model.json',
  'model.weights.h5': 'test/fixtures/keras-files/k3.16_apart/model.weights.h5',
  web_model: 'test/fixtures/tensorflow/tfjs_graph',
  'model.tflite': 'test/fixtures/tflite/int8_per_tensor/model.tflite',
  'tagger.model': 'test/fixtures/cntk/lstm_last/model.cntk',
  'resnet-symbol.json': 'test/fixtures/mxnet/gluon_classifier/model-symbol.json',
  'resnet-0000.params': 'test/fixtures/mxnet/gluon_classifier/model-0000.params',
};

/** These need a C compiler, a browser, or files that only another framework can make. */
const NOT_RUN = /--(target|engine) native|^ui\b|--expect|--signature decode/;

const isProgram = ({ language, code }) =>
  /^[jt]s$/.test(language) && /^import .* from '(unspool|\.\/out\/)/m.test(code);

function commandsToRun(block) {
  const isAtHand = (model = '') => model === 'model.onnx' || model.split('/')[0] in STAND_INS;
  return commandsIn(block).filter(({ args }) => isAtHand(args[1]) && !NOT_RUN.test(args.join(' ')));
}

function project() {
  const at = scratchFolder();
  mkdirSync(at('node_modules'));
  symlinkSync(resolve('.'), at('node_modules', 'unspool'), 'junction');
  for (const [name, path] of Object.entries(STAND_INS)) cpSync(path, at(name), { recursive: true });
  writeFileSync(at('model.onnx'), onnxFile(onnxGraph('x: float32[N, T, 40]', ['y = Tanh(x)'], 'y')));
  writeFileSync(at('x.npy'), encodeNpy(Tensor.generate('float32', [1, 10, 40], Math.sin)));
  return at;
}

const hasExamples = (page) => blocksOf(page).some((block) => isProgram(block) || commandsToRun(block).length > 0);

test.each(PAGES.filter(hasExamples))('%s', (page) => {
  const at = project();
  for (const block of blocksOf(page)) {
    for (const { args, printed } of commandsToRun(block))
      expectRun(at(), [resolve('dist/bin/unspool.js'), ...args], printed);
    if (!isProgram(block)) continue;
    // A comment after `console.log` is what it prints.
    const printed = [...block.code.matchAll(/console\.log\(.*; \/\/ (.*)/g)].map(([, line]) => line);
    writeFileSync(at('example.mjs'), block.code);
    expectRun(at(), ['example.mjs'], printed);
  }
});

test('graphs in the text form parse', () => {
  const graphs = PAGES.flatMap(blocksOf).filter(({ code }) => code.startsWith('(%'));
  expect(graphs).not.toHaveLength(0);
  for (const { code } of graphs) verify(graph(code));
});

/** Each `--- FILE` is followed by lines to add, and by those that they go beside. */
function applyAdditions(at, diff) {
  for (const hunk of diff.split(/^--- /m).slice(1)) {
    const [path, ...lines] = hunk.trimEnd().split('\n');
    const textOf = (some) => some.map((line) => line.slice(1)).join('\n');
    const [source, before] = [readFileSync(at(path), 'utf8'), textOf(lines.filter((line) => line[0] === ' '))];
    expect(source).toContain(before);
    writeFileSync(at(path), source.replace(before, textOf(lines)));
  }
}

test('docs/extending.md, on a copy of the source', async () => {
  const at = scratchFolder();
  const blocks = blocksOf('docs/extending.md');
  for (const path of ['src', 'package.json', 'tsconfig.json']) cpSync(path, at(path), { recursive: true });
  for (const path of ['node_modules', 'scripts']) symlinkSync(resolve(path), at(path), 'junction');
  for (const { language, code } of blocks) {
    const [, path, content] = /^\/\/ (\S+)\n(.*)/s.exec(code) ?? [];
    if (language === 'diff') applyAdditions(at, code);
    if (!path) continue;
    expect(existsSync(at(path))).toBe(false);
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), content);
  }
  expectRun(at(), ['node_modules/typescript/bin/tsc', '--noEmit']);
  await build({
    input: at('src/cli/main.ts'),
    plugins: [inlineRuntimeText],
    platform: 'node',
    output: { dir: at('dist/bin') },
  });
  const commands = blocks.flatMap(commandsIn);
  expect(commands).not.toHaveLength(0);
  for (const { args, printed } of commands) expectRun(at(), ['dist/bin/main.js', ...args], printed);
});
