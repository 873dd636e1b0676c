// TF.js graph models: a GraphDef as JSON, whose constants lie in shards beside it.
import { readAll } from '../../../base/bytes.ts';
import { fail } from '../../../base/errors.ts';
import { openRequired } from '../../../base/files.ts';
import type { Tensor } from '../../../base/tensor.ts';
import { isJsonObject, parseJsonObject } from '../../../codec/json.ts';
import { fromJson } from '../../../codec/protobuf/json.ts';
import { message } from '../../../codec/protobuf/schema.ts';
import { GraphDef, toMap } from '../../../codec/tensorflow/graph-schema.ts';
import { SignatureDef } from '../../../codec/tensorflow/model-schema.ts';
import { supplyTensor } from '../../../codec/tensorflow/tensor.ts';
import { readTfjsWeights } from '../../../codec/tfjs/weights.ts';
import type { Importer } from '../../common/importer.ts';
import { importGraph, type Signature } from '../entry.ts';
import { type Graph, makeNode, parseRef, type Ref } from '../graph.ts';
import type { TensorFlowOptions } from '../options.ts';
import { fillsTable } from '../plan.ts';
import { Program } from '../program.ts';
import { Resources } from '../resources.ts';
import { endpointsFrom } from './signature.ts';

const GraphModel = message('graph model', {
  model_topology: [1, GraphDef],
  signature: [2, SignatureDef],
  model_initializer: [3, GraphDef],
  initializer_signature: [4, SignatureDef],
});

function programOf(graph: GraphDef, weights: ReadonlyMap<string, Tensor>): Program {
  const nodes = [
    ...graph.node,
    ...(graph.library?.function.flatMap(({ node_def }) => node_def.map((read) => read())) ?? []),
  ];
  for (const { name = '', attr } of nodes.filter(({ op }) => op === 'Const')) {
    const { tensor } = toMap(attr).get('value') ?? {};
    if (tensor) supplyTensor(tensor, weights.get(name), name);
  }
  return new Program(graph);
}

/**
 * Hash tables are made and filled in a graph of their own. This moves it into the main one, and gives the nodes to
 * run. The two share a table by a resource's number, or in older files by its node's name.
 */
function adoptInitializer(graph: Graph, initializer: Graph, takes?: SignatureDef, gives?: SignatureDef): string[] {
  const renamed = (name: string) => `${name} (initializer)`;
  const moved = (ref: Ref): Ref => ({ ...ref, node: renamed(ref.node) });
  const link = (name: string, from: string) => graph.set(name, makeNode(name, 'Identity', [moved(parseRef(from))]));
  for (const node of initializer.values()) {
    const name = renamed(node.name);
    const inputs = node.inputs.map(moved);
    const controls = node.controls.map(renamed);
    graph.set(name, { ...node, name, inputs, controls });
    if (node.op === 'HashTableV2' && graph.get(node.name)?.op === node.op) link(node.name, node.name);
  }
  const given = new Map(gives?.outputs.map(({ value }) => [value?.resource_id, value?.name]));
  for (const { name = '', resource_id } of toMap(takes?.inputs ?? []).values()) {
    const from = resource_id === undefined ? undefined : given.get(resource_id);
    if (from) link(parseRef(name).node, from);
  }
  return [...initializer.values()].filter(fillsTable).map(({ name }) => renamed(name));
}

/** Entries keep the file's order, which is the one that TF.js gives them in. */
function signatureOf(signature: SignatureDef | undefined): Signature | undefined {
  if (!signature?.outputs.length) return undefined;
  const inputs = signature.inputs.filter(({ value }) => value?.resource_id === undefined);
  // Early converters gave only the keys, which are then the tensors' names.
  const named = (entries: typeof inputs) => entries.map(({ key, value }) => ({ key, value: { name: key, ...value } }));
  return { inputs: endpointsFrom(named(inputs)), outputs: endpointsFrom(named(signature.outputs), false) };
}

export const importTfjsGraph: Importer<TensorFlowOptions> = async ({ file, folder }, session) => {
  const json = parseJsonObject(readAll(file ?? (await openRequired(folder, 'model.json'))));
  const metadata = isJsonObject(json.userDefinedMetadata) ? json.userDefinedMetadata : {};
  const model = fromJson(GraphModel, { ...json, signature: json.signature ?? metadata.signature });
  const weights = await readTfjsWeights(json.weightsManifest, session.options.weights?.folder ?? folder);
  const program = programOf(model.model_topology ?? fail('invalid-model', 'the model has no modelTopology'), weights);
  const initializer = model.model_initializer && programOf(model.model_initializer, weights).graph;
  const initializers =
    initializer && adoptInitializer(program.graph, initializer, model.signature, model.initializer_signature);
  const signature = signatureOf(model.signature);
  return importGraph({ program, resources: new Resources(), signature, initializers }, session);
};
