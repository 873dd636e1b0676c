// The arguments of a call to a layer, from either of the two ways in which Keras writes them.
//
// `add([a, b], training=True)` is saved among the layer's `inbound_nodes` as
//
//   Keras 2   [["a", 0, 0, {"training": true}], ["b", 0, 0, {"training": true}]]
//   Keras 3   {"args": [[{"class_name": "__keras_tensor__", "config": {"keras_history": ["a", 0, 0]}}, …]],
//              "kwargs": {"training": true}}
//
// Both become `{ args: [[Reference, Reference]], kwargs: { training: true } }`. When the call is converted, `resolve`
// puts a KerasTensor in the place of each reference.
import { isJsonObject, type Json, type JsonObject, numeralIn } from '../../codec/json.ts';
import type { Value } from '../../ir/graph.ts';
import { listIn, malformed } from './spec.ts';
import { namedType, type OperandType } from './types.ts';

/** One result of one call to a layer. */
export class Reference {
  readonly layer: string;
  /** Which of the layer's calls. */
  call: number;
  readonly result: number;

  constructor(layer: string, call: number, result: number) {
    this.layer = layer;
    this.call = call;
    this.result = result;
  }
}

/** A tensor on its way from layer to layer. */
export class KerasTensor {
  readonly value: Value;
  /** Which steps count: bools, unless a call named another kind. Keras hangs it on the tensor, and a layer may take it off. */
  mask?: Value;

  constructor(value: Value, mask?: Value) {
    this.value = value;
    this.mask = mask;
  }
}

/** A constant that JSON's numbers do not describe: an array of a known type, a whole float, or a long integer. */
export class Literal {
  /** A number, or nested lists of numbers and of other literals. */
  readonly value: unknown;
  /** Absent where only the numbers tell it. */
  readonly type?: OperandType;

  constructor(value: unknown, type?: OperandType) {
    this.value = value;
    this.type = type;
  }
}

/** The keys under which an architecture holds operands, whose numbers must be parsed exactly. */
export const OPERAND_KEYS = ['inbound_nodes', 'constants', 'function', 'arguments', 'mode'];

export const ELLIPSIS = '...';

/** JSON with tensors in it. A slice is an object with a start, a stop and a step. */
export type Tree<Leaf> =
  Leaf | Literal | Json | undefined | readonly Tree<Leaf>[] | { readonly [key: string]: Tree<Leaf> };
export type Argument = Tree<KerasTensor>;

export interface Arguments<Leaf> {
  readonly args: readonly Tree<Leaf>[];
  readonly kwargs: Readonly<Record<string, Tree<Leaf>>>;
}

const mapValues = <T, U>(object: Readonly<Record<string, T>>, change: (value: T) => U): Record<string, U> =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** In Keras's order, in which a dictionary's keys are sorted. */
export function leavesOf<Leaf>(tree: unknown, type: new (...args: never[]) => Leaf): Leaf[] {
  if (tree instanceof type) return [tree];
  const items = isJsonObject(tree)
    ? Object.keys(tree)
        .sort()
        .map((key) => tree[key])
    : tree;
  return Array.isArray(items) ? items.flatMap((item) => leavesOf(item, type)) : [];
}

function mapTree(tree: unknown, change: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(tree)) return tree.map((item) => mapTree(item, change));
  return isJsonObject(tree) ? mapValues(tree, (item) => mapTree(item, change)) : change(tree);
}

/** The tree with bare numbers for its literals. */
export const plain = (tree: unknown): Argument =>
  mapTree(tree, (leaf) => (leaf instanceof Literal ? plain(leaf.value) : leaf)) as Argument;

export const mapLeaves = (
  given: Arguments<KerasTensor>,
  change: (leaf: KerasTensor | Literal) => Argument,
): Arguments<KerasTensor> =>
  mapTree(given, (leaf) =>
    leaf instanceof KerasTensor || leaf instanceof Literal ? change(leaf) : leaf,
  ) as Arguments<KerasTensor>;

export const resolve = (
  { args, kwargs }: Arguments<Reference>,
  tensorsOf: (reference: Reference) => readonly KerasTensor[],
): Arguments<KerasTensor> =>
  mapTree({ args, kwargs }, (leaf) => {
    if (!(leaf instanceof Reference)) return leaf;
    const tensors = tensorsOf(leaf);
    return tensors.length === 1 ? tensors[0] : tensors;
  }) as Arguments<KerasTensor>;

/** A layer's name, a call and a result, and in Keras 2 perhaps the call's keywords. */
const isLink = (item: unknown): item is readonly [string, number, Json, Json?] =>
  Array.isArray(item) && typeof item[0] === 'string' && typeof item[1] === 'number' && [3, 4].includes(item.length);

/** Undoes the wrapping of Python's tuples, slices and arrays. With `links`, it finds references too. */
export function decode(item: Json | undefined, links = false): Tree<Reference> {
  if (links && isLink(item)) {
    const [layer, call, result] = item;
    if (layer === '_CONSTANT_VALUE') return Array.isArray(result) ? new Literal(decode(result)) : decode(result);
    return typeof result === 'number' ? new Reference(layer, call, result) : malformed(`a link to '${layer}'`);
  }
  if (Array.isArray(item)) return item.map((part) => decode(part, links));
  if (!isJsonObject(item)) return item;
  const numeral = numeralIn(item);
  if (numeral) return /^-?\d+$/.test(numeral) ? new Literal(BigInt(numeral)) : new Literal(Number(numeral), 'float');
  const config = isJsonObject(item.config) ? item.config : {};
  switch (item.class_name ?? item.type) {
    case '__keras_tensor__':
      return decode(config.keras_history ?? malformed('a tensor comes from no layer'), true);
    case '__tuple__':
    case 'TensorShape':
      return decode(item.items ?? config.value ?? item.config, links);
    case '__numpy__':
    case '__tensor__':
      return new Literal(decode(config.value), typeof config.dtype === 'string' ? namedType(config.dtype) : undefined);
    case 'ndarray':
      return new Literal(decode(item.value));
    case '__slice__':
      return decode(config, links);
    case '__ellipsis__':
      return ELLIPSIS;
    default:
      return mapValues(item, (part) => decode(part, links));
  }
}

/** Keras 2 repeats a call's keywords in each of its links. */
function keywordsIn(item: Json | undefined): Json | undefined {
  if (isLink(item)) return item[3];
  const parts = isJsonObject(item) ? Object.values(item) : item;
  return Array.isArray(parts) ? keywordsIn(parts[0]) : undefined;
}

/** One entry of a layer's `inbound_nodes`. */
export function argumentsOf(node: Json): Arguments<Reference> {
  const keywords = (given: Json | undefined, links: boolean) =>
    mapValues(isJsonObject(given) ? given : ({} as JsonObject), (item) => decode(item, links));
  if (isJsonObject(node) && Array.isArray(node.args) && isJsonObject(node.kwargs))
    return { args: listIn(node.args, 'args').map((item) => decode(item)), kwargs: keywords(node.kwargs, false) };
  return { args: [decode(node, true)], kwargs: keywords(keywordsIn(node), true) };
}
