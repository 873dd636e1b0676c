// A TensorFlow graph as the importer walks it: nodes by name, with their edges parsed.
import { fail } from '../../base/errors.ts';
import { topologicalOrder } from '../../base/traversal.ts';
import { type AttrValue, type NodeDef, type OpDef, toMap } from '../../codec/tensorflow/graph-schema.ts';

/** One result of a node. */
export interface Ref {
  readonly node: string;
  readonly index: number;
}

export interface TfNode {
  readonly name: string;
  readonly op: string;
  readonly inputs: readonly Ref[];
  /** The nodes that must run first. */
  readonly controls: readonly string[];
  readonly attrs: ReadonlyMap<string, AttrValue>;
  /** Its operator's definition, where the file has one. */
  readonly definition?: OpDef;
  /** What a call runs; a While's condition and step; an If's or a Case's branches. */
  readonly bodies?: () => readonly Body[];
}

export type Graph = Map<string, TfNode>;

/** A part of a graph that can be called: a function, a loop's step, a branch, or the model itself. */
export interface Body {
  readonly graph: Graph;
  readonly params: readonly Ref[];
  readonly results: readonly Ref[];
  /** Nodes that run for their effects, whether or not a result needs them. */
  readonly targets: readonly string[];
  /** The nodes that belong to it, where control edges may lead to others. */
  readonly members?: ReadonlySet<string>;
}

/** The index of a result that a function names, where we do not know the order of its node's results. */
export const UNPLACED = -1;

export const keyOf = ({ node, index }: Ref): string => `${node}:${index}`;

export const firstResult = (node: string): Ref => ({ node, index: 0 });

export function parseRef(text: string): Ref {
  const [, node, index] = /^(.*):(\d+)$/s.exec(text) ?? [];
  return node === undefined ? firstResult(text) : { node, index: Number(index) };
}

export const makeNode = (name: string, op: string, inputs: readonly Ref[], rest: Partial<TfNode> = {}): TfNode => ({
  controls: [],
  attrs: new Map(),
  ...rest,
  name,
  op,
  inputs,
});

export function nodeFrom({ name = '', op = '', input, attr }: NodeDef, resolve: (text: string) => Ref): TfNode {
  const inputs = input.filter((text) => !text.startsWith('^')).map(resolve);
  const controls = input.filter((text) => text.startsWith('^')).map((text) => text.slice(1));
  return { name, op, inputs, controls, attrs: toMap(attr) };
}

export const isVariable = ({ op }: TfNode): boolean => /^(Variable(V2)?|VarHandleOp)$/.test(op);

export const nodeAt = (graph: Graph, name: string): TfNode =>
  graph.get(name) ?? fail('invalid-model', `the graph uses a node '${name}' that it does not hold`);

export const operandOf = (node: TfNode, position: number): Ref =>
  node.inputs[position] ?? fail('invalid-model', 'an operand is missing', { node });

export const producers = (node: TfNode): string[] => node.inputs.map((input) => input.node);

export const predecessors = (node: TfNode): string[] => [...producers(node), ...node.controls];

/** The names, each after those that `before` gives for it, and otherwise in the order given. */
export const sorted = (names: Iterable<string>, before: (name: string) => readonly string[]): string[] =>
  topologicalOrder(names, before, (name) =>
    fail('invalid-model', `the graph has a cycle through '${name}' that is not a loop`),
  );
