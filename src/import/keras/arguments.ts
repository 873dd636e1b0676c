// The arguments of a call to a layer, from either of the two ways in which Keras writes them.
import { isJsonObject, type Json, type JsonObject } from '../../codec/json.ts';
import type { Value } from '../../ir/graph.ts';
import { listIn, malformed } from './spec.ts';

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
export class Flow {
  readonly value: Value;
  /** Which steps count. Keras hangs it on the tensor, and a layer may take it off. */
  mask?: Value;
  /** The type that Keras gives it under mixed precision, where we compute in float32. */
  narrow?: 'float16' | 'bfloat16';

  constructor(value: Value, mask?: Value) {
    this.value = value;
    this.mask = mask;
  }
}

export const ELLIPSIS = '...';

/** JSON with tensors in it. A slice is an object with a start, a stop and a step. */
export type Tree<Leaf> = Leaf | Json | undefined | readonly Tree<Leaf>[] | { readonly [key: string]: Tree<Leaf> };
export type Argument = Tree<Flow>;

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

export function resolve(tree: Tree<Reference>, flowsOf: (reference: Reference) => readonly Flow[]): Argument {
  if (tree instanceof Reference) {
    const flows = flowsOf(tree);
    return flows.length === 1 ? flows[0] : flows;
  }
  if (Array.isArray(tree)) return tree.map((item) => resolve(item, flowsOf));
  return isJsonObject(tree) ? mapValues(tree, (item) => resolve(item, flowsOf)) : (tree as Json);
}

/** A layer's name, a call and a result, and in Keras 2 perhaps the call's keywords. */
const isLink = (item: unknown): item is readonly [string, number, Json, Json?] =>
  Array.isArray(item) && typeof item[0] === 'string' && typeof item[1] === 'number' && [3, 4].includes(item.length);

/** Undoes the wrapping of Python's tuples, slices and arrays. With `links`, it finds references too. */
export function decode(item: Json | undefined, links = false): Tree<Reference> {
  if (links && isLink(item)) {
    const [layer, call, result] = item;
    if (layer === '_CONSTANT_VALUE') return decode(result);
    return typeof result === 'number' ? new Reference(layer, call, result) : malformed(`a link to '${layer}'`);
  }
  if (Array.isArray(item)) return item.map((part) => decode(part, links));
  if (!isJsonObject(item)) return item;
  const config = isJsonObject(item.config) ? item.config : {};
  switch (item.class_name ?? item.type) {
    case '__keras_tensor__':
      return decode(config.keras_history ?? malformed('a tensor comes from no layer'), true);
    case '__tuple__':
    case 'TensorShape':
      return decode(item.items ?? config.value ?? item.config, links);
    case '__numpy__':
    case '__tensor__':
      return config.value;
    case 'ndarray':
      return item.value;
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
