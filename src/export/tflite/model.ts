// Writes a legal model: its ports, its kept state and its file.
import { groupBy, sum } from '../../base/arrays.ts';
import { type ByteSource, encodeText, sourceOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { encode, type Given } from '../../codec/flatbuffer/encode.ts';
import { KEPT_STATE_KEY } from '../../codec/onnx/kept-state.ts';
import { BUILTIN_NAMES } from '../../codec/tflite/builtin-names.ts';
import * as options from '../../codec/tflite/options.ts';
import { Model as ModelTable, type SubGraph, type TensorInfo } from '../../codec/tflite/schema.ts';
import { typeCode } from '../../codec/tflite/tensors.ts';
import type { Region, Value } from '../../ir/graph.ts';
import { type KeptState, type Model, ownPorts, type Port } from '../../ir/model.ts';
import { staticShape } from '../../ir/types.ts';
import { castTensor } from '../../ops/index.ts';
import { perTensor } from '../../ops/quantized/index.ts';
import { metadataOf } from '../../passes/streaming/metadata.ts';
import { apply, type Operand, Quantized, settings } from './calls.ts';
import { preventOverwriting } from './overwriting.ts';
import { followsData } from './rules/empty.ts';
import { Selection, type SelectionOptions } from './selection.ts';
import { FileScope, SubgraphWriter, type WrittenTensor } from './writer.ts';

/** A FlatBuffer's offsets are signed. */
const MAX_FILE_BYTES = 2 ** 31 - 1;
/** The code that an old reader finds in place of one that its byte cannot hold. */
const GREATER_CODE = 127;
/** Its first version was withdrawn. */
const VERSIONS: Readonly<Record<string, number | undefined>> = { BROADCAST_TO: 2 };

export interface WrittenModel {
  readonly file: ByteSource;
  readonly subgraphs: readonly SubgraphWriter[];
  /** How many there are of each builtin, those in subgraphs too. */
  readonly operators: ReadonlyMap<string, number>;
  readonly weightBytes: number;
}

/** A resource variable holds each state. A subgraph that runs once gives it its first value. */
function readState({ graph, inputs }: Model, kept: readonly KeptState[], main: SubgraphWriter, file: FileScope) {
  const setup = new SubgraphWriter(file);
  const once = settings(options.CallOnce, { init_subgraph_index: setup.index });
  main.operators.push({ builtin: 'CALL_ONCE', inputs: [], outputs: [], settings: once, subgraphs: [setup] });
  return kept.map(({ input, initial }) => {
    const param = graph.params[input];
    const [own, first] = [main, setup].map((writer) => {
      const handle = writer.add('resource', []);
      const named = settings(options.VarHandle, { shared_name: inputs[input].name });
      writer.operators.push({ builtin: 'VAR_HANDLE', inputs: [], outputs: [handle], settings: named });
      return handle;
    });
    const saved = setup.tensorOf(castTensor(initial, param.dtype));
    setup.operators.push({ builtin: 'ASSIGN_VARIABLE', inputs: [first, saved], outputs: [] });
    // The kernel resizes only a result that has no shape.
    const read = staticShape(param.shape) ? main.define(param) : main.define(param, main.add(param.dtype, undefined));
    main.operators.push({ builtin: 'READ_VARIABLE', inputs: [own], outputs: [read] });
    return own;
  });
}

const asPort = (value: Operand, { quantization: given }: Port): Operand =>
  given ? new Quantized(value, perTensor(value.dtype, given.scale, given.zero)) : value;

/**
 * LiteRT's Python package refuses an empty output that was allocated as the model ran. Where the data decides a size, as
 * of a list of detections, the output is a copy in the arena.
 */
const asOutput = (value: Value, graph: Region): Operand =>
  value.shape.some(followsData(graph)) ? apply('CAST', [value], value.tensor) : value;

function writeMain(model: Model, file: FileScope): SubgraphWriter {
  const { graph, kept = [] } = model;
  const main = new SubgraphWriter(file);
  for (const [i, port] of ownPorts(model, model.inputs).entries()) {
    main.define(graph.params[i]);
    main.inputs.push(Object.assign(main.tensorOf(asPort(graph.params[i], port)), { name: port.name }));
  }
  const handles = kept.length > 0 ? readState(model, kept, main, file) : [];
  main.writeNodes(graph);
  for (const [i, port] of ownPorts(model, model.outputs).entries())
    main.addOutput(asPort(asOutput(graph.results[i], graph), port)).name = port.name;
  for (const [i, { output }] of kept.entries())
    main.operators.push({
      builtin: 'ASSIGN_VARIABLE',
      inputs: [handles[i], main.tensorOf(graph.results[output])],
      outputs: [],
    });
  return main;
}

function tensorRecord({ dtype, shape, name, buffer, isVariable, quantization }: WrittenTensor): Given<TensorInfo> {
  const sizes = (open: number) => shape?.map((size) => (typeof size === 'number' ? size : open)) ?? [];
  return {
    shape: sizes(1),
    shape_signature: shape && !staticShape(shape) ? sizes(-1) : undefined,
    has_rank: shape !== undefined,
    type: typeCode(dtype),
    name,
    buffer,
    is_variable: isVariable,
    quantization: quantization && {
      scale: quantization.scales,
      zero_point: quantization.zeros,
      quantized_dimension: quantization.scales.length > 1 ? quantization.axis : 0,
    },
  };
}

const indicesOf = (tensors: readonly (WrittenTensor | undefined)[]) => tensors.map((tensor) => tensor?.index ?? -1);

const subgraphRecord = (writer: SubgraphWriter, builtins: readonly string[]): Given<SubGraph> => ({
  name: writer.index === 0 ? 'main' : `subgraph_${writer.index}`,
  tensors: writer.tensors.map(tensorRecord),
  inputs: indicesOf(writer.inputs),
  outputs: indicesOf(writer.outputs),
  operators: writer.operators.map(({ builtin, inputs, outputs, settings }) => ({
    opcode_index: builtins.indexOf(builtin),
    inputs: indicesOf(inputs),
    outputs: indicesOf(outputs),
    builtin_options_type: settings?.schema.code,
    builtin_options: settings,
  })),
});

function operatorCode(builtin: string) {
  const code = BUILTIN_NAMES.indexOf(builtin);
  return { builtin_code: code, deprecated_builtin_code: Math.min(code, GREATER_CODE), version: VERSIONS[builtin] };
}

export function writeModel(model: Model, choices: SelectionOptions): WrittenModel {
  const scope = new FileScope(choices.runtime, new Selection(choices));
  const main = writeMain(model, scope);
  const { subgraphs, buffers } = scope;
  if (!choices.runtime.isMicro) subgraphs.forEach(preventOverwriting);
  const weightBytes = sum(buffers.map((data) => data?.size ?? 0));
  const uses = groupBy(
    subgraphs.flatMap(({ operators }) => operators),
    ({ builtin }) => builtin,
  );
  const builtins = [...uses.keys()];
  const metadata = [...metadataOf(model)]
    .filter(([name]) => name !== KEPT_STATE_KEY)
    .map(([name, text]) => ({ name, buffer: buffers.push(sourceOf(encodeText(text))) - 1 }));
  const keys = (tensors: readonly WrittenTensor[]) => tensors.map(({ name, index }) => ({ name, tensor_index: index }));
  const record = {
    version: 3,
    description: 'unspool',
    operator_codes: builtins.map(operatorCode),
    subgraphs: subgraphs.map((writer) => subgraphRecord(writer, builtins)),
    buffers: buffers.map((data) => ({ data })),
    metadata,
    signature_defs: [{ signature_key: 'serving_default', inputs: keys(main.inputs), outputs: keys(main.outputs) }],
  };
  const file = encode(ModelTable, record, 'TFL3');
  if (file.size > MAX_FILE_BYTES)
    fail('limit', 'the model is larger than the 2 GB that a TFLite file is written up to');
  return { file, subgraphs, operators: new Map([...uses].map(([name, all]) => [name, all.length])), weightBytes };
}
