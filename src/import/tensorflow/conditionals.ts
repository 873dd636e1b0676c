// TensorFlow 1 draws a conditional as dataflow: a Switch sends a value down one of two edges, what lies below the
// other edge does not run, and a Merge takes whichever operand did. This turns the Merges into results of Ifs.
// A _SwitchN has any number of edges, and its Merges become a Case.
import { complete, getOrInsert, range } from '../../base/arrays.ts';
import { reachable } from '../../base/traversal.ts';
import { isOp } from './frames.ts';
import {
  type Body,
  type Graph,
  keyOf,
  makeNode,
  nodeAt,
  operandOf,
  predecessors,
  type Ref,
  sorted,
  type TfNode,
} from './graph.ts';

/** What must hold for something to run: the edge that each predicate takes, by its key. */
type Guards = ReadonlyMap<string, number>;

const UNGUARDED: Guards = new Map();

function union(a: Guards, b: Guards): Guards {
  return a === b || b.size === 0 ? a : a.size === 0 ? b : new Map([...a, ...b]);
}

interface Predicate {
  readonly ref: Ref;
  /** What chooses between its branches. */
  readonly op: 'If' | 'Case';
}

/** The Merges that become one If or Case. */
interface Conditional {
  readonly predicate: Predicate;
  /** Each Merge, with its operands in the order of the branches. */
  readonly merges: { readonly name: string; readonly sides: readonly Ref[] }[];
  readonly guards: Guards;
}

const isSwitch = (node: TfNode): boolean => isOp(node, 'Switch') || node.op === '_SwitchN';

class Conditionals {
  readonly #graph: Graph;
  readonly #guards = new Map<string, Guards>();
  readonly #predicates = new Map<string, Predicate>();
  readonly #byScope = new Map<string, Conditional[]>();
  readonly #byMerge = new Map<string, Conditional>();

  constructor(graph: Graph) {
    this.#graph = graph;
    for (const name of sorted(graph.keys(), (name) => predecessors(nodeAt(graph, name)))) {
      const node = nodeAt(graph, name);
      const operands = node.inputs.map((input) => this.#guardsOn(input));
      const all = [...operands, ...node.controls.map((control) => this.#guards.get(control) ?? UNGUARDED)];
      this.#guards.set(name, isOp(node, 'Merge') ? this.#merge(node, operands) : all.reduce(union, UNGUARDED));
    }
  }

  /** Inner ones go first, so that an outer branch sees each as one node. */
  replaceAll(): void {
    const all = [...this.#byScope.values()].flat().sort((a, b) => b.guards.size - a.guards.size);
    for (const conditional of all) this.#replace(conditional);
  }

  isGuarded(name: string): boolean {
    return Boolean(this.#guards.get(name)?.size);
  }

  /** One predicate reaches its Switches through different Identity nodes. */
  #predicateOf(gate: TfNode): string {
    let ref = operandOf(gate, 1);
    for (let node = nodeAt(this.#graph, ref.node); node.op === 'Identity'; node = nodeAt(this.#graph, ref.node))
      ref = operandOf(node, 0);
    this.#predicates.set(keyOf(ref), { ref, op: gate.op === '_SwitchN' ? 'Case' : 'If' });
    return keyOf(ref);
  }

  #guardsOn({ node: name, index }: Ref): Guards {
    const node = nodeAt(this.#graph, name);
    const guards = this.#guards.get(name) ?? UNGUARDED;
    return isSwitch(node) ? union(guards, new Map([[this.#predicateOf(node), index]])) : guards;
  }

  /** Files a Merge under its conditional, and gives its guards. One that no predicate explains is left as it is. */
  #merge(node: TfNode, operands: readonly Guards[]): Guards {
    const [first = UNGUARDED] = operands;
    const guards = new Map([...first].filter(([key, edge]) => operands.every((other) => other.get(key) === edge)));
    const byEdge = (key: string) =>
      complete(range(operands.length).map((edge) => node.inputs.find((_, i) => operands[i].get(key) === edge)));
    const key = [...first.keys()].find((key) => !guards.has(key) && byEdge(key));
    const [predicate, sides] = key === undefined ? [] : [this.#predicates.get(key), byEdge(key)];
    if (!predicate || !sides) return guards;
    const scope = getOrInsert(this.#byScope, `${key} ${node.name.replace(/[^/]*$/, '')}`, () => []);
    let conditional = scope.find((other) => this.#isIndependent(node.name, other));
    if (!conditional) {
      conditional = { predicate, merges: [], guards };
      scope.push(conditional);
    }
    conditional.merges.push({ name: node.name, sides: predicate.op === 'If' ? sides.toReversed() : sides });
    this.#byMerge.set(node.name, conditional);
    return guards;
  }

  /** A Merge that needs a conditional's results cannot be one of them. Those that need the Merge come later. */
  #isIndependent(merge: string, conditional: Conditional): boolean {
    const needs = (name: string) => [
      ...predecessors(nodeAt(this.#graph, name)),
      ...(this.#byMerge.get(name)?.merges.map((sibling) => sibling.name) ?? []),
    ];
    return !reachable([merge], needs).has(conditional.merges[0].name);
  }

  #replace({ predicate, merges, guards }: Conditional): void {
    const graph = this.#graph;
    const key = keyOf(predicate.ref);
    const isInside = (name: string) => Boolean(this.#guards.get(name)?.has(key));
    const isGuarded = (ref: Ref) => this.#guardsOn(ref).has(key);
    const guardedProducers = (refs: readonly Ref[]) => refs.filter(isGuarded).map((ref) => ref.node);
    const sides = merges[0].sides.map((_, side) => merges.map((merge) => merge.sides[side]));
    const members = reachable(guardedProducers(sides.flat()), (name) => {
      const { inputs, controls } = nodeAt(graph, name);
      return [...guardedProducers(inputs), ...controls.filter(isInside)];
    });
    const inner = [...members].map((name) => nodeAt(graph, name));
    const captured = inner.flatMap((node) => node.inputs).filter((ref) => !isGuarded(ref));
    const params = [...new Map(captured.map((ref) => [keyOf(ref), ref])).values()];
    const controls = [...inner, ...merges.map((merge) => nodeAt(graph, merge.name))]
      .flatMap((node) => node.controls)
      .filter((name) => !isInside(name));
    const bodies: Body[] = sides.map((results) => ({ graph, params, results, targets: [], members }));
    const name = `${merges[0].name} (if)`;
    graph.set(name, makeNode(name, predicate.op, [predicate.ref, ...params], { controls, bodies: () => bodies }));
    this.#guards.set(name, guards);
    for (const [index, merge] of merges.entries())
      graph.set(merge.name, makeNode(merge.name, 'Identity', [{ node: name, index }]));
  }
}

/** The graph must be free of frames. Gives the test of whether a node runs only down one edge of a Switch. */
export function replaceConditionals(graph: Graph): (node: TfNode) => boolean {
  if (![...graph.values()].some(isSwitch)) return () => false;
  const conditionals = new Conditionals(graph);
  conditionals.replaceAll();
  return (node) => conditionals.isGuarded(node.name);
}
