import { readdirSync, readFileSync, statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parseText } from '../../../src/codec/protobuf/text.ts';
import { GraphDef, toMap } from '../../../src/codec/tensorflow/graph-schema.ts';
import { isSupported } from '../../../src/import/tensorflow/convert.ts';
import { OPERATORS } from '../../../src/import/tf-ops/operators/index.ts';
import { DEFINITIONS, OPERAND_COUNTS } from '../../../src/import/tf-ops/registry.ts';
import { load, toOnnx } from '../../../src/node/index.ts';
import { fixture } from '../../support/cases.ts';

const bytesOf = (text) => new TextEncoder().encode(text);
const convert = async (source) => toOnnx(await load(source));

/** A recorded model's files, by path. */
function filesOf(name) {
  const at = (path) => fixture('tensorflow', name, path);
  const paths = readdirSync(at(''), { recursive: true }).filter((path) => statSync(at(path)).isFile());
  return Object.fromEntries(paths.map((path) => [path, new Uint8Array(readFileSync(at(path)))]));
}

describe('damaged files', () => {
  const [INDEX, DATA] = ['variables/variables.index', 'variables/variables.data-00000-of-00001'];
  const flipped = (bytes) => bytes.with(9, bytes[9] ^ 1);
  const halved = (bytes) => bytes.subarray(0, bytes.length >> 1);
  const edited = (from, to) => (bytes) => bytesOf(new TextDecoder().decode(bytes).replace(from, to));

  test.each([
    ['functions', DATA, flipped, /variable '.*' fails its checksum/],
    ['functions', DATA, (bytes) => bytes.subarray(0, 20), /ends early/],
    ['functions', DATA, undefined, /data-00000-of-00001' belongs to the model and is missing/],
    ['functions', INDEX, flipped, /index fails its checksum/],
    ['functions', INDEX, halved, /index is not whole/],
    ['functions', 'saved_model.pb', halved, /cut off/],
    ['training_checkpoint', 'model-2.data-00001-of-00002', undefined, /is missing/],
    ['training_checkpoint', 'checkpoint', undefined, /several checkpoints\n.*'model-1', 'model-2'/],
    ['tfjs_graph', 'shard1.bin', undefined, /'shard1.bin' belongs to the model/],
    ['tfjs_graph', 'shard0.bin', halved, /ends early/],
    ['tfjs_graph', 'shard0.bin', (bytes) => Uint8Array.of(...bytes, 0), /accounts for \d+ bytes/],
    ['tfjs_graph', 'model.json', halved, /JSON is cut off/],
    ['tfjs_graph', 'model.json', edited('"name": "gain"', '"name": "other"'), /weights lack 'gain'/],
    ['tfjs_graph', 'model.json', edited('"uint16"', '"uint4"'), /'gain' is stored as uint4/],
    ['tfjs_graph', 'model.json', edited('shard0.bin', '../shard0.bin'), /leaves the model's folder/],
  ])('%s, %s: %$', async (name, path, damage, message) => {
    const { [path]: bytes, ...rest } = filesOf(name);
    await expect(convert(damage ? { ...rest, [path]: damage(bytes) } : rest)).rejects.toThrow(message);
  });

  test.each(['nested_frames', 'text_with_stripped_defaults'])(
    '%s gets a clear error wherever it is cut',
    async (name) => {
      const [, bytes] = Object.entries(filesOf(name)).find(([path]) => path.startsWith('model.'));
      for (let length = 1; length < bytes.length; length += 397) {
        const loading = load(bytes.subarray(0, length), { outputs: [name === 'nested_frames' ? 'grown' : 'turned'] });
        await expect(loading).rejects.toMatchObject({ code: expect.stringMatching(/^(invalid-model|unknown-)/) });
      }
    },
  );
});

describe('graphs that are not sound', () => {
  const X = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }';
  const node = (name, op, inputs, rest = '') =>
    `node { name: "${name}" op: "${op}" input: ${JSON.stringify(inputs)} ${rest} }`;
  const callsItself = `library { function {
    signature { name: "f" input_arg { name: "a" } output_arg { name: "b" } }
    node_def { name: "again" op: "f" input: "a" } ret { key: "b" value: "again:b:0" } } }`;

  test.each([
    [node('y', 'Neg', ['z']), /uses a node 'z' that it does not hold/],
    [node('y', 'Neg', ['x']).repeat(2), /two nodes are named 'y'/],
    [node('y', 'Add', ['x', 'z']) + node('z', 'Neg', ['y']), /a cycle through/],
    [node('y', 'Enter', ['x']), /has no Merge/],
    [node('y', 'Merge', ['x', 'x']), /no one Switch tells apart/],
    [node('y', 'Const', []), /has no value/],
    [node('y', 'Add', ['x']), /operand/],
    [node('y', 'Conv2D', []), /operand/],
    [node('y', 'Neg', ['x'], 'attr { key: "novel" value { i: 3 } }'), /attribute novel=3 is not supported/],
    [node('y', 'PartitionedCall', ['x'], 'attr { key: "f" value { func { name: "g" } } }'), /no function is named 'g'/],
    [node('y', 'f', ['x']) + callsItself, /'f' calls itself/],
    ['node { name: "y" op: 3 }', /line 1/],
  ])('%s', async (text, message) => {
    const loading = load(bytesOf(X + text), { outputs: ['y'], shapes: { x: [2] } });
    await expect(loading).rejects.toMatchObject({ name: 'UnspoolError', message: expect.stringMatching(message) });
  });
});

test("the text format's other spellings", () => {
  const text = `# A comment
    node: < name: 'a' "\\142\\x63\\n"; unknown { deep { x: [1, 2] } }, attr [
      { key: "k" value { list { i: [0x10, -010] f: [1e-1f, -inf] b: [t, False] type: [DT_HALF, 3] } } } ] >`;
  const [{ name, attr }] = parseText(GraphDef, bytesOf(text)).node;
  expect(name).toBe('abc\n');
  const list = { i: [16n, -8n], f: [Math.fround(0.1), -Infinity], b: [true, false], type: [19, 3] };
  expect(toMap(attr).get('k').list).toMatchObject(list);
});

describe("TensorFlow's registry", () => {
  const { operands, results } = JSON.parse(readFileSync(fixture('tensorflow-parts', 'registry.json'), 'utf8'));

  test('gives the order of results that we have, for every operator that we convert', () => {
    const names = (op) => DEFINITIONS.get(op)?.output_arg.map(({ name }) => name);
    const agrees = (op) => `${names(op)?.join(' ')} `.startsWith(`${results[op]} `);
    expect(Object.keys(results).filter((op) => isSupported(op) && !agrees(op))).toEqual([]);
  });

  test('gives the numbers of operands that we have', () => {
    expect(operands).toMatchObject(Object.fromEntries(OPERAND_COUNTS));
  });

  test('has no operands for an operator of the table that OPERANDS in tf-ops/registry.ts leaves out', () => {
    expect([...OPERATORS.keys()].filter((op) => operands[op] > 0 && !OPERAND_COUNTS.has(op))).toEqual([]);
  });
});
