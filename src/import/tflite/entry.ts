// Which subgraph to read, and between which of its tensors.
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { quoteAll, sameName, suggestNames } from '../../base/text.ts';
import { itemAt, type Operator, type SignatureDef, type SubGraph } from '../../codec/tflite/schema.ts';
import { typeName } from '../../codec/tflite/tensors.ts';
import type { Program } from './program.ts';

interface Endpoint {
  readonly name: string;
  readonly index: number;
}

export interface Entry {
  readonly graph: SubGraph;
  readonly inputs: readonly Endpoint[];
  readonly outputs: readonly Endpoint[];
  readonly operators: readonly Operator[];
}

/** Without a choice or a `serving_default`, it is the first subgraph, as for the interpreter. */
function chooseSignature({ file, session }: Program): SignatureDef | undefined {
  const [signatures, wanted] = [file.model.signature_defs, session.options.signature];
  const keys = signatures.map(({ signature_key }) => signature_key);
  const named = signatures[keys.indexOf(wanted ?? 'serving_default')];
  if (!named && wanted !== undefined)
    fail('unknown-name', `the model has no signature '${wanted}'`, { hint: suggestNames(wanted, keys) });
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
function endpoints(graph: SubGraph, side: 'inputs' | 'outputs', signature: SignatureDef | undefined): Endpoint[] {
  const keyed = signature?.[side].map(({ name, tensor_index }) => ({ name, index: tensor_index })) ?? [];
  const rest = graph[side]
    .filter((index) => !keyed.some((port) => port.index === index))
    .map((index) => ({ name: itemAt(graph.tensors, index, 'tensor').name, index }));
  const taken = new Set<string>();
  return [...keyed, ...rest].map(({ name: given, index }, position) => {
    let name = given || `${side.slice(0, -1)}_${position}`;
    while (taken.has(name)) name += `_${position}`;
    taken.add(name);
    return { name, index };
  });
}

function resolve(typed: readonly string[], known: readonly Endpoint[]): Endpoint[] {
  return typed.map((name) => {
    const found = known.find((port) => port.name === name) ?? known.find((port) => sameName(port.name, name));
    if (found) return { name, index: found.index };
    const hint = suggestNames(name, new Set(known.map((port) => port.name)));
    return fail('unknown-name', `the model has no tensor '${name}'`, { hint });
  });
}

/** The operators between the cuts, with those before them that may fill a variable or a table that they read. */
function between(program: Program, graph: SubGraph, inputs: readonly Endpoint[], outputs: readonly Endpoint[]) {
  const fed = new Set(inputs.map(({ index }) => index));
  const needed = new Set(outputs.map(({ index }) => index));
  const isShared = (index: number) => {
    const info = graph.tensors[index];
    return info !== undefined && (info.is_variable || typeName(info) === 'resource');
  };
  let readsShared = false;
  const operators = graph.operators.toReversed().filter((operator) => {
    const shares = operator.inputs.some(isShared) || program.mayAssign(program.calleesOf(operator));
    const isNeeded =
      operator.outputs.some((index) => needed.has(index) && !fed.has(index)) ||
      (readsShared && shares) ||
      program.file.kindOf(operator).name === 'CALL_ONCE';
    if (!isNeeded) return false;
    readsShared ||= shares;
    for (const index of operator.inputs) needed.add(index);
    return true;
  });
  return { operators: operators.reverse(), needed };
}

export function chooseEntry(program: Program): Entry {
  const signature = chooseSignature(program);
  const graph = program.file.subgraph(signature?.subgraph_index ?? 0);
  const [ownInputs, ownOutputs] = [endpoints(graph, 'inputs', signature), endpoints(graph, 'outputs', signature)];
  const { inputs: typedInputs, outputs: typedOutputs } = program.session.options;
  if (!typedInputs && !typedOutputs)
    return { graph, inputs: ownInputs, outputs: ownOutputs, operators: graph.operators };

  const tensors = graph.tensors.map(({ name }, index) => ({ name, index }));
  const named = resolve(typedInputs ?? [], [...ownInputs, ...tensors]);
  const outputs = typedOutputs ? resolve(typedOutputs, [...ownOutputs, ...tensors]) : ownOutputs;
  const { operators, needed } = between(program, graph, named, outputs);
  const others = ownInputs.filter(({ index }) => needed.has(index) && !named.some((port) => port.index === index));
  return { graph, inputs: [...named, ...others], outputs, operators };
}
