// TensorFlow 1 draws a loop as a cycle in a frame. Each variable goes Enter → Merge → Switch, and from there either
// to Exit or through the step and NextIteration back to Merge. This cuts the cycles and leaves one While per frame.
import { groupBy } from '../../base/arrays.ts';
import { decodeText } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { firstResult, type Graph, makeNode, nodeAt, operandOf, producers, type TfNode } from './graph.ts';

/** Stands for a loop's variable inside the loop. */
export const LOOP_VARIABLE = 'LoopVariable';

export const isOp = (node: TfNode, op: string): boolean => node.op === op || node.op === `Ref${op}`;

function replaceFrame(graph: Graph, name: string, enters: readonly TfNode[], users: Map<string, TfNode[]>): void {
  const usersOf = (node: TfNode, op: string) => (users.get(node.name) ?? []).filter((user) => isOp(user, op));
  const malformed = (why: string) => fail('invalid-model', `the loop '${name}' ${why}`);
  const replace = (node: TfNode, op: string, ...inputs: TfNode['inputs']) =>
    graph.set(node.name, makeNode(node.name, op, inputs));
  const loop = `${name} (loop)`;
  let condition: TfNode | undefined;
  const slots = enters.map((enter, index) => {
    replace(enter, LOOP_VARIABLE);
    if (enter.attrs.get('is_constant')?.b) return { param: enter.name, result: enter.name };
    const [merge = malformed(`has no Merge for '${enter.name}'`)] = usersOf(enter, 'Merge');
    const next = producers(merge).find((other) => other !== enter.name) ?? malformed('has no NextIteration');
    replace(merge, LOOP_VARIABLE);
    for (const gate of usersOf(merge, 'Switch')) {
      const predicate = nodeAt(graph, operandOf(gate, 1).node);
      if (predicate.op !== 'LoopCond') continue;
      condition = predicate;
      replace(gate, 'IdentityN', firstResult(merge.name), firstResult(merge.name));
      for (const exit of usersOf(gate, 'Exit')) replace(exit, 'Identity', { node: loop, index });
    }
    return { param: merge.name, result: next };
  });
  const params = slots.map(({ param }) => firstResult(param));
  const bodies = [
    { graph, params, results: [firstResult((condition ?? malformed('has no LoopCond')).name)], targets: [] },
    { graph, params, results: slots.map(({ result }) => firstResult(result)), targets: [] },
  ];
  const inputs = enters.map((enter) => enter.inputs[0] ?? malformed(`has an Enter with no operand`));
  const controls = enters.flatMap((enter) => enter.controls);
  graph.set(loop, makeNode(loop, 'While', inputs, { controls, bodies: () => bodies }));
}

export function replaceFrames(graph: Graph): void {
  const nodes = [...graph.values()];
  const enters = nodes.filter((node) => isOp(node, 'Enter'));
  if (enters.length === 0) return;
  const users = new Map(nodes.map((node): [string, TfNode[]] => [node.name, []]));
  for (const node of nodes) for (const name of producers(node)) users.get(name)?.push(node);
  const frameOf = (enter: TfNode) => decodeText(enter.attrs.get('frame_name')?.s ?? new Uint8Array());
  for (const [name, group] of groupBy(enters, frameOf)) replaceFrame(graph, name, group, users);
}
