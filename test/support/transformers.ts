// A project that follows docs/transformers.md, with tiny models of our own in place of published ones.
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { Tensor } from '../../src/base/tensor.ts';
import { blocksOf } from '../docs/pages.ts';
import { randomTensor } from './graphs.ts';
import { node, onnxFile, onnxGraph, scratchFolder } from './onnx.ts';

/** The guide's files, by the names on their first lines. */
export const GUIDE = Object.fromEntries(
  blocksOf('docs/transformers.md').flatMap(({ code }) => {
    const [, name, content] = /^\/\/ (\S+)\n(.*)/s.exec(code) ?? [];
    return name ? [[name, content]] : [];
  }),
);

const WORDS = ['[PAD]', '[UNK]', 'hello', 'there', 'good', 'morning', 'sun', 'rain', 'wind', 'snow', 'day', 'night'];
const WIDTH = 8;
const weights = (...dims) => randomTensor('float32', dims);
const integers = (...values) => Tensor.of('int64', [values.length], values);

const TOKENIZER = {
  'tokenizer_config.json': JSON.stringify({ pad_token: '[PAD]', unk_token: '[UNK]', model_max_length: 64 }),
  'tokenizer.json': JSON.stringify({
    added_tokens: [],
    normalizer: { type: 'Lowercase' },
    pre_tokenizer: { type: 'WhitespaceSplit' },
    post_processor: null,
    decoder: { type: 'WordPiece', prefix: '##' },
    model: { type: 'WordPiece', unk_token: '[UNK]', vocab: Object.fromEntries(WORDS.map((word, i) => [word, i])) },
  }),
};

const ENCODER = onnxGraph(
  'input_ids: int64[batch_size, sequence_length]',
  ['x = Gather(table, input_ids)', 'p = MatMul(x, w)', 'last_hidden_state = Tanh(p)'],
  `last_hidden_state: float32[batch_size, sequence_length, ${WIDTH}]`,
  { table: weights(WORDS.length, WIDTH), w: weights(WIDTH, WIDTH) },
);

/** One head of attention, whose keys and values come back as the next call's inputs. */
function decoder() {
  const cache = (name, length) => `${name}: float32[batch_size, 1, ${length}, ${WIDTH}]`;
  const graph = onnxGraph(
    `input_ids: int64[batch_size, sequence_length]; ${cache('past_key', 'past')}; ${cache('past_value', 'past')}`,
    [
      'embedded = Gather(table, input_ids)',
      'x = Unsqueeze(embedded, head)',
      'k = MatMul(x, w)',
      node('present_key = Concat(past_key, k)', { axis: 2 }),
      node('present_value = Concat(past_value, x)', { axis: 2 }),
      node('keys = Transpose(present_key)', { perm: [0, 1, 3, 2] }),
      'scores = MatMul(x, keys)',
      'shares = Softmax(scores)',
      'mixed = MatMul(shares, present_value)',
      'y = Squeeze(mixed, head)',
      'logits = MatMul(y, out)',
    ],
    `logits; ${cache('present_key', 'total')}; ${cache('present_value', 'total')}`,
    {
      table: weights(WORDS.length, WIDTH),
      w: weights(WIDTH, WIDTH),
      out: weights(WIDTH, WORDS.length),
      head: integers(1),
    },
  );
  const dotted = (name) => name.replace('past_', 'past_key_values.0.').replace('present_', 'present.0.');
  for (const port of [...graph.input, ...graph.output]) port.name = dotted(port.name);
  for (const each of graph.node)
    Object.assign(each, { input: each.input.map(dotted), output: each.output.map(dotted) });
  return graph;
}

const LLAMA = { model_type: 'llama', num_hidden_layers: 1, num_attention_heads: 1, num_key_value_heads: 1 };

const repository = (name, config, graph) =>
  Object.entries({ ...TOKENIZER, 'config.json': JSON.stringify(config), 'onnx/model.onnx': onnxFile(graph) }).map(
    ([path, content]) => [`${name}/${path}`, content],
  );

const MODELS = [
  ...repository('Xenova/all-MiniLM-L6-v2', { model_type: 'bert' }, ENCODER),
  ...repository('tiny/writer', { ...LLAMA, hidden_size: WIDTH }, decoder()),
];

export function writeFiles(at, files) {
  for (const [name, content] of files) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), content);
  }
}

/** `link` installs a package. The two that bundlers and Node must treat as dependencies are copies, as npm's are. */
export function transformersProject(modelFolder) {
  const at = scratchFolder();
  const link = (name, target = `node_modules/${name}`) =>
    symlinkSync(resolve(target), at('node_modules', name), 'junction');
  const copy = (name, from, paths) => {
    for (const path of paths) cpSync(`${from}/${path}`, at('node_modules', name, path), { recursive: true });
  };
  const dist = ['dist/transformers.node.mjs', 'dist/transformers.web.js'];
  copy('@huggingface/transformers', 'node_modules/@huggingface/transformers', ['package.json', ...dist]);
  copy('unspool', '.', ['package.json', 'dist/ort/bundle']);
  for (const name of ['sharp', 'onnxruntime-common']) link(name);
  writeFiles((name) => at(modelFolder, name), MODELS);
  return { at, link };
}
