// Mutable SSA with use lists. Build it with a Builder, and change it with the functions in edit.ts.
import type { DType } from '../base/dtype.ts';
import { assert, fail, type SourceNode } from '../base/errors.ts';
import type { Tensor } from '../base/tensor.ts';
import type { Dim } from '../dim/index.ts';
import type { Attrs } from './attrs.ts';
import { Return, Trap } from './builtins.ts';
import type { AnyOp, Guard, Op } from './schema.ts';
import { formatType, type Shape, shapeOf, type TensorType, type Type } from './types.ts';

export class Value {
  type: Type;
  readonly region: Region;
  /** Absent for a parameter of the region. */
  readonly producer?: Node;
  readonly users = new Set<Node>();
  /** Only a hint: names are settled when the graph is written. */
  name?: string;

  constructor(type: Type, region: Region, producer?: Node) {
    this.type = type;
    this.region = region;
    this.producer = producer;
  }

  get dtype(): DType {
    return this.type.dtype;
  }

  /** The type, which must be a tensor's. */
  get tensor(): TensorType {
    return this.type.kind === 'tensor'
      ? this.type
      : fail('ill-typed', `expected a tensor, and got ${formatType(this.type)}`);
  }

  /** Fails with `unknown-rank` where there is none. The rewrite drivers take that as a refusal. */
  get shape(): Shape {
    return shapeOf(this.tensor);
  }

  get rank(): number {
    return this.shape.length;
  }

  get constant(): Tensor | undefined {
    return this.type.kind === 'tensor' ? this.type.constant : undefined;
  }
}

export class Node<A = Attrs> {
  readonly op: AnyOp;
  attrs: A;
  /** One slot for each operand of the schema, so an optional one that is left out is `undefined`. */
  inputs: readonly (Value | undefined)[];
  outputs: readonly Value[] = [];
  readonly regions: readonly Region[];
  /** The region that holds this node. */
  readonly parent: Region;
  /** The nodes of the user's file that this one stands for. */
  sources: readonly SourceNode[] = [];
  guards: readonly Guard[] = [];
  /** The symbols that inference made for this node, kept so that inferring it again changes nothing. */
  symbols: readonly { readonly bounds: string; readonly symbol: Dim }[] = [];
  /** An operand's type has changed since the node was inferred. */
  stale = true;
  /** Its attributes are specialised to the operand types that it was last inferred with. */
  isNormal = false;
  erased = false;
  previous?: Node;
  next?: Node;

  constructor(op: AnyOp, inputs: readonly (Value | undefined)[], attrs: A, regions: readonly Region[], parent: Region) {
    this.op = op;
    this.inputs = inputs;
    this.attrs = attrs;
    this.regions = regions;
    this.parent = parent;
  }

  is<B>(op: Op<B>): this is Node<B> {
    return this.op === op;
  }

  /** An operand that must be there. */
  input(position: number): Value {
    const value = this.inputs[position];
    assert(value, `${this.op.name} has no operand ${position}`);
    return value;
  }

  /** The operands that are there. */
  get operands(): Value[] {
    return this.inputs.filter((value) => value !== undefined);
  }

  get output(): Value {
    return this.outputs[0];
  }
}

/** An ordered list of nodes. It is closed: all that it reads from outside arrives as a parameter. */
export class Region {
  params: readonly Value[] = [];
  /** The `Return` node, which is always last. */
  readonly end: Node = new Node(Return, [], {}, [], this);
  first: Node = this.end;
  /** Absent for the top region of a model. */
  owner?: Node;

  get results(): readonly Value[] {
    return this.end.operands;
  }

  get traps(): boolean {
    return this.first.op === Trap;
  }

  addParam(type: Type, name?: string): Value {
    const param = new Value(type, this);
    param.name = name;
    this.params = [...this.params, param];
    return param;
  }

  /** A snapshot of the nodes in order, without `end`. */
  nodes(): Node[] {
    const nodes: Node[] = [];
    for (let node = this.first; node.next; node = node.next) nodes.push(node);
    return nodes;
  }

  /** The same, with the nodes of nested regions after their owners. */
  allNodes(): Node[] {
    return this.#addNodesTo([]);
  }

  #addNodesTo(nodes: Node[]): Node[] {
    for (let node = this.first; node.next; node = node.next) {
      nodes.push(node);
      for (const region of node.regions) region.#addNodesTo(nodes);
    }
    return nodes;
  }
}

/** The node that makes a value, if it is of that operator. */
export function producerOf<A>(value: Value | undefined, op: Op<A>): Node<A> | undefined {
  const node = value?.producer;
  return node?.is(op) ? node : undefined;
}

/** The only node that reads a value, if there is just one. It may be the region's `Return`. */
export const soleUser = (value: Value): Node | undefined => (value.users.size === 1 ? [...value.users][0] : undefined);

export const isUsed = (value: Value): boolean => value.users.size > 0;

/** Whether a node must run though nothing uses its results. A trap only stands for the code that it replaced. */
export const hasEffect = (node: Node<unknown>): boolean =>
  Boolean(node.op.effectful) || node.regions.some((region) => !region.traps && region.nodes().some(hasEffect));

/** Whether a node only computes its results, and the same ones on every run. */
export const isPure = (node: Node<unknown>): boolean =>
  !node.op.impure && !node.op.effectful && node.regions.every((region) => region.nodes().every(isPure));
