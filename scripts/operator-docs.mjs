// Writes docs/operators.md from the operator tables. With --print, it goes to stdout.
import { writeFileSync } from 'node:fs';
import { PRIMITIVE_NAMES } from '../src/codec/cntk/primitive-names.ts';
import { NEWEST_OPSET } from '../src/codec/onnx/opsets.ts';
import { signatureOf } from '../src/codec/onnx/signatures.ts';
import { SUBSTITUTES } from '../src/export/onnx/fallbacks.ts';
import { operatorsRead as cntkOperators } from '../src/import/cntk/primitives/index.ts';
import { BACKEND_FUNCTIONS } from '../src/import/keras/functions/backend.ts';
import { KERAS_OPERATIONS } from '../src/import/keras/functions/keras-ops.ts';
import { TF_FUNCTIONS } from '../src/import/keras/functions/tensorflow.ts';
import { RETIRED_LAYERS } from '../src/import/keras/keras-1/layers.ts';
import { LAYER_FAMILIES } from '../src/import/keras/kinds.ts';
import { ACTIVATIONS } from '../src/import/keras/layers/activations.ts';
import { operatorsRead as mxnetOperators } from '../src/import/mxnet/operators/index.ts';
import { operatorsRead as onnxOperators } from '../src/import/onnx/graph.ts';
import { operatorsRead as tensorflowOperators } from '../src/import/tensorflow/convert.ts';
import { operatorsRead as tfliteOperators } from '../src/import/tflite/builtins/index.ts';
import { ROWS as torchRows } from '../src/import/torch/aten/table.ts';
import { HIGHER_ORDER } from '../src/import/torch/exported/higher-order.ts';
import { expansionOf } from '../src/ir/op.ts';
import { OPS } from '../src/ops/registry.ts';
import { leftOut, recordedNames } from './left-out/index.mjs';

const onnx = onnxOperators();
const torch = torchRows.flatMap(({ names }) => names);
const ML = 'ai.onnx.ml';
const extensions = [...OPS.values()].flatMap(({ extension }) => extension ?? []);
const current = onnx.filter((name) => signatureOf(name, NEWEST_OPSET));
const hasOtherForm = (op) => (op && expansionOf(op).decompose) || SUBSTITUTES.some(({ roots }) => roots?.includes(op));
const without = (names, others) => names.filter((name) => !others.includes(name));

/** All of a framework's own list that is not read, in groups. */
async function leftOutSection(title, framework, read, all = recordedNames(framework)) {
  const groups = leftOut(all, read, (await import(`./left-out/${framework}.mjs`)).default);
  return [`${title}, left out`, groups.flatMap(({ names }) => names), undefined, groups];
}

/** A row is a heading, the names under it, and optionally a sentence about them, or the groups that they fall into. */
const SECTIONS = [
  ['ONNX', current, `Read at every version from opset 1 to ${NEWEST_OPSET}.`],
  [
    'ONNX, with a form in other operators',
    current.filter((name) => hasOtherForm(OPS.get(name))),
    'That form is written where an opset lacks the operator, or `--avoid-ops` names it. Some forms need constant ' +
      'operands or particular attributes, and the error then says which.',
  ],
  [
    "ONNX, onnxruntime's own",
    extensions.filter(({ domain }) => domain !== ML).map(({ type }) => type),
    'They run and compile. `convert` keeps them, and `--standard-ops` writes them in standard operators. See ' +
      '[onnx.md](onnx.md).',
  ],
  [
    `ONNX, ${ML}`,
    extensions.filter(({ domain }) => domain === ML).map(({ type }) => type),
    'See [onnx.md](onnx.md#trees-and-linear-models).',
  ],
  ['ONNX, retired', without(onnx, current), 'Read, and written as their successors.'],
  await leftOutSection('ONNX', 'onnx', [...onnx, ...extensions.map(({ type }) => type)]),
  [
    'PyTorch',
    [...torch, ...HIGHER_ORDER.keys()],
    'Those without a namespace are of `aten`. Each is read in place too, and a view as `NAME_copy` and `NAME_scatter`. ' +
      'See [pytorch.md](pytorch.md).',
  ],
  await leftOutSection(
    "PyTorch's core ATen",
    'pytorch',
    torch.flatMap((name) => [name, `${name}_`, `${name}_scatter`]),
  ),
  ['TensorFlow', tensorflowOperators()],
  await leftOutSection('TensorFlow', 'tensorflow', tensorflowOperators()),
  ...Object.entries(LAYER_FAMILIES).map(([family, layers]) => [
    `Keras layers: ${family.toLowerCase()}`,
    Object.keys(layers),
  ]),
  ['Keras layers: only in Keras 1', Object.keys(RETIRED_LAYERS), 'Its others are read as their successors.'],
  await leftOutSection('Keras layers', 'keras', Object.values(LAYER_FAMILIES).flatMap(Object.keys)),
  ['Keras activations', Object.keys(ACTIVATIONS)],
  ['Keras 3: keras.ops', Object.keys(KERAS_OPERATIONS), 'By the class that a file names. See [keras.md](keras.md).'],
  await leftOutSection('Keras 3: keras.ops', 'keras_ops', Object.keys(KERAS_OPERATIONS)),
  ['Keras 2: the backend', Object.keys(BACKEND_FUNCTIONS), 'By their names under `K`, in a Lambda layer.'],
  ['Keras 2: TFOpLambda', Object.keys(TF_FUNCTIONS), 'By their names under `tf`.'],
  [
    'TFLite',
    tfliteOperators(),
    'The builtins, and the custom operators of the interpreter and of MediaPipe. A Flex operator is read as the ' +
      'TensorFlow operator of its name. See [tflite.md](tflite.md).',
  ],
  await leftOutSection('TFLite', 'tflite', tfliteOperators()),
  ['CNTK', cntkOperators(), 'The primitives. Layers are blocks of these. See [cntk.md](cntk.md).'],
  await leftOutSection('CNTK', 'cntk', cntkOperators(), PRIMITIVE_NAMES),
  ['MXNet', mxnetOperators(), 'With the names that older versions saved. See [mxnet.md](mxnet.md).'],
  await leftOutSection('MXNet', 'mxnet', mxnetOperators()),
];

const WIDTH = 120;
const wrap = (text) => text.replace(new RegExp(`(.{1,${WIDTH}})( |$)`, 'g'), '$1\n').trimEnd();

const listOf = (names) =>
  [...new Set(names)]
    .sort()
    .map((name) => `\`${name}\``)
    .join(', ');

function section([heading, names, remark, groups]) {
  const lists = groups?.map((group) => `${group.reason} ${listOf(group.names)}`) ?? [listOf(names)];
  return [`## ${heading} (${new Set(names).size})`, ...[remark, ...lists].filter(Boolean).map(wrap)];
}

const page = `${[
  '# Operators',
  '<!-- Written by `npm run docs:operators`. -->',
  "What each importer reads, and what it leaves out of its framework's own list. `unspool convert` lists all that it cannot\nread of a model in one error.",
  ...SECTIONS.flatMap(section),
].join('\n\n')}\n`;

if (process.argv.includes('--print')) process.stdout.write(page);
else writeFileSync(new URL('../docs/operators.md', import.meta.url), page);
