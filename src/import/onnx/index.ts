import { getOrInsert } from '../../base/arrays.ts';
import type { ByteSource } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { containedPath, type ModelFiles, openRequired } from '../../base/files.ts';
import { CarriedDetails } from '../../codec/onnx/carried.ts';
import { keptStateIn } from '../../codec/onnx/kept-state.ts';
import { NEWEST_OPSET } from '../../codec/onnx/opsets.ts';
import {
  type GraphProto,
  ModelProto,
  type NodeProto,
  type SparseTensorProto,
  subgraphsOf,
  type TensorProto,
  type ValueInfoProto,
} from '../../codec/onnx/schema.ts';
import { checkedExternalFile, decodeTensor, type ExternalFiles, externalLocation } from '../../codec/onnx/tensors.ts';
import { decodeSource } from '../../codec/protobuf/decode.ts';
import * as dim from '../../dim/index.ts';
import { Value } from '../../ir/graph.ts';
import { filterDims, type Type } from '../../ir/types.ts';
import type { Importer } from '../common/importer.ts';
import { isDimName } from '../common/inputs.ts';
import { choosePorts, edgesOf, isCut } from '../common/ports.ts';
import type { ImportSession } from '../common/session.ts';
import { ValueTable } from '../common/values.ts';
import { dataflowOf } from './dataflow.ts';
import { declaredTypes, GraphReader, opsetsOf } from './graph.ts';
import type { OnnxOptions } from './options.ts';
import { onnxFileIn } from './recognize.ts';
import { decodeType } from './types.ts';

/** The model's own file, where its folder was given. */
async function withModelFile(files: ModelFiles): Promise<Required<ModelFiles>> {
  const name = files.name ?? onnxFileIn(await files.folder.list('')) ?? fail('io', 'there is no such ONNX file');
  return { ...files, name, file: files.file ?? (await openRequired(files.folder, name)) };
}

function readModel(source: ByteSource): ModelProto {
  if (source.size >= 2 ** 31) fail('invalid-model', 'an ONNX file cannot be larger than 2 GB');
  return decodeSource(ModelProto, source);
}

/** The tensors that lie in other files, by file. */
type Locations = ReadonlyMap<string, readonly TensorProto[]>;

export function externalLocations(graph: GraphProto, functions: readonly { node: NodeProto[] }[]): Locations {
  const locations = new Map<string, TensorProto[]>();
  const note = (tensor: TensorProto | undefined) => {
    const location = tensor && externalLocation(tensor);
    if (tensor && location !== undefined) getOrInsert(locations, location, () => []).push(tensor);
  };
  const noteSparse = (sparse: SparseTensorProto | undefined) => [sparse?.values, sparse?.indices].forEach(note);
  const bodies: (Partial<GraphProto> & { node: NodeProto[] })[] = [graph, ...functions];
  for (const body of bodies) {
    body.initializer?.forEach(note);
    body.sparse_initializer?.forEach(noteSparse);
    for (const node of body.node) {
      for (const { t, tensors, sparse_tensor } of node.attribute) {
        [t, ...tensors].forEach(note);
        if (sparse_tensor) noteSparse(sparse_tensor);
      }
      bodies.push(...subgraphsOf(node));
    }
  }
  return locations;
}

/** `weights` gives the folder that holds them, or the file where there is only one. */
async function openExternalFiles(locations: Locations, model: Required<ModelFiles>, weights?: ModelFiles) {
  const files = new Map<string, ByteSource>();
  for (const [location, tensors] of locations) {
    const path = containedPath(location);
    const file = (locations.size === 1 && weights?.file) || (await openRequired((weights ?? model).folder, path));
    files.set(location, checkedExternalFile(location, file, tensors));
  }
  return files;
}

interface Source {
  readonly model: ModelProto;
  readonly graph: GraphProto;
  readonly files: ExternalFiles;
  readonly opset: number;
}

/** The type of a value at which the graph is cut: as it is declared, or else as the nodes before it give it. */
function typeAtCut(source: Source, name: string, session: ImportSession): Type {
  const { graph } = source;
  const declared = [...graph.input, ...graph.value_info, ...graph.output].find((info) => info.name === name)?.type;
  if (declared && (declared.tensor_type?.shape || !declared.tensor_type)) return decodeType(declared);
  const upstream = importGraph(source, session.trial<OnnxOptions>({ outputs: [name] }));
  const { type } = upstream.graph.results[0];
  const plain = type.kind === 'tensor' ? { ...type, contents: undefined, constant: undefined } : type;
  return filterDims(plain, (size) => typeof size === 'number' || dim.asSymbol(size)?.name !== undefined, dim.fresh);
}

/** The names of the model's inputs and outputs. The outputs that carry its `state` are not among them. */
function portsOf(graph: GraphProto, state: readonly string[], { options }: ImportSession) {
  const namesOf = (infos: readonly ({ name?: string } | undefined)[]) => infos.map((info) => info?.name ?? '');
  const named = (names: readonly string[]) => names.map((name) => ({ name, edge: name }));
  // Before IR version 4 every initializer was listed as an input, and since then one that is stands for a default.
  const constants = new Set(namesOf([...graph.initializer, ...graph.sparse_initializer.map(({ values }) => values)]));
  const declared = namesOf(graph.input);
  const source = {
    ...dataflowOf(graph.node, false),
    noun: 'value',
    inputs: named(declared.filter((name) => !constants.has(name))),
    outputs: named(namesOf(graph.output).filter((name) => !state.includes(name))),
    stateOutputs: state,
    edges: () => named([...declared, ...constants, ...graph.node.flatMap((node) => node.output)].filter(Boolean)),
  };
  const { inputs, outputs } = choosePorts(source, options);
  return { inputs: edgesOf(inputs), outputs: edgesOf(outputs) };
}

function importGraph(source: Source, session: ImportSession<OnnxOptions>) {
  const { model, graph } = source;
  const kept = session.options.restoresState ? keptStateIn(model, graph) : [];
  const stateOutputs = kept.map(({ output }) => output);
  const { inputs, outputs } = portsOf(graph, stateOutputs, session);
  const infos = new Map<string | undefined, ValueInfoProto>(
    [...graph.output, ...graph.input].map((info) => [info.name, info]),
  );
  const ownInputs = new Map(graph.input.map(({ name, type }) => [name, type]));
  const values = new ValueTable();
  for (const name of inputs) {
    const type = ownInputs.has(name) ? decodeType(ownInputs.get(name)) : typeAtCut(source, name, session);
    if (type.dtype === 'unknown') fail('invalid-model', `the input '${name}' has no type`);
    values.set(name, session.input({ name, doc: infos.get(name)?.doc_string }, type));
  }

  const states = kept
    .filter(({ input }) => !inputs.includes(input))
    .map((ports) => ({
      ...ports,
      state: session.state(ports.doc ?? ports.input, decodeTensor(ports.saved, source.files)),
    }));
  for (const { input, state } of states) values.set(input, state.read);

  const carried = new CarriedDetails(source.opset, model);
  carried.graphDoc = graph.doc_string;
  const reader = new GraphReader(session, source.files, model.functions, carried);
  const scope = { b: session.b, values, opsets: opsetsOf(model.opset_import), declared: declaredTypes(graph) };
  const given = new Set([...inputs, ...states.map(({ input }) => input)]);
  reader.read(graph, scope, [...outputs, ...states.map(({ output }) => output)], given, !isCut(session.options));
  for (const { output, state } of states) {
    const final = values.peek(output);
    if (final instanceof Value) state.final = final;
  }
  if (reader.foreignOperators.size > 0) {
    const labels = [...reader.foreignOperators].join(', ');
    session.notify(
      'foreign-operators',
      `operators from other domains are passed through as they are, and cannot be run: ${labels}`,
    );
  }

  const port = (name: string) => {
    const { type, doc_string: doc } = infos.get(name) ?? {};
    carried.outputTypes.set(name, type);
    const dimNames = type?.tensor_type?.shape?.dim.map(({ dim_param }) =>
      isDimName(dim_param) ? dim_param : undefined,
    );
    return { name, doc, dimNames, value: values.peek(name) };
  };
  const metadata = new Map(model.metadata_props.map(({ key = '', value = '' }) => [key, value]));
  return session.finish(() => outputs.map(port), { name: graph.name, doc: model.doc_string, metadata, carried });
}

export const importOnnx: Importer<OnnxOptions> = async (given, session) => {
  const files = await withModelFile(given);
  const model = readModel(files.file);
  const hint = 'The file may have been cut off. Download or save it again.';
  const graph = model.graph ?? fail('invalid-model', 'the model has no graph', { hint });
  if (model.opset_import.length === 0 && (model.ir_version ?? 0) >= 3)
    fail('invalid-model', 'the model names no opset', { hint });
  const opset = opsetsOf(model.opset_import).get('') ?? 1;
  if (opset > NEWEST_OPSET)
    fail('unsupported', `opset ${opset} is newer than the newest that we read, ${NEWEST_OPSET}`);
  const external = await openExternalFiles(externalLocations(graph, model.functions), files, session.options.weights);
  return importGraph({ model, graph, files: external, opset }, session);
};
