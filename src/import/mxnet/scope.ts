import { fail } from '../../base/errors.ts';
import { type Edge, isVariable, resultOf, type SymbolGraph, type SymbolNode } from '../../codec/mxnet/symbol.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { unsqueeze } from '../../ops/build/index.ts';
import { buildCustom, registeredOperator } from '../common/custom.ts';
import { prune } from '../common/prune.ts';
import type { ImportSession } from '../common/session.ts';
import { Blocked } from '../common/values.ts';
import { dataflowOf } from './entry.ts';
import { operandsOf } from './names.ts';
import type { OpenSizes } from './open-sizes.ts';

/** What all the scopes of one import share. */
interface Environment {
  readonly session: ImportSession;
  readonly hasNumpyShapes: boolean;
  readonly openSizes: OpenSizes;
  convert(scope: Scope, node: SymbolNode): readonly Value[];
}

export class Scope {
  readonly b: Builder;
  readonly hasNumpyShapes: boolean;
  readonly openSizes: OpenSizes;
  readonly #environment: Environment;
  /** An edge that its node does not give holds nothing. */
  readonly #values = new Map<Edge, Value | Blocked | undefined>();

  constructor(environment: Environment, b = environment.session.b) {
    this.b = b;
    this.hasNumpyShapes = environment.hasNumpyShapes;
    this.openSizes = environment.openSizes;
    this.#environment = environment;
  }

  /** Classic MXNet has no scalars: what would be one is a vector of one element. */
  asVector(value: Value): Value {
    return value.rank === 0 ? unsqueeze(this.b, value, [0]) : value;
  }

  /** `value` is absent where it could not be converted. */
  bind(edge: Edge, value: Value | undefined): void {
    this.#values.set(edge, value ? (this.hasNumpyShapes ? value : this.asVector(value)) : new Blocked());
  }

  read(edge: Edge): Value {
    const { node, index } = edge;
    const value = this.#values.has(edge) ? this.#values.get(edge) : new Blocked();
    if (value instanceof Blocked) throw value;
    return value ?? fail('unsupported', `result ${index} of '${node.name}' (${node.op}) is not supported`);
  }

  /** What leaves the graph. */
  result(edge: Edge): Value {
    return this.openSizes.requireSized(this.read(edge));
  }

  run(nodes: readonly SymbolNode[]): void {
    const { session, convert } = this.#environment;
    for (const node of nodes) {
      const operands = () => node.inputs.map((edge) => this.#values.get(edge));
      const custom = registeredOperator(session.options, node.op);
      const build = () =>
        custom ? buildCustom(custom, this.b, this.operandsOf(node), () => node.attrs) : convert(this, node);
      const results = session.node({ name: node.name, op: node.op }, this.b, build, operands);
      if (results?.length) results[0].name ??= node.name;
      // The graph may be cut at one result of a node whose others are needed.
      for (const edge of node.results.values())
        if (!this.#values.has(edge)) this.#values.set(edge, results ? results[edge.index] : session.blocked);
    }
  }

  /** Runs a subgraph, here or in a nested region. It has an argument for each of its variables. */
  call(graph: SymbolGraph, args: readonly (Value | undefined)[], b = this.b): Value[] {
    const variables = graph.nodes.filter(isVariable);
    if (args.length !== variables.length)
      fail('invalid-model', `a subgraph takes ${variables.length} operands, and is given ${args.length}`);
    const inner = new Scope(this.#environment, b);
    for (const [i, node] of variables.entries()) inner.bind(resultOf(node), args[i]);
    inner.run(prune(dataflowOf(graph), graph.heads).nodes.filter((node) => !isVariable(node)));
    return graph.heads.map((head) => inner.result(head));
  }

  /** Where an operand could not be converted, goes through the subgraphs only to list what else cannot be. */
  operandsOf(node: SymbolNode): Value[] {
    try {
      return operandsOf(node).map((edge) => this.read(edge));
    } catch (error) {
      for (const { nodes } of error instanceof Blocked ? node.subgraphs : [])
        new Scope(this.#environment, this.b.nested()).run(nodes.filter((inner) => !isVariable(inner)));
      throw error;
    }
  }
}
