// Turns a GraphDef and its functions into bodies that have no cycles and only structured control flow.

import { getOrInsert } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { checkCount } from '../../base/limits.ts';
import { reachable } from '../../base/traversal.ts';
import {
  type FunctionDef,
  type GraphDef,
  type NodeDef,
  type OpDef,
  toMap,
} from '../../codec/tensorflow/graph-schema.ts';
import { DEFINITIONS } from '../tf-ops/registry.ts';
import { replaceConditionals } from './conditionals.ts';
import { definedResults } from './definitions.ts';
import { replaceFrames } from './frames.ts';
import {
  type Body,
  firstResult,
  type Graph,
  keyOf,
  makeNode,
  nodeAt,
  nodeFrom,
  parseRef,
  predecessors,
  type Ref,
  type TfNode,
  UNPLACED,
} from './graph.ts';
import { changesResource, isEffect, outline } from './plan.ts';

/** The operators that run functions: what we call each, and the attributes that name the functions. */
const CALLERS = new Map<string, readonly [op: string, ...attributes: string[]]>([
  ['PartitionedCall', ['PartitionedCall', 'f']],
  ['StatefulPartitionedCall', ['PartitionedCall', 'f']],
  // TensorFlow Serving gathers requests with it, which changes no result.
  ['BatchFunction', ['PartitionedCall', 'f']],
  ['While', ['While', 'cond', 'body']],
  ['StatelessWhile', ['While', 'cond', 'body']],
  ['If', ['If', 'then_branch', 'else_branch']],
  ['StatelessIf', ['If', 'then_branch', 'else_branch']],
  ['Case', ['Case', 'branches']],
  ['StatelessCase', ['Case', 'branches']],
]);

/** The operators that become others as a graph is read. */
export const RESTRUCTURED = [...CALLERS.keys(), 'Enter', 'RefEnter', 'Exit', 'RefExit'];

/** The part of a graph that the results and targets need, cut at `feeds`, which become its parameters. */
export function extractBody(source: Graph, feeds: readonly Ref[], results: readonly Ref[], targets: readonly string[]) {
  const params = new Map(feeds.map((feed) => [keyOf(feed), firstResult(`${keyOf(feed)} (fed)`)]));
  const fed = new Set(feeds.map((feed) => feed.node));
  const redirect = (ref: Ref) => params.get(keyOf(ref)) ?? ref;
  const cut: Graph = new Map([...params.values()].map(({ node }) => [node, makeNode(node, 'Parameter', [])]));
  const cutNode = (name: string) =>
    getOrInsert(cut, name, () => {
      const node = nodeAt(source, name);
      return { ...node, inputs: node.inputs.map(redirect), controls: node.controls.filter((name) => !fed.has(name)) };
    });
  const roots = [...cut.keys(), ...results.map((result) => redirect(result).node), ...targets];
  const needed = reachable(roots, (name) => predecessors(cutNode(name)));
  // The file's order settles what control edges leave open, such as a read that races with an assignment.
  const names = [...cut.keys()].slice(0, params.size).concat([...source.keys()].filter((name) => needed.has(name)));
  const graph: Graph = new Map(names.map((name) => [name, cutNode(name)]));
  replaceFrames(graph);
  const isGuarded = replaceConditionals(graph);
  const body: Body = { graph, params: feeds.map(redirect), results: results.map(redirect), targets };
  // A branch that no Merge ends is converted as if it were taken, which is harmless only if it changes nothing.
  const stray = outline(body).effects.find((node) => isGuarded(node) && changesResource(node));
  if (stray) fail('unsupported', 'the graph cannot be cut inside a branch that assigns a variable', { node: stray });
  return body;
}

export class Program {
  readonly graph: Graph;
  /** The version of the GraphDef format that wrote it. */
  readonly producer: number;
  readonly #definitions: ReadonlyMap<string, FunctionDef>;
  readonly #operators: ReadonlyMap<string | undefined, OpDef>;
  readonly #functions = new Map<string, Body>();
  readonly #opening = new Set<string>();

  constructor({ node, library, versions }: GraphDef, operators: readonly OpDef[] = []) {
    this.#operators = new Map(operators.map((definition) => [definition.name, definition]));
    this.producer = versions?.producer ?? 0;
    this.#definitions = new Map(library?.function.map((definition) => [definition.signature?.name ?? '', definition]));
    this.graph = this.#graphOf(node, parseRef);
  }

  /** A node that calls a function. */
  call(name: string, callee: string, inputs: readonly Ref[]): TfNode {
    return makeNode(name, 'PartitionedCall', inputs, { bodies: () => [this.#function(callee)] });
  }

  #graphOf(definitions: readonly NodeDef[], resolve: (text: string) => Ref): Graph {
    const graph: Graph = new Map();
    for (const definition of definitions) {
      const node = this.#linked(nodeFrom(definition, resolve));
      if (graph.has(node.name)) fail('invalid-model', `two nodes are named '${node.name}'`);
      graph.set(node.name, node);
    }
    return graph;
  }

  #linked(node: TfNode): TfNode {
    if (this.#definitions.has(node.op))
      return { ...this.call(node.name, node.op, node.inputs), controls: node.controls };
    const [op, ...attributes] = CALLERS.get(node.op) ?? [];
    if (op === undefined) return { ...node, definition: this.#operators.get(node.op) };
    const callees = (attribute: string) => {
      const { func, list } = node.attrs.get(attribute) ?? {};
      const named = func ? [func] : (list?.func ?? []);
      return named.length > 0 ? named : fail('invalid-model', `the attribute '${attribute}' is missing`, { node });
    };
    const bodies = () => attributes.flatMap(callees).map(({ name = '' }) => this.#function(name));
    // Their other attributes repeat the functions' types, or tune the executor.
    return { ...node, op, attrs: new Map(), bodies };
  }

  #function(name: string): Body {
    return getOrInsert(this.#functions, name, () => {
      if (this.#opening.has(name)) fail('unsupported', `the function '${name}' calls itself`);
      checkCount('nesting', this.#opening.size, 'calls are nested');
      this.#opening.add(name);
      const body = this.#bodyOf(this.#definitions.get(name) ?? fail('invalid-model', `no function is named '${name}'`));
      this.#opening.delete(name);
      return body;
    });
  }

  #resultNames({ op = '', attr = [] }: Partial<NodeDef> = {}): readonly (string | undefined)[] | undefined {
    const definition = this.#definitions.get(op)?.signature ?? this.#operators.get(op) ?? DEFINITIONS.get(op);
    return definedResults({ attrs: toMap(attr), definition })?.map(({ name }) => name);
  }

  #bodyOf({ signature, node_def, ret }: FunctionDef): Body {
    const definitions = node_def.map((read) => read());
    const nodes = new Map(definitions.map((node) => [node.name, node]));
    const names = new Map<string, readonly (string | undefined)[]>();
    // An edge is `argument`, or `node:result:index`.
    const resolve = (text: string): Ref => {
      const [node, result, index = 0] = text.split(':');
      if (result === undefined) return firstResult(`${node} (argument)`);
      // An operator that nothing defines is taken to have one result, or one list of them.
      const start = getOrInsert(names, node, () => this.#resultNames(nodes.get(node)) ?? [result]).indexOf(result);
      return { node, index: start < 0 ? UNPLACED : start + Number(index) };
    };
    const graph = this.#graphOf(definitions, resolve);
    for (const node of graph.values())
      if (node.controls.length > 0)
        graph.set(node.name, { ...node, controls: node.controls.filter((name) => nodes.has(name)) });
    const returned = toMap(ret);
    const results = (signature?.output_arg ?? []).map(({ name = '' }) =>
      resolve(returned.get(name) ?? fail('invalid-model', `the function '${signature?.name}' does not give '${name}'`)),
    );
    const params = (signature?.input_arg ?? []).map(({ name = '' }) => resolve(name));
    const effects = [...graph.values()].filter(isEffect).map((node) => node.name);
    return extractBody(graph, params, results, effects);
  }
}
