// One run of a graph or a subgraph: what each node gave.
import { getOrInsert } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { type Edge, isVariable, type SymbolGraph, type SymbolNode } from '../../codec/mxnet/symbol.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { unsqueeze } from '../common/indices.ts';
import type { ImportSession } from '../common/session.ts';
import { Blocked } from '../common/values.ts';
import { Call } from './call.ts';
import { neededNodes } from './entry.ts';
import { checkSized, passOnOpenSizes } from './open-sizes.ts';
import { isElementwise, lookUp, nameOf, operandsOf } from './operators/index.ts';

/** Classic MXNet has no scalars: what would be one is a vector of one element. */
const asVector = (b: Builder, value: Value): Value => (value.rank === 0 ? unsqueeze(b, value, [0]) : value);

export class Scope {
  readonly session: ImportSession;
  readonly b: Builder;
  readonly hasNumpyShapes: boolean;
  readonly #results = new Map<SymbolNode, readonly Value[] | Blocked>();
  /** Values from outside. The graph may be cut at one result of a node whose others are needed. */
  readonly #bound = new Map<SymbolNode, Map<number, Value | undefined>>();

  constructor(session: ImportSession, b: Builder, hasNumpyShapes: boolean) {
    this.session = session;
    this.b = b;
    this.hasNumpyShapes = hasNumpyShapes;
  }

  /** `value` is absent where it could not be converted. */
  bind({ node, index }: Edge, value: Value | undefined): void {
    getOrInsert(this.#bound, node, () => new Map()).set(
      index,
      value && (this.hasNumpyShapes ? value : asVector(this.b, value)),
    );
  }

  read(edge: Edge): Value {
    const [value, { node, index }] = [this.#peek(edge), edge];
    if (value instanceof Blocked) throw value;
    return value ?? fail('unsupported', `result ${index} of '${node.name}' (${node.op}) is not supported`);
  }

  #peek({ node, index }: Edge): Value | Blocked | undefined {
    const [bound, results] = [this.#bound.get(node), this.#results.get(node)];
    if (bound?.has(index)) return bound.get(index) ?? new Blocked();
    return !results || results instanceof Blocked ? (results ?? new Blocked()) : results[index];
  }

  /** What leaves the graph. */
  result(edge: Edge): Value {
    return checkSized(this.read(edge));
  }

  run(nodes: readonly SymbolNode[]): void {
    for (const node of nodes) {
      const operands = () => node.inputs.map((edge) => this.#peek(edge));
      const results = this.session.node({ name: node.name, op: node.op }, this.b, () => this.#convert(node), operands);
      this.#results.set(node, results ?? this.session.blocked);
    }
  }

  /** Runs a subgraph, here or in a nested region. It has an argument for each of its variables. */
  call(graph: SymbolGraph, args: readonly (Value | undefined)[], b = this.b): Value[] {
    const variables = graph.nodes.filter(isVariable);
    if (args.length !== variables.length)
      fail('invalid-model', `a subgraph takes ${variables.length} operands, and is given ${args.length}`);
    const inner = new Scope(this.session, b, this.hasNumpyShapes);
    for (const [i, node] of variables.entries()) inner.bind({ node, index: 0 }, args[i]);
    inner.run(neededNodes(graph, graph.heads).filter((node) => !isVariable(node)));
    return graph.heads.map((head) => inner.result(head));
  }

  #convert(node: SymbolNode): readonly Value[] {
    const convert = lookUp(node);
    const call = this.#callOf(node);
    // Under NumPy's rules a scalar can be passed on, but the classic operators still make none.
    const keepsScalars =
      this.hasNumpyShapes && (call.inputs.length === 0 || call.inputs.some(({ rank }) => rank === 0));
    const held = (value: Value) => (keepsScalars ? value : asVector(this.b, value));
    const kind = { op: nameOf(node), isElementwise: isElementwise(node) };
    const results = passOnOpenSizes(kind, call.inputs, () => [convert(call)].flat().map(held));
    call.attrs.finish();
    if (results.length > 0) results[0].name ??= node.name;
    return results;
  }

  /** Where an operand could not be converted, goes through the subgraphs only to list what else cannot be. */
  #callOf(node: SymbolNode): Call {
    try {
      return new Call(this, node, operandsOf(node));
    } catch (error) {
      for (const { nodes } of error instanceof Blocked ? node.subgraphs : [])
        new Scope(this.session, this.b.nested(), this.hasNumpyShapes).run(nodes.filter((inner) => !isVariable(inner)));
      throw error;
    }
  }
}
