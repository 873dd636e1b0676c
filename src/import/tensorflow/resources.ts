import { getOrInsert } from '../../base/arrays.ts';
import { type ByteSource, decodeText } from '../../base/bytes.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Checkpoint } from '../../codec/tensorflow/checkpoint.ts';
import { typeName, unquantized } from '../../codec/tensorflow/dtypes.ts';
import { dimsOf, tensorFrom } from '../../codec/tensorflow/tensor.ts';
import type { Declared } from '../common/saved.ts';
import { type Edge, type Table, Variable } from '../tf-ops/converter.ts';
import { type Graph, isVariable, makeNode, type Ref, type TfNode } from './graph.ts';

/** What TensorFlow calls every resource that has no name. */
const ANONYMOUS = 'cd2c89b7-88b7-44c8-ad83-06c2a9158347';

function declaredBy({ op, attrs }: TfNode): Declared {
  const type = attrs.get('dtype')?.type;
  const shape = attrs.get('shape')?.shape;
  const dims = shape && dimsOf(shape);
  // The oldest operator writes an unknown shape as a scalar's.
  return {
    dtype: type ? unquantized(typeName(type)) : undefined,
    dims: op === 'Variable' && !dims?.length ? undefined : dims,
  };
}

/** The variables and tables of a model, which its initialisers fill and its graph then reads. */
export class Resources {
  readonly bundle?: Checkpoint;
  readonly assets: ReadonlyMap<string, ByteSource>;
  readonly #variables = new Map<string, Variable>();
  readonly #tables = new Map<string, Table>();
  readonly #tableNodes = new Map<Edge, TfNode>();

  constructor(bundle?: Checkpoint, assets: ReadonlyMap<string, ByteSource> = new Map()) {
    this.assets = assets;
    this.bundle = bundle;
  }

  variable(node: TfNode): Variable {
    const name = Resources.#nameOf(node);
    return getOrInsert(this.#variables, name, () => new Variable(name, node.op !== 'VarHandleOp', declaredBy(node)));
  }

  /** For a graph that has no operators to restore its variables: a checkpoint names them after their nodes. */
  restoreByName(graph: Graph): void {
    for (const node of graph.values()) if (isVariable(node)) this.variable(node).saved = this.bundle?.tensor(node.name);
  }

  /** Freezing makes a constant even of a variable that the graph assigns. This undoes that, and says if it did. */
  unfreeze(graph: Graph, assigned: readonly Ref[]): boolean {
    const frozen = assigned.flatMap((ref) => graph.get(ref.node) ?? []).filter(({ op }) => op === 'Const');
    for (const { name, controls, attrs } of frozen) {
      const node = makeNode(name, 'VariableV2', [], { controls });
      const proto = attrs.get('value')?.tensor;
      const value = proto && tensorFrom(proto);
      graph.set(name, node);
      this.variable(node).saved = value instanceof Tensor ? value : undefined;
    }
    return frozen.length > 0;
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
