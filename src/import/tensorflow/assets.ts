// Hash tables that are filled from a vocabulary file in a SavedModel's assets/ folder, or beside a graph.
import { toByteString, toText } from '../../base/byte-strings.ts';
import { type ByteSource, decodeText, encodeText, readAll } from '../../base/bytes.ts';
import { type DType, isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { Folder } from '../../base/files.ts';
import { type Scalar, Tensor } from '../../base/tensor.ts';
import { create } from '../../codec/protobuf/schema.ts';
import { DataType, elementType, typeName } from '../../codec/tensorflow/dtypes.ts';
import { type AttrValue, TensorProto } from '../../codec/tensorflow/graph-schema.ts';
import type { MetaGraphDef } from '../../codec/tensorflow/model-schema.ts';
import { Attributes } from '../common/attributes.ts';
import { type Edge, invoke, realTensor } from '../tf-ops/converter.ts';
import { constantText } from '../tf-ops/operators/text/strings.ts';
import { TABLES, tableOf } from '../tf-ops/operators/text/tables.ts';
import { type Graph, makeNode, parseRef } from './graph.ts';
import type { ScopedCall } from './scope.ts';

const LINE_NUMBER = -1;
const WHOLE_LINE = -2;

/** The folder in a path is the one on the machine that saved the model. */
const baseName = (path: string): string => path.replace(/^.*[/\\]/s, '');

/** The files that the graph itself names. */
function namedIn(graph: Graph): string[] {
  return [...graph.values()]
    .filter(({ op }) => op.startsWith('InitializeTableFromTextFile'))
    .flatMap(({ inputs }) => graph.get(inputs[1]?.node)?.attrs.get('value')?.tensor?.string_val ?? [])
    .map((path) => baseName(decodeText(path)));
}

/** Gives each asset's node its file's name, as TensorFlow's loader does, and opens the files. */
export async function openAssets(graph: Graph, folder: Folder, meta?: MetaGraphDef): Promise<Map<string, ByteSource>> {
  const listed = (meta?.asset_file_def ?? []).map(({ tensor_info, filename = '' }) => {
    const { node } = parseRef(tensor_info?.name ?? '');
    const tensor = create(TensorProto, { dtype: DataType.values.DT_STRING, string_val: [encodeText(filename)] });
    graph.set(node, makeNode(node, 'Const', [], { attrs: new Map<string, AttrValue>([['value', { tensor }]]) }));
    return filename;
  });
  const files = new Map<string, ByteSource>();
  // A folder at a URL cannot be listed, and TensorFlow 1 may record its assets elsewhere.
  for (const name of new Set([...listed, ...namedIn(graph), ...(meta ? await folder.list('assets') : [])])) {
    const file = (await folder.open(`assets/${name}`)) ?? (await folder.open(name));
    if (file) files.set(name, file);
  }
  return files;
}

function parse(dtype: DType, text: string | undefined): Scalar | undefined {
  if (dtype === 'string' || text === undefined) return text;
  if (isFloat(dtype)) return text.trim() === '' || Number.isNaN(Number(text)) ? undefined : Number(text);
  return /^\s*[+-]?\d+\s*$/.test(text) ? BigInt(text) : undefined;
}

export function fillFromTextFile({ b, scope, edges: [table, path], attrs, notify }: ScopedCall): readonly Edge[] {
  const { resources } = scope.environment;
  const name = baseName(toText(constantText(realTensor(path), "a file's name")));
  const missing = `the vocabulary '${name}' is neither in the model's assets nor beside it`;
  if (!resources.assets.has(name)) tableOf(table).whyEmpty = missing;
  const file = resources.assets.get(name) ?? fail('unsupported', missing);
  const size = attrs.int('vocab_size', -1);
  const delimiter = attrs.string('delimiter', '\t');
  const offset = attrs.int('offset', 0);
  const all = toByteString(readAll(file)).replaceAll('\r', '').replace(/\n$/, '').split('\n');
  const lines = size < 0 ? all : all.slice(0, size);
  if (lines.length < size) fail('invalid-model', `'${name}' has ${lines.length} lines, and should have ${size}`);
  const columns = ['key', 'value'].map((role) => {
    const dtype = elementType(typeName(resources.nodeOf(table)?.attrs.get(`${role}_dtype`)?.type));
    const index = attrs.int(`${role}_index`);
    const textAt = (i: number) =>
      index === LINE_NUMBER ? String(i + offset) : index === WHOLE_LINE ? lines[i] : lines[i].split(delimiter)[index];
    const valueAt = (i: number) =>
      parse(dtype, textAt(i)) ?? fail('invalid-model', `line ${i + 1} of '${name}' has no ${dtype} ${role}`);
    return b.constant(Tensor.generate(dtype, [lines.length], valueAt));
  });
  const call = { op: 'InitializeTableV2', b, edges: [table, ...columns], attrs: new Attributes([]), notify };
  return invoke(TABLES.InitializeTableV2, call);
}
