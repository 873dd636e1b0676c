import { getOrInsert } from '../../base/arrays.ts';
import { type ByteSource, decodeText } from '../../base/bytes.ts';
import type { Bundle } from '../../codec/tensorflow/bundle.ts';
import { type Edge, type Table, Variable } from './converter.ts';
import { type Graph, isVariable, type TfNode } from './graph.ts';

/** What TensorFlow calls every resource that has no name. */
const ANONYMOUS = 'cd2c89b7-88b7-44c8-ad83-06c2a9158347';

/** The variables and tables of a model, which its initialisers fill and its graph then reads. */
export class Resources {
  readonly bundle?: Bundle;
  readonly assets: ReadonlyMap<string, ByteSource>;
  readonly #variables = new Map<string, Variable>();
  readonly #tables = new Map<string, Table>();
  readonly #tableNodes = new Map<Edge, TfNode>();

  constructor(bundle?: Bundle, assets: ReadonlyMap<string, ByteSource> = new Map()) {
    this.assets = assets;
    this.bundle = bundle;
  }

  variable(node: TfNode): Variable {
    const name = Resources.#nameOf(node);
    return getOrInsert(this.#variables, name, () => new Variable(name, node.op !== 'VarHandleOp'));
  }

  /** For a graph that has no operators to restore its variables: a checkpoint names them after their nodes. */
  restoreByName(graph: Graph): void {
    for (const node of graph.values()) if (isVariable(node)) this.variable(node).saved = this.bundle?.tensor(node.name);
  }

  /** The table that a node stands for, which is `made` only the first time. */
  table(node: TfNode, made: Table): Table {
    this.#tableNodes.set(made, node);
    return getOrInsert(this.#tables, Resources.#nameOf(node), () => made);
  }

  nodeOf(table: Edge): TfNode | undefined {
    return this.#tableNodes.get(table);
  }

  static #nameOf({ name, attrs }: TfNode): string {
    const shared = decodeText(attrs.get('shared_name')?.s ?? new Uint8Array());
    return shared === '' || shared === ANONYMOUS ? name : shared;
  }
}
