import { option } from '../../base/option-names.ts';
import { quoteAll } from '../../base/text.ts';
import { itemAt, type Operator, type SignatureDef, type SubGraph } from '../../codec/tflite/schema.ts';
import { choosePorts, edgesOf, isCut, type Ports, unknownName, withUniqueNames } from '../common/ports.ts';
import { prune } from '../common/prune.ts';
import { dataflowOf } from './dataflow.ts';
import type { Program } from './program.ts';

export interface Entry extends Ports<number> {
  readonly graph: SubGraph;
  readonly operators: readonly Operator[];
}

/** Without a choice or a `serving_default`, it is the first subgraph, as for the interpreter. */
function chooseSignature({ file, session }: Program): SignatureDef | undefined {
  const signatures = file.model.signature_defs;
  const wanted = session.options.signature;
  const keys = signatures.map(({ signature_key }) => signature_key);
  const named = signatures[keys.indexOf(wanted ?? 'serving_default')];
  if (!named && wanted !== undefined) unknownName('signature', wanted, keys);
  const chosen = named ?? signatures.find(({ subgraph_index }) => subgraph_index === 0);
  if (keys.length > 0) session.signatures = { names: keys, chosen: chosen?.signature_key };
  if (chosen && wanted === undefined && keys.length > 1)
    session.notify(
      'signature-chosen',
      `reading the signature '${chosen.signature_key}'. ${option('signature')} chooses from ${quoteAll(keys)}.`,
    );
  return chosen;
}

/** Under the signature's keys, or else the tensors' own names, which may be missing or repeated. */
function portsOf(graph: SubGraph, side: 'inputs' | 'outputs', signature: SignatureDef | undefined) {
  const keyed = signature?.[side].map(({ name, tensor_index }) => ({ name, edge: tensor_index })) ?? [];
  const rest = graph[side]
    .filter((edge) => !keyed.some((port) => port.edge === edge))
    .map((edge) => ({ name: itemAt(graph.tensors, edge, 'tensor').name, edge }));
  const ports = [...keyed, ...rest].map(({ name, edge }, i) => ({ name: name || `${side.slice(0, -1)}_${i}`, edge }));
  return withUniqueNames(ports);
}

export function chooseEntry(program: Program): Entry {
  const { options } = program.session;
  const signature = chooseSignature(program);
  const graph = program.file.subgraph(signature?.subgraph_index ?? 0);
  // Some converters quantised a model's ports, and left its signature at the tensors that these had been.
  const keys = signature?.inputs.every(({ tensor_index }) => graph.inputs.includes(tensor_index))
    ? signature
    : undefined;
  const own = { inputs: portsOf(graph, 'inputs', keys), outputs: portsOf(graph, 'outputs', keys) };
  if (!isCut(options)) return { ...own, graph, operators: graph.operators };

  const dataflow = dataflowOf(program, graph);
  const edges = () => graph.tensors.map(({ name }, edge) => ({ name, edge }));
  const { inputs, outputs } = choosePorts({ ...dataflow, ...own, noun: 'tensor', edges }, options);
  return { inputs, outputs, graph, operators: prune(dataflow, edgesOf(outputs), new Set(edgesOf(inputs))).nodes };
}
