// Builds ONNX files as other tools would write them, and reads back those that we write.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { encodeText, readAll } from '../../src/base/bytes.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { attribute, GraphProto, ModelProto, subgraphsOf } from '../../src/codec/onnx/schema.ts';
import { codeOf, encodeTensor } from '../../src/codec/onnx/tensors.ts';
import { decode } from '../../src/codec/protobuf/decode.ts';
import { encode } from '../../src/codec/protobuf/encode.ts';
import { create } from '../../src/codec/protobuf/schema.ts';

/** A whole number is an int, so a float attribute needs a fraction. A string that starts with `@` is a reference. */
export function attributeOf([name, value]) {
  if (value instanceof Tensor) return attribute(name, 't', encodeTensor(value));
  if (value.node) return attribute(name, 'g', value);
  if (String(value).startsWith('@')) return { name, type: 1, ref_attr_name: value.slice(1) };
  const items = [value].flat();
  const isText = typeof items[0] === 'string';
  const [one, many, convert] = isText
    ? ['s', 'strings', encodeText]
    : items.every(Number.isInteger)
      ? ['i', 'ints', BigInt]
      : ['f', 'floats', Number];
  return Array.isArray(value) ? attribute(name, many, value.map(convert)) : attribute(name, one, convert(value));
}

/** From text such as `y, z = my.domain.Type(x, , w)`. */
export function node(text, attrs = {}) {
  const [, outputs, domain, op_type, inputs] = /^(.*) = (?:(.*)\.)?(\w+)\((.*)\)$/.exec(text);
  const names = (list) => (list ? list.split(',').map((name) => name.trim()) : []);
  return {
    input: names(inputs),
    output: names(outputs),
    domain,
    op_type,
    attribute: Object.entries(attrs).map(attributeOf),
  };
}

/** From text such as `x: float32[N, 3]; y: int64`. The element type is float32 unless it is given. */
const ports = (text) =>
  (text.match(/[^;]+/g) ?? []).map((port) => {
    const [, name, dtype = 'float32', sizes] = /^\s*(\w+)(?:: (\w+)(?:\[(.*)\])?)?$/.exec(port);
    const dim = sizes?.match(/\w+/g)?.map((size) => (/^\d/.test(size) ? { dim_value: +size } : { dim_param: size }));
    const shape = sizes === undefined ? undefined : { dim: dim ?? [] };
    return { name, type: { tensor_type: { elem_type: codeOf(dtype), shape } } };
  });

/** `constants` holds tensors by name, or the fields of their messages. */
export const onnxGraph = (inputs, nodes, outputs, constants = {}) =>
  create(GraphProto, {
    name: 'graph',
    input: ports(inputs),
    node: nodes.map((each) => (typeof each === 'string' ? node(each) : each)),
    output: ports(outputs),
    initializer: Object.entries(constants).map(([name, value]) =>
      value instanceof Tensor ? encodeTensor(value, name) : { name, ...value },
    ),
  });

export const onnxFile = (graph, { opset = 18, domains = {}, ...fields } = {}) => {
  const opset_import = Object.entries({ '': opset, ...domains }).map(([domain, version]) => ({ domain, version }));
  return readAll(encode(ModelProto, { ir_version: 9, graph, opset_import, ...fields }));
};

/** The fields of a float32 tensor that lies in another file. */
export const externalTensor = (dims, entries) => ({
  dims,
  data_type: 1,
  data_location: 1,
  external_data: Object.entries(entries).map(([key, value]) => ({ key, value: String(value) })),
});

export const parseOnnx = (bytes) => decode(ModelProto, bytes);

/** Those in subgraphs too. */
export const nodesOf = (graph) => graph.node.flatMap((each) => [each, ...subgraphsOf(each).flatMap(nodesOf)]);

/** Joins names to a folder that lasts for one test. */
export function scratchFolder() {
  const root = mkdtempSync(join(tmpdir(), 'unspool-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  return (...names) => join(root, ...names);
}
