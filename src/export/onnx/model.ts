// Writes a legal model: its ports, its header and its files.

import { repeat, sum } from '../../base/arrays.ts';
import type { ByteSource } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import type { Notify } from '../../base/notices.ts';
import { Tensor } from '../../base/tensor.ts';
import { CarriedDetails } from '../../codec/onnx/carried.ts';
import { irVersionFor } from '../../codec/onnx/opsets.ts';
import { type GraphProto, ModelProto, type TypeProto, type ValueInfoProto } from '../../codec/onnx/schema.ts';
import { encodeTensor, irVersionOfType } from '../../codec/onnx/tensors.ts';
import { encode } from '../../codec/protobuf/encode.ts';
import * as dim from '../../dim/index.ts';
import type { Value } from '../../ir/graph.ts';
import type { Model, Port } from '../../ir/model.ts';
import { Constant, ZipMap } from '../../ops/index.ts';
import { metadataOf } from '../../passes/streaming/metadata.ts';
import { moveOutside } from './constants.ts';
import { encodeType } from './protos.ts';
import { writeNodes } from './regions.ts';
import { GraphWriter, ModelScope } from './writer.ts';

/** Protobuf's limit. */
const MAX_FILE_BYTES = 2 ** 31 - 1;

export interface WriteOptions {
  readonly opset: number;
  /** Whether weights go to `externalName` even where they would fit the model's file. */
  readonly external: boolean;
  readonly externalName: string;
  readonly notify: Notify;
}

export interface WrittenModel {
  readonly file: ByteSource;
  readonly externalData: ReadonlyMap<string, ByteSource>;
  readonly irVersion: number;
  /** How many nodes there are of each operator, those in subgraphs too. */
  readonly operators: ReadonlyMap<string, number>;
  readonly weightBytes: number;
}

export const carriedBy = ({ carried }: Model): CarriedDetails | undefined =>
  carried instanceof CarriedDetails ? carried : undefined;

/** What inference found, with the source's own word where that says more. */
function outputType(
  { dimNames, usualRank }: Port,
  { type, producer }: Value,
  declared: TypeProto | undefined,
): TypeProto | undefined {
  if (producer?.is(ZipMap)) return declared;
  const encoded = encodeType(type);
  if (!encoded?.tensor_type || type.kind !== 'tensor') return encoded ?? declared;
  const inferred = encoded.tensor_type.shape?.dim;
  const sizes = type.shape
    ? type.shape.map((size, axis) => {
        const isPlain = typeof size === 'number' || dim.asSymbol(size)?.name !== undefined;
        const name = isPlain || dimNames?.length !== inferred?.length ? undefined : dimNames?.[axis];
        return name ? { dim_param: name } : (inferred?.[axis] ?? {});
      })
    : (dimNames?.map((name) => ({ dim_param: name })) ?? (usualRank === undefined ? undefined : repeat({}, usualRank)));
  return { tensor_type: { ...encoded.tensor_type, shape: sizes && { dim: sizes } } };
}

function writeInputs({ inputs, graph }: Model, writer: GraphWriter): ValueInfoProto[] {
  return inputs.map(({ name, doc }, i) => {
    const param = graph.params[i];
    writer.scope.names.set(param, writer.scope.values.claim(name));
    return { name: writer.define(param), type: encodeType(param.type), doc_string: doc };
  });
}

function writeGraph(model: Model, scope: ModelScope, notify: Notify): GraphProto {
  const { results } = model.graph;
  const writer = new GraphWriter(scope);
  const inputs = writeInputs(model, writer);
  // An initializer under an input's name is its default.
  for (const { input, initial } of model.kept ?? []) {
    const { dtype } = model.graph.params[input];
    const saved = dtype === initial.dtype ? initial : Tensor.of(dtype, initial.dims, initial.values());
    scope.constants.initializers.push({ ...encodeTensor(saved), name: inputs[input].name });
  }
  // An output is made under its own name where it can be, and is otherwise a copy.
  const copies: (readonly [Value, string])[] = [];
  const made = new Map(model.graph.params.map((param) => [scope.names.get(param), param]));
  const outputs = model.outputs.map((port, i) => {
    const value = results[i];
    const isMade = made.get(port.name) === value;
    const name = isMade ? port.name : scope.values.claim(port.name);
    if (name !== port.name)
      notify(
        'output-renamed',
        `the output '${port.name}' is written as '${name}', since ONNX has one name for one value`,
      );
    made.set(name, value);
    if (!isMade && (scope.names.has(value) || value.producer?.op === Constant)) copies.push([value, name]);
    else if (!isMade) scope.names.set(value, name);
    const type = outputType(port, value, carriedBy(model)?.outputTypes.get(port.name));
    if (!type || (type.tensor_type && !type.tensor_type.shape))
      notify('output-rank', `the rank of the output '${name}' is unknown, which ONNX's checker objects to`);
    else if (port.usualRank !== undefined)
      notify(
        'output-rank',
        `the output '${name}' is declared with rank ${port.usualRank}, and loses each axis of size 1 to a Squeeze`,
      );
    return { name, type, doc_string: port.doc };
  });
  writeNodes(writer, model.graph);
  for (const [value, name] of copies) writer.copy(value, name);
  const graph = writer.finish(model.name || 'main', inputs, outputs);
  return { ...graph, initializer: scope.constants.initializers, doc_string: carriedBy(model)?.graphDoc };
}

export function writeModel(model: Model, { opset, external, externalName, notify }: WriteOptions): WrittenModel {
  // Quantising is for size, and adds several nodes to each layer.
  const scope = new ModelScope(opset, carriedBy(model), model.quantizedTo !== undefined);
  const graph = writeGraph(model, scope, notify);
  // Before version 4 every initializer had to be an input too.
  const least = graph.initializer.length > 0 ? 4 : 3;
  const irVersion = Math.max(least, irVersionFor(opset), ...[...scope.dtypes].map(irVersionOfType));
  const proto: ModelProto = {
    ...carriedBy(model)?.header,
    ir_version: irVersion,
    producer_name: 'unspool',
    doc_string: model.doc,
    graph,
    opset_import: [['', opset] as const, ...scope.domains].map(([domain, version]) => ({ domain, version })),
    metadata_props: [...metadataOf(model)].map(([key, value]) => ({ key, value })),
    functions: [],
  };
  const weightBytes = sum(graph.initializer.map(({ raw_data }) => raw_data?.size ?? 0));
  const whole = external || weightBytes > MAX_FILE_BYTES ? undefined : encode(ModelProto, proto);
  const fits = whole && whole.size <= MAX_FILE_BYTES;
  const data = fits ? undefined : moveOutside(graph.initializer, externalName);
  const file = fits ? whole : encode(ModelProto, proto);
  if (file.size > MAX_FILE_BYTES) fail('limit', 'the model is larger than 2 GB even without its weights');
  const externalData = new Map(data ? [[externalName, data]] : []);
  return { file, externalData, irVersion, operators: scope.operators, weightBytes };
}
